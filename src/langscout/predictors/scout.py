"""Scout: a source's expected score on a target, up to a constant for the target.

    value = weights . features(source, target) + fade * (strength + neighbour term) + corpus term

`strength` is what one fine-tune gains on all targets beyond its features, and the neighbour term
is what it gains on the targets that resemble this one. Both were measured on mostly unrelated
targets, so `fade` shrinks them as the source's text approaches the target's. The corpus term puts
corpora that were measured in separate matrices on one scale.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from langscout.core.numeric import compute_nan_mean
from langscout.predictors.registry import GENETIC, GEOGRAPHIC, SIZE, SYNTACTIC, TRIGRAMS

# The predictor behind each column of `compute_features`.
FEATURES = (TRIGRAMS, TRIGRAMS, GENETIC, SYNTACTIC, GEOGRAPHIC, SIZE)
STRENGTH, NEIGHBOURS, CORPUS = "strength", "neighbours", "corpus"
OTHER_TASKS = ""  # the key of the weights for a task without evidence

# The share of a fine-tune's terms that holds for another fine-tune. `scripts/evaluate_scout.py`
# measures both. Only POS has several corpora of one language, so other tasks carry nothing over.
SAME_CORPUS_CARRY_OVER = 0.75  # another encoder, or another training size
SAME_LANGUAGE_CARRY_OVER = {"pos": 0.2}
MAX_SIZE_RATIO = 2  # training sizes within this ratio count as the same fine-tune

type Values = Mapping[str, np.ndarray]  # by predictor; the first axis is the source


class Run(NamedTuple):
    """A fine-tune on one source: measured, or a candidate."""

    task: str
    language: str
    corpus: str  # empty for a file of the user's
    model: str
    size: int  # training sentences


@dataclass(frozen=True, eq=False)
class Scout:
    """The parameters for one target, fitted without that language's scores.

    Attributes:
        weights: For each task, the weight of each column of `compute_features`.
        runs: The measured fine-tunes.
        strengths: [runs].
        neighbour_terms: [runs].
        fade_power: `fade` is 1 - trigram similarity ** fade_power.
        corpus_terms: By corpus name.
        prior: The scout whose terms these ones correct.
    """

    weights: Mapping[str, np.ndarray]
    runs: tuple[Run, ...]
    strengths: np.ndarray
    neighbour_terms: np.ndarray
    fade_power: float
    corpus_terms: Mapping[str, float] = field(default_factory=dict)
    prior: Scout | None = None

    def get_weights(self, task: str) -> np.ndarray:
        return self.weights.get(task, self.weights[OTHER_TASKS])

    def get_source_terms(self, candidates: Sequence[Run]) -> np.ndarray:
        """Return [(strength, neighbour term), candidates], before fading."""
        carry_over = _compute_carry_over(tuple(candidates), self.runs)
        terms = np.stack([self.strengths, self.neighbour_terms]) @ carry_over.T
        return np.asarray(terms + self.prior.get_source_terms(candidates) if self.prior else terms)

    def compute_terms(self, candidates: Sequence[Run], values: Values) -> dict[str, np.ndarray]:
        """Return the terms whose sum is scout's value.

        Args:
            candidates: Fine-tunes for one task.
            values: The candidates' predictor values for the target. NaN is missing.

        Returns:
            One array for each predictor in `FEATURES`, and for `STRENGTH`, `NEIGHBOURS` and
            `CORPUS`.
        """
        shape = (len(candidates),)
        weighted = compute_features(values, shape) * self.get_weights(candidates[0].task)
        terms = {x: weighted[:, np.equal(FEATURES, x)].sum(axis=1) for x in dict.fromkeys(FEATURES)}
        faded = self.get_source_terms(candidates) * compute_fade(values, shape, self.fade_power)
        by_corpus = (self.prior or self).corpus_terms
        corpus_terms = np.array([by_corpus.get(run.corpus, 0.0) for run in candidates])
        return terms | {STRENGTH: faded[0], NEIGHBOURS: faded[1], CORPUS: corpus_terms}


def sum_within_matrix(terms: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return the sum of the terms but `CORPUS`: the value on the scale of the source's matrix."""
    return np.asarray(np.sum([x for name, x in terms.items() if name != CORPUS], axis=0))


def compute_features(values: Values, shape: tuple[int, ...]) -> np.ndarray:
    """Return [*shape, FEATURES], in which higher is better and the spread is about 1.

    A missing value becomes the mean over the sources, or else 0: the value of a typical pair.
    """
    trigrams, genetic, syntactic, geographic, size = (
        np.asarray(values.get(name, np.full(shape, np.nan)), float) for name in FEATURES[1:]
    )
    columns = (
        (trigrams - 0.2) / 0.2,
        (trigrams**2 - 0.08) / 0.1,
        (0.9 - genetic) / 0.15,
        (0.55 - syntactic) / 0.1,
        (np.exp(-geographic / 0.1) - 0.3) / 0.25,  # 0.1 is 2,000 km
        (0.02 - (size + 50) ** -0.5) / 0.02,  # saturates, as a learning curve does
    )
    features = np.stack(columns, axis=-1)
    means = np.nan_to_num(compute_nan_mean(features, axis=0))
    return np.where(np.isnan(features), means, features)


def compute_fade(values: Values, shape: tuple[int, ...], power: float) -> np.ndarray:
    """Return the factor on a source's terms: 1 for unrelated texts, and 0 for identical ones."""
    return np.asarray(1 - np.nan_to_num(values.get(TRIGRAMS, np.zeros(shape))) ** power)


def center_values(values: np.ndarray) -> np.ndarray:
    """Subtract the mean over the first axis. NaN becomes 0."""
    return np.where(np.isfinite(values), values - compute_nan_mean(values, axis=0), 0.0)


@lru_cache(maxsize=64)
def _compute_carry_over(candidates: tuple[Run, ...], runs: tuple[Run, ...]) -> np.ndarray:
    """Return [candidates, runs]: the best linear predictor of a candidate's terms."""
    indices_by_language: dict[tuple[str, str], list[int]] = {}
    for index, run in enumerate(runs):
        indices_by_language.setdefault((run.task, run.language), []).append(index)
    coefficients = np.zeros((len(candidates), len(runs)))
    for row, candidate in zip(coefficients, candidates, strict=True):
        if indices := indices_by_language.get((candidate.task, candidate.language)):
            related = [runs[index] for index in indices]
            among = [[_get_correlation(a, b) for a in related] for b in related]
            towards = [_get_correlation(candidate, run) for run in related]
            row[indices] = np.linalg.lstsq(among, towards)[0]
    return coefficients


def _get_correlation(first: Run, second: Run) -> float:
    """Return the correlation of the terms of two fine-tunes on one task and language."""
    if first.corpus != second.corpus:
        return SAME_LANGUAGE_CARRY_OVER.get(first.task, 0)
    smaller, larger = sorted((first.size, second.size))
    is_same_run = first.model == second.model and larger <= MAX_SIZE_RATIO * smaller
    return 1 if is_same_run else SAME_CORPUS_CARRY_OVER
