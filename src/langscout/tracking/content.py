"""The content of an MLflow run, and writing it."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from langscout.core.hashing import hash_value
from langscout.tracking.connection import Connection

FORMAT = 1
FORMAT_TAG = "langscout.format"
CONTENT_HASH_TAG = "langscout.logged"  # written last, so it also marks the run as complete
MAX_CURVE_POINTS = 250


class MetricPoint(NamedTuple):
    name: str
    value: float
    step: int = 0


@dataclass(frozen=True)
class StageRecord:
    """The training curves and the duration of one recipe stage. A loss of None is not finite."""

    name: str
    losses: Sequence[float | None]
    dev_scores: Sequence[float]
    seconds: float


@dataclass(frozen=True)
class RunContent:
    """Everything that is logged for one run.

    Attributes:
        tags: Tags with a false value are omitted.
        started: The start time, in seconds since the epoch.
        artifacts: A file or a directory to upload.
    """

    name: str
    params: Mapping[str, object]
    metrics: Sequence[MetricPoint]
    tags: Mapping[str, object] = field(default_factory=dict)
    started: float = 0.0
    seconds: float = 0.0
    artifacts: Path | None = None


def build_curve_points(
    losses: Sequence[float | None], dev_scores: Sequence[float], prefix: str = ""
) -> Iterator[MetricPoint]:
    """Yield `loss` by step, averaged down to `MAX_CURVE_POINTS`, and `dev_score` by evaluation."""
    values = [math.nan if loss is None else loss for loss in losses]
    window_size = max(math.ceil(len(values) / MAX_CURVE_POINTS), 1)
    for start in range(0, len(values), window_size):
        window = values[start : start + window_size]
        yield MetricPoint(f"{prefix}loss", sum(window) / len(window), start + len(window))
    for step, score in enumerate(dev_scores, start=1):
        yield MetricPoint(f"{prefix}dev_score", score, step)


def build_stage_points(stages: Sequence[StageRecord]) -> Iterator[MetricPoint]:
    """Yield each stage's curves and duration as `STAGE/METRIC`. A repeated name gets a number."""
    occurrences: Counter[str] = Counter()
    for stage in stages:
        occurrences[stage.name] += 1
        count = occurrences[stage.name]
        prefix = f"{stage.name}/" if count == 1 else f"{stage.name}_{count}/"
        yield from build_curve_points(stage.losses, stage.dev_scores, prefix)
        yield MetricPoint(f"{prefix}seconds", stage.seconds)


def create_run(connection: Connection, content: RunContent) -> Any:
    """Create an `mlflow.entities.Run` with the name, tags and start time of `content`."""
    tags = {FORMAT_TAG: FORMAT, **content.tags}
    return connection.client.create_run(
        connection.experiment_id,
        int(content.started * 1000),
        {name: str(value) for name, value in tags.items() if value},
        content.name,
    )


def update_run(connection: Connection, run: Any, content: RunContent) -> bool:
    """Log what `run` lacks of `content`, and mark the run as finished.

    Args:
        connection: The tracking store.
        run: An `mlflow.entities.Run`.
        content: The run's complete content.

    Returns:
        False if the run was up to date or is deleted, so that nothing was written.
    """
    from mlflow.entities import Metric, Param

    content_hash = hash_value([content.params, content.metrics])
    if run.data.tags.get(CONTENT_HASH_TAG) == content_hash or run.info.lifecycle_stage == "deleted":
        return False
    end_time = timestamp = int((content.started + content.seconds) * 1000)
    points = content.metrics
    if CONTENT_HASH_TAG in run.data.tags:
        # MLflow displays the value with the latest timestamp. Curves (step > 0) never change.
        timestamp = int(time.time() * 1000)
        logged = run.data.metrics
        points = [
            point
            for point in points
            if point.name not in logged or (point.step == 0 and logged[point.name] != point.value)
        ]
    client, run_id = connection.client, run.info.run_id
    client.log_batch(
        run_id,
        [Metric(name, value, timestamp, step) for name, value, step in points],
        # MLflow rejects a second value for a param.
        [Param(k, str(v)) for k, v in content.params.items() if k not in run.data.params],
    )
    if content.artifacts:
        upload = client.log_artifacts if content.artifacts.is_dir() else client.log_artifact
        upload(run_id, str(content.artifacts))
    client.set_terminated(run_id, end_time=end_time)
    client.set_tag(run_id, CONTENT_HASH_TAG, content_hash)
    return True
