"""The files that `dvc metrics`, `dvc exp show` and `dvc plots` read."""

from collections.abc import Mapping
from typing import TypedDict

import pandas as pd

from langscout.analysis.cells import Cell
from langscout.analysis.predictor_info import get_directions, select_headline_predictor
from langscout.analysis.results import Results
from langscout.predictors.registry import GENETIC, SCOUT
from langscout.report.findings import compute_label_free_regret

FORMAT = 1


class ReportMetrics(TypedDict):
    """The content of `metrics.json`. DVC displays the keys in this order.

    Attributes:
        mean: Means over all cells. These keys contain no task or model, so every experiment has
            them. They are short, so that `dvc exp show` fits them in 120 columns.
        tasks: Metrics by task and model.
    """

    mean: dict[str, float]
    tasks: dict[str, dict[str, dict[str, float]]]
    format: int


def build_metrics(results: Results) -> ReportMetrics:
    """Return the content of `metrics.json`. Undefined metrics are omitted."""
    by_task = {
        task: {cell.model: _build_cell_metrics(cell, results) for cell in cells}
        for task, cells in results.cells_by_task.items()
    }
    return {"mean": _build_mean_metrics(results), "tasks": by_task, "format": FORMAT}


def build_plot_table(results: Results) -> pd.DataFrame:
    """Return each predictor's mean regret and mean rho, multiplied by its direction."""
    regret = results.tables["selection"].groupby("predictor").regret.mean()
    rho = results.tables["correlations"].groupby("predictor").rho.mean()
    table = pd.DataFrame(
        {"rho": rho * get_directions(rho.index, results.declared), "regret": regret}
    )
    return table.rename_axis("predictor").reset_index()


def _build_mean_metrics(results: Results) -> dict[str, float]:
    tables = results.tables
    correlations = tables["correlations"]
    names = set(correlations.predictor)
    name = SCOUT if SCOUT in names else select_headline_predictor(names)
    rows = correlations[correlations.predictor == name]
    signed_rho = rows.rho_within * get_directions(rows.predictor, results.declared)
    return _round_metrics(
        {
            "score": tables["transfer"].mean_score.mean(),
            "best": tables["transfer"].best_source.mean(),
            "regret": compute_label_free_regret(tables["recommendations"]),
            "rho": signed_rho.mean(),
            "mix": tables["mixes"].score.mean(),
        }
    )


def _build_cell_metrics(cell: Cell, results: Results) -> dict[str, float]:
    rho = results.get_rows("correlations", cell).set_index("predictor").rho
    selection = results.get_rows("selection", cell).set_index("predictor")
    metrics = {"score": results.get_rows("transfer", cell).mean_score.iloc[0]}
    if headline := select_headline_predictor(cell.predictors):
        metrics[f"{headline}_rho"] = rho[headline]
        for measure in ("top1", "top3", "regret"):
            metrics[f"{headline}_{measure}"] = selection[measure].get(headline)
    for name in (SCOUT, *results.custom_predictors):
        metrics[f"{name}_regret"] = selection.regret.get(name)
    metrics[f"{GENETIC}_rho"] = rho.get(GENETIC)
    for row in results.get_rows("mixes", cell).itertuples():
        metrics |= {f"{row.mix}_score": row.score, f"{row.mix}_gain": row.gain}
    return _round_metrics(metrics)


def _round_metrics(metrics: Mapping[str, float]) -> dict[str, float]:
    return {name: round(float(value), 4) for name, value in metrics.items() if pd.notna(value)}
