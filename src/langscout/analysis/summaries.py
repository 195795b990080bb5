"""The paper's summary tables. They average correlations and pool no pairs.

`correlations` is a table with at least the columns model, task, predictor, rho and stars.
"""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from langscout.analysis.predictor_info import (
    PAPER_METRICS,
    DeclaredPredictors,
    get_directions,
    is_uriel_distance,
    sort_predictors,
)

SIGNIFICANCE_LEVEL = 0.05


def load_published_results() -> pd.DataFrame:
    """Return Tables 7, 8 and 11-13 of Idris, Mitra and Eiselen (arXiv 2601.03168)."""
    return pd.read_csv(Path(__file__).parent / "assets" / "paper.csv")


def summarize_predictors(correlations: pd.DataFrame) -> pd.DataFrame:
    """Return Table 5: each predictor's correlations over the cells."""
    table = correlations.dropna(subset="rho")
    groups = table.groupby("predictor")
    summary = groups.rho.agg(mean_rho="mean", sd="std", min="min", max="max", conditions="count")
    summary["significant"] = (table.stars > 0).groupby(table.predictor).sum()
    for test in ("permutation", "holm"):
        if f"p_{test}" in table:
            is_significant = table[f"p_{test}"] < SIGNIFICANCE_LEVEL
            summary[f"significant_{test}"] = is_significant.groupby(table.predictor).sum()
    if "rho_within" in table:
        summary["mean_rho_within"] = groups.rho_within.mean()
    return summary.loc[sort_predictors(summary.index)].reset_index()


def compare_with_uriel(correlations: pd.DataFrame, declared: DeclaredPredictors) -> pd.DataFrame:
    """Return Table 7 for all metrics and distances.

    Distances are negated instead of taken as absolute values, so a wrong sign stays visible.
    """
    names = [
        name
        for name in sort_predictors(correlations.predictor)
        if name in PAPER_METRICS or is_uriel_distance(name)
    ]
    if not any(map(is_uriel_distance, names)):
        return pd.DataFrame()
    wide = correlations.pivot(index=["task", "model"], columns="predictor", values="rho")[names]
    return (wide * get_directions(names, declared)).rename_axis(columns=None).reset_index()


def summarize_domains(correlations: pd.DataFrame, domains: Mapping[str, str]) -> pd.DataFrame:
    """Return Table 15: mean rho on formal text and on tweets. `domains` is keyed by task."""
    domain = correlations.task.map(domains).rename("domain")
    if not {"formal", "twitter"} <= set(domain):
        return pd.DataFrame()
    table = correlations.groupby(["predictor", domain]).rho.mean().unstack()[["formal", "twitter"]]
    table = table.assign(difference=table.twitter - table.formal).rename_axis(columns=None)
    return table.loc[sort_predictors(table.index)].reset_index()


def select_predictor_rows(correlations: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return the correlation of the predictor `name` in each cell: Table 16, for CKA."""
    columns = ["task", "model", "rho", "stars", "p_permutation"]
    return correlations[correlations.predictor == name].filter(columns).reset_index(drop=True)


def summarize_models(correlations: pd.DataFrame) -> pd.DataFrame:
    """Return Table 17: each model's correlations over the paper's metrics and the tasks."""
    table = correlations[correlations.predictor.isin(PAPER_METRICS)].dropna(subset="rho")
    summary = table.groupby("model").rho.agg(mean_rho="mean", best="max", worst="min", n="count")
    return summary.sort_values("mean_rho", ascending=False, kind="stable").reset_index()


def compare_with_paper(correlations: pd.DataFrame, selection: pd.DataFrame) -> pd.DataFrame:
    """Return rho, top-1 and top-3 beside the published values, for the rows that have both."""
    keys, measures = ["model", "task", "predictor"], ["rho", "top1", "top3"]
    measured = correlations[[*keys, "rho"]].merge(
        selection[[*keys, "top1", "top3"]], "left", on=keys
    )
    merged = measured.merge(load_published_results(), on=keys, suffixes=("", "_paper"))
    return merged[[*keys, *(measure + suffix for measure in measures for suffix in ("", "_paper"))]]
