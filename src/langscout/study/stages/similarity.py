"""Compute the embedding metrics for each encoder, layer and pair of languages."""

from langscout.config import paths
from langscout.config.workspace import Workspace
from langscout.core.files import write_json
from langscout.execution.store import open_study_store
from langscout.predictors.embedding import create_similarity_job
from langscout.study.outputs import read_output_entry
from langscout.study.specs import SimilaritySpec


def run_stage(workspace: Workspace, spec: SimilaritySpec) -> None:
    """Write `data/similarities.json`."""
    store = open_study_store(workspace)
    layers_by_model = {}
    for model in spec.models if len(spec.languages) > 1 else []:
        embeddings = {
            language: read_output_entry(workspace, paths.EMBEDDINGS / model / language, verify=True)
            for language in spec.languages
        }
        entry, _ = store.get_or_build_entry(create_similarity_job(embeddings, model))
        layers_by_model[model] = entry.result["layers"]
    write_json(workspace.root / paths.SIMILARITIES, layers_by_model, indent=None)
