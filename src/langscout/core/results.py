"""The schemas of stored results: a job's `result.json`, and the records of `data/results/`."""

from typing import Any, NotRequired, TypedDict


class FinetuneResult(TypedDict):
    """The `result.json` of a fine-tune."""

    flag: str  # "", "nan_loss" or "collapsed"
    train_sentences: int
    best_epoch: int
    dev_scores: list[float]  # one for each epoch
    losses: list[float | None]  # one for each step; None where the loss is not finite
    started: float  # Unix time
    seconds: float
    device: str
    bf16: bool
    commit: str | None
    versions: dict[str, str]


class EvaluationResult(TypedDict):
    """The `result.json` of an evaluation."""

    score: float
    sentences: int
    one_label: bool


class TargetRecord(EvaluationResult):
    """A fine-tune's evaluation on one target, with the predictor values of the pair."""

    key: str
    predictors: dict[str, float]


class EncoderRecord(TypedDict):
    """A serialized `EncoderSpec`."""

    id: str
    revision: str


class StageSummary(TypedDict):
    """One stage of a recipe."""

    name: str
    losses: list[float | None]
    dev_scores: list[float]
    seconds: float


class RunRecord(FinetuneResult):
    """A fine-tune with its settings and evaluations: an item of `runs.json`, and an MLflow run."""

    key: str
    model: str
    task: str
    source: str  # a language, or "MIX-for-TARGET"
    seed: int
    encoder: EncoderRecord
    training: dict[str, Any]  # a serialized `TrainConfig`, or a recipe's settings
    data_sha256: str
    checkpoint: str  # relative to the study's root
    checkpoint_sha256: str
    targets: dict[str, TargetRecord]
    mix: NotRequired[str]  # the kind of mix, or the name of the recipe
    shares: NotRequired[dict[str, float]]  # a mix's sampling weight for each source
    stages: NotRequired[list[StageSummary]]  # of a recipe
