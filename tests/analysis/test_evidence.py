"""The nested cross-validation behind the packaged scout."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from langscout.analysis import evidence
from langscout.config.workspace import open_command_workspace
from langscout.predictors.ranker import ANY_LANGUAGE, load_evidence
from langscout.predictors.registry import SCOUT
from tests.support.matrices import create_target_distances, simulate_matrix
from tests.support.studies import ROOT


def test_scores_of_target_change_neither_its_fit_nor_its_calibration(monkeypatch):
    monkeypatch.setattr(evidence, "FOLD_COUNT", 4)
    matrix, _ = simulate_matrix(0)
    scores = matrix.scores.copy()
    scores[0, 1:], scores[1:, 0] = np.random.default_rng(0).uniform(size=(2, 11))
    distances = create_target_distances(np.arange(12) / 4)

    def fit(matrix, target):
        fitted = evidence.fit_packaged_scout([matrix], distances)
        scout, [summary] = fitted.scouts[target], fitted.evidence[fitted.folds[target]]
        return [*scout.weights["t"], *scout.strengths, *scout.neighbour_terms], summary.calibration

    scrambled = replace(matrix, scores=scores)
    assert fit(scrambled, "l0") == fit(matrix, "l0")
    assert fit(scrambled, "l1") != fit(matrix, "l1")


def test_packaged_evidence_has_every_committed_cell_with_its_collapsed_runs():
    packaged = {
        (x.model, x.task, x.regrets[SCOUT].sources, x.regrets[SCOUT].targets): x.regrets[SCOUT]
        for x in load_evidence(ANY_LANGUAGE)
    }
    for file in (ROOT / "results").rglob("scores.csv"):
        for cell, rows in pd.read_csv(file).query("source != target").groupby(["model", "task"]):
            scores = rows.pivot_table("score", "source", "target")
            expected = (scores.max() - scores.mean()).mean()
            assert packaged[*cell, *scores.shape].random == pytest.approx(expected, abs=1e-4)


def test_published_scores_are_read_as_fractions(mirror, monkeypatch):
    monkeypatch.setenv("LANGSCOUT_MIRROR", str(mirror))
    matrices = evidence.load_published_matrices(open_command_workspace())
    [matrix] = [x for x in matrices if (x.model, x.task) == ("xlmr", "ner")]
    row = [run.language for run in matrix.runs].index("mkd")
    assert matrix.scores[row, matrix.targets.index("ita")] == pytest.approx(0.692069)
