"""Sentences about the statistics that the data is insufficient for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from langscout.analysis.cells import Cell, format_name_list
from langscout.analysis.correlations import MAX_PAIRWISE_LANGUAGES, CorrelationRow
from langscout.analysis.predictor_info import LARGEST_SOURCE
from langscout.analysis.stats import MIN_BOOTSTRAP_LANGUAGES
from langscout.predictors.registry import SIZE


def describe_limitations(cells: Sequence[Cell], rows: Sequence[CorrelationRow]) -> list[str]:
    """Return a sentence for each limitation, naming the affected cells unless all are."""
    affected_cells = defaultdict(list)
    for cell in cells:
        cell_rows = [row for row in rows if (row.model, row.task) == (cell.model, cell.task)]
        for limitation in _find_limitations(cell, cell_rows):
            affected_cells[limitation].append(str(cell))
    return [
        f"{text}." if len(names) == len(cells) else f"{text} ({format_name_list(names)})."
        for text, names in affected_cells.items()
    ]


def _find_limitations(cell: Cell, rows: Sequence[CorrelationRow]) -> Iterator[str]:
    score_mask = np.isfinite(cell.scores)
    is_constant = len(np.unique(cell.scores[score_mask])) == 1
    has_intervals = len(cell.languages) >= MIN_BOOTSTRAP_LANGUAGES
    if is_constant:
        yield "All transfer scores are equal, so there are no correlations"
    if not has_intervals:
        yield f"There are no intervals with fewer than {MIN_BOOTSTRAP_LANGUAGES} languages"
    if len(cell.languages) > MAX_PAIRWISE_LANGUAGES:
        yield f"Above {MAX_PAIRWISE_LANGUAGES} languages, differences are from one predictor only"
    if (score_mask.sum(axis=0) == 1).any():
        yield "Targets with a single source are excluded from the selection metrics"
    if SIZE not in cell.predictors:
        yield f"There is no {LARGEST_SOURCE} baseline without a predictor named {SIZE}"
    for row in rows:
        if row.n < score_mask.sum():
            yield f"{row.predictor} has values for only {row.n} of {score_mask.sum()} pairs"
        if is_constant:
            continue
        if np.isnan(row.rho):
            yield f"{row.predictor} is constant, or its pairs' scores are, so it has no correlation"
        elif np.isnan(row.rho_low) and has_intervals:
            yield f"{row.predictor} covers too few languages for an interval"
    if any(0 < row.targets < score_mask.any(axis=0).sum() for row in rows):
        yield (
            "rho_within excludes targets whose sources all have the same value or the same score; "
            "the column `targets` counts the others"
        )
