"""Validate the arguments that `rank` and `train` share: the task, the target and the candidates."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from langscout.config import template
from langscout.config.schema import Params
from langscout.config.workspace import Workspace
from langscout.core.choices import format_unknown_choice
from langscout.core.languages import get_base_language, identify_language
from langscout.core.text_files import require_file
from langscout.core.types import Task
from langscout.data.catalogue import Dataset, list_datasets, list_parallel_corpora
from langscout.data.options import DEFAULT_OPTIONS, ReadOptions
from langscout.errors import UserError


@dataclass(frozen=True)
class Request:
    """A validated request.

    Attributes:
        workspace: Provides the catalogue and the store.
        task: The task.
        target: The target's code.
        sources: The candidates, by name. None is in the target's language.
        target_corpora: The user's files that are in the target's language, by name.
        read_options: How to read the user's files.
        has_named_sources: Whether the user selected the candidates, or added any.
    """

    workspace: Workspace
    task: Task
    target: str
    sources: dict[str, Dataset]
    target_corpora: dict[str, Dataset]
    read_options: ReadOptions
    has_named_sources: bool

    @property
    def params(self) -> Params:
        return self.workspace.params


def build_request(
    workspace: Workspace,
    task: str,
    target: str,
    *,
    sources: Sequence[str] | None = None,
    corpora: Mapping[str, str | Path] | None = None,
    read_options: ReadOptions = DEFAULT_OPTIONS,
    commercial: bool = False,
) -> Request:
    """Resolve names to catalogue entries.

    Args:
        workspace: Provides the catalogue.
        task: A task's name.
        target: A language's name or code.
        sources: Restricts the catalogue's candidates to these names, codes or language names.
        corpora: Labelled files to add as candidates, by language or by any other name.
        read_options: How to read the user's files: `corpora`, raw text and labels.
        commercial: Restricts the catalogue's candidates to licences that allow commercial use.

    Returns:
        The request.

    Raises:
        UserError: A name is unknown, a file is missing, or no candidate is left.
    """
    definition = get_task(workspace, task)
    catalogued = list_catalogued_languages(workspace)
    user_files = {
        _resolve_user_corpus_name(name, catalogued): Path(x) for name, x in (corpora or {}).items()
    }
    if len(user_files) < len(corpora or {}):
        raise UserError(f"--corpus names one language twice among {', '.join(corpora or ())}.")
    for path in user_files.values():
        require_file(path)
    code = identify_language(target, catalogued | user_files.keys())

    datasets = list_datasets(workspace, definition.name, user_files, read_options)
    datasets = {name: dataset for name, dataset in datasets.items() if dataset.is_trainable}
    if sources is not None:
        names = [_resolve_source(x, datasets, definition.name, commercial) for x in sources]
        datasets = {name: x for name, x in datasets.items() if name in names or x.is_user_file}
    if commercial:
        datasets = {name: x for name, x in datasets.items() if x.is_commercial or x.is_user_file}

    target_datasets = {
        name: dataset
        for name, dataset in datasets.items()
        if dataset.language == code
        or get_base_language(dataset.language) == get_base_language(code) in catalogued
    }
    candidates = {name: x for name, x in datasets.items() if name not in target_datasets}
    if not candidates:
        condition = " that --commercial allows" if commercial else ""
        raise UserError(
            f"There is no source for {definition.name}{condition} other than the target itself."
        )
    target_corpora = {name: x for name, x in target_datasets.items() if x.is_user_file}
    is_named = sources is not None or bool(user_files)
    return Request(workspace, definition, code, candidates, target_corpora, read_options, is_named)


def is_study(workspace: Workspace) -> bool:
    """Return whether the command runs in a study, and not on the template's settings.

    In an editable install the template is the checkout, which may hold a study's outputs.
    """
    return workspace.root != template.get_template_root()


def get_task(workspace: Workspace, name: str) -> Task:
    """Return the task `name`, ignoring the case of a lower-case task's name."""
    params = workspace.params
    return params.get_task(name if name in params.tasks else name.lower())


def list_catalogued_languages(workspace: Workspace) -> set[str]:
    """Return the codes of the languages of all labelled and parallel corpora."""
    params = workspace.params
    origins = *params.corpora.values(), *params.parallel.values(), *list_parallel_corpora(workspace)
    return {language for origin in origins for language in origin.languages}


def _resolve_user_corpus_name(name: str, catalogued: Collection[str]) -> str:
    """Return the code of the language `name`, so that URIEL finds it, or else `name`."""
    try:
        return identify_language(name, catalogued)
    except UserError:
        return name


def _resolve_source(text: str, datasets: Mapping[str, Dataset], task: str, commercial: bool) -> str:
    name = text if text in datasets else identify_language(text, datasets.keys())
    if name not in datasets:
        raise UserError(f"For {task}, {format_unknown_choice('source', name, datasets)}")
    if not commercial or datasets[name].is_commercial or datasets[name].is_user_file:
        return name
    alternatives = [x.name for x in datasets.values() if x.language == name and x.is_commercial]
    if not alternatives:
        raise UserError(
            f"--commercial excludes the source {name}, whose licence is {datasets[name].licence}. "
            "Remove it from --sources."
        )
    return alternatives[0]
