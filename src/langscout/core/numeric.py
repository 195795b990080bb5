"""Arithmetic on arrays in which NaN represents a missing value."""

import numpy as np


def compute_nan_mean(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """Return the mean of the non-NaN `values`. Unlike `np.nanmean`, an empty mean does not warn."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(values, axis) / np.isfinite(values).sum(axis))
