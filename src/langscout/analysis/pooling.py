"""Tables that pool the models of one task, and the test for Simpson's paradox."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from langscout.analysis import stats
from langscout.analysis.cells import Cell
from langscout.analysis.correlations import CellCorrelations, group_by_mask
from langscout.analysis.predictor_info import PAPER_METRICS, sort_predictors
from langscout.core.numeric import compute_nan_mean

POOLED = "(pooled)"
POOLED_RESAMPLE_COUNT = 200  # only the sign of this interval is used


class PooledRow(NamedTuple):
    task: str
    predictor: str
    model: str
    n: int
    rho: float
    p: float
    mean_value: float
    mean_score: float
    sign_flips: bool
    flip_significant: bool


class IntercorrelationRow(NamedTuple):
    task: str
    model: str
    first: str
    second: str
    n: int
    rho: float


def compute_pooled_rows(by_model: Sequence[CellCorrelations]) -> Iterator[PooledRow]:
    """Yield the paper's Table 6 for one task: all models pooled, then each model.

    `sign_flips` is whether the pooled rho and the mean of the models' rho have opposite signs.
    `flip_significant` also requires that the 95% bootstrap intervals of both exclude 0.
    """
    cells = [entry.cell for entry in by_model]
    scores = _stack_matrices(cells, [cell.scores for cell in cells])
    members = {
        name: entries
        for name in sort_predictors(name for cell in cells for name in cell.predictors)
        if len(entries := [entry for entry in by_model if name in entry.correlations]) > 1
    }
    values = {
        name: _stack_matrices(cells, [cell.predictors.get(name, np.nan) for cell in cells])
        for name in members
    }
    pooled = {name: stats.compute_spearman(values[name], scores) for name in members}

    flipped, within_signs = set(), {}
    for name, entries in members.items():
        mean_rho = compute_nan_mean(np.array([entry.correlations[name].rho for entry in entries]))
        if pooled[name].rho * mean_rho < 0:
            flipped.add(name)
            resamples = np.array([entry.get_resamples(name) for entry in entries])
            if sign := _get_significant_sign(compute_nan_mean(resamples, axis=0)):
                within_signs[name] = sign
    significant = set()
    for mask, names in group_by_mask([(name,) for name in within_signs], values):
        stacks = [values[name] for name in names]
        resamples = stats.bootstrap_spearman(stacks, scores, mask, POOLED_RESAMPLE_COUNT)
        significant |= {
            name
            for name, distribution in zip(names, resamples, strict=True)
            if _get_significant_sign(distribution) == -within_signs[name]
        }

    for name, entries in members.items():
        groups = [(POOLED, pooled[name], values[name], scores)]
        groups += [
            (e.cell.model, e.correlations[name], e.cell.predictors[name], e.cell.scores)
            for e in entries
        ]
        for model, correlation, x, y in groups:
            mask = np.isfinite(x)
            yield PooledRow(
                cells[0].task,
                name,
                model,
                *correlation,
                mean_value=x[mask].mean(),
                mean_score=y[mask].mean(),
                sign_flips=name in flipped,
                flip_significant=name in significant,
            )


def compute_intercorrelation_rows(cells: Sequence[Cell]) -> Iterator[IntercorrelationRow]:
    """Yield the paper's Table 14 for one task: pooled as in the paper, then for each model."""
    groups = [(cell.model, [cell]) for cell in cells]
    if len(cells) > 1:
        groups.insert(0, (POOLED, list(cells)))
    for model, group in groups:
        values = pd.concat(
            pd.DataFrame({name: matrix.ravel() for name, matrix in cell.predictors.items()})
            for cell in group
        )
        metrics = [name for name in PAPER_METRICS if name in values]
        for a, b in combinations(metrics if len(metrics) > 1 else sort_predictors(values), 2):
            n, rho, _ = stats.compute_spearman(values[a].to_numpy(), values[b].to_numpy())
            yield IntercorrelationRow(cells[0].task, model, a, b, n, rho)


def _stack_matrices(cells: Sequence[Cell], matrices: Sequence[np.ndarray | float]) -> np.ndarray:
    """Return [model, source, target] over the union of the cells' languages."""
    languages = pd.Index(sorted({x for cell in cells for x in cell.languages}), dtype=object)
    stack = np.full((len(cells), len(languages), len(languages)), np.nan)
    for plane, cell, matrix in zip(stack, cells, matrices, strict=True):
        indices = languages.get_indexer(cell.languages)
        plane[np.ix_(indices, indices)] = matrix
    return stack


def _get_significant_sign(resamples: np.ndarray) -> int:
    """Return the sign of the 95% interval, or 0 if it contains 0 or is undefined."""
    low, high = stats.compute_interval(resamples)
    return (low > 0) - (high < 0)
