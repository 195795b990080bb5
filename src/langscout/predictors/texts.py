"""Build the inputs of the predictors from the catalogue, outside a study's stages."""

from collections.abc import Sequence
from typing import NamedTuple

from langscout.config.schema import Corpus, Limits, Origin
from langscout.config.workspace import Workspace
from langscout.core.hashing import hash_value
from langscout.data.catalogue import (
    Dataset,
    find_parallel_corpus,
    list_datasets,
    read_parallel_text,
)
from langscout.data.sampling import sample_items
from langscout.predictors.inputs import LanguageData

# Those of the `cpu` preset, whose results the packaged slopes and regrets were measured on.
DEFAULT_LIMITS = Limits.model_construct(source_text=750, nn_rank=300)


class TargetText(NamedTuple):
    data: LanguageData
    origin: str  # for the user


def describe_source(dataset: Dataset, limits: Limits, target: str | None = None) -> LanguageData:
    """Return the unlabelled view of a source.

    Args:
        dataset: The source.
        limits: Caps its text, as a study with these limits does. `train_size` is not capped.
        target: The language that its parallel text must be aligned with.
    """
    return LanguageData(
        dataset.language,
        lambda: dataset.read_lines("train"),
        lambda: _read_parallel_lines(dataset.workspace, dataset.language, target, limits),
        dataset.corpus,
        limits.max_source_lines,
        limits.seed,
        _get_split_key(dataset, "train"),
        dataset.train_size,
    )


def describe_target(
    workspace: Workspace, task: str, language: str, limits: Limits
) -> TargetText | None:
    """Return the catalogue's text of a target, or None if it has none.

    The text is the parallel text, or else the words of a test split. For a language of a
    translated corpus it is always the test split, so that no sentence of a source is compared
    with its own translation.
    """
    datasets = [x for x in list_datasets(workspace, task).values() if x.language == language]
    parallel = find_parallel_corpus(workspace, language)
    dataset = next((x for x in datasets if x.is_translated), None)
    if dataset is None and parallel is not None:
        data = LanguageData(
            language,
            lambda: _read_parallel_lines(workspace, language, language, DEFAULT_LIMITS),
            lambda: _read_parallel_lines(workspace, language, language, limits),
            max_lines=limits.parallel,
            seed=limits.seed,
            text_key=_get_text_key(parallel, language, parallel.splits),
        )
        return TargetText(data, "parallel text")
    other_tasks = (list_datasets(workspace, name).values() for name in workspace.params.tasks)
    fallbacks = (x for listed in other_tasks for x in listed if x.language == language)
    if (test := dataset or next(iter(datasets), None) or next(fallbacks, None)) is None:
        return None
    data = LanguageData(
        language,
        lambda: test.read_lines("test"),
        lambda: _read_parallel_lines(workspace, language, language, limits),
        max_lines=limits.test,
        seed=limits.seed,
        text_key=_get_split_key(test, "test"),
    )
    return TargetText(data, "the test split's words")


def _read_parallel_lines(
    workspace: Workspace, language: str, like: str | None, limits: Limits
) -> list[str]:
    sentences = read_parallel_text(workspace, language, like) or {}
    return sample_items(list(sentences.values()), limits.parallel, limits.seed)


def _get_split_key(dataset: Dataset, split: str) -> str:
    corpus = dataset.origin
    if not isinstance(corpus, Corpus) or corpus.text_column:
        return ""
    splits = [corpus.get_split_name(split), *["holdout"] * corpus.holdout]
    return _get_text_key(corpus, dataset.language, splits)


def _get_text_key(origin: Origin, language: str, splits: Sequence[str]) -> str:
    """Return a key that identifies downloaded text, or an empty string for any other text."""
    location = [origin.url, origin.files, origin.languages[language], list(splits)]
    return hash_value(location)[:12] if origin.url else ""
