"""The regret of a ranking of sources. Matrices are [source, target]; a higher value ranks first."""

import numpy as np

from langscout.core.numeric import compute_nan_mean


def build_sort_keys(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return `values` with -inf where only the value is missing, and NaN where the score is."""
    return np.where(np.isnan(scores), np.nan, np.where(np.isnan(values), -np.inf, values))


def find_rankable_targets(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return a mask of the targets that have two scored sources, and a value for one of them."""
    score_mask = np.isfinite(scores)
    return np.asarray((score_mask.sum(axis=0) > 1) & (score_mask & np.isfinite(values)).any(axis=0))


def find_first_choices(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return a mask of each target's highest-ranked scored source, including ties."""
    keys = build_sort_keys(values, scores)
    return np.asarray(keys == np.fmax.reduce(keys, axis=0))


def compute_regret(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return, for each target, the best source's score minus the first choice's."""
    losses = np.fmax.reduce(scores, axis=0) - scores
    is_selected = find_first_choices(values, scores) & find_rankable_targets(values, scores)
    return compute_nan_mean(np.where(is_selected, losses, np.nan), axis=0)
