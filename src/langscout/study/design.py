"""Resolve `params.yaml` to the encoders, tasks, languages and corpora of a study."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from langscout.config.recipes import get_recipe
from langscout.config.schema import Corpus, EncoderEntry, Limits, Mixes, Origin, Parallel, Params
from langscout.core.choices import format_unknown_choice
from langscout.core.default_recipes import SOURCE_RECIPE
from langscout.core.recipes import Recipe
from langscout.core.types import Task, TrainConfig
from langscout.errors import UserError

SPLITS = ("train", "dev", "test")


@dataclass(frozen=True)
class TaskDesign:
    """A task, with each language's corpus and that corpus's name."""

    task: Task
    corpora: dict[str, Corpus]
    corpus_names: dict[str, str]

    @property
    def targets(self) -> list[str]:
        return list(self.corpora)

    @property
    def sources(self) -> list[str]:
        return [x for x, corpus in self.corpora.items() if x not in corpus.targets_only]

    def get_splits(self, language: str) -> Sequence[str]:
        """Return the splits that the study reads for `language`."""
        return ("test",) if language in self.corpora[language].targets_only else SPLITS


@dataclass(frozen=True)
class StudyDesign:
    """What a study runs, with presets and `all` resolved."""

    encoders: dict[str, EncoderEntry]
    tasks: list[TaskDesign]
    languages: list[str]
    parallel: dict[str, Parallel]  # by language; a language may have none
    seeds: list[int]
    training: TrainConfig
    task_training: dict[str, TrainConfig]  # of the tasks that override `training`
    limits: Limits
    mixes: Mixes
    recipes: dict[str, Recipe]  # those of `mixes.recipes`

    def count_mix_targets(self, model: str, task: TaskDesign) -> int:
        """Return the number of targets of `task` that get mixes and recipes of `model`."""
        return len(task.targets) * (model in self.mixes.model and task.task.name in self.mixes.task)

    @property
    def finetune_count(self) -> int:
        return len(self.encoders) * len(self.seeds) * sum(len(t.sources) for t in self.tasks)

    @property
    def transfer_count(self) -> int:
        pair_count = sum(len(t.sources) * (len(t.targets) - 1) for t in self.tasks)
        return len(self.encoders) * len(self.seeds) * pair_count


def build_design(params: Params) -> StudyDesign:
    """Resolve the selection in `params`.

    Args:
        params: The study's settings.

    Returns:
        The design.

    Raises:
        UserError: A name is unknown, or a selected task has no source and target.
    """
    preset = _select_entries("preset", [params.preset], params.presets)[params.preset]
    encoders = _select_entries("model", _expand_all(params.model, preset.encoders), params.encoders)
    corpora = _select_entries("corpus", preset.corpora, params.corpora)
    preset_tasks = _select_entries("task", [x.task for x in corpora.values()], params.tasks)
    task_names = list(_select_entries("task", _expand_all(params.task, preset_tasks), preset_tasks))
    available = dict.fromkeys(sorted(x for corpus in corpora.values() for x in corpus.languages))
    requested = sorted(
        _select_entries("language", _expand_all(params.languages, preset.languages), available)
    )

    tasks = []
    for name in sorted(task_names):
        corpus_names = _assign_origins(
            {k: x for k, x in corpora.items() if x.task == name}, requested
        )
        task_corpora = {language: corpora[x] for language, x in corpus_names.items()}
        task = TaskDesign(params.get_task(name), task_corpora, corpus_names)
        if task.sources and len(task.targets) > 1:
            tasks.append(task)
        elif params.task != ["all"] or params.languages == ["all"]:
            raise UserError(
                f"The task {name} needs two languages, one of them with training data. Of the "
                f"study's languages it has {', '.join(task.targets) or 'none'}."
            )
    if not tasks:
        raise UserError(f"No task has a source and a target among {', '.join(requested)}.")
    languages = sorted({language for task in tasks for language in task.targets})
    parallel = _select_entries("parallel corpus", preset.parallel, params.parallel)
    mix_tasks = _select_entries("task", _expand_all(params.mixes.task, task_names), params.tasks)
    mix_models = _select_entries(
        "model", _expand_all(params.mixes.model, encoders), params.encoders
    )
    if preset.task_training:
        _select_entries("task in task_training", list(preset.task_training), params.tasks)
    if SOURCE_RECIPE in params.mixes.recipes:
        raise UserError(
            f"params.yaml: mixes.recipes lists {SOURCE_RECIPE}, which is one fine-tune on a mix. "
            "Set mixes.kinds instead."
        )
    return StudyDesign(
        encoders,
        tasks,
        languages,
        {x: parallel[name] for x, name in _assign_origins(parallel, languages).items()},
        sorted(params.seeds),
        params.get_train_config(params.preset),
        {x: params.get_train_config(params.preset, x) for x in preset.task_training},
        preset.limits,
        params.mixes.model_copy(update={"task": list(mix_tasks), "model": list(mix_models)}),
        {name: get_recipe(params.recipes, name) for name in params.mixes.recipes},
    )


def _expand_all(names: list[str], all_names: Iterable[str]) -> list[str]:
    return list(all_names) if names == ["all"] else names


def _select_entries[T](noun: str, names: Sequence[str], entries: Mapping[str, T]) -> dict[str, T]:
    if not names:
        raise UserError(f"params.yaml: no {noun} is chosen. The choices are {', '.join(entries)}.")
    for name in names:
        if name not in entries:
            raise UserError(f"params.yaml: {format_unknown_choice(noun, name, entries)}")
    return {name: entries[name] for name in names}


def _assign_origins(origins: Mapping[str, Origin], languages: Sequence[str]) -> dict[str, str]:
    """Return the name of the one origin that contains each language, if any does."""
    origin_names = {}
    for language in languages:
        names = [name for name, origin in origins.items() if language in origin.languages]
        if len(names) > 1:
            raise UserError(
                f"params.yaml: {language} is in both {' and '.join(names)}. Remove it from one, "
                "or give it another name there."
            )
        if names:
            origin_names[language] = names[0]
    return origin_names
