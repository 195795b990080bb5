"""The dev score of a baseline that has the label frequencies and ignores the text."""

import random
from collections.abc import Sequence
from itertools import islice
from statistics import fmean

from langscout.core.metrics import compute_score
from langscout.core.types import Example, Task

SHUFFLE_COUNT = 20


def compute_baseline_score(task: Task, examples: Sequence[Example]) -> float:
    """Return the mean score of the labels of `examples` against random permutations of them."""
    generator = random.Random(0)
    gold = [example.labels for example in examples]
    labels = [label for sentence in gold for label in sentence]

    def score_permutation() -> float:
        shuffled = iter(generator.sample(labels, len(labels)))
        return compute_score(task, gold, [list(islice(shuffled, len(x))) for x in gold])

    return fmean(score_permutation() for _ in range(SHUFFLE_COUNT))
