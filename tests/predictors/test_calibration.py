"""Regrets, slopes and expected scores, against hand-worked values and a simulation."""

from dataclasses import replace

import numpy as np
import pytest

from langscout.predictors.calibration import calibrate_methods, summarize_matrix
from langscout.predictors.registry import SCOUT
from langscout.predictors.scout import Run
from tests.support.matrices import create_transfer_matrix

SCORES = np.array([[0, 0.5, 0.2], [0.6, 0, 0.4], [0.3, 0.1, 0]])


def test_regret_matches_hand_worked_value():
    matrix = create_transfer_matrix(SCORES, {})
    regret = summarize_matrix(matrix, matrix.scores, {SCOUT: -SCORES}).regrets[SCOUT]
    assert (regret.sources, regret.targets) == (3, 3)
    assert (regret.mean, regret.random) == pytest.approx((0.3, 0.15))
    assert 0.2 <= regret.low < 0.3 < regret.high <= 0.4


def test_slope_is_gain_for_one_standard_deviation():
    scores = np.array([[0.1, 0.5], [0.3, 0.7]])
    slopes = calibrate_methods(["a", "b"], scores, {SCOUT: scores, "x": 50 * scores}).slopes
    assert slopes["x"] == pytest.approx((0.1, 0))


def test_expected_score_interval_covers_95_percent_of_new_targets():
    rng, hits = np.random.default_rng(0), []
    for _ in range(20):
        values = rng.normal(0, 0.05, (6, 60))
        scores = 0.5 + values + rng.normal(0, 0.05, 60) + rng.normal(0, 0.02, values.shape)
        targets = [f"l{index}" for index in range(20)]
        model = calibrate_methods(targets, scores[:, :20], {SCOUT: values[:, :20]}).score_model
        for column in range(20, 60):
            first = values[:, column].argmax()
            expected = model.predict(values[first, column], "new")
            hits.append(expected.low <= scores[first, column] <= expected.high)
    assert np.mean(hits) == pytest.approx(0.95, abs=0.025)


@pytest.mark.parametrize(
    ("corpus", "target", "expected"),
    [
        ("corpus", "zul", True),
        ("corpus", "ssw", True),
        ("corpus", "sin", False),
        ("B", "zul", False),
    ],
)
def test_evidence_resembles_only_its_corpora_and_nearby_targets(corpus, target, expected):
    matrix = replace(create_transfer_matrix(SCORES, {}), targets=("xho", "tsn", "zul"))
    evidence = summarize_matrix(matrix, matrix.scores, {SCOUT: SCORES})
    assert evidence.resembles(Run("t", "l0", corpus, "m", 1000), target) == expected
