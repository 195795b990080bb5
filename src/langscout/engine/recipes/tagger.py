"""A linear word tagger on affixes, word shape and neighbouring words. It trains in a second."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher
from sklearn.linear_model import SGDClassifier

from langscout.core.types import Example, Task

FEATURE_COUNT = 2**16  # hash buckets for a word; each neighbour has a quarter as many
EPOCH_COUNT = 8
L2_PENALTY = 1e-5

Sentences = Sequence[Sequence[str]]


class LinearTagger:
    """Logistic regression for each word's label.

    Args:
        task: A span or token task.
        examples: The training sentences.
    """

    def __init__(self, task: Task, examples: Sequence[Example]) -> None:
        self.task = task
        label_ids = {label: index for index, label in enumerate(task.labels)}
        labels = [label_ids[label] for example in examples for label in example.labels]
        self._label_ids = sorted(set(labels))
        self._model = SGDClassifier(
            "log_loss", alpha=L2_PENALTY, max_iter=EPOCH_COUNT, tol=None, random_state=0
        )
        if len(self._label_ids) > 1:
            self._model.fit(extract_features([example.words for example in examples]), labels)

    def predict_probabilities(self, sentences: Sentences) -> np.ndarray:
        """Return [words of all sentences, task labels]."""
        probabilities = np.zeros((sum(map(len, sentences)), len(self.task.labels)), np.float32)
        probabilities[:, self._label_ids] = (
            self._model.predict_proba(extract_features(sentences))
            if len(self._label_ids) > 1
            else 1
        )
        return probabilities


def extract_features(sentences: Sentences) -> sparse.csr_array:
    """Return a sparse row for each word. Features are hashed once for each distinct word."""
    word_ids = {"": 0}  # the empty word marks a sentence boundary
    padded = chain([""], *([*words, ""] for words in sentences))
    ids = np.array([word_ids.setdefault(word, len(word_ids)) for word in padded])
    boundaries = np.cumsum([0, *(len(words) + 1 for words in sentences)])
    positions = np.delete(np.arange(len(ids)), boundaries)
    word_features, context_features = (
        FeatureHasher(size, input_type="string", alternate_sign=False).transform(
            map(describe, word_ids)
        )
        for size, describe in (
            (FEATURE_COUNT, _describe_word),
            (FEATURE_COUNT // 4, _describe_neighbour),
        )
    )
    blocks = [word_features[ids[positions]]]
    blocks += [context_features[ids[positions + offset]] for offset in (-1, 1)]
    return sparse.csr_array(sparse.hstack(blocks, format="csr")) * 0.35


def _describe_word(word: str) -> Iterator[str]:
    yield from _describe_neighbour(word)
    lowered = word.lower()
    yield from (f"={lowered}", f"#{min(len(word), 8)}")
    for length in 1, 3, 4:
        yield from (f"<{lowered[:length]}", f">{lowered[-length:]}")


def _describe_neighbour(word: str) -> Iterator[str]:
    classes = (
        "A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else "." for c in word
    )
    shape, lowered = re.sub(r"(.)\1+", r"\1", "".join(classes)), word.lower()
    yield from (f"w{lowered}", f"s{shape}", f"p{lowered[:2]}", f"e{lowered[-2:]}")
