"""Render the report as one HTML file that uses no network and no scripts."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from jinja2 import Environment, StrictUndefined

from langscout.analysis.results import Results
from langscout.predictors.registry import SCOUT
from langscout.report.drawing import FAILURE_MARK
from langscout.report.figures import FigureSpec
from langscout.report.findings import build_findings
from langscout.report.sections import SECTIONS, Section
from langscout.report.tables import Column, format_points, format_table

MAX_EXPANDED_ROWS = 12  # a longer table is initially collapsed
MAX_TABLE_ROWS = 1500


@dataclass(frozen=True)
class Provenance:
    """How the results were produced.

    Attributes:
        facts: Lines of text by heading.
        synthetic: Whether the study used synthetic data.
        warnings: The warnings from validating the corpora.
    """

    facts: Mapping[str, Sequence[str]]
    synthetic: bool = False
    warnings: Sequence[str] = ()


class _ImageView(NamedTuple):
    title: str
    base64_png: str


class _TableView(NamedTuple):
    name: str
    caption: str
    columns: list[Column]
    rows: list[list[str]]
    row_count: int
    is_expanded: bool


class _SectionView(NamedTuple):
    section: Section
    image_groups: list[list[_ImageView]]
    tables: list[_TableView]


def render_page(
    results: Results, figures: Sequence[FigureSpec], figure_directory: Path, provenance: Provenance
) -> str:
    """Return the page's HTML.

    Args:
        results: The tables.
        figures: The figures to embed.
        figure_directory: Contains the PNG file of each figure.
        provenance: Listed at the end of the page.
    """
    views, empty_sections = [], []
    for section in SECTIONS:
        image_groups = [
            images
            for kind in section.figure_kinds
            if (images := [_load_image(x, figure_directory) for x in figures if x.kind == kind])
        ]
        tables = [
            _build_table_view(name, caption, results.tables[name])
            for name, caption in section.captions.items()
            if len(results.tables[name])
        ]
        if tables or image_groups:
            views.append(_SectionView(section, image_groups, tables))
        else:
            empty_sections.append(section.title)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["points"] = format_points
    template = (Path(__file__).parent / "assets" / "page.html").read_text("utf-8")
    table = results.tables["recommendations"]
    groups = table.astype(object).where(table.notna(), None).groupby(["task", "model"])
    selectors = set(table.predictor.dropna())
    return environment.from_string(template).render(
        provenance=provenance,
        models=sorted({cell.model for cell in results.cells}),
        tasks=list(results.cells_by_task),
        language_count=len({language for cell in results.cells for language in cell.languages}),
        findings=build_findings(results),
        recommendations=[(*key, list(rows.itertuples())) for key, rows in groups],
        uses_scout=SCOUT in selectors,
        uses_other_predictors=bool(selectors - {SCOUT}),
        failure_mark=FAILURE_MARK,
        has_failed_runs=len(results.tables["failed_runs"]) > 0,
        omissions=results.omissions,
        views=views,
        empty_sections=empty_sections,
    )


def _load_image(figure: FigureSpec, directory: Path) -> _ImageView:
    content = (directory / f"{figure.file_stem}.png").read_bytes()
    return _ImageView(figure.title, b64encode(content).decode())


def _build_table_view(name: str, caption: str, table: pd.DataFrame) -> _TableView:
    columns, rows = format_table(table[:MAX_TABLE_ROWS])
    is_expanded = len(table) <= MAX_EXPANDED_ROWS or name in ("paper", "mixes")
    return _TableView(name, caption, columns, rows, len(table), is_expanded)
