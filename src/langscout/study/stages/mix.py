"""Train and score the mixes and the recipes of each target."""

import logging

from langscout.config import paths
from langscout.config.workspace import Workspace
from langscout.core.files import write_json
from langscout.core.results import RunRecord
from langscout.core.types import EncoderSpec
from langscout.execution.store import Job
from langscout.study.executor import Executor
from langscout.study.mixes import MixTrainer, TrainedMix
from langscout.study.outputs import load_split, run_for_each_encoder
from langscout.study.results import build_target_record
from langscout.study.specs import MixSpec
from langscout.training.jobs import create_evaluation_job

log = logging.getLogger(__name__)


def run_stage(workspace: Workspace, spec: MixSpec) -> None:
    """Write `data/mixes/`."""
    executor = Executor(workspace)
    records: list[RunRecord] = []

    def create_test_job(encoder: EncoderSpec, trained: TrainedMix) -> Job:
        run, record, entry = trained
        examples = load_split(workspace, spec.limits, run.task.name, run.targets[0], "test")
        # A recipe is scored as `langscout predict` decodes, and a mix as the transfer matrix is.
        constrained = record["mix"] in spec.recipes
        return create_evaluation_job(encoder, run.task, entry, examples, constrained=constrained)

    def run_mixes(model: str, encoder: EncoderSpec) -> None:
        for languages in (x for x in spec.tasks if x.task.name in spec.mixes.task):
            trainer = MixTrainer(workspace, spec, executor, model, encoder, languages)
            trained = [*trainer.train_mixes(), *trainer.train_recipes()]
            jobs = ((x, create_test_job(encoder, x)) for x in trained)
            for (run, record, _), entry, _ in executor.run_evaluation_jobs(jobs):
                entry.link_into(workspace.root / paths.MIXES / run.directory / "scored")
                record["targets"][run.targets[0]] = build_target_record(entry, {})
                records.append(record)
                if flag := record["flag"]:
                    log.warning("warning: %s is flagged %s, and counts as it scores.", run, flag)

    run_for_each_encoder(workspace, [x for x in spec.models if x in spec.mixes.model], run_mixes)
    records.sort(key=lambda record: record["checkpoint"])
    write_json(workspace.root / paths.MIX_RUNS, records, indent=None)
