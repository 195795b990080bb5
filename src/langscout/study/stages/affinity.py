"""Compute the predictors of the family `text` for each encoder, task and target."""

from langscout.config import paths
from langscout.config.workspace import Workspace
from langscout.core.files import write_json
from langscout.core.progress import show_progress
from langscout.core.types import EncoderSpec
from langscout.execution.store import open_study_store
from langscout.predictors.compute import compute_predictors
from langscout.predictors.inputs import EncoderContext, ValueTable
from langscout.study.language_data import LanguageDataLoader
from langscout.study.outputs import run_for_each_encoder
from langscout.study.specs import AffinitySpec


def run_stage(workspace: Workspace, spec: AffinitySpec) -> None:
    """Write `data/affinities.json`: the values, and the store keys that they come from."""
    store = open_study_store(workspace)
    loader = LanguageDataLoader(workspace, spec.limits, spec.parallel_languages)
    pairs = [(entry, target) for entry in spec.tasks for target in entry.targets]
    values: dict[str, dict[str, dict[str, ValueTable]]] = {}  # by encoder, task and target

    def compute_values(model: str, encoder: EncoderSpec) -> None:
        context = EncoderContext(store, encoder, spec.precision, spec.limits.nn_rank)
        values[model] = {entry.task.name: {} for entry in spec.tasks}
        with show_progress(f"{model} affinity", "target") as report_progress:
            for completed, (entry, target) in enumerate(pairs, start=1):
                if sources := loader.get_sources(entry, target):
                    target_data = loader.get_target(entry, target)
                    values[model][entry.task.name][target] = compute_predictors(
                        spec.predictors, target_data, sources, context, workspace.root
                    )
                report_progress(completed, len(pairs))

    run_for_each_encoder(workspace, spec.models, compute_values)
    content = {"values": values, "keys": sorted(store.used_keys)}
    write_json(workspace.root / paths.AFFINITIES, content, indent=None)
