"""Metrics for the order in which a predictor ranks each target's sources.

Ties get the expected value under random tie-breaking. A source without a predictor value ranks
last. A metric is NaN for a target with fewer than two sources, or with no predictor value.
Matrices are [source, target], and a higher value ranks first.
"""

import numpy as np
import pandas as pd
from scipy.special import comb

from langscout.analysis.cells import TIE_DECIMALS, Cell
from langscout.analysis.predictor_info import AVERAGE_SOURCE, LARGEST_SOURCE, RANDOM
from langscout.analysis.stats import compute_column_spearman
from langscout.core.regret import build_sort_keys, compute_regret, find_rankable_targets
from langscout.predictors.registry import SIZE


def compute_ranking_metrics(values: np.ndarray, scores: np.ndarray) -> dict[str, np.ndarray]:
    """Evaluate the ranking that `values` gives.

    Args:
        values: The predictor's matrix.
        scores: The transfer scores.

    Returns:
        `top1`, `top3`, `regret`, `ndcg3` and `rho_within`, each with one value for each target.
    """
    keys = pd.DataFrame(build_sort_keys(values, scores))
    # A source's tie group occupies the zero-based ranks in range(start, stop).
    start = np.nan_to_num(keys.rank(ascending=False, method="min").to_numpy() - 1).astype(int)
    stop = np.nan_to_num(keys.rank(ascending=False, method="max").to_numpy()).astype(int)
    group_size = (stop - start).clip(min=1)

    is_best = scores == np.fmax.reduce(scores, axis=0)
    # The index of each target's highest-ranked best source, and the best sources tied with it.
    first_best = np.where(is_best, start, len(scores)).argmin(axis=0), np.arange(scores.shape[1])
    best_count = (is_best & (start == start[first_best])).sum(axis=0)

    def compute_top_k(k: int) -> np.ndarray:
        size = group_size[first_best]
        draw_count = (k - start[first_best]).clip(0, size)
        return np.asarray(1 - comb(size - best_count, draw_count) / comb(size, draw_count))

    discounts = 1 / np.log2(np.arange(2, 5))
    cumulative = np.concatenate([[0], discounts.cumsum()])
    gains = np.nan_to_num(scores)
    mean_discounts = (cumulative[stop.clip(max=3)] - cumulative[start.clip(max=3)]) / group_size
    dcg = (gains * mean_discounts).sum(axis=0)
    ideal_dcg = discounts[: len(gains)] @ -np.sort(-gains, axis=0)[:3]
    metrics = {
        "top1": compute_top_k(1),
        "top3": compute_top_k(3),
        "regret": compute_regret(values, scores),
        "ndcg3": np.divide(dcg, ideal_dcg, out=np.ones_like(ideal_dcg), where=ideal_dcg > 0),
        "rho_within": compute_column_spearman(values, scores),
    }
    is_rankable = find_rankable_targets(values, scores)
    return {name: np.where(is_rankable, by_target, np.nan) for name, by_target in metrics.items()}


def compute_average_source_scores(scores: np.ndarray) -> np.ndarray:
    """Return, for each pair, the source's mean score on all other targets."""
    score_mask = np.isfinite(scores)
    sums = np.nansum(scores, axis=1, keepdims=True) - np.nan_to_num(scores)
    counts = score_mask.sum(axis=1, keepdims=True) - score_mask
    # Without rounding, the subtraction's error would leak the target's score into tie-breaking.
    return np.asarray((sums / np.where(counts > 0, counts, np.nan)).round(TIE_DECIMALS))


def build_preferences(cell: Cell) -> dict[str, np.ndarray]:
    """Return the matrix of each predictor and baseline, signed so that higher ranks first."""
    preferences = {
        name: cell.get_direction(name) * values
        for name, values in cell.predictors.items()
        if name != SIZE
    }
    preferences[RANDOM] = np.zeros_like(cell.scores)
    if SIZE in cell.predictors:
        preferences[LARGEST_SOURCE] = cell.predictors[SIZE]
    preferences[AVERAGE_SOURCE] = compute_average_source_scores(cell.scores)
    return preferences
