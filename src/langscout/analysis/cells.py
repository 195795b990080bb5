"""A cell is one model on one task: the unit of every analysis. Tasks are never pooled."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from langscout.analysis.predictor_info import (
    DeclaredPredictors,
    get_predictor_info,
    sort_predictors,
)
from langscout.core.numeric import compute_nan_mean

# A user can choose a source whose fine-tune fails, so runs with these flags count as they scored.
# Any other flag excludes its row.
FAILURE_FLAGS = ("collapsed", "nan_loss")
TIE_DECIMALS = 12  # means are rounded to this precision, so that equal means compare as ties


@dataclass(frozen=True, eq=False)
class Cell:
    """The scores and predictor values of one model on one task.

    Matrices are indexed [source, target], with NaN for missing values and on the diagonal.

    Attributes:
        scores: The mean transfer score over seeds, including failed fine-tunes.
        by_seed: The transfer scores, [seed, source, target].
        in_language: Each language's score on itself.
        values: Each predictor's matrix, including pairs that have no score.
        flags: The flag of each source that has a failed fine-tune.
        declared: The predictors that the user defined.
    """

    model: str
    task: str
    languages: list[str]
    scores: np.ndarray
    by_seed: np.ndarray
    in_language: np.ndarray
    values: dict[str, np.ndarray]
    flags: Mapping[str, str] = field(default_factory=dict)
    declared: DeclaredPredictors = field(default_factory=dict)

    @cached_property
    def predictors(self) -> dict[str, np.ndarray]:
        """`values`, restricted to the pairs that have a score."""
        unscored = np.isnan(self.scores)
        return {name: np.where(unscored, np.nan, matrix) for name, matrix in self.values.items()}

    @cached_property
    def best_scores(self) -> np.ndarray:
        """Each target's highest transfer score."""
        return np.asarray(np.fmax.reduce(self.scores, axis=0))

    @property
    def names(self) -> dict[str, str]:
        """The columns that identify this cell in a table."""
        return {"model": self.model, "task": self.task}

    def get_direction(self, predictor: str) -> int:
        """Return 1 if a higher value of `predictor` predicts better transfer, otherwise -1."""
        return get_predictor_info(predictor, self.declared).direction

    def __str__(self) -> str:
        return f"{self.model} on {self.task}"


def build_matrix(rows: pd.DataFrame, column: str, languages: Sequence[str]) -> np.ndarray:
    """Pivot `column` of `rows` into a [source, target] matrix, ignoring other languages."""
    index = pd.Index(languages, dtype=object)
    sources, targets = index.get_indexer(rows.source), index.get_indexer(rows.target)
    is_indexed = (sources >= 0) & (targets >= 0)
    matrix = np.full((len(index), len(index)), np.nan)
    matrix[sources[is_indexed], targets[is_indexed]] = rows[column].to_numpy()[is_indexed]
    return matrix


def build_cells(
    scores: pd.DataFrame, predictors: pd.DataFrame, declared: DeclaredPredictors | None = None
) -> tuple[list[Cell], list[str]]:
    """Group long-form tables into cells.

    Args:
        scores: A table from `read_scores`.
        predictors: A table from `read_predictors`.
        declared: The predictors that the user defined.

    Returns:
        The cells, sorted by task and model, and a sentence for each omission.
    """
    cells: list[Cell] = []
    notes: list[str] = []
    predictor_groups = dict(list(predictors.dropna(subset="value").groupby(["model", "task"])))
    all_names = sort_predictors(predictors.predictor.unique())
    for (task, model), score_rows in scores.groupby(["task", "model"]):
        label = f"{model} on {task}"
        predictor_rows = predictor_groups.pop((model, task), predictors[:0])
        is_counted = score_rows.flag.isin(["", *FAILURE_FLAGS])
        if len(excluded := score_rows[~is_counted].drop_duplicates(["source", "seed", "flag"])):
            notes.append(f"{label}: rows with these flags are excluded: {format_runs(excluded)}.")
        counted = score_rows[is_counted & score_rows.score.notna()]
        if not (counted.source != counted.target).any():
            notes.append(f"{label} has no usable transfer score, and is excluded.")
            continue
        cell = _build_cell(model, task, counted, predictor_rows, declared or {})
        unscored_languages = _get_languages(predictor_rows) - _get_languages(score_rows)
        notes += _describe_missing_data(cell, unscored_languages, all_names)
        cells.append(cell)
    if predictor_groups:
        labels = format_name_list(f"{model} on {task}" for model, task in predictor_groups)
        notes.append(f"There are predictor values but no scores for {labels}.")
    return cells, notes


def format_runs(rows: pd.DataFrame) -> str:
    """Return the source, seed and flag of each row, as a list for a sentence."""
    return format_name_list(f"{r.source} (seed {r.seed}, {r.flag})" for r in rows.itertuples())


def format_name_list(names: Iterable[str], max_count: int = 12) -> str:
    """Join the first `max_count` of `names` by commas, and count the rest."""
    items = list(names)
    suffix = f" and {len(items) - max_count} more" if len(items) > max_count else ""
    return ", ".join(items[:max_count]) + suffix


def _get_languages(rows: pd.DataFrame) -> set[str]:
    return {*rows.source.unique(), *rows.target.unique()}


def _build_cell(
    model: str,
    task: str,
    score_rows: pd.DataFrame,
    predictor_rows: pd.DataFrame,
    declared: DeclaredPredictors,
) -> Cell:
    languages = sorted(_get_languages(score_rows))
    by_seed = np.stack(
        [build_matrix(rows, "score", languages) for _, rows in score_rows.groupby("seed")]
    )
    diagonal = np.eye(len(languages), dtype=bool)
    in_language = compute_nan_mean(by_seed[:, diagonal], axis=0)
    by_seed[:, diagonal] = np.nan
    scores = compute_nan_mean(by_seed, axis=0).round(TIE_DECIMALS)
    matrices = {
        name: build_matrix(rows, "value", languages)
        for name, rows in predictor_rows.groupby("predictor")
    }
    values = {
        name: matrices[name]
        for name in sort_predictors(matrices)
        if np.isfinite(matrices[name] + scores).any()
    }
    failed = score_rows[score_rows.flag != ""]
    flags = dict(zip(failed.source, failed.flag, strict=True))
    return Cell(model, task, languages, scores, by_seed, in_language, values, flags, declared)


def _describe_missing_data(
    cell: Cell, unscored_languages: set[str], all_names: Sequence[str]
) -> Iterator[str]:
    score_mask = np.isfinite(cell.scores)
    expected = np.outer(score_mask.any(axis=1), score_mask.any(axis=0))
    np.fill_diagonal(expected, False)
    if missing_count := int((expected & ~score_mask).sum()):
        yield f"{cell}: {missing_count} of {expected.sum()} pairs have no score."
    if unscored_languages:
        names = format_name_list(sorted(unscored_languages))
        yield f"{cell}: {names} have predictor values but no scores."
    if missing_names := [name for name in all_names if name not in cell.values]:
        yield f"{cell} has no values of {format_name_list(missing_names)}."
