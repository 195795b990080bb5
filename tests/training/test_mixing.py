"""The shares, step counts and data of a mix, against hand-worked values."""

import pytest

from langscout.core.types import TrainConfig
from langscout.training.mixing import build_mixed_sources, compute_shares, set_step_count

VOTES = {"a": 0.2, "b": 0.5, "c": 0.0, "d": 0.1}
SIZES = {"a": 100, "b": 100, "c": 600, "d": 200}


@pytest.mark.parametrize(
    ("mix", "expected"),
    [
        ("top1", {"b": 1}),
        ("top3", {"b": 0.25, "a": 0.25, "d": 0.5}),
        ("all", {"b": 0.1, "a": 0.1, "d": 0.2, "c": 0.6}),
        ("affinity", {"b": 0.625, "a": 0.25, "d": 0.125}),
    ],
)
def test_shares_of_each_mix(mix, expected):
    assert compute_shares(mix, VOTES, SIZES) == expected


def test_affinity_without_votes_gives_equal_shares():
    assert compute_shares("affinity", {"a": 0, "c": 0}, SIZES) == {"a": 0.5, "c": 0.5}


@pytest.mark.parametrize(("steps", "expected"), [(None, 38), (30, 10)])
def test_epoch_steps_follow_largest_source_unless_steps_are_given(steps, expected):
    assert set_step_count(TrainConfig(epochs=3), steps, SIZES).epoch_steps == expected


@pytest.mark.parametrize(("steps", "expected"), [(None, 7), (30, 10)])
def test_mix_keeps_the_epoch_steps_of_a_single_source_unless_steps_are_given(steps, expected):
    config = TrainConfig(epochs=3, epoch_steps=7)
    assert set_step_count(config, steps, SIZES).epoch_steps == expected


def test_dev_data_is_mixed_in_the_training_shares():
    sources = build_mixed_sources({"a": 0.25, "b": 0.75}, lambda name, split: [name] * 40)
    sizes = [(len(source.train), len(source.dev), source.weight) for source in sources]
    assert sizes == [(40, 10, 0.25), (40, 30, 0.75)]
