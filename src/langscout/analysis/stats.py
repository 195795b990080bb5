"""Rank correlations over language pairs, with a permutation test and bootstrap intervals.

Pairs that share a language are not independent, so the test permutes languages (QAP, or the Mantel
test) and the bootstrap resamples them. Matrices are [source, target], with NaN for missing values.
"""

import math
from collections.abc import Sequence
from itertools import chain, permutations, product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

PERMUTATION_COUNT = 4999
RESAMPLE_COUNT = 1000
MIN_BOOTSTRAP_LANGUAGES = 5
_CHUNK_SIZE = 2**20  # array elements processed at once


class Correlation(NamedTuple):
    """Spearman's rho over `n` pairs, and the two-sided p that treats them as independent."""

    n: int
    rho: float
    p: float


def compute_spearman(x: np.ndarray, y: np.ndarray) -> Correlation:
    """Correlate the elements that are finite in both `x` and `y`."""
    mask = np.isfinite(x) & np.isfinite(y)
    n, rho = int(mask.sum()), float(compute_column_spearman(x[mask, None], y[mask, None])[0])
    if n < 3 or math.isnan(rho):
        return Correlation(n, rho, math.nan)
    return Correlation(n, rho, float(special.betainc(n / 2 - 1, 0.5, 1 - rho**2)))  # Student's t


