"""Tables that compare languages seen in an encoder's pretraining with unseen languages."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from langscout.analysis.cells import Cell
from langscout.analysis.predictor_info import select_headline_predictor
from langscout.analysis.stats import compute_spearman, count_stars
from langscout.core.numeric import compute_nan_mean

# Whether a model saw a language, by model and language. A missing key means unknown.
type Coverage = Mapping[str, Mapping[str, bool]]


class CoverageRow(NamedTuple):
    model: str
    language: str
    seen: bool


class PretrainingRow(NamedTuple):
    model: str
    task: str
    role: str
    seen: bool
    n: int
    mean_score: float
    predictor: str | None
    rho: float
    stars: int


def compute_coverage_rows(cells: Sequence[Cell], coverage: Coverage) -> Iterator[CoverageRow]:
    """Yield the paper's Table 9."""
    for model, language in sorted({(cell.model, x) for cell in cells for x in cell.languages}):
        if language in coverage.get(model, {}):
            yield CoverageRow(model, language, coverage[model][language])


def compute_pretraining_rows(cell: Cell, coverage: Coverage) -> Iterator[PretrainingRow]:
    """Yield the paper's Tables 18 and 19, grouping pairs by their target and by their source."""
    name = select_headline_predictor(cell.predictors)
    values = cell.predictors[name] if name else np.full_like(cell.scores, np.nan)
    model_coverage = coverage.get(cell.model, {})
    for (role, shape), seen in product([("target", (1, -1)), ("source", (-1, 1))], [True, False]):
        mask = np.array([model_coverage.get(language) is seen for language in cell.languages])
        scores = np.where(mask.reshape(shape), cell.scores, np.nan)
        if pair_count := int(np.isfinite(scores).sum()):
            _, rho, p = compute_spearman(values, scores)
            mean_score = float(compute_nan_mean(scores))
            yield PretrainingRow(
                cell.model, cell.task, role, seen, pair_count, mean_score, name, rho, count_stars(p)
            )
