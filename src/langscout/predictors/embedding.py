"""The predictors that need parallel text and an encoder: the paper's five metrics, and MEXA."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from langscout.core.hashing import hash_value
from langscout.core.progress import show_progress
from langscout.core.types import EncoderSpec, Precision
from langscout.execution.model_cache import load_model
from langscout.execution.store import Entry, Job
from langscout.predictors.inputs import EncoderContext, LanguageData, ValueTable

EMBEDDING_VERSION = 1
SIMILARITY_VERSION = 1
EMBEDDINGS_FILE = "embeddings.npy"

Pairs = dict[tuple[str, str], dict[str, float]]  # by (source, target), then by predictor


def compute_embedding_metrics(
    target: LanguageData, sources: Mapping[str, LanguageData], context: EncoderContext
) -> ValueTable:
    """Return every embedding metric for each source that has parallel text."""
    texts = {x.language: x.parallel for x in (target, *sources.values()) if x.parallel}
    if target.language not in texts or len(texts) < 2:
        return {}
    entries = {
        language: context.get_entry(
            create_embedding_job(context.encoder, texts[language], context.precision, language)
        )
        for language in sorted(texts)
    }
    layers = context.get_entry(create_similarity_job(entries, "Comparing")).result["layers"]
    pairs = compute_parallel_predictors(list(map(index_by_pair, layers)))
    return {name: pairs.get((x.language, target.language), {}) for name, x in sources.items()}


def create_embedding_job(
    encoder: EncoderSpec, texts: Sequence[str], precision: Precision, label: str
) -> Job:
    """Return the job that embeds `texts` at every layer. `label` names its progress bar."""

    def build(directory: Path) -> dict[str, Any]:
        from langscout.engine.embed import Embedder

        embedder = load_model(Embedder, encoder)
        with show_progress(label, "sentence") as progress:
            np.save(directory / EMBEDDINGS_FILE, embedder.embed(texts, precision, progress))
        return {"sentences": len(texts), **embedder.measure_tokenization(texts)}

    inputs = {
        "kind": "embedding",
        "encoder": encoder,
        "data": hash_value(texts),
        "precision": precision,
        "version": EMBEDDING_VERSION,
    }
    return Job(inputs, build)


def create_similarity_job(entries: Mapping[str, Entry], label: str) -> Job:
    """Return the job that compares embedded languages.

    Args:
        entries: The entries of `embedding` jobs, by language.
        label: Names the progress bar.

    Returns:
        A job whose result has, under `layers`, a row for each layer and ordered pair.
    """

    def build(_: Path) -> dict[str, Any]:
        from langscout.predictors.embedding_metrics import compute_similarities

        arrays = {x: np.load(e.path / EMBEDDINGS_FILE, mmap_mode="r") for x, e in entries.items()}
        layer_count = len(next(iter(arrays.values())))
        layers = []
        with show_progress(label, "layer") as progress:
            for layer in range(layer_count):
                layers.append(
                    compute_similarities({x: array[layer] for x, array in arrays.items()})
                )
                progress(layer + 1, layer_count)
        return {"layers": layers}

    inputs = {
        "kind": "similarity",
        "embeddings": {x: entry.files[EMBEDDINGS_FILE] for x, entry in entries.items()},
        "version": SIMILARITY_VERSION,
    }
    return Job(inputs, build)


def index_by_pair(rows: Sequence[dict[str, Any]], prefix: str = "") -> Pairs:
    """Return the float fields of `rows` by `(source, target)`, with `prefix` before each name."""
    return {
        (row["source"], row["target"]): {
            prefix + name: value for name, value in row.items() if isinstance(value, float)
        }
        for row in rows
    }


def compute_parallel_predictors(layers: Sequence[Pairs]) -> Pairs:
    """Return the last layer's metrics, with MEXA averaged over all layers after the first."""
    return {
        pair: {**metrics, "mexa": fmean(layer[pair]["mexa"] for layer in layers[1:])}
        for last_layer in layers[-1:]
        for pair, metrics in last_layer.items()
    }
