"""Draw each kind of figure.

Series use Okabe and Ito's palette together with a marker or line style, and heat maps use cividis,
so figures stay legible in greyscale and with colour blindness. Margins are explicit, in inches,
because matplotlib's automatic layout takes longer than the drawing.
"""

from collections.abc import Collection, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from langscout.report.tables import format_number

STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "text.parse_math": False,  # a name may contain dollar signs
}
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^Dv"
LINE_STYLES = ("-", "--", "-.", ":")
FIGURE_WIDTH = 4.4
FAILURE_MARK = "\u2020"
MAX_ANNOTATED_LANGUAGES = 14  # a larger heat map omits the values in its cells
MAX_LABELLED_LANGUAGES = 120  # a larger heat map omits its tick labels
MAX_VECTOR_POINTS = 2000  # a larger scatter plot is rasterized


class Series(NamedTuple):
    label: str
    x: np.ndarray
    y: np.ndarray


def draw_heat_map(
    title: str,
    values: np.ndarray,
    languages: Sequence[str],
    is_score: bool,
    failed_sources: Collection[str] = (),
) -> Figure:
    """Draw a [source, target] matrix.

    Args:
        title: The figure's title.
        values: The matrix.
        languages: The labels of its rows and columns.
        is_score: Whether to scale `values` to points and annotate the cells.
        failed_sources: The rows to label with `FAILURE_MARK`.
    """
    count = len(languages)
    labelled = languages if count <= MAX_LABELLED_LANGUAGES else []
    labels = [_truncate_text(name, 12) for name in labelled]
    row_labels = [_truncate_text(x, 12) + FAILURE_MARK * (x in failed_sources) for x in labelled]
    margin = 0.4 + 0.07 * max(map(len, row_labels), default=1)
    side = 3.0 if count <= 24 else min(count / 10, 10)
    width = margin + side + 0.9
    figure, axes = _create_figure(title, margin, margin, side, right=0.9, width=width)
    values = values * 100 if is_score else values
    colormap = colormaps["cividis"].with_extremes(bad="white")
    image = axes.imshow(values, colormap, aspect="auto", interpolation="none")
    font_size = 8 if count <= 24 else 5.5
    axes.set_xticks(range(len(labels)), labels, rotation=90, fontsize=font_size)
    axes.set_yticks(range(len(labels)), row_labels, fontsize=font_size)
    ylabel = f"source ({FAILURE_MARK} failed fine-tune)" if failed_sources else "source"
    axes.set(xlabel="target", ylabel=ylabel)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    if is_score and count <= MAX_ANNOTATED_LANGUAGES:
        midpoint = (np.nanmin(values) + np.nanmax(values)) / 2
        for source, target in zip(*np.isfinite(values).nonzero(), strict=True):
            value = values[source, target]
            color = "black" if value > midpoint else "white"
            axes.text(target, source, f"{value:.0f}", ha="center", va="center", color=color, size=7)
    box = axes.get_position()
    colorbar_axes = figure.add_axes((box.x1 + 0.1 / width, box.y0, 0.12 / width, box.height))
    figure.colorbar(image, colorbar_axes).ax.tick_params(labelsize=8)
    return figure


def draw_scatter(
    title: str, xlabel: str, series: Sequence[Series], pooled_label: str = ""
) -> Figure:
    """Draw each series with its regression line. A `pooled_label` adds a line through all."""
    legend_rows = len(series) + bool(pooled_label)
    figure, axes = _create_figure(title, 0.6, 0.55 + 0.18 * legend_rows, 2.5)
    is_dense = sum(len(item.x) for item in series) > MAX_VECTOR_POINTS
    size, alpha = (1.5, 0.3) if is_dense else (3.5, 0.65)
    for (label, x, y), color, marker in zip(series, cycle(COLORS), cycle(MARKERS)):
        axes.plot(x, y * 100, marker, color=color, mew=0, ms=size, alpha=alpha, rasterized=is_dense)
        axes.plot([], [], marker, color=color, ms=4, label=label)  # an opaque legend handle
        _draw_regression_line(axes, x, y, color=color)
    if pooled_label:
        x, y = np.concatenate([s.x for s in series]), np.concatenate([s.y for s in series])
        _draw_regression_line(axes, x, y, color="black", linestyle="--", label=pooled_label)
    axes.set(xlabel=_truncate_text(xlabel, 40), ylabel="transfer score (points)")
    axes.locator_params(nbins=5)
    _add_legend(figure, axes, column_count=1)
    return figure


