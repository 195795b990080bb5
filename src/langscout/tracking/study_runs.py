"""Map a study's result records to the content of MLflow runs."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from textwrap import shorten

from langscout.core.files import read_json
from langscout.core.hashing import hash_value
from langscout.core.results import RunRecord
from langscout.tracking.content import (
    MetricPoint,
    RunContent,
    StageRecord,
    build_curve_points,
    build_stage_points,
)
from langscout.tracking.experiment import Experiment, flatten_mapping

GIT_COMMIT_TAG = "mlflow.source.git.commit"
MAX_NAME_LENGTH = 120
MAX_TAG_LENGTH = 5000

type BestScores = Mapping[tuple[str, str, str], float]  # by model, task and target


def get_run_identity(record: RunRecord) -> str:
    """Return the value that identifies the MLflow run of `record` across invocations."""
    return hash_value([record["key"], record["checkpoint_sha256"], _get_names(record)])[:32]


def compute_best_scores(records: Sequence[RunRecord]) -> BestScores:
    """Return each target's highest score from a single other language, averaged over seeds."""
    scores = defaultdict(list)
    for record in records:
        for target, result in record["targets"].items():
            if "mix" not in record and target != record["source"]:
                scores[record["model"], record["task"], target, record["source"]].append(
                    result["score"]
                )
    best_scores: dict[tuple[str, str, str], float] = {}
    for (model, task, target, _), by_seed in scores.items():
        key = model, task, target
        best_scores[key] = max(best_scores.get(key, 0.0), fmean(by_seed))
    return best_scores


def build_finetune_content(record: RunRecord, best_scores: BestScores) -> RunContent:
    """Return the run of a fine-tune. That of a recipe or mix also has its one target's score."""
    stages = [
        StageRecord(stage["name"], stage["losses"], stage["dev_scores"], stage["seconds"])
        for stage in record.get("stages", ())
    ]
    metrics = [
        *build_curve_points(record["losses"], record["dev_scores"]),
        MetricPoint("seconds", record["seconds"]),
        MetricPoint("best_epoch", record["best_epoch"]),
        MetricPoint("train_sentences", record["train_sentences"]),
        *build_stage_points(stages),
    ]
    params = {
        **_get_names(record),
        "encoder": record["encoder"]["id"],
        "revision": record["encoder"]["revision"],
        **record["training"],
        "checkpoint": record["checkpoint"],
        "checkpoint_sha256": record["checkpoint_sha256"],
        "data_sha256": record["data_sha256"],
        "device": record["device"],
        "bf16": record["bf16"],
    }
    if "mix" in record:
        shares = sorted(record.get("shares", {}).items(), key=lambda item: -item[1])
        params["mix"] = record["mix"]
        params["shares"] = ", ".join(f"{source} {share:.3f}" for source, share in shares)
        for target in record["targets"]:
            params["target"] = target
            metrics += _build_score_points(record, target, best_scores)
    if stages:
        params["stages"] = ", ".join(stage.name for stage in stages)
    tags = {"kind": "finetune", "flag": record["flag"], GIT_COMMIT_TAG: record["commit"]}
    name = "{model} {task} {source} seed {seed}".format(**record)
    return RunContent(name, params, metrics, tags, record["started"], record["seconds"])


def build_evaluation_content(
    record: RunRecord, target: str, parent_run_id: str, best_scores: BestScores
) -> RunContent:
    """Return the child run of `record` for its evaluation on `target`."""
    result = record["targets"][target]
    metrics = _build_score_points(record, target, best_scores)
    metrics += [MetricPoint(name, value) for name, value in result["predictors"].items()]
    tags = {
        "mlflow.parentRunId": parent_run_id,
        "kind": "in_language" if target == record["source"] else "transfer",
        "flag": record["flag"],
        "one_label": result["one_label"],
    }
    name = f"{record['model']} {record['task']} {record['source']} to {target}"
    params = {**_get_names(record), "target": target}
    return RunContent(name, params, metrics, tags, record["started"])


def build_report_content(directory: Path, preset: str, experiment: Experiment) -> RunContent:
    """Return the run of the report in `directory`, named for its DVC experiment or `preset`."""
    metrics = [
        MetricPoint(name, value)
        for name, value in flatten_mapping(read_json(directory / "metrics.json"))
        if name != "format" and isinstance(value, int | float)
    ]
    changes = ", ".join(f"{key}={value}" for key, value in experiment.changed_settings.items())
    name = f"report {experiment.name or preset}" + (f": {changes}" if changes else "")
    tags = {
        "kind": "report",
        "dvc_experiment": experiment.name,
        "changed_settings": changes[:MAX_TAG_LENGTH],
        GIT_COMMIT_TAG: experiment.baseline_commit,
    }
    params = {**experiment.settings, "preset": preset}
    name = shorten(name, MAX_NAME_LENGTH)
    return RunContent(name, params, metrics, tags, time.time(), artifacts=directory)


def _get_names(record: RunRecord) -> dict[str, object]:
    return {name: record[name] for name in ("model", "task", "source", "seed")}


def _build_score_points(
    record: RunRecord, target: str, best_scores: BestScores
) -> list[MetricPoint]:
    score = record["targets"][target]["score"]
    points = [MetricPoint("score", score)]
    best_score = best_scores.get((record["model"], record["task"], target))
    if "mix" in record and best_score is not None:
        points += MetricPoint("best_source", best_score), MetricPoint("gain", score - best_score)
    return points
