"""Copy a study's results into MLflow. The result files are authoritative, so failures lose nothing.

A tag identifies each run, and a second tag, written last, holds a hash of its content. Logging is
therefore idempotent, and completes a run whose logging was interrupted.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from langscout.config.workspace import Workspace
from langscout.core.hashing import hash_file, hash_value
from langscout.core.results import RunRecord
from langscout.tracking import study_runs
from langscout.tracking.connection import DATABASE_FILE, Connection, connect, get_tracking_uri
from langscout.tracking.content import RunContent, create_run, update_run
from langscout.tracking.experiment import read_experiment
from langscout.tracking.failures import describe_failure

IDENTITY_TAG = "langscout.id"
log = logging.getLogger(__name__)


class Tracker:
    """Logs to `MLFLOW_TRACKING_URI`, or else to the database in the workspace's checkout.

    Attributes:
        failed: Whether a call failed. The first failure is logged, and later calls do nothing.
        written_count: The number of runs that were created or updated.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.failed = False
        self.written_count = 0
        self._uri = get_tracking_uri(workspace.checkout)

    def log_runs(self, records: Sequence[RunRecord]) -> None:
        """Log a parent run for each record, and a child run for each of its targets."""
        if self.failed:
            return
        with self._lock_and_catch_errors():
            prefix = study_runs.get_run_identity(records[0]) if len(records) == 1 else ""
            existing_runs = self._search_runs(prefix)
            best_scores = study_runs.compute_best_scores(records)
            for record in records:
                identity = study_runs.get_run_identity(record)
                content = study_runs.build_finetune_content(record, best_scores)
                run_id = self._sync_run(identity, content, existing_runs)
                for target, result in record["targets"].items():
                    child_identity = f"{identity}/{hash_value([target, result['key']])[:16]}"
                    child = study_runs.build_evaluation_content(record, target, run_id, best_scores)
                    self._sync_run(child_identity, child, existing_runs)

    def log_report(self, directory: Path, preset: str) -> None:
        """Log the report in `directory`, once for each DVC experiment that produces it."""
        if self.failed:
            return
        with self._lock_and_catch_errors():
            experiment = read_experiment(self.workspace)
            identity = f"report-{hash_file(directory / 'index.html')[:32]}"
            existing_runs = self._search_runs(identity)
            if experiment.name:
                identity += f"/{experiment.name}"
            elif existing_runs and identity not in existing_runs:
                return  # `dvc repro` after the experiment that already logged this report
            content = study_runs.build_report_content(directory, preset, experiment)
            self._sync_run(identity, content, existing_runs)

    @contextmanager
    def _lock_and_catch_errors(self) -> Iterator[None]:
        try:
            with FileLock(self.workspace.checkout / f"{DATABASE_FILE}.lock"):
                yield
        except Exception as error:  # no tracking failure may stop the study
            self.failed = True
            log.warning(
                "warning: %s No result is lost: afterwards, run "
                "`dvc repro --single-item --force track`.",
                describe_failure(error, self._uri),
            )

    @cached_property
    def _connection(self) -> Connection:
        return connect(self._uri, self.workspace.checkout)

    def _search_runs(self, identity_prefix: str) -> dict[str, Any]:
        """Return runs by identity. Deleted runs are included, so that they are not recreated."""
        connection = self._connection
        from mlflow.entities import ViewType

        runs: dict[str, Any] = {}
        page_token = None
        while True:
            page = connection.client.search_runs(
                [connection.experiment_id],
                f"tags.`{IDENTITY_TAG}` LIKE '{identity_prefix}%'",
                run_view_type=ViewType.ALL,
                page_token=page_token,
            )
            runs |= {run.data.tags[IDENTITY_TAG]: run for run in page}
            if not (page_token := page.token):
                return runs

    def _sync_run(self, identity: str, content: RunContent, existing_runs: dict[str, Any]) -> str:
        """Create or update the run with `identity`, and return its run id."""
        tagged = replace(content, tags={IDENTITY_TAG: identity, **content.tags})
        run = existing_runs.get(identity) or create_run(self._connection, tagged)
        self.written_count += update_run(self._connection, run, content)
        return str(run.info.run_id)
