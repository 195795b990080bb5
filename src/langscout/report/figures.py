"""Select the report's figures, and save them as PDF and PNG."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from langscout.analysis.cells import Cell
from langscout.analysis.predictor_info import PAPER_METRICS, select_headline_predictor
from langscout.analysis.results import Results
from langscout.core.files import prepare_output_path
from langscout.report import drawing

MAX_WORKERS = 4


@dataclass(frozen=True)
class FigureSpec:
    """A figure that is not drawn yet. `kind` selects its section, and `draw` is picklable."""

    kind: str
    title: str
    file_stem: str
    draw: Callable[[], Figure]


def plan_figures(results: Results) -> list[FigureSpec]:
    """Return the figures that `results` has data for, with distinct file names."""
    specs = [spec for cell in results.cells for spec in _plan_cell_figures(cell, results)]
    if len(table := results.tables["overall"]):
        title = f"Regret over {len(results.cells)} model-task cells"
        specs.append(_plan_regret_figure("overall", ["regret"], title, table))
    specs += _plan_similarity_figures(results.cells)
    for cells in results.cells_by_task.values():
        specs += _plan_pooling_figures(cells, results)
    stem_counts: Counter[str] = Counter()
    for index, spec in enumerate(specs):  # distinct names can have the same slug
        stem_counts[spec.file_stem] += 1
        if (count := stem_counts[spec.file_stem]) > 1:
            specs[index] = replace(spec, file_stem=f"{spec.file_stem}.{count}")
    return specs


def save_figures(specs: Sequence[FigureSpec], directory: Path) -> None:
    """Draw the figures in worker processes, and write each to `directory` as PNG and PDF."""
    directory.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(min(os.process_cpu_count() or 1, MAX_WORKERS)) as pool:
        list(pool.map(partial(_save_figure, directory), specs))


def _save_figure(directory: Path, spec: FigureSpec) -> None:
    with matplotlib.rc_context(drawing.STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = spec.draw()
        figure.savefig(prepare_output_path(directory / f"{spec.file_stem}.png"), dpi=170)
        pdf_path = prepare_output_path(directory / f"{spec.file_stem}.pdf")
        figure.savefig(pdf_path, dpi=300, metadata={"CreationDate": None})


def _create_spec(
    kind: str, names: Sequence[str], title: str, draw: Callable[..., Figure], *arguments: object
) -> FigureSpec:
    slug = "_".join(re.sub("[^a-z0-9]+", "-", name.lower()).strip("-")[:40] for name in names)
    return FigureSpec(kind, title, f"{kind}_{slug}", partial(draw, title, *arguments))


def _plan_cell_figures(cell: Cell, results: Results) -> Iterator[FigureSpec]:
    names = [cell.task, cell.model]
    heat_map = cell.scores, cell.languages, True, set(cell.flags)
    yield _create_spec("transfer", names, f"Transfer: {cell}", drawing.draw_heat_map, *heat_map)
    if name := select_headline_predictor(cell.predictors):
        title, series = (
            f"{name} and transfer: {cell}",
            _build_series(cell, name, "all pairs", results),
        )
        yield _create_spec("scatter", names, title, drawing.draw_scatter, name, [series])
    if len(table := results.get_rows("correlations", cell).dropna(subset="rho")):
        yield _plan_correlation_figure(cell, table)
    if len(table := results.get_rows("selection", cell).sort_values("regret", kind="stable")):
        yield _plan_regret_figure("regret", names, f"Regret: {cell}", table)
    if len(table := results.get_rows("mixes", cell).sort_values("gain", ascending=False)):
        rows = _select_estimates(table, "gain").assign(name=table.mix)
        xlabel, labels = "gain over the best single source (points)", ["mean, 95% interval"]
        title = f"Recipes and mixes: {cell}"
        yield _create_spec("mixes", names, title, drawing.draw_intervals, xlabel, rows, labels)
    if len(table := results.get_rows("layers", cell)):
        curves = [
            drawing.Series(metric, rows.layer.to_numpy(), rows.rho.to_numpy())
            for metric in PAPER_METRICS
            if len(rows := table[table.predictor == metric])
        ]
        title = f"Metrics by layer: {cell}"
        yield _create_spec("layers", names, title, drawing.draw_layer_curves, curves)


def _plan_correlation_figure(cell: Cell, table: pd.DataFrame) -> FigureSpec:
    directions = table.predictor.map(cell.get_direction)
    bounds = table[["rho_low", "rho_high"]].mul(directions, axis=0)
    rows = pd.DataFrame(
        {
            "name": table.predictor,
            "value": table.rho * directions,
            "low": bounds.min(axis=1),
            "high": bounds.max(axis=1),
            "secondary": table.rho_within * directions,
        }
    )
    labels = ["all pairs, 95% interval", "within a target"]
    arguments = "Spearman rho (negated where lower is better)", rows, labels
    names, title = [cell.task, cell.model], f"Correlations: {cell}"
    return _create_spec("correlations", names, title, drawing.draw_intervals, *arguments)


def _plan_regret_figure(
    kind: str, names: Sequence[str], title: str, table: pd.DataFrame
) -> FigureSpec:
    rows = _select_estimates(table, "regret").assign(name=table.predictor)
    xlabel, labels = "regret (points; lower is better)", ["mean over targets, 95% interval"]
    return _create_spec(kind, names, title, drawing.draw_intervals, xlabel, rows, labels)


def _select_estimates(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return `column` and its interval in points, as the columns value, low and high."""
    points = 100 * table[[column, f"{column}_low", f"{column}_high"]]
    return points.set_axis(["value", "low", "high"], axis=1)


def _plan_similarity_figures(cells: Sequence[Cell]) -> Iterator[FigureSpec]:
    """Yield one heat map for each model, from its cell with the most languages."""
    ordered = sorted(cells, key=lambda cell: (cell.model, len(cell.languages)))
    for cell in {cell.model: cell for cell in ordered if cell.predictors}.values():
        name = select_headline_predictor(cell.predictors) or ""
        title, arguments = f"{name}: {cell}", (cell.predictors[name], cell.languages, False)
        yield _create_spec("similarity", [cell.model], title, drawing.draw_heat_map, *arguments)


def _plan_pooling_figures(cells: Sequence[Cell], results: Results) -> Iterator[FigureSpec]:
    """Yield the paper's Figure 1 for the cells of one task, if it has several models."""
    task, pooled = cells[0].task, results.tables["pooled"]
    rows = pooled[pooled.task == task]
    if name := select_headline_predictor(rows.predictor):
        label = drawing.format_rho_label("pooled", rows[rows.predictor == name].rho.iloc[0])
        series = [_build_series(c, name, c.model, results) for c in cells if name in c.predictors]
        title = f"Pooled and per-model regression: {task}"
        yield _create_spec("simpson", [task], title, drawing.draw_scatter, name, series, label)


def _build_series(cell: Cell, predictor: str, label: str, results: Results) -> drawing.Series:
    rho = results.get_rows("correlations", cell).set_index("predictor").rho[predictor]
    mask = np.isfinite(values := cell.predictors[predictor])
    return drawing.Series(drawing.format_rho_label(label, rho), values[mask], cell.scores[mask])
