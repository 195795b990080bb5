"""Subword overlap, against hand-worked values."""

import numpy as np

from langscout.predictors.overlap import LINE_END_ID as END
from langscout.predictors.overlap import UNKNOWN_ID, compute_overlap, encode_bigrams

SOURCE = np.array([1, 2, END, 3, UNKNOWN_ID, END])
TARGET = np.array([1, 2, 3, UNKNOWN_ID, END, 1, 2, 9, END])


def test_subword_overlap_counts_repeats_and_never_matches_unknown_token():
    assert compute_overlap(SOURCE, TARGET) == 5 / 7


def test_bigram_overlap_ignores_pairs_that_span_two_lines():
    # (1, 2) matches twice. (2, 3) is in the source only across a line end.
    assert compute_overlap(encode_bigrams(SOURCE), encode_bigrams(TARGET)) == 2 / 5


def test_bigram_overlap_is_zero_for_target_without_pairs():
    assert compute_overlap(encode_bigrams(SOURCE), encode_bigrams(np.array([1, END]))) == 0
