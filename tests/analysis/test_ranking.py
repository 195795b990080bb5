"""Ranking metrics, baselines and the tables built from them."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from langscout.analysis.mixes import compute_mix_rows, compute_mix_target_rows
from langscout.analysis.overall import compute_overall_rows
from langscout.analysis.ranking import compute_average_source_scores, compute_ranking_metrics
from langscout.analysis.selection import (
    compute_recommendation_rows,
    compute_seed_rows,
    compute_selection_rows,
)
from tests.support.tables import create_cell, create_matrix

NAN = np.nan
SCORES = np.array([[NAN, 0.5, 0.2], [0.6, NAN, 0.4], [0.3, 0.1, NAN]])


def get_selection_rows(scores, values):
    return {row.predictor: row for row in compute_selection_rows(create_cell(scores, values))}


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 1, 2, NAN]), st.sampled_from([0.1, 0.5, 0.6])),
        min_size=1,
        max_size=4,
    )
)
def test_metrics_equal_the_mean_over_all_tie_breaks(sources):
    values, scores = np.array([(1, 0.5), *sources]).T
    keys = np.nan_to_num(values, nan=-1)
    orders = [
        order
        for order in map(list, permutations(range(len(keys))))
        if (np.diff(keys[order]) <= 0).all()
    ]
    expected = {
        "top1": np.mean([scores[order[0]] == scores.max() for order in orders]),
        "top3": np.mean([scores[order[:3]].max() == scores.max() for order in orders]),
        "regret": np.mean([scores.max() - scores[order[0]] for order in orders]),
        "ndcg3": ndcg_score([scores], [keys], k=3),
    }
    actual = compute_ranking_metrics(values[:, None], scores[:, None])
    assert {name: actual[name][0] for name in expected} == pytest.approx(expected)


def test_random_baseline_has_chance_level_top_k():
    row = get_selection_rows(create_matrix(np.random.default_rng(0), 12), {})["random"]
    assert (row.top1, row.top3) == pytest.approx((1 / 11, 3 / 11))


def test_uriel_prefix_ranks_lower_values_first():
    row = get_selection_rows(SCORES, {"uriel_custom": -SCORES})["uriel_custom"]
    assert (row.top1, row.regret) == (1, 0)


def test_largest_source_baseline_selects_by_train_size():
    sizes = np.tile([[1.0], [2.0], [3.0]], 3)
    row = get_selection_rows(SCORES, {"train_size": sizes})["largest_source"]
    assert row.regret == pytest.approx((0.3 + 0.4 + 0) / 3)


def test_average_source_excludes_the_target():
    scores = np.array([[NAN, 0.2, 0.4, 0.9], [0.1, NAN, 0.3, NAN], [NAN] * 4, [0.5, NAN, NAN, NAN]])
    actual = compute_average_source_scores(scores)
    assert (actual[0, 1], actual[0, 3], actual[1, 0]) == pytest.approx((0.65, 0.3, 0.3))
    assert np.isnan(actual[3, 0])


@given(st.integers(0, 999))
def test_label_free_choice_is_independent_of_the_target_scores(seed):
    rng = np.random.default_rng(seed)
    scores, values = create_matrix(rng), {name: create_matrix(rng) for name in "abc"}
    scrambled, noise = scores.copy(), create_matrix(rng)
    scrambled[0], scrambled[:, 0] = noise[0], noise[:, 0]
    before, after = (
        next(compute_recommendation_rows(create_cell(x, values))) for x in (scores, scrambled)
    )
    assert before.best_source == f"l{np.nanargmax(scores[:, 0])}"
    assert before.label_free_source == after.label_free_source
    assert before.predictor == after.predictor


def test_seed_row_matches_worked_example():
    first = np.array([[NAN, 0.5, 0.5], [0.2, NAN, 0.3], [0.4, 0.1, NAN]])
    second = first.copy()
    second[1, 0] = 0.8  # the seeds disagree only on the first target
    [row] = compute_seed_rows(create_cell((first + second) / 2, {}, "t", np.stack([first, second])))
    assert row.top1_ceiling == pytest.approx(2 / 3)
    assert row.regret_floor == pytest.approx((0.4 + 0.2) / 6)
    assert row.max_sd == pytest.approx(0.6 / 2**0.5)


def test_overall_rows_match_worked_example():
    without_first_target = np.where([True, False, False], NAN, SCORES)
    cells = [
        create_cell(SCORES, {"cosine_gap": -SCORES, "x": SCORES}, "t"),
        create_cell(SCORES, {"cosine_gap": -SCORES, "x": without_first_target}, "u"),
    ]
    rows = {row.predictor: row for row in compute_overall_rows(cells)}
    assert rows["cosine_gap"].regret == pytest.approx((0.3 + 0.4 + 0.2) / 3)
    assert rows["x"].regret == pytest.approx((0 + 0.15 / 3) / 2)
    assert rows["x"].rho_within_change == pytest.approx((1 + 2 / 3) / 2 + 1)


def test_mix_rows_match_worked_example():
    cell = create_cell(SCORES, {"scout": -SCORES})
    columns = {"target": ["l0", "l0", "l1"], "steps": [9, 9, 12], "score": [0.6, 0.8, 0.45]}
    mixes = pd.DataFrame({"model": "m", "task": "t", "mix": "quick", **columns})
    [row] = compute_mix_rows(cell, mixes)
    assert (row.targets, row.wins, row.steps) == (2, 1, 12)
    assert (row.best_source, row.first_choice, row.gain) == pytest.approx((0.55, 0.2, 0.025))
    gains = {row.target: row.gain for row in compute_mix_target_rows(cell, mixes)}
    assert gains == pytest.approx({"l0": 0.1, "l1": -0.05})
