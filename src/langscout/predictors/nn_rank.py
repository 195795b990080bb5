"""NN-Rank (Ebrahimi et al., 2025): target subwords vote for the sources of their neighbours."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from langscout.core.hashing import hash_value
from langscout.execution.model_cache import load_model
from langscout.execution.store import Entry, Job
from langscout.predictors.inputs import EncoderContext, LanguageData, SourceValues

VECTORS_VERSION = 1
VOTES_VERSION = 1
VECTORS_FILE = "vectors.npy"
NEIGHBOUR_COUNT = 5
MAX_VOTERS = 2500  # evenly spaced target subwords; the search time is linear in their number
BLOCK_SIZE = 2**23  # inner products in memory at once


def compute_nn_rank(
    target: LanguageData, sources: Mapping[str, LanguageData], context: EncoderContext
) -> SourceValues:
    """Return each source's share of the target's votes."""
    entries = {x: context.get_text_entry(create_vectors_job, data) for x, data in sources.items()}
    job = create_votes_job(entries, context.get_text_entry(create_vectors_job, target))
    return context.get_entry(job).result


def compute_vote_shares(sources: Sequence[np.ndarray], target: np.ndarray) -> np.ndarray:
    """Count the votes of the target's subwords.

    Each voter has one vote for each of its `NEIGHBOUR_COUNT` largest inner products with the
    sources' subwords. Equal products share a vote.

    Args:
        sources: One [subwords, hidden] array for each source.
        target: [subwords, hidden].

    Returns:
        [sources], summing to 1.
    """
    indices = np.linspace(0, len(target) - 1, min(MAX_VOTERS, len(target))).round().astype(int)
    voters = target[indices]
    largest = [_find_largest_products(voters, source) for source in sources]
    products = np.concatenate(largest, axis=1)
    k = min(NEIGHBOUR_COUNT, products.shape[1])
    threshold = np.partition(products, -k, axis=1)[:, [-k]]
    above, tied = products > threshold, products == threshold
    tie_weight = (k - above.sum(axis=1, keepdims=True)) / tied.sum(axis=1, keepdims=True)
    source_indices = np.arange(len(sources)).repeat([block.shape[1] for block in largest])
    return np.bincount(source_indices, (above + tied * tie_weight).sum(axis=0)) / (k * len(voters))


def _find_largest_products(voters: np.ndarray, source: np.ndarray) -> np.ndarray:
    k, row_count = min(NEIGHBOUR_COUNT, len(source)), max(BLOCK_SIZE // len(source), 1)
    blocks = []
    for start in range(0, len(voters), row_count):
        products = voters[start : start + row_count] @ source.T
        products.partition(-k, axis=1)
        blocks.append(products[:, -k:].copy())
    return np.concatenate(blocks)


def create_vectors_job(data: LanguageData, context: EncoderContext) -> Job:
    """Return the job that encodes `context.nn_rank_lines` lines of `data` as subword vectors."""
    lines = data.sample_lines(context.nn_rank_lines)

    def build(directory: Path) -> dict[str, int]:
        from langscout.engine.subwords import SubwordEncoder

        vectors = load_model(SubwordEncoder, context.encoder).encode_subwords(
            lines, context.precision
        )
        np.save(directory / VECTORS_FILE, vectors)
        return {"subwords": len(vectors)}

    inputs = {
        "kind": "vectors",
        "encoder": context.encoder,
        "data": hash_value(lines),
        "precision": context.precision,
        "version": VECTORS_VERSION,
    }
    return Job(inputs, build)


def create_votes_job(sources: Mapping[str, Entry], target: Entry) -> Job:
    """Return the job whose result is each source's vote share, from entries of `vectors` jobs."""

    def build(_: Path) -> dict[str, float]:
        *source_vectors, target_vectors = (
            np.asarray(np.load(entry.path / VECTORS_FILE, mmap_mode="r"))
            for entry in (*sources.values(), target)
        )
        shares = compute_vote_shares(source_vectors, target_vectors)
        return dict(zip(sources, shares.tolist(), strict=True))

    inputs = {
        "kind": "votes",
        "sources": {name: entry.key for name, entry in sources.items()},
        "target": target.key,
        "version": VOTES_VERSION,
    }
    return Job(inputs, build)
