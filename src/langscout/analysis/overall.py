"""Each predictor's regret and within-target correlation, averaged over all cells."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from langscout.analysis.cells import Cell
from langscout.analysis.predictor_info import RANDOM, sort_predictors
from langscout.analysis.ranking import build_preferences, compute_ranking_metrics
from langscout.analysis.stats import MIN_BOOTSTRAP_LANGUAGES, RESAMPLE_COUNT, compute_interval
from langscout.core.numeric import compute_nan_mean
from langscout.predictors.registry import HEADLINE

MEASURES = ("regret", "rho_within")


class OverallRow(NamedTuple):
    """A change is the difference from `HEADLINE`, or NaN if a cell lacks that predictor."""

    predictor: str
    cells: int
    regret: float
    regret_low: float
    regret_high: float
    rho_within: float
    rho_within_low: float
    rho_within_high: float
    regret_change: float
    regret_change_low: float
    regret_change_high: float
    rho_within_change: float
    rho_within_change_low: float
    rho_within_change_high: float


def compute_overall_rows(cells: Sequence[Cell]) -> Iterator[OverallRow]:
    """Yield the mean over targets and then over cells, for each predictor that all cells have.

    A predictor that is constant or missing for a target is scored as a random choice, with a rho
    of 0. The bootstrap resamples target languages, each with all of its cells. Rows are sorted by
    regret. With one cell there are none.
    """
    if len(cells) < 2:
        return
    preferences = [build_preferences(cell) for cell in cells]
    languages = sorted({language for cell in cells for language in cell.languages})
    resamples = np.random.default_rng(0).multinomial(
        len(languages), np.full(len(languages), 1 / len(languages)), RESAMPLE_COUNT
    )
    counts = np.vstack([np.ones(len(languages)), resamples])  # row 0 is the observed sample
    cell_counts = [counts[:, [languages.index(x) for x in cell.languages]] for cell in cells]

    def compute_means(name: str) -> np.ndarray:
        """Return [measure, 1 + resamples]."""
        by_cell = [
            _compute_weighted_means(matrices[name], matrices[RANDOM], cell.scores, weights)
            for cell, matrices, weights in zip(cells, preferences, cell_counts, strict=True)
        ]
        return compute_nan_mean(np.array(by_cell), axis=0)

    means = {
        name: compute_means(name)
        for name in sort_predictors(preferences[0])
        if all(name in matrices for matrices in preferences)
    }
    has_intervals = len(languages) >= MIN_BOOTSTRAP_LANGUAGES
    for name in sorted(means, key=lambda name: means[name][MEASURES.index("regret"), 0]):
        columns: list[float] = []
        for values in (*means[name], *(means[name] - means.get(HEADLINE, np.nan))):
            columns += values[0], *compute_interval(values[1:] if has_intervals else values[:0])
        yield OverallRow(name, len(cells), *columns)


def _compute_weighted_means(
    values: np.ndarray, random_values: np.ndarray, scores: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Return [measure, sample]: means over targets, weighted by each row of `counts`."""
    metrics, fallback = (compute_ranking_metrics(x, scores) for x in (values, random_values))
    by_target = [np.where(np.isnan(metrics[key]), fallback[key], metrics[key]) for key in MEASURES]
    weights = counts * np.isfinite(fallback["regret"])
    with np.errstate(invalid="ignore"):
        return np.array([weights @ np.nan_to_num(x) / weights.sum(axis=1) for x in by_target])
