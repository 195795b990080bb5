"""The order in which a fine-tune draws its training windows."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from langscout.core.types import Task
from langscout.engine.windows import Window

# A span window's weight is BASE_WEIGHT + ENTITY_WEIGHT * entities / subwords.
BASE_WEIGHT, ENTITY_WEIGHT = 0.3, 50.0


def compute_balanced_probabilities(
    task: Task, windows: Sequence[Window], labels: Sequence[Sequence[int]]
) -> np.ndarray:
    """Return probabilities that favour entity-dense windows, or balance a sentence task's classes.

    Args:
        task: The task. The windows of a token task are equally probable.
        windows: The training windows.
        labels: The label ids of each window.
    """
    weights = np.ones(len(windows))
    if task.kind == "span":
        starts = {i for i, label in enumerate(task.labels) if label.startswith("B-")}
        entity_counts = np.array([sum(x in starts for x in ids) for ids in labels])
        weights = BASE_WEIGHT + ENTITY_WEIGHT * (entity_counts / [len(w.ids) for w in windows])
    elif task.kind == "sentence":
        classes = np.array([ids[0] for ids in labels])
        weights /= np.bincount(classes)[classes]
    return weights / weights.sum()


def draw_indices(
    probabilities: np.ndarray, draw_count: int, random: np.random.Generator
) -> Iterator[int]:
    """Systematic sampling: in `draw_count` draws, each count is within 1 of its expectation."""
    bounds = probabilities.cumsum()[:-1]
    while True:
        points = (np.arange(draw_count) + random.random()) / draw_count
        yield from random.permutation(bounds.searchsorted(points, side="right")).tolist()


def draw_epochs(
    sizes: Sequence[int],
    weights: Sequence[float],
    seed: int,
    length: int = 0,
    probabilities: Sequence[np.ndarray] | None = None,
) -> Iterator[list[int]]:
    """Yield each epoch's window order.

    Args:
        sizes: The number of windows of each source.
        weights: Each source's share of an epoch is proportional to its weight.
        seed: Seeds the shuffling.
        length: The number of windows in an epoch; by default `sum(sizes)`.
        probabilities: For each source, those of its windows. By default, a source is exhausted
            before any of its windows repeats.

    Yields:
        Indices into the concatenation of the sources' windows.
    """
    random = np.random.default_rng(seed)
    bounds = np.round(np.cumsum([0, *weights]) / sum(weights) * (length or sum(sizes))).astype(int)
    draw_counts = np.diff(bounds).tolist()

    def draw_windows(source: int) -> Iterator[int]:
        start = sum(sizes[:source])
        if probabilities is None:
            while True:
                yield from (start + random.permutation(sizes[source])).tolist()
        for index in draw_indices(probabilities[source], draw_counts[source], random):
            yield start + index

    streams = list(map(draw_windows, range(len(sizes))))
    while True:
        order = list(chain.from_iterable(map(islice, streams, draw_counts)))
        random.shuffle(order)
        yield order
