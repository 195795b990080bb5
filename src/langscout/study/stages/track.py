"""Synchronize MLflow with the result files."""

import logging

from langscout.config import paths
from langscout.config.workspace import Workspace
from langscout.core.files import write_json
from langscout.study.results import read_about_file, read_runs_file
from langscout.study.specs import Spec
from langscout.tracking.tracker import Tracker

log = logging.getLogger(__name__)


def run_stage(workspace: Workspace, _: Spec) -> None:
    """Log the runs and the report that MLflow lacks, and write `data/tracked.json`."""
    root, tracker = workspace.root, Tracker(workspace)
    results = read_runs_file(root)
    tracker.log_runs([*results["runs"], *results["mixes"]])
    tracker.log_report(root / paths.REPORTS, read_about_file(root).preset)
    if not tracker.failed:
        log.info("MLflow: %d runs written. Open them with `mlflow ui`.", tracker.written_count)
    write_json(root / paths.TRACKED, {"synced": not tracker.failed})
