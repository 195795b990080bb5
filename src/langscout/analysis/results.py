"""Run every analysis and collect the tables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from langscout.analysis import mixes, overall, pooling, pretraining, selection, summaries
from langscout.analysis.cells import FAILURE_FLAGS, Cell, build_cells
from langscout.analysis.correlations import (
    CellCorrelations,
    CorrelationRow,
    DifferenceRow,
    LayerRow,
    compute_layer_rows,
)
from langscout.analysis.limitations import describe_limitations
from langscout.analysis.predictor_info import (
    DeclaredPredictors,
    PredictorInfo,
    get_predictor_info,
    sort_predictors,
)
from langscout.core.numeric import compute_nan_mean
from langscout.predictors.registry import CKA, HEADLINE, PREDICTORS


class TransferRow(NamedTuple):
    model: str
    task: str
    languages: int
    pairs: int
    in_language: float
    best_source: float
    mean_score: float


class DefinitionRow(NamedTuple):
    predictor: str
    direction: str
    description: str


@dataclass(frozen=True)
class StudyContext:
    """Optional inputs of the analysis.

    Attributes:
        pretraining_coverage: Whether each model saw each language.
        domains: Each task's text domain.
        layers: Embedding metrics, with the columns model, layer, source, target, predictor, value.
        mixes: A table from `read_mixes`.
        readability: Rows of tokenizer statistics, which are reported unchanged.
        predictors: The predictors that the user defined.
    """

    pretraining_coverage: pretraining.Coverage = field(default_factory=dict)
    domains: Mapping[str, str] = field(default_factory=dict)
    layers: pd.DataFrame | None = None
    mixes: pd.DataFrame | None = None
    readability: Sequence[Mapping[str, object]] = ()
    predictors: DeclaredPredictors = field(default_factory=dict)


@dataclass(frozen=True)
class Results:
    """The output of `run_analyses`.

    Attributes:
        tables: The tables by file name. A table is empty if the data is insufficient for it.
        omissions: A sentence for each excluded input and each limitation.
        declared: The predictors that the user defined.
    """

    cells: list[Cell]
    tables: dict[str, pd.DataFrame]
    omissions: list[str]
    declared: DeclaredPredictors

    @property
    def cells_by_task(self) -> dict[str, list[Cell]]:
        return {task: list(cells) for task, cells in groupby(self.cells, lambda cell: cell.task)}

    @property
    def custom_predictors(self) -> dict[str, PredictorInfo]:
        """The declared predictors that are not built in."""
        return {name: info for name, info in self.declared.items() if name not in PREDICTORS}

    def get_rows(self, table_name: str, cell: Cell) -> pd.DataFrame:
        """Return the rows of a table that belong to `cell`."""
        table = self.tables[table_name]
        return table[(table.model == cell.model) & (table.task == cell.task)]


def run_analyses(scores: pd.DataFrame, predictors: pd.DataFrame, context: StudyContext) -> Results:
    """Compute all tables.

    Args:
        scores: A table from `read_scores`.
        predictors: A table from `read_predictors`.
        context: The optional inputs.

    Returns:
        The cells, the tables and the omissions.
    """
    cells, omissions = build_cells(scores, predictors, context.predictors)
    by_cell = [CellCorrelations(cell) for cell in cells]
    by_task = [list(group) for _, group in groupby(by_cell, lambda entry: entry.cell.task)]
    correlation_rows = [row for entry in by_cell for row in entry.compute_correlation_rows()]
    correlations = _build_table(CorrelationRow, [correlation_rows])
    selection_table = _build_table(
        selection.SelectionRow, map(selection.compute_selection_rows, cells)
    )
    failed = scores[scores.flag.isin(FAILURE_FLAGS) & scores.score.notna()]
    tables = {
        "transfer": _build_table(TransferRow, [map(_summarize_transfer, cells)]),
        "failed_runs": failed[["model", "task", "source", "seed", "flag"]].drop_duplicates(),
        "recommendations": _build_table(
            selection.RecommendationRow, map(selection.compute_recommendation_rows, cells)
        ),
        "correlations": correlations,
        "differences": _build_table(DifferenceRow, (x.compute_difference_rows() for x in by_cell)),
        "selection": selection_table,
        "overall": _build_overall_table(cells),
        "seeds": _build_table(selection.SeedRow, map(selection.compute_seed_rows, cells)),
        "pooled": _build_table(pooling.PooledRow, map(pooling.compute_pooled_rows, by_task)),
        "intercorrelations": _build_table(
            pooling.IntercorrelationRow,
            (pooling.compute_intercorrelation_rows([x.cell for x in group]) for group in by_task),
        ),
        "definitions": _build_definition_table(
            [*correlations.predictor, *selection_table.predictor], context.predictors
        ),
        "metric_summary": summaries.summarize_predictors(correlations),
        "uriel": summaries.compare_with_uriel(correlations, context.predictors),
        "domains": summaries.summarize_domains(correlations, context.domains),
        CKA: summaries.select_predictor_rows(correlations, CKA),
        "model_summary": summaries.summarize_models(correlations),
        "paper": summaries.compare_with_paper(correlations, selection_table),
        **_build_context_tables(cells, context),
    }
    omissions += describe_limitations(cells, correlation_rows)
    return Results(cells, tables, omissions, context.predictors)


def _build_table[Row: NamedTuple](
    row_type: type[Row], row_groups: Iterable[Iterable[Row]]
) -> pd.DataFrame:
    return pd.DataFrame(list(chain.from_iterable(row_groups)), columns=row_type._fields)


def _build_overall_table(cells: Sequence[Cell]) -> pd.DataFrame:
    table = _build_table(overall.OverallRow, [overall.compute_overall_rows(cells)])
    has_headline = (table.predictor == HEADLINE).any()
    return table if has_headline else table.drop(columns=table.filter(like="_change").columns)


def _build_definition_table(names: Iterable[str], declared: DeclaredPredictors) -> pd.DataFrame:
    infos = {name: get_predictor_info(name, declared) for name in sort_predictors(names)}
    rows = (
        DefinitionRow(name, "higher" if info.direction > 0 else "lower", info.description)
        for name, info in infos.items()
    )
    return _build_table(DefinitionRow, [rows])


def _build_context_tables(cells: Sequence[Cell], context: StudyContext) -> dict[str, pd.DataFrame]:
    coverage = context.pretraining_coverage
    mix_cells = [] if context.mixes is None else cells
    layer_cells = [] if context.layers is None else cells
    return {
        "mixes": _build_table(
            mixes.MixRow, (mixes.compute_mix_rows(cell, context.mixes) for cell in mix_cells)
        ),
        "mix_targets": _build_table(
            mixes.MixTargetRow,
            (mixes.compute_mix_target_rows(cell, context.mixes) for cell in mix_cells),
        ),
        "layers": _build_table(
            LayerRow, (compute_layer_rows(cell, context.layers) for cell in layer_cells)
        ),
        "coverage": _build_table(
            pretraining.CoverageRow, [pretraining.compute_coverage_rows(cells, coverage)]
        ),
        "pretraining": _build_table(
            pretraining.PretrainingRow,
            (pretraining.compute_pretraining_rows(cell, coverage) for cell in cells),
        ),
        "readability": pd.DataFrame(list(context.readability)),
    }


def _summarize_transfer(cell: Cell) -> TransferRow:
    return TransferRow(
        cell.model,
        cell.task,
        languages=len(cell.languages),
        pairs=int(np.isfinite(cell.scores).sum()),
        in_language=float(compute_nan_mean(cell.in_language)),
        best_source=float(compute_nan_mean(cell.best_scores)),
        mean_score=float(compute_nan_mean(cell.scores)),
    )
