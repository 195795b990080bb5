"""Alignment, tagging and projection, on a cipher language whose true labels are known."""

import random

import numpy as np
import pytest
from scipy.special import softmax

from langscout.core.recipes import RecipeSource
from langscout.core.types import Example, Task
from langscout.engine.recipes.alignment import align_words
from langscout.engine.recipes.priors import fit_prior_offsets
from langscout.engine.recipes.projection import project_labels
from langscout.engine.recipes.tagger import LinearTagger

TASK = Task("pos", "token", ("A", "B", "C", "UNUSED"))
VOCABULARY = [f"{letter}{index}" for letter in "abc" for index in range(10)]
CIPHER = dict(
    zip(VOCABULARY, random.Random(0).sample([f"x{i}" for i in range(30)], 30), strict=True)
)


def generate_examples(count, seed):
    generator = random.Random(seed)
    sentences = [generator.sample(VOCABULARY, generator.randint(3, 7)) for _ in range(count)]
    return [Example(tuple(words), tuple(word[0].upper() for word in words)) for words in sentences]


def translate_reversed(words):
    return tuple(CIPHER[word] for word in reversed(words))


def test_alignment_recovers_reversed_word_order():
    source = [example.words for example in generate_examples(400, 0)]
    links = align_words(source, list(map(translate_reversed, source))).toarray().argmax(axis=1)
    ends = np.cumsum(list(map(len, source)))
    expected = [
        end - 1 - i for words, end in zip(source, ends, strict=True) for i in range(len(words))
    ]
    assert np.mean(links == expected) > 0.98


def test_alignment_skips_sentences_without_translation():
    links = align_words([(), ("Kano", "b")], [("x", "y"), ("Kano",)]).toarray()
    assert links.shape == (3, 2)
    assert not links[:2].any() and links[2].argmax() == 0


def test_tagger_generalizes_from_prefixes():
    probabilities = LinearTagger(TASK, generate_examples(50, 0)).predict_probabilities(
        [["c99", "a99"]]
    )
    assert probabilities.argmax(axis=1).tolist() == [2, 0]
    assert not probabilities[:, 3].any()


def test_tagger_accepts_a_single_label():
    tagger = LinearTagger(TASK, [Example(("x",), ("B",))])
    assert tagger.predict_probabilities([["y"]]).tolist() == [[0, 1, 0, 0]]


def test_projection_recovers_target_labels():
    parallel = generate_examples(400, 1)
    source = RecipeSource(
        generate_examples(50, 0), [], 1.0, TASK.labels, [e.words for e in parallel]
    )
    untranslated = RecipeSource([Example(("a1",), ("UNUSED",))], [], 9.0, TASK.labels)
    target = [translate_reversed(example.words) for example in parallel]
    projected = project_labels(TASK, [source, untranslated], target)
    labels = [tuple(TASK.labels[i] for i in array.argmax(axis=1)) for array in projected]
    assert labels == [example.labels[::-1] for example in parallel]


@pytest.mark.parametrize("seed", range(3))
def test_prior_offsets_match_the_distribution(seed):
    generator = np.random.default_rng(seed)
    logits, prior = generator.normal(size=(100, 4)) + np.arange(4), generator.dirichlet([5] * 4)
    matched = softmax(logits + fit_prior_offsets(logits, prior), axis=1)
    assert matched.mean(axis=0) == pytest.approx(prior, abs=1e-3)
