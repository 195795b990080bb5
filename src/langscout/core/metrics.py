"""Task metrics, as fractions: entity micro F1, token accuracy and macro F1."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from langscout.core.types import LabelSequences, Scorer, Task


class LabelCounts(NamedTuple):
    """Counts for each sentence and label. Each array has the shape [sentences, labels]."""

    labels: tuple[str, ...]  # entity types for a span task
    true_positives: np.ndarray
    gold: np.ndarray
    predicted: np.ndarray


class Entities(NamedTuple):
    """Entities as parallel arrays. Indices count words across all sentences."""

    starts: np.ndarray
    ends: np.ndarray  # exclusive
    types: np.ndarray  # indices into the entity types


def extract_entities(tags: LabelSequences, entity_types: Sequence[str]) -> Entities:
    """Return the entities of IOB2 `tags`. As in seqeval's default mode, `I-` can start an entity.

    Args:
        tags: A tag for each word of each sentence.
        entity_types: All entity types that occur in `tags`, without `B-` and `I-`.
    """
    tag_names = ["O", *(prefix + name for name in entity_types for prefix in ("B-", "I-"))]
    codes = _encode_labels(tags, tag_names)
    types = (codes - 1) // 2  # -1 for O
    # A boundary lies before each word that does not continue the previous word's entity.
    is_boundary = np.append((codes % 2 == 1) | (np.diff(types, prepend=-2) != 0), True)
    is_boundary[np.cumsum(list(map(len, tags)), dtype=np.int64)] = True
    starts = np.flatnonzero(is_boundary[:-1] & (types >= 0))
    return Entities(starts, np.flatnonzero(is_boundary[1:] & (types >= 0)) + 1, types[starts])


def count_label_matches(task: Task, gold: LabelSequences, predicted: LabelSequences) -> LabelCounts:
    """Count true positives, gold items and predicted items: entities for spans, else labels.

    Raises:
        ValueError: If `gold` and `predicted` differ in shape.
    """
    lengths = _get_common_lengths(gold, predicted)
    sentence_indices = np.arange(len(lengths)).repeat(lengths)
    if task.kind == "span":
        labels = tuple(dict.fromkeys(label[2:] for label in task.labels if label != "O"))
        expected, actual = (extract_entities(tags, labels) for tags in (gold, predicted))
        keys = [
            (entities.starts * (lengths.sum() + 1) + entities.ends) * len(labels) + entities.types
            for entities in (expected, actual)
        ]
        is_match = np.isin(keys[0], keys[1], assume_unique=True)
        gold_cells, predicted_cells = (
            sentence_indices[entities.starts] * len(labels) + entities.types
            for entities in (expected, actual)
        )
    else:
        labels = task.labels
        gold_cells, predicted_cells = (
            sentence_indices * len(labels) + _encode_labels(sequences, labels)
            for sequences in (gold, predicted)
        )
        is_match = gold_cells == predicted_cells
    counts = (
        np.bincount(cells, minlength=len(lengths) * len(labels)).reshape(-1, len(labels))
        for cells in (gold_cells[is_match], gold_cells, predicted_cells)
    )
    return LabelCounts(labels, *counts)


def compute_score_from_counts(
    task: Task, true_positives: np.ndarray, gold: np.ndarray, predicted: np.ndarray
) -> np.ndarray:
    """Return the task's metric from counts of the shape [..., labels], reducing the last axis.

    Micro F1 equals accuracy when each word has one label. In macro F1, a label that never occurs
    counts as 0.
    """
    totals = gold + predicted
    if task.kind == "sentence":
        # Python's sum is compensated, so stored scores do not depend on NumPy's summation order.
        label_scores = 2 * true_positives / np.maximum(totals, 1)
        sums = [sum(row) for row in label_scores.reshape(-1, len(task.labels)).tolist()]
        return np.reshape(sums, totals.shape[:-1]) / len(task.labels)
    return np.asarray(2 * true_positives.sum(axis=-1) / np.maximum(totals.sum(axis=-1), 1))


def compute_score(task: Task, gold: LabelSequences, predicted: LabelSequences) -> float:
    """Return entity micro F1 for a span task, accuracy for a token task, and else macro F1."""
    _, *counts = count_label_matches(task, gold, predicted)
    return float(compute_score_from_counts(task, *(array.sum(axis=0) for array in counts)))


def get_scorer(task: Task) -> Scorer:
    """Return `compute_score` bound to `task`."""
    return partial(compute_score, task)


def is_collapsed(gold: LabelSequences, predicted: LabelSequences) -> bool:
    """Return whether `predicted` has one distinct label while `gold` has several."""
    return len(set(chain(*predicted))) == 1 < len(set(chain(*gold)))


def _encode_labels(sequences: LabelSequences, labels: Sequence[str]) -> np.ndarray:
    label_indices = {label: index for index, label in enumerate(labels)}
    return np.fromiter(map(label_indices.__getitem__, chain.from_iterable(sequences)), np.int64)


def _get_common_lengths(gold: LabelSequences, predicted: LabelSequences) -> np.ndarray:
    if len(gold) != len(predicted):
        raise ValueError(f"gold has {len(gold)} sentences, predicted has {len(predicted)}.")
    lengths, predicted_lengths = (np.fromiter(map(len, x), np.int64) for x in (gold, predicted))
    for index in np.flatnonzero(lengths != predicted_lengths):
        raise ValueError(
            f"Sentence {index + 1}: gold has {lengths[index]} labels, "
            f"predicted has {predicted_lengths[index]}."
        )
    return lengths
