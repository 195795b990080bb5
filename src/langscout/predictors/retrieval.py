"""Nearest-neighbour retrieval between two languages' sentence embeddings.

XLM-R's cosines all lie near 0.997, so float32 loses the digits that distinguish a translation
from other sentences. But for unit vectors, cosine - 1 is minus half the squared distance, and
distances can be measured from any centre. From a centre among the vectors, float32 keeps those
digits. A *score* is cosine - 1, computed that way. Near ties are resolved in float64.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

CSLS_NEIGHBOURS = 10
MAX_BLOCK_ENTRIES = 2**23  # of a score matrix
TIE_TOLERANCE = 1e-12  # cosines closer than this differ only by rounding
FLOAT32_TOLERANCE = 1e-5  # well above the relative error of a float32 inner product


def normalize_rows(array: np.ndarray, device: torch.device) -> Tensor:
    """Return the rows of `array` at unit length, in float64 on `device`."""
    vectors = torch.from_numpy(np.array(array, np.float64)).to(device)
    return vectors.div_(vectors.norm(dim=1, keepdim=True))


class CenteredEmbeddings:
    """A language's unit vectors minus `center`, in float32.

    Attributes:
        array: The original [sentences, size] embeddings.
        vectors: [sentences, size].
        half_squares: [sentences]. Half of each vector's squared length.
    """

    def __init__(self, array: np.ndarray, center: Tensor) -> None:
        centered = normalize_rows(array, center.device).sub_(center)
        self.array = array
        self.vectors = centered.float()
        self.half_squares = (centered.norm(dim=1) ** 2 / 2).float()


class TopScores(NamedTuple):
    """The entries of a [sources, targets] score matrix that the metrics need."""

    by_source: Tensor  # [sentences, k]: each row's largest scores, in descending order
    by_target: Tensor  # [sentences, k]: the same for each column
    aligned: Tensor  # [sentences]: the diagonal


class RetrievalMetrics(NamedTuple):
    """Means over the sentences of a pair of languages."""

    source_precision: float  # P@1 of the source's sentences as queries
    target_precision: float
    mutual_precision: float  # the fraction that are strictly nearest in both directions
    neighbour_cosine: float  # r_T + r_S of the paper's equation 2


def search_dense(source: CenteredEmbeddings, target: CenteredEmbeddings) -> TopScores:
    """Return the top scores from the whole score matrix, computed in blocks of rows."""
    sentence_count = len(source.vectors)
    k = min(CSLS_NEIGHBOURS, sentence_count)
    block_size = max(MAX_BLOCK_ENTRIES // sentence_count, k)
    by_source, aligned, by_target = [], [], source.vectors.new_empty(sentence_count, 0)
    for start in range(0, sentence_count, block_size):
        scores = _compute_scores(source, target, slice(start, start + block_size))
        by_source.append(scores.topk(k, dim=1).values)
        aligned.append(scores.diagonal(start).clone())
        block_top = scores.T.topk(min(k, len(scores)), dim=1).values
        by_target = torch.cat([by_target, block_top], dim=1).topk(k, dim=1).values
    return TopScores(torch.cat(by_source), by_target, torch.cat(aligned))


def compute_retrieval_metrics(
    source: CenteredEmbeddings, target: CenteredEmbeddings, top: TopScores
) -> RetrievalMetrics:
    """Return the retrieval metrics of `source` and `target`, whose top scores are `top`."""
    forward = _compute_credit(source, target, top.by_source, top.aligned)
    backward = _compute_credit(target, source, top.by_target, top.aligned)
    mutual = ((forward == 1) & (backward == 1)).double()
    neighbour_cosine = 2 + top.by_source.double().mean() + top.by_target.double().mean()
    means = [forward.mean(), backward.mean(), mutual.mean(), neighbour_cosine]
    return RetrievalMetrics(*torch.stack(means).tolist())


def _compute_scores(
    queries: CenteredEmbeddings, keys: CenteredEmbeddings, rows: slice | Tensor
) -> Tensor:
    scores = queries.vectors[rows] @ keys.vectors.T
    return scores.sub_(queries.half_squares[rows, None]).sub_(keys.half_squares)


def _compute_credit(
    queries: CenteredEmbeddings, keys: CenteredEmbeddings, top_scores: Tensor, aligned: Tensor
) -> Tensor:
    """Return 1 for a query whose translation is nearest, 1/n for an n-way tie, and otherwise 0."""
    largest_squares = queries.half_squares.max() + keys.half_squares.max()
    tolerance = FLOAT32_TOLERANCE * largest_squares + TIE_TOLERANCE
    may_be_nearest = top_scores[:, 0] <= aligned + tolerance
    credit = may_be_nearest.double()
    near_ties = (may_be_nearest & (top_scores[:, 1] >= aligned - tolerance)).nonzero()[:, 0]
    block_size = max(MAX_BLOCK_ENTRIES // len(credit), 1)
    for rows in near_ties.split(block_size) if len(near_ties) else ():
        is_near = _compute_scores(queries, keys, rows) >= aligned[rows, None] - 2 * tolerance
        columns = is_near.any(dim=0).index_fill_(0, rows, True).nonzero()[:, 0]
        query_vectors = normalize_rows(queries.array[rows.cpu().numpy()], credit.device)
        key_vectors = normalize_rows(keys.array[columns.cpu().numpy()], credit.device)
        cosines = query_vectors @ key_vectors.T
        aligned_cosines = cosines.gather(1, torch.searchsorted(columns, rows)[:, None])
        is_nearest = (cosines <= aligned_cosines + TIE_TOLERANCE).all(dim=1)
        credit[rows] = is_nearest / (cosines >= aligned_cosines - TIE_TOLERANCE).sum(dim=1).double()
    return credit
