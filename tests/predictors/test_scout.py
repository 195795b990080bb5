"""Scout's terms and its fit, against hand-worked values and an explicit regression."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langscout.predictors import scout_fit
from langscout.predictors.matrices import compute_held_out_values, compute_scout_matrix
from langscout.predictors.registry import GENETIC, TRIGRAMS
from langscout.predictors.scout import STRENGTH, Run, Scout, compute_features
from langscout.predictors.scout_fit import Variant, fit_scouts
from tests.support.matrices import create_target_distances, create_transfer_matrix, simulate_matrix

MEASURED = Run("pos", "fin", "UD_A", "xlmr", 1000)


def create_scout(runs, strengths):
    return Scout({"": np.zeros(6)}, tuple(runs), np.array(strengths), np.zeros(len(runs)), 2)


def fit_one(matrix, target, distances=None):
    return fit_scouts([matrix], [target], Variant(), distances)[target]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, 1),
        ({"size": 1900}, 1),
        ({"size": 400}, 0.75),
        ({"model": "other"}, 0.75),
        ({"corpus": "UD_B"}, 0.2),
        ({"corpus": ""}, 0.2),
        ({"language": "est"}, 0),
        ({"task": "ner"}, 0),
    ],
)
def test_strength_carries_over_by_relation_to_measured_run(changes, expected):
    terms = create_scout([MEASURED], [0.1]).compute_terms([MEASURED._replace(**changes)], {})
    assert terms[STRENGTH] == pytest.approx([0.1 * expected])


def test_ner_strength_does_not_carry_over_to_another_corpus():
    measured = MEASURED._replace(task="ner")
    terms = create_scout([measured], [0.1]).compute_terms([measured._replace(corpus="B")], {})
    assert terms[STRENGTH] == [0]


def test_strength_fades_with_text_similarity():
    values = {TRIGRAMS: np.array([0, 0.5, 1, np.nan])}
    terms = create_scout([MEASURED], [0.2]).compute_terms([MEASURED] * 4, values)
    assert terms[STRENGTH] == pytest.approx([0.2, 0.15, 0, 0.2])


def test_missing_feature_counts_as_mean_of_other_sources():
    genetic = compute_features({GENETIC: np.array([0.3, np.nan, 0.9])}, (3,))[:, 2]
    assert genetic == pytest.approx([4, 2, 0])


def test_fit_recovers_strengths_and_effect_of_similarity():
    matrix, strengths = simulate_matrix(0, size=60)
    scout = fit_one(matrix, "unseen")
    effect = scout.compute_terms(matrix.runs[:2], {TRIGRAMS: np.array([0.1, 0.5])})[TRIGRAMS]
    assert effect[1] - effect[0] == pytest.approx(0.3 * 0.4, abs=0.005)
    assert scout.strengths == pytest.approx(strengths - strengths.mean(), abs=0.01)


def test_fit_equals_explicit_generalized_least_squares():
    size, variant = 6, Variant()
    matrix, _ = simulate_matrix(1, size)
    similarity = matrix.values[TRIGRAMS]
    matrix = replace(matrix, scores=matrix.scores + similarity**2)  # so both weights are positive
    matrix.scores[2, 4] = np.nan
    distances = create_target_distances(np.arange(size + 1) / 3)
    mask = np.isfinite(matrix.scores)

    # [source, target, column]: two features, an indicator for each source, and the score.
    indicators = np.eye(size)[:, None] * (1 - similarity**2)[..., None]
    data = np.dstack([similarity / 0.2, similarity**2 / 0.1, indicators, matrix.scores])
    for target in range(size):
        data[:, target] -= data[mask[:, target], target].mean(axis=0)
    data[~mask] = 0
    design, gains = data[..., :-1].reshape(size**2, -1), data[..., -1].ravel()
    variance = gains @ gains / mask.sum()
    kernel = np.exp(-distances.matrix / variant.bandwidth) / variant.noise
    covariance = np.kron(np.eye(size), kernel[:size, :size] + np.eye(size))
    precision = np.linalg.inv(covariance * scout_fit.NOISE_SCALE**2 * variance)
    weight_variance = scout_fit.SHARED_WEIGHT_SCALE**2 + scout_fit.TASK_WEIGHT_SCALE**2
    prior = variance * np.array([weight_variance] * 2 + [scout_fit.STRENGTH_SCALE**2] * size)
    gram = design.T @ precision @ design + np.diag(1 / prior)
    expected = np.linalg.solve(gram, design.T @ precision @ gains)
    dual = np.linalg.solve(covariance, gains - design @ expected).reshape(size, size)

    scout = fit_one(matrix, f"l{size}", distances)
    assert [*scout.weights["t"][:2], *scout.strengths] == pytest.approx(expected)
    assert scout.neighbour_terms == pytest.approx(dual @ kernel[:size, size])


def test_neighbour_terms_prefer_source_that_served_similar_targets():
    scores = np.full((10, 10), 0.4)
    scores[0, 2:6] = scores[1, 6:] = 0.6
    matrix = create_transfer_matrix(scores, {})
    distances = create_target_distances(np.array([5, 5, 0, 0, 0, 0, 9, 9, 9, 9]))
    values = compute_scout_matrix(matrix, {x: fit_one(matrix, x, distances) for x in ("l2", "l9")})
    assert values[:, [2, 9]].argmax(axis=0).tolist() == [0, 1]


def test_no_weight_is_negative_when_similarity_hurts():
    matrix, _ = simulate_matrix(2)
    scout = fit_one(replace(matrix, scores=1 - matrix.scores), "unseen")
    assert scout.weights["t"].tolist() == [0] * 6


@pytest.mark.parametrize(("in_language", "expected"), [(np.nan, 7), (0.9, 1)])
def test_in_language_scores_reveal_the_only_close_relative(in_language, expected):
    rng = np.random.default_rng(0)
    similarity = rng.uniform(0.3, 0.4, (8, 8))
    scores = np.linspace(0.3, 0.5, 8)[:, None] - similarity / 10
    similarity[1, 0] = 0.85
    matrix = create_transfer_matrix(scores, {TRIGRAMS: similarity}, in_language)
    values = compute_scout_matrix(matrix, {"l0": fit_one(matrix, "l0")})
    assert 1 + values[1:, 0].argmax() == expected


@settings(max_examples=10)
@given(st.integers(0, 1000), st.integers(2, 8))
def test_scores_of_target_in_any_role_do_not_change_its_values(seed, size):
    matrix = replace(simulate_matrix(seed, size)[0], in_language=np.full(size, 0.9))
    scores, rng = matrix.scores.copy(), np.random.default_rng(seed)
    scores[0, 1:], scores[1:, 0] = rng.uniform(size=(2, size - 1))
    scrambled = replace(matrix, scores=scores, in_language=np.array([0.1, *[0.9] * (size - 1)]))
    actual, expected = (compute_held_out_values([x])[0][1:, 0] for x in (scrambled, matrix))
    np.testing.assert_array_equal(actual, expected)
