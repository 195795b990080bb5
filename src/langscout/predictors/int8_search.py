"""Find the top scores on a CPU without computing the whole score matrix in float32.

An int8 product, which takes half the time or less, selects the entries that can be among the
largest of their row or column. Only those, about 2% of a 1,000 x 1,000 matrix, are computed in
float32.
"""

import warnings

import numpy as np
import scipy.fft
import torch
from torch import Tensor

from langscout.engine.int8 import Int8Matrix, compute_row_scales
from langscout.predictors.retrieval import (
    CSLS_NEIGHBOURS,
    CenteredEmbeddings,
    TopScores,
    search_dense,
)

MARGIN = 5  # in upper bounds of the standard deviation of a score's quantization error
GROUP_SIZE = 16  # see _bound_kth_largest
MAX_CANDIDATE_FRACTION = 0.1  # above this, the dense product is faster

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta", module=__name__)


class RotatedEmbeddings:
    """`embeddings` after a fixed pseudo-random rotation, which preserves inner products.

    It spreads outlier dimensions over all dimensions, so the quantization steps are small and the
    rounding errors are independent.
    """

    def __init__(self, embeddings: CenteredEmbeddings) -> None:
        vectors = embeddings.vectors.numpy()
        signs = np.random.default_rng(0).choice(np.float32([-1, 1]), vectors.shape[1])
        self.embeddings = embeddings
        self.vectors = torch.from_numpy(scipy.fft.dct(vectors * signs, norm="ortho"))
        self.row_scales = compute_row_scales(self.vectors)


class Int8Index:
    """Searches the sentences of `target`, for any number of source languages."""

    def __init__(self, target: CenteredEmbeddings) -> None:
        self.target = target
        self._matrix = Int8Matrix(RotatedEmbeddings(target).vectors)

    def search(self, rotated: RotatedEmbeddings) -> TopScores:
        """Return what `search_dense(rotated.embeddings, target)` does, up to float32 rounding."""
        source, target = rotated.embeddings, self.target
        sentence_count = len(source.vectors)
        entries = np.flatnonzero(self._select_candidates(rotated))
        if len(entries) > MAX_CANDIDATE_FRACTION * sentence_count**2:  # many equal sentences
            return search_dense(source, target)
        rows, columns = np.divmod(entries, sentence_count)
        half_squares = source.half_squares.numpy()[rows] + target.half_squares.numpy()[columns]
        pattern = torch.sparse_csr_tensor(
            torch.from_numpy(np.searchsorted(rows, np.arange(sentence_count + 1))),
            torch.from_numpy(columns),
            torch.from_numpy(half_squares),
            (sentence_count, sentence_count),
            check_invariants=False,
        )
        scores = torch.sparse.sampled_addmm(pattern, source.vectors, target.vectors.T, beta=-1)
        values = scores.values().numpy()
        return TopScores(
            _select_top_scores(values, rows),
            _select_top_scores(values, columns),
            torch.from_numpy(values[rows == columns]),
        )

    def _select_candidates(self, rotated: RotatedEmbeddings) -> np.ndarray:
        """Return a mask of the diagonal, and of the scores near the top of a row or column."""
        source_squares, target_squares = rotated.embeddings.half_squares, self.target.half_squares
        source_steps, target_steps = rotated.row_scales, self._matrix.row_scales
        scores = self._matrix.multiply(rotated.vectors, source_steps, -target_squares)
        scores -= source_squares[:, None]
        row_error = _bound_error(source_steps, source_squares, target_steps, target_squares)
        column_error = _bound_error(target_steps, target_squares, source_steps, source_squares)
        approximate = scores.numpy()
        row_thresholds = _bound_kth_largest(approximate) - MARGIN * row_error
        column_thresholds = _bound_kth_largest(approximate.T) - MARGIN * column_error
        mask: np.ndarray = approximate >= row_thresholds[:, None]
        mask |= approximate >= column_thresholds
        np.fill_diagonal(mask, True)
        return mask


def _bound_error(
    query_steps: Tensor, query_half_squares: Tensor, key_steps: Tensor, key_half_squares: Tensor
) -> np.ndarray:
    """Return, for each query, the largest standard deviation of the error of one of its scores.

    Rounding to a step s adds a variance of s**2 / 12 to each element, which the inner product
    multiplies by the other vector's squared length.
    """
    variance = query_steps**2 * key_half_squares.max() + key_steps.max() ** 2 * query_half_squares
    return (variance / 6).sqrt().numpy()


def _bound_kth_largest(matrix: np.ndarray) -> np.ndarray:
    """Return a lower bound on each row's k-th largest value: that of its groups' maxima."""
    group_count = matrix.shape[1] // GROUP_SIZE
    groups = matrix[:, : group_count * GROUP_SIZE].reshape(-1, GROUP_SIZE, group_count)
    maxima = np.ascontiguousarray(groups.max(axis=1))
    maxima.sort(axis=1)
    return maxima[:, -CSLS_NEIGHBOURS]


def _select_top_scores(scores: np.ndarray, indices: np.ndarray) -> Tensor:
    """Return [sentences, k]: the k largest `scores` of each index, in descending order."""
    # Scores are at most 0, and the bits of a float's magnitude sort as the magnitude does. One
    # sort of integers therefore orders by index and then by score, faster than argsort does.
    keys = np.sort(indices << 32 | np.abs(scores).view(np.int32))
    counts = np.bincount(indices)
    top_keys = keys[(counts.cumsum() - counts)[:, None] + np.arange(CSLS_NEIGHBOURS)]
    return torch.from_numpy(-top_keys.astype(np.int32).view(np.float32))
