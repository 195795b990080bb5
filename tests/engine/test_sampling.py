"""The order of training windows, against hand-worked counts."""

from collections import Counter
from itertools import islice

import numpy as np
import pytest

from langscout.core.types import Task
from langscout.engine.sampling import compute_balanced_probabilities, draw_epochs
from langscout.engine.windows import Window


def test_draw_epochs_samples_sources_by_weight():
    epoch = next(draw_epochs([10, 30], [3, 1], seed=0))
    assert Counter(index for index in epoch if index < 10) == dict.fromkeys(range(10), 3)


def test_draw_epochs_exhausts_a_source_before_repeating():
    first, second = islice(draw_epochs([10, 30], [3, 1], seed=0), 2)
    assert len({index for index in first + second if index >= 10}) == 20


def test_draw_epochs_permutes_a_single_source():
    assert sorted(next(draw_epochs([7], [1], seed=0))) == list(range(7))


@pytest.mark.parametrize("seed", range(10))
def test_each_window_is_drawn_within_one_of_its_expected_count(seed):
    random = np.random.default_rng(seed)
    probabilities = [random.dirichlet(np.ones(size)) for size in (5, 40)]
    expected = np.concatenate([60 * probabilities[0], 20 * probabilities[1]])
    for epoch in islice(draw_epochs([5, 40], [3, 1], seed, 80, probabilities), 3):
        assert len(epoch) == 80
        assert np.abs(np.bincount(epoch, minlength=45) - expected).max() < 1


def test_span_probabilities_follow_entity_density():
    task = Task("ner", "span", ("O", "B-PER", "I-PER"))
    windows = [Window([0] * length, [1, 2]) for length in (10, 10, 50)]
    probabilities = compute_balanced_probabilities(task, windows, [[0, 0], [1, 2], [1, 1]])
    assert probabilities == pytest.approx(np.array([0.3, 5.3, 2.3]) / 7.9)