def draw_intervals(title: str, xlabel: str, rows: pd.DataFrame, labels: Sequence[str]) -> Figure:
    """Draw one estimate with its interval for each row.

    Args:
        title: The figure's title.
        xlabel: The label of the value axis.
        rows: Has the columns name, value, low and high, and optionally a `secondary` estimate.
        labels: The legend labels of `value` and `secondary`.
    """
    names = [_truncate_text(name, 20) for name in rows.name]
    left = 0.2 + 0.068 * max(map(len, names))
    figure, axes = _create_figure(title, left, 0.75, 0.2 * len(rows) + 0.2)
    y = np.arange(len(rows))
    axes.axvline(0, color="0.6", linewidth=0.8)
    axes.hlines(y, rows.low, rows.high, color=COLORS[0])
    axes.plot(rows.value, y, "o", color=COLORS[0], markersize=5, label=labels[0])
    if "secondary" in rows:
        axes.plot(rows.secondary, y, "D", color=COLORS[1], mfc="none", ms=5, label=labels[1])
    axes.set_yticks(y, names)
    axes.set(xlabel=xlabel, ylim=(len(rows) - 0.4, -0.6))
    axes.grid(axis="y", color="0.93")
    axes.locator_params(axis="x", nbins=5)
    _add_legend(figure, axes, column_count=2)
    return figure


def draw_layer_curves(title: str, series: Sequence[Series]) -> Figure:
    """Draw each metric's correlation with transfer against the encoder layer."""
    figure, axes = _create_figure(title, 0.7, 0.9, 2.2)
    axes.axhline(0, color="0.6", linewidth=0.8)
    styles = zip(cycle(COLORS), cycle(MARKERS), cycle(LINE_STYLES))
    for (label, x, y), (color, marker, line_style) in zip(series, styles, strict=False):
        axes.plot(x, y, color=color, marker=marker, ls=line_style, ms=3.5, lw=1.2, label=label)
    axes.set(xlabel="layer (0 is the input embedding)", ylabel="Spearman rho")
    axes.locator_params(axis="x", integer=True)
    _add_legend(figure, axes, column_count=3)
    return figure


def format_rho_label(name: str, rho: float) -> str:
    """Return the legend label of a series with the correlation `rho`."""
    value = format_number(rho) if np.isfinite(rho) else "undefined"
    return f"{_truncate_text(name, 36)}: rho {value}"


def _create_figure(
    title: str,
    left: float,
    bottom: float,
    axes_height: float,
    right: float = 0.2,
    width: float = FIGURE_WIDTH,
) -> tuple[Figure, Axes]:
    height = bottom + axes_height + 0.35
    figure = Figure((width, height))
    axes = figure.add_axes(
        (left / width, bottom / height, 1 - (left + right) / width, axes_height / height)
    )
    figure.text(0.08 / width, 1 - 0.2 / height, _truncate_text(title, 56), size=10)
    return figure, axes


def _add_legend(figure: Figure, axes: Axes, column_count: int) -> None:
    # Handles are passed explicitly, because matplotlib skips labels that start with "_".
    lines = [line for line in axes.lines if not str(line.get_label()).startswith("_child")]
    labels = [_truncate_text(str(line.get_label()), 56) for line in lines]
    figure.legend(lines, labels, loc="lower center", ncols=column_count, borderaxespad=0.1)


def _draw_regression_line(axes: Axes, x: np.ndarray, y: np.ndarray, **style: Any) -> None:
    if np.ptp(x) > 0:
        x_limits, centered = np.array([x.min(), x.max()]), x - x.mean()
        slope = centered @ y / (centered @ centered)
        fitted = y.mean() + slope * (x_limits - x.mean())
        outline = withStroke(linewidth=3, foreground="white")
        axes.plot(x_limits, 100 * fitted, lw=1.3, path_effects=[outline], zorder=3, **style)


def _truncate_text(text: str, max_length: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= max_length else text[: max_length - 1] + "\u2026"
