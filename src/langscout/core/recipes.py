"""Recipes: their settings, their input data, and which of their stages can run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

from langscout.core.types import Example, Task, TaskKind

StageName = Literal["adapt", "source", "project", "self_train", "few_shot"]
Words = tuple[str, ...]

MIN_SHARE = 0.005  # a source with a smaller share of a mix is dropped
RETRY_RATE_FACTOR = 0.4  # scales the learning rate after a collapse


@dataclass(frozen=True)
class Stage:
    """The settings of one training stage.

    Attributes:
        name: The kind of training.
        steps: The number of optimizer steps. For `few_shot` it is an upper bound.
        learning_rate: The peak of the linear schedule.
        batch_tokens: The maximum number of subwords in a batch.
        source_share: The fraction of the stage's windows drawn from the sources.
        noise: The fraction of the input subwords replaced by the mask token.
        kinds: The kinds of task that the stage applies to.
        outside_offset: For a span task, added to the logit of `O` after training. Sampling favours
            entity-dense windows, so without it the model predicts too many entities.
    """

    name: StageName
    steps: int
    learning_rate: float
    batch_tokens: int = 1024
    source_share: float = 0.0
    noise: float = 0.0
    kinds: tuple[TaskKind, ...] = get_args(TaskKind)
    outside_offset: float = 0.0


@dataclass(frozen=True)
class Recipe:
    """A sequence of stages, and how they use the encoder and the ranking.

    Attributes:
        stages: Each continues from the previous one's weights.
        layers: If set, only the encoder's first `layers` layers are kept.
        temperature: A source's share is proportional to exp(its expected gain / `temperature`).
        max_sources: The number of top-ranked sources to use.
        span_temperature: If set, it replaces `temperature` for a span task.
    """

    stages: tuple[Stage, ...]
    layers: int | None = None
    temperature: float = 0.08
    max_sources: int = 20
    span_temperature: float | None = None


@dataclass(frozen=True)
class RecipeSource:
    """A labelled corpus in a mix.

    Attributes:
        share: Its fraction of the windows that are drawn from the sources.
        labels: The task's labels that it annotates.
        parallel: Its translation of each sentence of `RecipeData.parallel`; empty if it has none.
    """

    train: Sequence[Example]
    dev: Sequence[Example]
    share: float
    labels: tuple[str, ...]
    parallel: Sequence[Words] = ()


@dataclass(frozen=True)
class RecipeData:
    """The input of a recipe. Only `labelled` has target labels, and only `few_shot` reads it.

    Attributes:
        text: Raw target sentences from the domain in which the model will be used.
        parallel: Target sentences that have translations. They also serve as raw text.
    """

    sources: Sequence[RecipeSource]
    text: Sequence[Words] = ()
    parallel: Sequence[Words] = ()
    labelled: Sequence[Example] = ()


def compute_recipe_shares(
    recipe: Recipe, gains: Mapping[str, float], kind: TaskKind | None = None
) -> dict[str, float]:
    """Return the shares of the top-ranked sources, in descending order.

    Args:
        recipe: Provides the temperatures and `max_sources`.
        gains: Each candidate's expected score, as a fraction, up to a common offset.
        kind: The task's kind, which selects the temperature.
    """
    temperature = (recipe.span_temperature if kind == "span" else None) or recipe.temperature
    names = sorted(gains, key=lambda name: (-gains[name], name))[: recipe.max_sources]
    weights = {x: math.exp((gains[x] - gains[names[0]]) / temperature) for x in names}
    threshold = min(MIN_SHARE * sum(weights.values()), 1)
    weights = {name: weight for name, weight in weights.items() if weight >= threshold}
    return {name: round(weight / sum(weights.values()), 4) for name, weight in weights.items()}


def select_stages(recipe: Recipe, task: Task, data: RecipeData) -> tuple[list[Stage], list[str]]:
    """Return the stages of `recipe` that can run on `data`, and a message for each skipped one.

    The subwords of a skipped stage go to the first `source` stage, so the total stays the same.
    """
    stages, messages, spare_tokens = [], [], 0
    for stage in recipe.stages:
        if task.kind not in stage.kinds or (stage.name == "few_shot" and not data.labelled):
            continue
        if missing_input := _find_missing_input(stage, task, data):
            messages.append(f"The stage {stage.name} is skipped: it needs {missing_input}.")
            spare_tokens += stage.steps * stage.batch_tokens
        else:
            stages.append(stage)
    for index, stage in enumerate(stages):
        if stage.name == "source":
            stages[index] = replace(stage, steps=stage.steps + spare_tokens // stage.batch_tokens)
            break
    return stages, messages


def _find_missing_input(stage: Stage, task: Task, data: RecipeData) -> str:
    if stage.name == "project" and task.kind == "sentence":
        return "a task with a label for each word"
    if stage.name == "project" and not any(source.parallel for source in data.sources):
        return "parallel text of the target and a source (--parallel)"
    if stage.name == "self_train" and task.kind == "sentence" and not data.text:
        return "raw target text from the task's domain (--text)"
    if stage.name in ("adapt", "self_train") and not data.text and not data.parallel:
        return "raw target text (--text)"
    return ""
