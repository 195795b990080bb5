"""Decode label probabilities into valid label sequences."""

from functools import cache

import numpy as np

from langscout.core.types import Task

MIN_PROBABILITY = 1e-30


def decode_label_indices(probabilities: np.ndarray, task: Task) -> list[int]:
    """Return the most probable valid label sequence of one sentence.

    For a span task, `I-X` can only follow `B-X` or `I-X` (Viterbi). Other tasks use the argmax.

    Args:
        probabilities: [words, labels], or [1, labels] for a sentence task.
        task: Defines the order of the labels.

    Returns:
        An index into `task.labels` for each row of `probabilities`.
    """
    best = probabilities.argmax(axis=1)
    if task.kind != "span" or not len(best):
        return [int(index) for index in best]
    initial, transitions = _build_iob2_penalties(task.labels)
    if initial[best[0]] == 0 and not transitions[best[:-1], best[1:]].any():
        return [int(index) for index in best]

    emissions = np.log(probabilities.astype(np.float64).clip(MIN_PROBABILITY))
    scores, backpointers = initial + emissions[0], []
    for emission in emissions[1:]:
        candidates = scores[:, None] + transitions
        backpointers.append(candidates.argmax(axis=0))
        scores = candidates.max(axis=0) + emission
    path = [int(scores.argmax())]
    for pointers in reversed(backpointers):
        path.append(int(pointers[path[-1]]))
    return path[::-1]


def decode_labels(probabilities: np.ndarray, task: Task) -> list[str]:
    """Return the labels that `decode_label_indices` selects."""
    return [task.labels[index] for index in decode_label_indices(probabilities, task)]


@cache
def _build_iob2_penalties(labels: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return log-penalties, 0 or -inf: [labels] for the first word, and [previous, next]."""
    is_allowed = [
        [not label.startswith("I-") or previous[2:] == label[2:] for label in labels]
        for previous in ("O", *labels)
    ]
    penalties = np.where(is_allowed, 0.0, -np.inf)
    return penalties[0], penalties[1:]
