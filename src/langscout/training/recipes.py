"""Run recipes as chains of store jobs. A stage's key includes its parent's, so runs resume."""

import logging
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypedDict

from langscout.core.hashing import hash_value
from langscout.core.progress import show_progress
from langscout.core.provenance import get_git_commit
from langscout.core.recipes import Recipe, RecipeData, Stage, select_stages
from langscout.core.results import FinetuneResult
from langscout.core.types import EncoderSpec, Task, TrainConfig
from langscout.data.scoring import score_labels
from langscout.errors import UserError
from langscout.execution.model_cache import load_classifier
from langscout.execution.store import Entry, Job
from langscout.training.jobs import CHECKPOINT_FILE, build_finetune_result, list_encoder_files

STAGE_VERSION = 2  # increment it when a stage's output changes for the same inputs
log = logging.getLogger(__name__)

type JobRunner[T] = Callable[[Iterable[tuple[T, Job]]], Iterator[tuple[T, Entry, bool]]]


class HeldOutScore(TypedDict):
    """The score on held-out labelled target sentences, with its 95% bootstrap interval."""

    value: float
    low: float
    high: float
    sentences: int


class StageJobResult(FinetuneResult):
    """The `result.json` of a stage. Its `flag` can also be `skipped`."""

    learning_rate: float  # of the last attempt
    held_out_score: HeldOutScore | None


@dataclass(frozen=True)
class RecipePlan:
    """The stages to run for one target.

    Attributes:
        can_retry: Whether a stage that collapses restarts at a lower learning rate.
        label: A prefix for progress lines.
        parent: If set, the first stage continues from this entry's checkpoint.
    """

    encoder: EncoderSpec
    task: Task
    stages: tuple[Stage, ...]
    layer_count: int | None
    data: RecipeData
    seed: int
    can_retry: bool = True
    label: str = ""
    parent: Entry | None = None

    @cached_property
    def source_hash(self) -> str:
        return hash_value([[s.train, s.dev, s.share, s.labels] for s in self.data.sources])


def plan_recipe(
    recipe: Recipe, encoder: EncoderSpec, task: Task, data: RecipeData, seed: int, label: str = ""
) -> RecipePlan:
    """Select the stages of `recipe` that `data` allows, and log each skipped one.

    Raises:
        UserError: If no remaining stage trains on source labels before the model is used.
    """
    stages, messages = select_stages(recipe, task, data)
    for message in messages:
        log.info("%s%s", label, message)
    first = next((stage.name for stage in stages if stage.name != "adapt"), None)
    if first in (None, "self_train"):
        raise UserError(
            f"{label}For {task.name}, the recipe can run only the stages "
            f"{[stage.name for stage in stages]}. It needs source or project before self_train."
        )
    return RecipePlan(encoder, task, tuple(stages), recipe.layers, data, seed, label=label)


def train_recipes[T: Hashable](
    plans: Mapping[T, RecipePlan], run_jobs: JobRunner[T]
) -> dict[T, list[Entry]]:
    """Run all plans, one stage position at a time, reusing the stages that are in the store.

    Args:
        plans: The plans, by any tag.
        run_jobs: Gets or builds the entries of tagged jobs, locally or on a cluster.

    Returns:
        The entry of each stage of each plan. A plan's last entry has the final checkpoint.
    """
    entries: dict[T, list[Entry]] = {tag: [] for tag in plans}
    for index in range(max((len(plan.stages) for plan in plans.values()), default=0)):
        jobs = [
            (tag, create_stage_job(plan, index, entries[tag][-1] if index else plan.parent))
            for tag, plan in plans.items()
            if index < len(plan.stages)
        ]
        for tag, entry, is_new in run_jobs(jobs):
            entries[tag].append(entry)
            label, name = plans[tag].label, plans[tag].stages[index].name
            if entry.result["flag"] == "skipped":
                log.info("%sThe stage %s is skipped: the encoder has no MLM head.", label, name)
            elif not is_new:
                log.info("%s%s: reused from the store", label, name)
    return entries


def create_stage_job(plan: RecipePlan, index: int, parent: Entry | None) -> Job:
    """Return the job of `plan.stages[index]`, which continues from `parent` if that is given."""
    stage, config = plan.stages[index], TrainConfig()
    # A stage sees, and its key covers, only the data that it uses.
    data = replace(plan.data, labelled=plan.data.labelled if stage.name == "few_shot" else ())
    text = [data.text, data.parallel] if stage.name in ("adapt", "self_train") else []
    if stage.name == "project":
        text = [data.parallel, *(source.parallel for source in data.sources)]
    uses_sources = stage.name != "adapt" or stage.source_share > 0
    encoder, task, layer_count, seed = plan.encoder, plan.task, plan.layer_count, plan.seed
    can_retry, label, commit = plan.can_retry, plan.label, get_git_commit()
    parent_path = parent.path / CHECKPOINT_FILE if parent else None

    def build(directory: Path) -> StageJobResult:
        from langscout.engine.checkpoint import load_checkpoint, save_checkpoint
        from langscout.engine.recipes.stages import run_stage
        from langscout.engine.recipes.trainer import StageContext

        classifier, start_time = load_classifier(encoder, task, layer_count), time.time()
        if parent_path:
            load_checkpoint(classifier, parent_path)
        else:
            classifier.reset([], seed)
        with show_progress(label + stage.name, "step") as progress:
            context = StageContext(
                classifier, data, seed, can_retry, progress, lambda x: log.info("%s%s", label, x)
            )
            result = run_stage(context, stage)
        save_checkpoint(classifier, config, directory / CHECKPOINT_FILE)
        record = build_finetune_result(
            classifier,
            config,
            flag=result.flag,
            losses=result.losses,
            dev_scores=result.dev_scores,
            best_epoch=len(result.dev_scores),
            train_sentences=sum(len(source.train) for source in data.sources),
            start_time=start_time,
            commit=commit,
        )
        held_out_score = None
        if result.held_out_labels:
            report = score_labels(task, *result.held_out_labels)
            sentence_count = len(result.held_out_labels[0])
            held_out_score = HeldOutScore(
                value=report.score, low=report.low, high=report.high, sentences=sentence_count
            )
        return {**record, "learning_rate": result.learning_rate, "held_out_score": held_out_score}

    inputs = {
        "kind": "stage",
        "parent": parent.key if parent else None,
        "encoder": encoder,
        "task": task,
        "layers": layer_count,
        "config": {name: value for name, value in asdict(stage).items() if name != "kinds"},
        "data": hash_value([plan.source_hash if uses_sources else "", text, data.labelled]),
        "can_retry": can_retry,
        "seed": seed,
        "version": STAGE_VERSION,
    }
    return Job(inputs, build, (*filter(None, [parent_path]), *list_encoder_files(encoder)))