def compute_column_spearman(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return Spearman's rho within each column; NaN where `x` or `y` is constant."""
    mask = np.isfinite(x) & np.isfinite(y)
    a, b = (_compute_centered_ranks(np.where(mask, values, np.nan)) for values in (x, y))
    with np.errstate(invalid="ignore"):
        return np.asarray(((a * b).sum(0) / np.sqrt((a * a).sum(0) * (b * b).sum(0))).clip(-1, 1))


def compute_permutation_p(
    predictors: Sequence[np.ndarray], scores: np.ndarray, count: int = PERMUTATION_COUNT
) -> np.ndarray:
    """Test each predictor by permuting the rows and columns of `scores` together.

    Args:
        predictors: Matrices that are all finite for the same pairs.
        scores: The transfer scores.
        count: The number of random permutations. If no more exist, the test is exact.

    Returns:
        A two-sided p for each predictor.
    """
    complete = np.isfinite(predictors[0]) & np.isfinite(scores)
    orders = _generate_permutations(complete, count)
    # A pair with only a value or only a score counts whenever a permutation supplies the other.
    eligible = np.outer(complete.any(axis=1), complete.any(axis=0))
    np.fill_diagonal(eligible, False)
    value_mask, score_mask = eligible & np.isfinite(predictors[0]), eligible & np.isfinite(scores)
    sources, targets = value_mask.nonzero()
    x = _compute_centered_ranks(np.stack([matrix[value_mask] for matrix in predictors], axis=1))
    y = np.full(scores.shape, np.nan)
    y[score_mask] = _compute_centered_ranks(scores[score_mask, None])[:, 0]
    chunk_results = []
    for chunk in np.array_split(orders, math.ceil(len(orders) * len(x) / _CHUNK_SIZE)):
        permuted = y.take(chunk[:, sources] * len(y) + chunk[:, targets])  # [orders, pairs]
        missing = np.isnan(permuted)
        permuted[missing] = 0
        n, sum_y = len(x) - missing.sum(axis=1)[:, None], permuted.sum(axis=1)[:, None]
        sum_x, sum_xx = x.sum(axis=0), (x * x).sum(axis=0)
        if missing.any():
            sum_x, sum_xx = sum_x - missing @ x, sum_xx - missing @ (x * x)
        sum_yy = np.einsum("ij,ij->i", permuted, permuted)[:, None]
        with np.errstate(invalid="ignore", divide="ignore"):
            norm = np.sqrt((sum_xx - sum_x**2 / n) * (sum_yy - sum_y**2 / n))
            chunk_results.append(np.abs(permuted @ x - sum_x * sum_y / n) / norm)
    abs_rho = np.concatenate(chunk_results)  # row 0 is the identity permutation
    p = (abs_rho >= abs_rho[0] - 1e-12).sum(axis=0) / np.isfinite(abs_rho).sum(axis=0).clip(min=1)
    return np.where(np.isfinite(abs_rho[0]), p, np.nan)


def resample_languages(mask: np.ndarray, count: int = RESAMPLE_COUNT) -> np.ndarray:
    """Return [languages, count]: how often each language of `mask` occurs in each resample."""
    rng = np.random.default_rng(0)
    counts = np.zeros((len(mask), count))
    for group in _group_by_role(mask):
        counts[group] = rng.multinomial(len(group), np.full(len(group), 1 / len(group)), count).T
    return counts


def bootstrap_spearman(
    predictors: Sequence[np.ndarray],
    scores: np.ndarray,
    mask: np.ndarray,
    count: int = RESAMPLE_COUNT,
) -> np.ndarray:
    """Compute Spearman's rho in each resample of the languages.

    A pair's weight is the product of its two languages' counts. The resamples depend only on
    `mask`, so the rows of two predictors are paired and can be subtracted.

    Args:
        predictors: Arrays with the shape of `scores`.
        scores: A [source, target] matrix, or a [model, source, target] stack to pool.
        mask: The elements to correlate.
        count: The number of resamples.

    Returns:
        [predictors, resamples]; all NaN with fewer than `MIN_BOOTSTRAP_LANGUAGES`.
    """
    pair_mask = mask.any(axis=0) if mask.ndim == 3 else mask
    if sum(map(len, _group_by_role(pair_mask))) < MIN_BOOTSTRAP_LANGUAGES:
        return np.full((len(predictors), count), np.nan)
    *_, sources, targets = mask.nonzero()
    y_ranker, *x_rankers = (_WeightedRanker(values[mask]) for values in (scores, *predictors))
    chunk_count = min(math.ceil(8 * len(sources) * count / _CHUNK_SIZE), count)
    chunk_results = []
    for counts in np.array_split(resample_languages(pair_mask, count), chunk_count, axis=1):
        weights = counts[sources] * counts[targets]  # [pairs, resamples]
        y, y_norm = y_ranker.compute_ranks(weights)
        y *= weights
        with np.errstate(invalid="ignore"):
            x_ranks = (ranker.compute_ranks(weights) for ranker in x_rankers)
            chunk_results.append(
                [np.einsum("ij,ij->j", x, y) / (x_norm * y_norm) for x, x_norm in x_ranks]
            )
    return np.concatenate(chunk_results, axis=1).clip(-1, 1)


def bootstrap_mean(by_target: np.ndarray) -> np.ndarray:
    """Return [resamples]: the mean of the finite values of `by_target`, drawn with replacement."""
    values = by_target[np.isfinite(by_target)]
    if len(values) < MIN_BOOTSTRAP_LANGUAGES:
        return np.full(RESAMPLE_COUNT, np.nan)
    return np.random.default_rng(0).choice(values, (RESAMPLE_COUNT, len(values))).mean(axis=1)


def compute_interval(resamples: np.ndarray) -> tuple[float, float]:
    """Return the central 95% of the finite `resamples`, or NaNs if there are none."""
    finite = resamples[np.isfinite(resamples)]
    low, high = np.percentile(finite, [2.5, 97.5]) if len(finite) else (math.nan, math.nan)
    return float(low), float(high)


def adjust_holm(p: np.ndarray) -> np.ndarray:
    """Apply Holm's step-down correction to `p`. A NaN is not counted as a test."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def count_stars(p: float) -> int:
    """Return how many of the significance levels 0.05, 0.01 and 0.001 `p` is below."""
    return sum(p < level for level in (0.05, 0.01, 0.001))


class _WeightedRanker:
    """Ranks fixed values under many weight vectors, with a single sort."""

    def __init__(self, values: np.ndarray) -> None:
        self.tie_groups: np.ndarray = np.unique(values, return_inverse=True)[1]
        self.membership = sparse.csr_array(
            (np.ones(len(values)), (self.tie_groups, np.arange(len(values))))
        )

    def compute_ranks(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return centered mid-ranks and their weighted norm, for each column of `weights`."""
        group_weights = self.membership @ weights
        ranks: np.ndarray = np.cumsum(group_weights, axis=0)
        ranks -= (group_weights + ranks[-1]) / 2
        norm = np.sqrt(np.einsum("ij,ij,ij->j", group_weights, ranks, ranks))
        return ranks[self.tie_groups], norm


def _compute_centered_ranks(values: np.ndarray) -> np.ndarray:
    """Return the mid-ranks within each column minus their mean, and 0 for NaN."""
    ranks = pd.DataFrame(values).rank().to_numpy()
    return np.asarray(np.nan_to_num(ranks - (np.isfinite(values).sum(axis=0) + 1) / 2))


def _group_by_role(mask: np.ndarray) -> list[np.ndarray]:
    """Return the indices of exchangeable languages: sources only, targets only, and both."""
    roles = np.asarray(mask.any(axis=1) + 2 * mask.any(axis=0))
    return [np.flatnonzero(roles == role) for role in np.unique(roles[roles > 0])]


def _generate_permutations(mask: np.ndarray, count: int) -> np.ndarray:
    """Return [permutations, languages], starting with the identity."""
    groups = _group_by_role(mask)
    if math.prod(math.factorial(len(group)) for group in groups) <= count + 1:
        permuted = np.array([list(chain(*parts)) for parts in product(*map(permutations, groups))])
    else:
        rng = np.random.default_rng(0)
        permuted = np.hstack([rng.permuted(np.tile(g, (count + 1, 1)), axis=1) for g in groups])
        permuted[0] = np.concatenate(groups)
    orders = np.tile(np.arange(len(mask)), (len(permuted), 1))
    orders[:, np.concatenate(groups)] = permuted
    return orders
