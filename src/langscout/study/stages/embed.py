"""Embed each language's parallel text with each encoder."""

import logging

from langscout.config import paths
from langscout.config.workspace import Workspace
from langscout.core.files import write_json
from langscout.core.types import EncoderSpec
from langscout.data.sampling import sample_items
from langscout.execution.store import open_study_store
from langscout.predictors.embedding import create_embedding_job
from langscout.study.outputs import load_parallel_text, run_for_each_encoder
from langscout.study.specs import EmbedSpec

log = logging.getLogger(__name__)


def run_stage(workspace: Workspace, spec: EmbedSpec) -> None:
    """Write `data/embeddings/`."""
    store, output_directory = open_study_store(workspace), workspace.root / paths.EMBEDDINGS
    texts = {
        language: sample_items(
            list(load_parallel_text(workspace, language).values()),
            spec.limits.parallel,
            spec.limits.seed,
        )
        for language in spec.languages
    }

    def embed_languages(model: str, encoder: EncoderSpec) -> None:
        jobs = (
            (language, create_embedding_job(encoder, text, spec.precision, f"{model} {language}"))
            for language, text in texts.items()
        )
        built_count = 0
        for language, entry, was_built in store.get_or_build_entries(jobs):
            entry.link_into(output_directory / model / language)
            built_count += was_built
        log.info(
            "%s: embedded %d languages, reused %d.", model, built_count, len(texts) - built_count
        )

    write_json(output_directory / "languages.json", list(texts))
    run_for_each_encoder(workspace, spec.models, embed_languages)
