"""Score each checkpoint on every language of its task, and keep the predictions."""

import logging
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from langscout.config import paths
from langscout.config.workspace import Workspace
from langscout.core.hashing import hash_value
from langscout.core.progress import show_progress
from langscout.core.types import EncoderSpec, Example
from langscout.execution.store import Job
from langscout.study.executor import Executor
from langscout.study.outputs import load_split, read_output_entry, run_for_each_encoder
from langscout.study.specs import GridSpec
from langscout.training.jobs import create_evaluation_job

log = logging.getLogger(__name__)


def run_stage(workspace: Workspace, spec: GridSpec) -> None:
    """Write `data/predictions/`."""
    executor = Executor(workspace)
    job_count = sum(len(run.targets) for model in spec.models for run in spec.iterate_runs(model))
    completed_count = built_count = 0

    @cache
    def load_test_split(task: str, target: str) -> tuple[list[Example], str]:
        examples = load_split(workspace, spec.limits, task, target, "test")
        return examples, hash_value(examples)

    def create_jobs(model: str, encoder: EncoderSpec) -> Iterator[tuple[Path, Job]]:
        for run in spec.iterate_runs(model):
            trained = read_output_entry(workspace, paths.MODELS / run.directory, verify=True)
            for target in run.targets:
                examples, digest = load_test_split(run.task.name, target)
                job = create_evaluation_job(encoder, run.task, trained, examples, digest)
                yield paths.PREDICTIONS / run.directory / target, job

    with show_progress("Evaluating", "target") as report_progress:

        def evaluate_models(model: str, encoder: EncoderSpec) -> None:
            nonlocal completed_count, built_count
            jobs = create_jobs(model, encoder)
            for directory, entry, was_built in executor.run_evaluation_jobs(jobs):
                entry.link_into(workspace.root / directory)
                completed_count += 1
                built_count += was_built
                report_progress(completed_count, job_count)

        run_for_each_encoder(workspace, spec.models, evaluate_models)
    log.info("Evaluations: %d made, %d reused.", built_count, completed_count - built_count)
