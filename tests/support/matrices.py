"""Synthetic transfer matrices for the tests of scout."""

import numpy as np

from langscout.predictors.registry import TRIGRAMS
from langscout.predictors.scout import Run
from langscout.predictors.scout_fit import Matrix, TargetDistances


def create_transfer_matrix(scores, values, in_language=np.nan, task="t", model="m"):
    """Return a square matrix over the languages l0, l1, ..., without its diagonal."""
    size = len(scores)
    languages = tuple(f"l{index}" for index in range(size))
    runs = tuple(Run(task, language, "corpus", model, 1000) for language in languages)
    transfers = np.where(np.eye(size), np.nan, scores)
    return Matrix("test", runs, languages, transfers, values, np.full(size, in_language))


def simulate_matrix(seed, size=12):
    """Return a matrix and its strengths. A score gains 0.3 for each unit of similarity."""
    rng = np.random.default_rng(seed)
    similarity, strengths = rng.uniform(0, 0.6, (size, size)), rng.normal(0, 0.05, size)
    target_levels, noise = rng.uniform(0.2, 0.5, size), rng.normal(0, 0.01, (size, size))
    scores = target_levels + strengths[:, None] * (1 - similarity**2) + 0.3 * similarity + noise
    return create_transfer_matrix(scores, {TRIGRAMS: similarity}), strengths


def create_target_distances(positions):
    """Return the squared distances between languages at `positions` on a line."""
    indices = {f"l{index}": index for index in range(len(positions))}
    return TargetDistances(indices, np.subtract.outer(positions, positions) ** 2.0)
