"""Log a `langscout train` run to MLflow, if `MLFLOW_TRACKING_URI` is set."""

import logging
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from langscout.tracking.connection import connect, get_configured_uri
from langscout.tracking.content import (
    MetricPoint,
    RunContent,
    StageRecord,
    build_stage_points,
    create_run,
    update_run,
)
from langscout.tracking.failures import describe_failure

log = logging.getLogger(__name__)


def log_training_run(
    name: str,
    params: Mapping[str, object],
    stages: Sequence[StageRecord],
    card: Path,
    metrics: Mapping[str, float] | None = None,
) -> str | None:
    """Log a finished training run. A failure is logged as a warning and never raised.

    Args:
        name: The run's name.
        params: The settings. Each value is logged as `str(value)`.
        stages: The recipe's stages, in order.
        card: The model card, which is uploaded as an artifact.
        metrics: Final scores.

    Returns:
        The run's id, or None if logging failed or `MLFLOW_TRACKING_URI` is unset. In the latter
        case MLflow is not imported.
    """
    if not (uri := get_configured_uri()):
        return None
    seconds = sum(stage.seconds for stage in stages)
    final_metrics = {"seconds": seconds, **(metrics or {})}
    content = RunContent(
        name,
        {"stages": ", ".join(stage.name for stage in stages)}
        | {key: str(value) for key, value in params.items()},
        [
            *build_stage_points(stages),
            *(MetricPoint(k, float(v)) for k, v in final_metrics.items()),
        ],
        tags={"kind": "train"},
        started=time.time() - seconds,
        seconds=seconds,
        artifacts=card,
    )
    try:
        connection = connect(uri)
        run = create_run(connection, content)
        update_run(connection, run, content)
    except Exception as error:  # the model is saved, so no tracking failure is fatal
        log.warning("warning: the run was not logged. %s", describe_failure(error, uri))
        return None
    log.info("Logged the MLflow run %s.", run.info.run_id)
    return str(run.info.run_id)
