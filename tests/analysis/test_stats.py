"""The statistics, against scipy and against simulations."""

import math
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from langscout.analysis import stats
from tests.support.tables import create_matrix

pytestmark = pytest.mark.filterwarnings("ignore::scipy.stats.ConstantInputWarning")


def compute_scipy_spearman(x, y):
    mask = np.isfinite(x + y)
    return spearmanr(x[mask], y[mask])


def create_matrix_with_language_effects(rng, size=12):
    noise = create_matrix(rng, size) * math.sqrt(12)  # unit variance
    return noise + rng.normal(size=(size, 1)) + rng.normal(size=size)


@given(
    st.integers(0, 999), st.integers(4, 12), st.sampled_from([0, 0.1]), st.sampled_from([3, None])
)
def test_spearman_matches_scipy(seed, size, missing_rate, level_count):
    rng = np.random.default_rng(seed)
    x, y = (create_matrix(rng, size, missing_rate, level_count) for _ in range(2))
    n, rho, p = stats.compute_spearman(x, y)
    assert n == np.isfinite(x + y).sum()
    np.testing.assert_allclose([rho, p], compute_scipy_spearman(x, y), atol=1e-7)
    expected = [compute_scipy_spearman(x[:, column], y[:, column])[0] for column in range(size)]
    np.testing.assert_allclose(stats.compute_column_spearman(x, y), expected, atol=1e-12)


def test_permutation_p_is_exact_for_five_languages():
    rng = np.random.default_rng(0)
    y = create_matrix(rng, 5)
    predictors = [create_matrix(rng, 5, level_count=3), y + create_matrix(rng, 5)]
    for x, p in zip(predictors, stats.compute_permutation_p(predictors, y), strict=True):
        permuted = (y[np.ix_(order, order)] for order in permutations(range(5)))
        abs_rho = np.abs([compute_scipy_spearman(x, matrix)[0] for matrix in permuted])
        assert p == pytest.approx(np.mean(abs_rho >= abs_rho[0] - 1e-9))


@pytest.mark.parametrize("model_count", [1, 2])
def test_bootstrap_matches_scipy_on_the_resampled_languages(model_count):
    rng = np.random.default_rng(1)
    x = np.squeeze([create_matrix(rng, 9, 0.1, level_count=4) for _ in range(model_count)])
    y = np.squeeze([create_matrix(rng, 9, 0.1) for _ in range(model_count)])
    [actual] = stats.bootstrap_spearman([x], y, np.isfinite(x + y))
    all_counts = stats.resample_languages(~np.eye(9, dtype=bool)).T
    for counts, rho in zip(all_counts[::25], actual[::25], strict=True):
        indices = np.repeat(np.arange(9), counts.astype(int))
        assert len(indices) == 9
        resampled = (values[..., indices[:, None], indices] for values in (x, y))
        assert rho == pytest.approx(compute_scipy_spearman(*resampled)[0])


@pytest.mark.parametrize("design", ["complete", "missing values", "few sources"])
def test_permutation_test_has_nominal_false_positive_rate(design):
    rng, permutation_rejects, naive_rejects = np.random.default_rng(0), [], []
    for _ in range(1000):
        x, y = create_matrix_with_language_effects(rng), create_matrix_with_language_effects(rng)
        if design == "missing values":
            y[rng.random(y.shape) < 0.15] = x[:3] = x[:, :3] = np.nan
        elif design == "few sources":
            y[5:] = np.nan
        permutation_rejects.append(stats.compute_permutation_p([x], y, count=199)[0] <= 0.05)
        naive_rejects.append(stats.compute_spearman(x, y).p <= 0.05)
    permutation_rate, naive_rate = np.mean(permutation_rejects), np.mean(naive_rejects)
    print(f"{design}: p_permutation {permutation_rate:.1%}, p {naive_rate:.1%}")
    assert 0.03 < permutation_rate < 0.07
    assert naive_rate > 2 * permutation_rate


def test_strong_correlation_is_significant():
    rng = np.random.default_rng(0)
    x = create_matrix_with_language_effects(rng)
    y = x + 0.3 * create_matrix_with_language_effects(rng)
    assert stats.compute_permutation_p([x], y)[0] == 1 / 5000
    low, high = stats.compute_interval(stats.bootstrap_spearman([x], y, np.isfinite(x))[0])
    assert 0.7 < low < stats.compute_spearman(x, y).rho < high < 1


def test_holm_matches_worked_example():
    adjusted = stats.adjust_holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005]))
    np.testing.assert_allclose(adjusted, [0.03, 0.06, np.nan, 0.06, 0.02])
