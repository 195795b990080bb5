"""Rebuild results/full/predictors.csv, results/tables and results/figures.

The report covers the pairs of results/full/scores.csv whose languages have precomputed values.
"""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from langscout.advice.measuring import load_precomputed_table
from langscout.analysis.evidence import load_result_matrices
from langscout.config.workspace import Workspace, open_command_workspace
from langscout.core.columns import PREDICTOR_COLUMNS
from langscout.core.defaults import DEFAULT_MODEL
from langscout.core.entrypoint import run_command
from langscout.data.catalogue import list_datasets
from langscout.predictors.matrices import PREDICTORS_FILE, SCORES_FILE
from langscout.predictors.texts import DEFAULT_LIMITS, describe_source
from langscout.report.standalone import analyze_files

RESULTS = Path(__file__).resolve().parents[1] / "results"
SCORES, PREDICTORS = RESULTS / "full" / SCORES_FILE, RESULTS / "full" / PREDICTORS_FILE


def iterate_precomputed_rows(workspace: Workspace, scores: pd.DataFrame) -> Iterator[list[object]]:
    """Yield the packaged values that need the encoder, among the sources that have them."""
    table = load_precomputed_table()
    for task, targets in table["tasks"].items():
        datasets = list_datasets(workspace, task)
        languages = sorted(targets.keys() & set(scores.source[scores.task == task]))
        keys = {x: describe_source(datasets[x], DEFAULT_LIMITS).text_key for x in languages}
        known_keys = {key for row in targets.values() for key in row["sources"]}
        keys = {language: key for language, key in keys.items() if key in known_keys}
        for source, key in keys.items():
            for target in sorted(keys.keys() - {source}):
                for pair in zip(table["columns"], targets[target]["sources"][key], strict=True):
                    yield [DEFAULT_MODEL, task, source, target, *pair]


def iterate_matrix_rows(workspace: Workspace) -> Iterator[list[object]]:
    """Yield the values of PREDICTORS, and those of the predictors that need no encoder."""
    for matrix in load_result_matrices(workspace, SCORES, PREDICTORS):
        for name, values in matrix.values.items():
            for row, column in np.argwhere(np.isfinite(matrix.scores)):
                pair = matrix.runs[row].language, matrix.targets[column]
                yield [matrix.model, matrix.task, *pair, name, values[row, column]]


def update_results() -> None:
    """Replace the committed CSV tables and PNG figures with those of a new report."""
    workspace, scores = open_command_workspace(), pd.read_csv(SCORES)
    precomputed = pd.DataFrame(
        iterate_precomputed_rows(workspace, scores), columns=PREDICTOR_COLUMNS
    )
    precomputed.to_csv(PREDICTORS, index=False)
    predictors = pd.DataFrame(iterate_matrix_rows(workspace), columns=PREDICTOR_COLUMNS)
    with TemporaryDirectory() as temporary_directory:
        report = Path(temporary_directory, "report")
        paths = report.with_name(SCORES_FILE), report.with_name(PREDICTORS_FILE)
        for table, path in zip((scores, predictors), paths, strict=True):
            for column in "source", "target":
                table = table.merge(precomputed[["task", column]].drop_duplicates())
            table.to_csv(path, index=False)
        analyze_files(workspace.params, *paths, report)
        for pattern in ("tables/*.csv", "figures/*.png"):
            for path in list(RESULTS.glob(pattern)):
                path.unlink()
            for path in report.glob(pattern):
                shutil.copyfile(path, RESULTS / path.relative_to(report))


if __name__ == "__main__":
    sys.exit(run_command(update_results))
