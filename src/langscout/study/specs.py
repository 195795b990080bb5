"""The stage specs that `plan` writes to `data/plan/`.

A spec contains only what its stage uses, because DVC reruns a stage when its spec changes.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from langscout.config import paths
from langscout.config.schema import Limits, Mixes
from langscout.core.devices import Device
from langscout.core.files import write_json
from langscout.core.recipes import Recipe
from langscout.core.types import Precision, Task, TrainConfig
from langscout.data.locations import FetchPlan
from langscout.data.options import ReadOptions
from langscout.errors import UserError
from langscout.predictors.registry import Predictor
from langscout.study.runs import Run


class Model(BaseModel):
    # A stage validates one spec, so the other schemas need not be built.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Spec(Model):
    """A file of `data/plan/`."""

    code: str = ""  # the hash of the stage's modules and package data

    @classmethod
    def read(cls, root: Path, name: str) -> Self:
        """Read the spec `name` of the study in `root`."""
        path = root / paths.PLAN / f"{name}.json"
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError) as error:
            raise UserError(
                f"{path} is missing, or is from another version of langscout. Run `dvc repro "
                "--single-item --force plan`."
            ) from error

    def write(self, root: Path, name: str) -> None:
        """Write the spec as `name` in the study in `root`."""
        write_json(root / paths.PLAN / f"{name}.json", self.model_dump(mode="json"))


class RuntimeSpec(Spec):
    """Where jobs run. No stage depends on this spec, so changing it reruns nothing."""

    device: Device
    ray: str | None
    lanes: int


class EncoderReference(Model):
    id: str
    revision: str


class FetchSpec(Spec):
    files: FetchPlan
    encoders: dict[str, EncoderReference]


class LabelledFiles(Model):
    files: dict[str, str]  # by split
    options: ReadOptions
    holdout: bool  # whether the dev split is drawn from the train file


class TaskFiles(Model):
    task: Task
    corpora: dict[str, LabelledFiles]  # by language


class ParallelFiles(Model):
    files: list[str]
    indexed: bool


class CorporaSpec(Spec):
    """The spec of `prepare` and of `validate`."""

    labelled: list[TaskFiles]
    parallel: dict[str, ParallelFiles]  # by language


class UrielSpec(Spec):
    languages: list[str]


class SimilaritySpec(Spec):
    models: list[str]
    languages: list[str]  # those with parallel text


class EmbedSpec(SimilaritySpec):
    limits: Limits
    precision: Precision


class TaskLanguages(Model):
    task: Task
    sources: list[str]
    targets: list[str]
    corpora: dict[str, str]  # the name of each language's corpus
    labels: dict[str, tuple[str, ...]]  # the labels that each language's corpus annotates
    translated: list[str]  # the languages whose corpus is a translation of the others'


class AffinitySpec(Spec):
    models: list[str]
    tasks: list[TaskLanguages]
    limits: Limits
    parallel_languages: list[str]
    precision: Precision
    predictors: list[Predictor]
    fingerprints: list[str]  # of each predictor's code, which can be a file of the user's


class GridSpec(Spec):
    """The product of encoders, tasks, sources and seeds. It is the spec of `evaluate`."""

    models: list[str]
    tasks: list[TaskLanguages]
    limits: Limits
    seeds: list[int]

    def iterate_runs(self, model: str) -> Iterator[Run]:
        """Yield the single-source fine-tunes of the encoder `model`."""
        for entry in self.tasks:
            for source in entry.sources:
                for seed in self.seeds:
                    yield Run(model, entry.task, source, seed, entry.targets)


class FinetuneSpec(GridSpec):
    training: TrainConfig
    task_training: dict[str, TrainConfig]

    def get_train_config(self, task: Task) -> TrainConfig:
        """Return the settings of the fine-tunes of `task`."""
        return self.task_training.get(task.name, self.training)


class MixSpec(FinetuneSpec):
    mixes: Mixes
    recipes: dict[str, Recipe]
    parallel_languages: list[str]
    # Of the scout's predictors, and of the parallel text: dvc.yaml lists neither for this stage.
    fingerprints: list[str]


class PredictorSummary(Model):
    direction: int
    description: str


class StudyMetadata(Model):
    """The part of `data/results/about.json` that follows from `params.yaml`."""

    preset: str
    seeds: list[int]
    training: TrainConfig
    limits: Limits
    synthetic: bool
    credits: list[str]
    urls: list[str]
    seen: dict[str, dict[str, bool]]  # by encoder and language: whether it was in pretraining
    domains: dict[str, str]  # by task
    # Release 0.2.0 wrote none of these.
    task_training: dict[str, TrainConfig] = {}
    corpora: dict[str, dict[str, str]] = {}  # the corpus's name, by task and language
    predictors: dict[str, PredictorSummary] = {}


class CollectSpec(GridSpec):
    parallel_languages: list[str]
    metadata: StudyMetadata


SPEC_TYPES: dict[str, type[Spec]] = {
    "fetch": FetchSpec,
    "prepare": CorporaSpec,
    "validate": CorporaSpec,
    "uriel": UrielSpec,
    "embed": EmbedSpec,
    "similarity": SimilaritySpec,
    "affinity": AffinitySpec,
    "finetune": FinetuneSpec,
    "evaluate": GridSpec,
    "mix": MixSpec,
    "collect": CollectSpec,
    "report": Spec,
    "track": Spec,
}
