from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from langscout.core.decoding import decode_labels
from langscout.core.types import Task

NER = Task("ner", "span", ("O", "B-PER", "I-PER", "B-LOC", "I-LOC"))


def is_valid_iob2(tags):
    return all(tag[0] != "I" or previous[2:] == tag[2:] for previous, tag in pairwise(("O", *tags)))


def test_entity_keeps_one_type():
    probabilities = np.array([[0.1, 0.5, 0, 0.4, 0], [0.1, 0, 0.1, 0, 0.8]])  # 0.32 against 0.05
    assert decode_labels(probabilities, NER) == ["B-LOC", "I-LOC"]


def test_token_task_uses_argmax():
    task = Task("tags", "token", ("O", "I-X"))
    assert decode_labels(np.array([[0.2, 0.8]]), task) == ["I-X"]


@given(st.integers(1, 4), st.integers(0, 10**6))
def test_decoding_matches_exhaustive_search(word_count, seed):
    probabilities = np.random.default_rng(seed).dirichlet(np.ones(5), word_count)

    def compute_probability(tags):
        return probabilities[range(word_count), list(map(NER.labels.index, tags))].prod()

    valid = filter(is_valid_iob2, product(NER.labels, repeat=word_count))
    decoded = decode_labels(probabilities, NER)
    assert is_valid_iob2(decoded)
    assert compute_probability(decoded) == pytest.approx(max(map(compute_probability, valid)))
