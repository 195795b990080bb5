"""Weighted pools of labelled windows, and the batches that a stage draws from them."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from langscout.core.recipes import Stage, Words
from langscout.core.types import TrainConfig
from langscout.engine.classifier import Classifier
from langscout.engine.sampling import compute_balanced_probabilities, draw_indices
from langscout.engine.windows import Window, split_labels

MIN_MEAN_WINDOW_LENGTH = 20  # bounds the number of windows in a batch


class LabelledWindow(NamedTuple):
    window: Window
    labels: list[int]  # one for each of `window.label_indices`


class Pool(NamedTuple):
    """Windows with the probability of drawing each."""

    items: list[LabelledWindow]
    probabilities: np.ndarray


def build_config(stage: Stage) -> TrainConfig:
    """Return the stepper's settings. They omit the rate, so that stages can share CUDA graphs."""
    return TrainConfig(batch_size=max(stage.batch_tokens // MIN_MEAN_WINDOW_LENGTH, 1))


def build_pool(
    classifier: Classifier, sentences: Sequence[Words], labels: Sequence[Sequence[int]]
) -> Pool:
    """Return a pool that favours entity-dense windows, or balances a sentence task's classes.

    Args:
        classifier: Provides the task and the tokenizer.
        sentences: The words of each sentence.
        labels: The label ids of each sentence.
    """
    windows = classifier.build_windows(sentences, TrainConfig())
    window_labels = split_labels(windows, chain.from_iterable(labels))
    items = list(map(LabelledWindow, windows, window_labels))
    return Pool(items, compute_balanced_probabilities(classifier.task, windows, window_labels))


def merge_pools(pools: Sequence[Pool], shares: Sequence[float]) -> Pool:
    """Return one pool that draws from each of `pools` in proportion to `shares`."""
    parts = [pool.probabilities * share for pool, share in zip(pools, shares, strict=True)]
    return Pool(
        [item for pool in pools for item in pool.items], np.concatenate(parts) / sum(shares)
    )


def draw_batches(
    pool: Pool, stage: Stage, random: np.random.Generator
) -> Iterator[list[LabelledWindow]]:
    """Yield `stage.steps` batches of at most `stage.batch_tokens` subwords, sorted by length.

    A window that exceeds `stage.batch_tokens` is a batch of its own.
    """
    lengths = np.array([len(item.window.ids) for item in pool.items])
    draw_count = int(stage.steps * stage.batch_tokens / (lengths @ pool.probabilities)) + 1
    indices = draw_indices(pool.probabilities, draw_count, random)
    index, max_size = next(indices), build_config(stage).batch_size
    for _ in range(stage.steps):
        batch: list[int] = []
        budget = stage.batch_tokens
        while not batch or (lengths[index] <= budget and len(batch) < max_size):
            batch.append(index)
            budget -= int(lengths[index])
            index = next(indices)
        yield [pool.items[i] for i in sorted(batch, key=lengths.__getitem__)]
