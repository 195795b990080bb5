"""Fine-tune each encoder on each source, and log each run to MLflow when it finishes."""

import logging
import time
from datetime import timedelta

from langscout.config import paths
from langscout.config.workspace import Workspace
from langscout.core.types import EncoderSpec, Source
from langscout.execution.store import Job
from langscout.study.executor import Executor
from langscout.study.outputs import load_split, run_for_each_encoder
from langscout.study.results import build_run_record
from langscout.study.runs import Run
from langscout.study.specs import FinetuneSpec
from langscout.tracking.tracker import Tracker
from langscout.training.jobs import create_finetune_job

log = logging.getLogger(__name__)


def run_stage(workspace: Workspace, spec: FinetuneSpec) -> None:
    """Write `models/`."""
    executor, tracker = Executor(workspace), Tracker(workspace)
    run_count = sum(1 for model in spec.models for _ in spec.iterate_runs(model))
    completed_count = trained_count = 0
    start_time = time.monotonic()

    def create_job(encoder: EncoderSpec, run: Run) -> Job:
        train, dev = (
            load_split(workspace, spec.limits, run.task.name, run.source, split)
            for split in ("train", "dev")
        )
        sources, config = [Source(train, dev)], spec.get_train_config(run.task)
        return create_finetune_job(encoder, run.task, sources, config, run.seed, str(run))

    def train_models(model: str, encoder: EncoderSpec) -> None:
        nonlocal completed_count, trained_count
        jobs = ((run, create_job(encoder, run)) for run in spec.iterate_runs(model))
        for run, entry, was_built in executor.run_training_jobs(encoder, jobs):
            entry.link_into(workspace.root / paths.MODELS / run.directory)
            completed_count += 1
            trained_count += was_built
            record = build_run_record(run, entry, paths.MODELS / run.directory)
            if was_built:
                mean_seconds = (time.monotonic() - start_time) / trained_count
                remaining = timedelta(seconds=round(mean_seconds * (run_count - completed_count)))
                log.info(
                    f"[{completed_count}/{run_count}] trained {run}: dev score "
                    f"{max(record['dev_scores'], default=0):.3f} in {record['seconds']:.0f} s; "
                    f"about {remaining} left"
                )
                tracker.log_runs([record])
            if record["flag"]:
                log.warning(
                    "warning: %s is flagged %s, and counts as it scores.", run, record["flag"]
                )

    run_for_each_encoder(workspace, spec.models, train_models)
    log.info("Fine-tunes: %d trained, %d reused.", trained_count, completed_count - trained_count)
