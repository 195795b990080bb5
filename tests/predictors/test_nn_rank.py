"""NN-Rank's votes, against a plain loop."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from langscout.predictors import nn_rank
from langscout.predictors.nn_rank import compute_vote_shares


@given(st.integers(0, 1000), st.lists(st.integers(2, 30), min_size=3, max_size=5))
def test_vote_shares_match_plain_loop(seed, sizes):
    rng = np.random.default_rng(seed)
    *sources, target = (rng.normal(size=(size, 6)) for size in [*sizes, 25])
    source_indices = [index for index, source in enumerate(sources) for _ in source]
    votes = np.zeros(len(sources))
    for vector in target:
        for neighbour in np.argsort(-np.concatenate(sources) @ vector)[:5]:
            votes[source_indices[neighbour]] += 1
    assert compute_vote_shares(sources, target) == pytest.approx(votes / votes.sum())


def test_identical_sources_share_votes_across_blocks(monkeypatch):
    monkeypatch.setattr(nn_rank, "BLOCK_SIZE", 30)
    vectors = np.random.default_rng(0).integers(-9, 9, (20, 4)).astype(np.float32)
    assert compute_vote_shares([vectors, vectors], vectors[:7] + 1) == pytest.approx([0.5, 0.5])
