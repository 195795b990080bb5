"""Tables about source selection: how well each predictor selects, and which source to use."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from langscout.analysis.cells import TIE_DECIMALS, Cell, format_name_list
from langscout.analysis.cross_validation import mask_language
from langscout.analysis.predictor_info import AVERAGE_SOURCE, RANDOM, select_headline_predictor
from langscout.analysis.ranking import (
    build_preferences,
    compute_average_source_scores,
    compute_ranking_metrics,
)
from langscout.analysis.stats import bootstrap_mean, compute_interval
from langscout.core.numeric import compute_nan_mean
from langscout.core.regret import compute_regret, find_first_choices
from langscout.predictors.registry import SCOUT

MAX_TIED_NAMES = 3


class SelectionRow(NamedTuple):
    model: str
    task: str
    predictor: str
    top1: float
    top3: float
    regret: float
    ndcg3: float
    regret_low: float
    regret_high: float
    targets: int


class SeedRow(NamedTuple):
    model: str
    task: str
    seeds: int
    mean_sd: float
    max_sd: float
    top1_ceiling: float
    regret_floor: float


class RecommendationRow(NamedTuple):
    model: str
    task: str
    target: str
    best_source: str
    best_score: float
    margin: float
    label_free_source: str | None
    label_free_score: float
    predictor: str | None
    best_flag: str
    label_free_flag: str


def compute_selection_rows(cell: Cell) -> Iterator[SelectionRow]:
    """Yield the paper's Table 8, extended with regret, NDCG@3 and the baselines."""
    for name, values in build_preferences(cell).items():
        metrics = compute_ranking_metrics(values, cell.scores)
        if target_count := int(np.isfinite(metrics["regret"]).sum()):
            means = {key: float(compute_nan_mean(by_target)) for key, by_target in metrics.items()}
            low, high = compute_interval(bootstrap_mean(metrics["regret"]))
            yield SelectionRow(
                cell.model,
                cell.task,
                name,
                top1=means["top1"],
                top3=means["top3"],
                regret=means["regret"],
                ndcg3=means["ndcg3"],
                regret_low=low,
                regret_high=high,
                targets=target_count,
            )


def compute_seed_rows(cell: Cell) -> Iterator[SeedRow]:
    """Yield the standard deviation over seeds, and how well one seed selects for the others.

    That selection uses the target's labels, so it approximates a bound for label-free predictors.
    """
    is_repeated = np.isfinite(cell.by_seed).sum(axis=0) > 1
    if not is_repeated.any():
        return
    deviations = np.nanstd(cell.by_seed[:, is_repeated], axis=0, ddof=1)
    seed_metrics = []
    for index, scores in enumerate(cell.by_seed):
        other_seeds = np.delete(cell.by_seed, index, axis=0)
        held_out = compute_nan_mean(other_seeds, axis=0).round(TIE_DECIMALS)
        held_out[np.isnan(scores)] = np.nan
        seed_metrics.append(compute_ranking_metrics(scores, held_out))
    yield SeedRow(
        cell.model,
        cell.task,
        seeds=len(cell.by_seed),
        mean_sd=deviations.mean(),
        max_sd=deviations.max(),
        top1_ceiling=float(compute_nan_mean(np.array([m["top1"] for m in seed_metrics]))),
        regret_floor=float(compute_nan_mean(np.array([m["regret"] for m in seed_metrics]))),
    )


def compute_recommendation_rows(cell: Cell) -> Iterator[RecommendationRow]:
    """Yield each target's best source, and the source selected without the target's labels."""
    preferences = {name: x for name, x in build_preferences(cell).items() if name != RANDOM}
    choices = {name: find_first_choices(x, cell.scores) for name, x in preferences.items()}
    is_best = find_first_choices(cell.scores, cell.scores)
    languages = np.array(cell.languages, dtype=object)

    def format_flags(mask: np.ndarray) -> str:
        return " ".join(sorted({cell.flags[x] for x in languages[mask] if x in cell.flags}))

    for target in np.flatnonzero(is_best.any(axis=0)).tolist():
        scores = cell.scores[:, target]
        descending = np.sort(scores[np.isfinite(scores)])[::-1]
        predictor = _select_predictor(preferences, cell, target)
        is_selected = choices[predictor][:, target] if predictor else np.zeros(len(scores), bool)
        yield RecommendationRow(
            cell.model,
            cell.task,
            languages[target],
            best_source=format_name_list(languages[is_best[:, target]], MAX_TIED_NAMES),
            best_score=descending[0],
            margin=descending[0] - descending[1] if len(descending) > 1 else math.nan,
            label_free_source=format_name_list(languages[is_selected], MAX_TIED_NAMES) or None,
            label_free_score=float(compute_nan_mean(scores[is_selected])),
            predictor=predictor,
            best_flag=format_flags(is_best[:, target]),
            label_free_flag=format_flags(is_selected),
        )


def _select_predictor(preferences: dict[str, np.ndarray], cell: Cell, target: int) -> str | None:
    """Return scout, or else the predictor with the lowest regret when `target` is held out.

    Scout cannot be compared that way: its values for the other targets are fitted on `target`.
    Predictors that are constant over the sources of `target` are skipped.
    """
    is_source, other_scores = np.isfinite(cell.scores[:, target]), mask_language(cell, target)
    informative = [
        name
        for name, matrix in preferences.items()
        if np.isfinite(values := matrix[is_source, target]).any() and (values != values[0]).any()
    ]
    if SCOUT in informative:
        return SCOUT
    random_regret = compute_regret(np.zeros_like(other_scores), other_scores)
    held_out = preferences | {AVERAGE_SOURCE: compute_average_source_scores(other_scores)}
    totals = {}
    for name in informative:
        regret = compute_regret(held_out[name], other_scores)
        total = np.nansum(np.where(np.isnan(regret), random_regret, regret))
        totals[name] = round(total, TIE_DECIMALS)
    headline = select_headline_predictor(totals)
    return min(totals, key=lambda name: (totals[name], name != headline), default=None)
