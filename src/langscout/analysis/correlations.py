"""Tables of the correlations between predictors and transfer scores within one cell."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from langscout.analysis import stats
from langscout.analysis.cells import Cell, build_matrix
from langscout.analysis.predictor_info import select_headline_predictor, sort_predictors
from langscout.core.numeric import compute_nan_mean
from langscout.core.regret import compute_regret

MAX_PAIRWISE_LANGUAGES = 30  # above this, predictors are compared with the headline predictor only


class CorrelationRow(NamedTuple):
    model: str
    task: str
    predictor: str
    n: int
    rho: float
    p: float
    p_permutation: float
    rho_low: float
    rho_high: float
    rho_within: float
    p_holm: float
    stars: int
    targets: int


class DifferenceRow(NamedTuple):
    model: str
    task: str
    predictor: str
    against: str
    measure: str
    difference: float
    low: float
    high: float


class LayerRow(NamedTuple):
    model: str
    task: str
    layer: int
    predictor: str
    n: int
    rho: float
    rho_within: float


class CellCorrelations:
    """The correlations of one cell, and their differences, from shared bootstrap resamples."""

    def __init__(self, cell: Cell) -> None:
        self.cell = cell
        self.masks = {name: np.isfinite(values) for name, values in cell.predictors.items()}
        self.correlations = {
            name: stats.compute_spearman(values, cell.scores)
            for name, values in cell.predictors.items()
        }
        defined = [name for name, result in self.correlations.items() if np.isfinite(result.rho)]
        headline = select_headline_predictor(defined)
        self.comparisons = [
            (b, a) if a == headline else (a, b)
            for a, b in combinations(defined, 2)
            if (headline in (a, b) or len(cell.languages) <= MAX_PAIRWISE_LANGUAGES)
            and (self.masks[a] & self.masks[b]).any()
        ]
        # Predictors that cover the same pairs share their permutations and resamples.
        singletons: list[tuple[str, ...]] = [(name,) for name in defined]
        self.permutation_p: dict[str, float] = {}
        for _, names in group_by_mask(singletons, cell.values):
            p = stats.compute_permutation_p([cell.values[name] for name in names], cell.scores)
            self.permutation_p.update(zip(names, p, strict=True))
        self._resamples: dict[tuple[str, bytes], np.ndarray] = {}
        for mask, names in group_by_mask([*singletons, *self.comparisons], cell.predictors):
            matrices = [cell.predictors[name] for name in names]
            resamples = stats.bootstrap_spearman(matrices, cell.scores, mask)
            keys = ((name, mask.tobytes()) for name in names)
            self._resamples.update(zip(keys, resamples, strict=True))

    def get_resamples(self, name: str, mask: np.ndarray | None = None) -> np.ndarray:
        """Return the bootstrap resamples of rho over `mask`, by default all of `name`'s pairs."""
        key = name, (self.masks[name] if mask is None else mask).tobytes()
        return self._resamples.get(key, np.full(stats.RESAMPLE_COUNT, np.nan))

    def compute_correlation_rows(self) -> Iterator[CorrelationRow]:
        """Yield the paper's Tables 11-13. Signs are kept, so a useful distance has negative rho."""
        cell = self.cell
        p_permutation = np.array([self.permutation_p.get(name, np.nan) for name in cell.predictors])
        p_holm = stats.adjust_holm(p_permutation)
        for index, (name, (n, rho, p)) in enumerate(self.correlations.items()):
            low, high = stats.compute_interval(self.get_resamples(name))
            by_target = stats.compute_column_spearman(cell.predictors[name], cell.scores)
            yield CorrelationRow(
                cell.model,
                cell.task,
                name,
                n=n,
                rho=rho,
                p=p,
                p_permutation=p_permutation[index],
                rho_low=low,
                rho_high=high,
                rho_within=float(compute_nan_mean(by_target)),
                p_holm=p_holm[index],
                stars=stats.count_stars(p),
                targets=int(np.isfinite(by_target).sum()),
            )

    def compute_difference_rows(self) -> Iterator[DifferenceRow]:
        """Yield one predictor's measures minus another's, with each multiplied by its direction.

        The correlations use only the pairs that both predictors cover.
        """
        cell = self.cell
        signed = {name: cell.get_direction(name) * x for name, x in cell.predictors.items()}
        regrets = {name: compute_regret(values, cell.scores) for name, values in signed.items()}
        for a, b in self.comparisons:
            mask = self.masks[a] & self.masks[b]
            scores = np.where(mask, cell.scores, np.nan)
            rho = [stats.compute_spearman(signed[name], scores).rho for name in (a, b)]
            resamples = [cell.get_direction(x) * self.get_resamples(x, mask) for x in (a, b)]
            within = [stats.compute_column_spearman(signed[name], scores) for name in (a, b)]
            differences = {"rho": (rho[0] - rho[1], resamples[0] - resamples[1])}
            for measure, by_target in (
                ("rho_within", within[0] - within[1]),
                ("regret", regrets[a] - regrets[b]),
            ):
                mean = float(compute_nan_mean(by_target))
                differences[measure] = mean, stats.bootstrap_mean(by_target)
            for measure, (difference, distribution) in differences.items():
                low, high = stats.compute_interval(distribution)
                yield DifferenceRow(cell.model, cell.task, a, b, measure, difference, low, high)


def group_by_mask(
    name_groups: Iterable[tuple[str, ...]], values: Mapping[str, np.ndarray]
) -> Iterator[tuple[np.ndarray, list[str]]]:
    """Merge groups of predictors whose jointly finite elements are the same.

    Args:
        name_groups: Tuples of predictor names.
        values: Each predictor's array.

    Returns:
        Each distinct mask, with the names of all groups that have it.
    """
    merged: dict[bytes, tuple[np.ndarray, list[str]]] = {}
    for names in name_groups:
        mask = np.logical_and.reduce([np.isfinite(values[name]) for name in names])
        merged.setdefault(mask.tobytes(), (mask, []))[1].extend(names)
    return ((mask, sort_predictors(names)) for mask, names in merged.values())


def compute_layer_rows(cell: Cell, layers: pd.DataFrame) -> Iterator[LayerRow]:
    """Yield each embedding metric's correlation with transfer at each encoder layer.

    Args:
        cell: Supplies the transfer scores.
        layers: Has the columns model, layer, source, target, predictor and value.
    """
    for (layer, name), rows in layers[layers.model == cell.model].groupby(["layer", "predictor"]):
        values = build_matrix(rows, "value", cell.languages)
        n, rho, _ = stats.compute_spearman(values, cell.scores)
        rho_within = float(compute_nan_mean(stats.compute_column_spearman(values, cell.scores)))
        yield LayerRow(cell.model, cell.task, layer, name, n, rho, rho_within)
