"""The paper's five metrics (its section 3.1) and one layer's MEXA, for every pair of languages.

All arithmetic is in float64, except the search for neighbours (see `retrieval`). The inputs may be
memory-mapped: they are converted a few languages or a few rows at a time, so no converted copy
of all languages exists.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import permutations
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor

from langscout.engine.cpu_threads import map_on_cpu_threads
from langscout.engine.hardware import select_device
from langscout.errors import UserError
from langscout.predictors.retrieval import (
    MAX_BLOCK_ENTRIES,
    CenteredEmbeddings,
    RetrievalMetrics,
    compute_retrieval_metrics,
    normalize_rows,
    search_dense,
)

MIN_SENTENCES = 4  # for the unbiased HSIC
MAX_RESIDENT_ENTRIES = 2**24  # of the embeddings or Gram matrices that are held at once
# Below these sizes, quantizing the embeddings takes longer than the int8 search saves.
MIN_INT8_LANGUAGES, MIN_INT8_SENTENCES, MIN_INT8_SIZE = 5, 500, 384

RetrievalByPair = dict[tuple[int, int], RetrievalMetrics]  # by (source, target), source < target


class SimilarityRow(TypedDict):
    """The metrics of an ordered pair of languages."""

    source: str
    target: str
    cosine_mean: float
    cosine_gap: float
    p_at_1: float
    csls: float
    cka: float | None  # None if a language's sentences all have one embedding
    mexa: float


def compute_similarities(
    embeddings: Mapping[str, np.ndarray], device: torch.device | None = None
) -> list[SimilarityRow]:
    """Compare each language's sentence embeddings with those of every other language.

    Args:
        embeddings: A [sentences, size] array by language. Rows of one index are translations.
        device: The device to compute on. By default, `select_device()`.

    Returns:
        A row for each ordered pair of languages.
    """
    _validate_embeddings(embeddings)
    device = device or select_device()
    names, arrays = list(embeddings), list(embeddings.values())
    means = torch.stack([normalize_rows(array, device).mean(dim=0) for array in arrays])
    overall_cosines = (means @ means.T).tolist()
    aligned_cosines = _compute_aligned_cosines(arrays, device).tolist()
    cka = _compute_cka(arrays, means).tolist()
    retrieval = _retrieve_all_pairs(arrays, means.mean(dim=0))

    def create_row(source: int, target: int) -> SimilarityRow:
        first, second = sorted((source, target))  # so that symmetric metrics are exactly equal
        metrics, cosine = retrieval[first, second], aligned_cosines[first][second]
        return {
            "source": names[source],
            "target": names[target],
            "cosine_mean": cosine,
            "cosine_gap": cosine - overall_cosines[first][second],  # equation 1
            "p_at_1": metrics.source_precision if source == first else metrics.target_precision,
            "csls": 2 * cosine - metrics.neighbour_cosine,  # equation 3
            "cka": cka[first][second] if np.isfinite(cka[first][second]) else None,
            "mexa": metrics.mutual_precision,
        }

    return [create_row(*pair) for pair in permutations(range(len(names)), 2)]


def _retrieve_all_pairs(arrays: Sequence[np.ndarray], center: Tensor) -> RetrievalByPair:
    sentence_count, size = arrays[0].shape
    uses_int8 = (
        center.device.type == "cpu"
        and len(arrays) >= MIN_INT8_LANGUAGES
        and size >= MIN_INT8_SIZE
        and MIN_INT8_SENTENCES**2 <= sentence_count**2 <= MAX_BLOCK_ENTRIES
    )
    retrieve = partial(_retrieve_with_int8 if uses_int8 else _retrieve_dense, arrays, center)
    group_size = max(MAX_RESIDENT_ENTRIES // arrays[0].size, 1)
    metrics: RetrievalByPair = {}
    for stop in range(len(arrays), 1, -group_size):
        metrics |= retrieve(range(max(stop - group_size, 1), stop))
    return metrics


def _retrieve_dense(
    arrays: Sequence[np.ndarray], center: Tensor, target_indices: range
) -> RetrievalByPair:
    """Compare each of `target_indices` with all languages of a lower index."""
    targets = {index: CenteredEmbeddings(arrays[index], center) for index in target_indices}
    metrics = {}
    for source_index in range(target_indices[-1]):
        source = targets.get(source_index) or CenteredEmbeddings(arrays[source_index], center)
        for target_index, target in targets.items():
            if source_index < target_index:
                top = search_dense(source, target)
                metrics[source_index, target_index] = compute_retrieval_metrics(source, target, top)
    return metrics


def _retrieve_with_int8(
    arrays: Sequence[np.ndarray], center: Tensor, target_indices: range
) -> RetrievalByPair:
    """Do the same as `_retrieve_dense` with `Int8Index`, one source on each CPU thread."""
    from langscout.predictors.int8_search import Int8Index, RotatedEmbeddings

    def create_index(target_index: int) -> tuple[int, Int8Index]:
        return target_index, Int8Index(CenteredEmbeddings(arrays[target_index], center))

    search_indexes = dict(map_on_cpu_threads(create_index, target_indices))
    metrics = {}

    def retrieve_source(source_index: int) -> None:
        source = CenteredEmbeddings(arrays[source_index], center)
        rotated = RotatedEmbeddings(source)
        for target_index, index in search_indexes.items():
            if source_index < target_index:
                pair_metrics = compute_retrieval_metrics(
                    source, index.target, index.search(rotated)
                )
                metrics[source_index, target_index] = pair_metrics

    map_on_cpu_threads(retrieve_source, range(target_indices[-1]))
    return metrics


def _compute_aligned_cosines(arrays: Sequence[np.ndarray], device: torch.device) -> Tensor:
    """Return [languages, languages]: the mean cosine of translations."""
    sentence_count, size = arrays[0].shape
    sums = torch.zeros(len(arrays), len(arrays), dtype=torch.float64, device=device)
    block_size = max(MAX_BLOCK_ENTRIES // 8 // (len(arrays) * size), 1)
    for start in range(0, sentence_count, block_size):
        rows = np.concatenate([array[start : start + block_size] for array in arrays])
        block = normalize_rows(rows, device).view(len(arrays), -1)
        sums.addmm_(block, block.T)
    return sums / sentence_count


def _compute_cka(arrays: Sequence[np.ndarray], means: Tensor) -> Tensor:
    """Return [languages, languages]: linear CKA with the unbiased HSIC (Song et al., 2012).

    That estimator is invariant to a shift of the vectors, so they are centred first, which avoids
    cancellation and makes each Gram row sum to zero. With d for a Gram matrix's diagonal, it is
    then, up to a factor, <K, L> - n/(n-2) d_K.d_L + sum(d_K) sum(d_L) / ((n-1)(n-2)).
    """
    language_count, n = len(arrays), len(arrays[0])
    products = means.new_zeros(language_count, language_count)
    diagonals = means.new_empty(language_count, n)
    block_size = max(MAX_RESIDENT_ENTRIES // (language_count * n), 1)
    for start in range(0, n, block_size):
        row_count = min(block_size, n - start)
        grams = means.new_empty(language_count, row_count, n - start)  # upper-triangle blocks
        for gram, array, mean in zip(grams, arrays, means, strict=True):
            centered = normalize_rows(array[start:], means.device).sub_(mean)
            torch.mm(centered[:row_count], centered.T, out=gram)
        diagonals[:, start : start + row_count] = grams.diagonal(dim1=1, dim2=2)
        grams[:, :, row_count:] *= 2**0.5  # these entries also represent the lower triangle
        products.addmm_(grams.flatten(1), grams.flatten(1).T)
        del grams, gram  # before the next block is allocated
    traces = diagonals.sum(dim=1)
    hsic = (
        products - n / (n - 2) * diagonals @ diagonals.T + traces.outer(traces) / (n - 1) / (n - 2)
    )
    self_hsic = hsic.diagonal()
    is_defined = (traces > n * 1e-24) & (self_hsic > 1e-12 * products.diagonal())
    self_hsic = torch.where(is_defined, self_hsic, torch.nan)
    return hsic / self_hsic.outer(self_hsic).sqrt()


def _validate_embeddings(embeddings: Mapping[str, np.ndarray]) -> None:
    if len(embeddings) < 2:
        raise UserError(f"Similarity needs at least two languages; got {len(embeddings)}.")
    first_name, first_array = next(iter(embeddings.items()))
    for name, array in embeddings.items():
        if array.ndim != 2 or array.dtype.kind not in "fiu" or len(array) < MIN_SENTENCES:
            raise UserError(
                f"{name} must be a matrix of numbers with at least {MIN_SENTENCES} sentences; "
                f"got the shape {array.shape} and the dtype {array.dtype}."
            )
        if array.shape != first_array.shape:
            raise UserError(
                f"{first_name} has the shape {first_array.shape}, and {name} has {array.shape}."
            )
        is_valid = np.isfinite(array).all(axis=1) & array.any(axis=1)
        if not is_valid.all():
            raise UserError(f"{name}, row {is_valid.argmin() + 1}: all zeros, or not finite.")
