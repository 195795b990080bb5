"""Tables that compare recipes and mixes of sources with single sources.

A table of mixes has the columns model, task, mix, target, steps and score. Its `mix` is the name of
a recipe or of a kind of mix. Failed runs count as they scored.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from langscout.analysis.cells import Cell
from langscout.analysis.stats import bootstrap_mean, compute_interval
from langscout.core.numeric import compute_nan_mean
from langscout.core.regret import compute_regret
from langscout.predictors.registry import SCOUT


class MixRow(NamedTuple):
    """`steps` is the maximum over targets, and `wins` counts the targets with a positive gain."""

    model: str
    task: str
    mix: str
    targets: int
    steps: int
    score: float
    first_choice: float
    best_source: float
    gain: float
    gain_low: float
    gain_high: float
    wins: int


class MixTargetRow(NamedTuple):
    model: str
    task: str
    mix: str
    target: str
    score: float
    best_source: float
    gain: float


def compute_mix_rows(cell: Cell, mixes: pd.DataFrame) -> Iterator[MixRow]:
    """Yield each mix's mean score, beside those of scout's first choice and the best source."""
    scout_values = cell.values.get(SCOUT, np.full_like(cell.scores, np.nan))
    first_choice_scores = cell.best_scores - compute_regret(scout_values, cell.scores)
    for mix, steps, scores in _iterate_mixes(cell, mixes):
        gains = scores - cell.best_scores
        mask = np.isfinite(gains)
        low, high = compute_interval(bootstrap_mean(gains))
        yield MixRow(
            cell.model,
            cell.task,
            mix,
            targets=int(mask.sum()),
            steps=steps,
            score=scores[mask].mean(),
            first_choice=float(compute_nan_mean(first_choice_scores[mask])),
            best_source=cell.best_scores[mask].mean(),
            gain=gains[mask].mean(),
            gain_low=low,
            gain_high=high,
            wins=int((gains > 0).sum()),
        )


def compute_mix_target_rows(cell: Cell, mixes: pd.DataFrame) -> Iterator[MixTargetRow]:
    """Yield each mix's score on each target, beside the score of that target's best source."""
    for mix, _, scores in _iterate_mixes(cell, mixes):
        for target, score, best in zip(cell.languages, scores, cell.best_scores, strict=True):
            if np.isfinite(score - best):
                yield MixTargetRow(cell.model, cell.task, mix, target, score, best, score - best)


def _iterate_mixes(cell: Cell, mixes: pd.DataFrame) -> Iterator[tuple[str, int, np.ndarray]]:
    """Yield the name, steps and mean score by target of each mix that can be compared."""
    for mix, rows in mixes[(mixes.model == cell.model) & (mixes.task == cell.task)].groupby("mix"):
        scores = rows.groupby("target").score.mean().reindex(cell.languages).to_numpy()
        if np.isfinite(scores - cell.best_scores).any():
            yield mix, int(rows.steps.max()), scores
