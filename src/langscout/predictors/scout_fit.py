"""Fit scout to matrices of transfer scores.

Scores and features are centred within each target. The weights and the strengths are a Bayesian
linear regression. One fine-tune's residuals are correlated across similar targets, which makes
that regression a generalized least squares, and makes the neighbour term a kernel regression.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from langscout.core.languages import get_base_language
from langscout.predictors.registry import SIZE, TRIGRAMS
from langscout.predictors.scout import (
    FEATURES,
    OTHER_TASKS,
    Run,
    Scout,
    Values,
    center_values,
    compute_fade,
    compute_features,
)

# Prior scales, relative to the standard deviation of the centred scores.
NOISE_SCALE = 0.7
STRENGTH_SCALE = 0.5
SHARED_WEIGHT_SCALE = 0.2  # of the part of a weight that all tasks share
TASK_WEIGHT_SCALE = 0.05


@dataclass(frozen=True, eq=False)
class Matrix:
    """The scores of one encoder's fine-tunes on one task.

    Attributes:
        name: Describes the evidence to the user.
        runs: One for each row.
        targets: One language for each column.
        scores: [runs, targets]. NaN if missing, and where the two languages are the same.
        values: [runs, targets] for each predictor.
        in_language: [runs]: each run's score on its own language, or NaN.
        corpus_prefix: A corpus whose name starts with it resembles the runs' corpora.
        failed_count: How many of the runs collapsed or diverged. They count as they scored.
    """

    name: str
    runs: tuple[Run, ...]
    targets: tuple[str, ...]
    scores: np.ndarray
    values: Values
    in_language: np.ndarray
    corpus_prefix: str | None = None
    failed_count: int = 0

    @property
    def task(self) -> str:
        return self.runs[0].task

    @property
    def model(self) -> str:
        return self.runs[0].model

    def mask_languages(self, languages: Collection[str]) -> np.ndarray:
        """Return `scores` with NaN for `languages`, both as sources and as targets."""
        excluded = set(map(get_base_language, languages))
        rows = np.array([get_base_language(run.language) in excluded for run in self.runs])
        columns = np.array([get_base_language(target) in excluded for target in self.targets])
        return np.where(rows[:, None] | columns, np.nan, self.scores)


class Variant(NamedTuple):
    """The hyperparameters, which cross-validation selects."""

    fade_power: float = 2
    bandwidth: float = 2  # of the kernel between targets
    noise: float = 0.3  # the uncorrelated variance of a residual, over its correlated variance


class TargetDistances(NamedTuple):
    indices: Mapping[str, int]  # by language
    matrix: np.ndarray


def fit_scouts(
    matrices: Sequence[Matrix],
    targets: Collection[str],
    variant: Variant,
    distances: TargetDistances | None = None,
    excluded: Collection[str] = (),
    prior: Scout | None = None,
) -> dict[str, Scout]:
    """Fit scout without any score of `targets`, as sources or as targets.

    Args:
        matrices: The evidence.
        targets: The languages to fit for.
        variant: The hyperparameters.
        distances: Between all targets. Without it there are no neighbour terms.
        excluded: More languages whose scores are not used.
        prior: The prior mean of the weights and the strengths. Zero by default.

    Returns:
        The parameters for each of `targets`, which differ in the neighbour terms.

        No weight is negative.
    """
    systems = [_System(x, [*targets, *excluded], variant, distances, prior) for x in matrices]
    tasks = [OTHER_TASKS, *dict.fromkeys(matrix.task for matrix in matrices)]
    zeros = np.zeros(len(FEATURES))
    prior_weights = np.stack([prior.get_weights(task) if prior else zeros for task in tasks])
    # A prior already holds what all tasks share, from far more pairs than a study has.
    shared_scale = 0 if prior else SHARED_WEIGHT_SCALE
    solution = _solve_weights(systems, tasks, prior_weights, shared_scale)
    weights = dict(zip(tasks, solution, strict=True))
    terms = [system.compute_source_terms(weights[system.task], targets) for system in systems]
    strengths, *neighbour_terms = np.concatenate(terms, axis=1)
    runs = tuple(run for matrix in matrices for run in matrix.runs)
    return {
        target: Scout(weights, runs, strengths, target_terms, variant.fade_power, prior=prior)
        for target, target_terms in zip(targets, neighbour_terms, strict=True)
    }


class _System:
    """One matrix's normal equations for the weights, with the strengths eliminated."""

    def __init__(
        self,
        matrix: Matrix,
        excluded: Collection[str],
        variant: Variant,
        distances: TargetDistances | None,
        prior: Scout | None,
    ) -> None:
        scores = matrix.mask_languages(excluded)
        is_used = np.isfinite(scores).sum(axis=0) > 1
        scores = scores[:, is_used]
        values: Values = {
            name: x[:, is_used] for name, x in matrix.values.items() if name in FEATURES
        }
        self.task, self._variant, self._distances = matrix.task, variant, distances
        self._targets = [x for x, used in zip(matrix.targets, is_used, strict=True) if used]
        self.variance = float(
            (center_values(scores) ** 2).sum() / max(np.isfinite(scores).sum(), 1)
        )
        scores, values = _add_in_language_pairs(matrix, self._targets, scores, values)
        self._mask = np.isfinite(scores)
        self._fade = self._mask * compute_fade(values, scores.shape, variant.fade_power)
        if prior:
            scores = scores - prior.get_source_terms(matrix.runs)[0][:, None] * self._fade
        # [sources, targets, features + 1]: the features, then the score.
        data = np.dstack([compute_features(values, scores.shape), scores])
        self._data = center_values(np.where(self._mask[..., None], data, np.nan))

        identity = np.eye(len(self._targets))
        kernel = self._compute_kernel(self._targets)
        self._precision = np.linalg.inv(kernel / variant.noise + identity)  # between targets
        whitened = self._precision @ self._data
        column_count = self._data.shape[-1]
        gram = self._data.reshape(-1, column_count).T @ whitened.reshape(-1, column_count)

        # A strength's column is its source's fade, centred within each target.
        shares, fade = self._mask / self._mask.sum(axis=0), self._fade
        centred = whitened - np.einsum("st,stf->tf", shares, whitened)
        cross = np.einsum("st,stf->sf", fade, centred)
        whitened_fade = fade @ self._precision
        overlap = (whitened_fade * shares) @ fade.T
        strength_gram = (
            np.diag((whitened_fade * fade).sum(axis=1) + (NOISE_SCALE / STRENGTH_SCALE) ** 2)
            - overlap
            - overlap.T
            + fade @ (self._precision * (shares.T @ shares)) @ fade.T
        )
        self._strength_map = np.linalg.solve(strength_gram, cross)
        self.gram = gram - cross.T @ self._strength_map

    def compute_source_terms(self, weights: np.ndarray, targets: Collection[str]) -> np.ndarray:
        """Return [1 + targets, sources]: the strengths, then each target's neighbour terms."""
        coefficients = np.append(-weights, 1)
        strengths = self._strength_map @ coefficients
        residuals = self._data @ coefficients - strengths[:, None] * self._fade
        residuals = center_values(np.where(self._mask, residuals, np.nan))
        similarities = self._compute_kernel(targets) / self._variant.noise
        return np.vstack([strengths, similarities @ self._precision @ residuals.T])

    def _compute_kernel(self, languages: Collection[str]) -> np.ndarray:
        """Return [languages, used targets]."""
        if self._distances is None:
            return np.zeros((len(languages), len(self._targets)))
        indices, matrix = self._distances
        block = matrix[np.ix_([indices[x] for x in languages], [indices[x] for x in self._targets])]
        return np.asarray(np.exp(-block / self._variant.bandwidth))


def _add_in_language_pairs(
    matrix: Matrix, targets: Sequence[str], scores: np.ndarray, values: Values
) -> tuple[np.ndarray, Values]:
    """Add each language as its own source, with a similarity of 1 and distances of 0.

    These pairs show what closeness is worth, even if no two other languages are close.
    """
    is_same_language = np.array([[run.language == x for x in targets] for run in matrix.runs], bool)
    in_language_values = {
        name: x if name == SIZE else float(name == TRIGRAMS) for name, x in values.items()
    }
    return (
        np.where(is_same_language, matrix.in_language[:, None], scores),
        {
            name: np.where(is_same_language, in_language_values[name], x)
            for name, x in values.items()
        },
    )


def _solve_weights(
    systems: Sequence[_System], tasks: Sequence[str], prior_weights: np.ndarray, shared_scale: float
) -> np.ndarray:
    """Return the posterior mode [tasks, features], with negative weights fixed at zero in turn."""
    count = len(FEATURES)
    informative = [system for system in systems if system.variance > 0]
    if not informative:
        return prior_weights
    task_covariance = shared_scale**2 + TASK_WEIGHT_SCALE**2 * np.eye(len(tasks))
    task_covariance *= np.mean([system.variance for system in informative])
    precision = np.kron(np.linalg.inv(task_covariance), np.eye(count))
    moments = precision @ prior_weights.ravel()
    for system in informative:
        start = tasks.index(system.task) * count
        block = slice(start, start + count)
        gram = system.gram / (NOISE_SCALE**2 * system.variance)
        precision[block, block] += gram[:count, :count]
        moments[block] += gram[:count, count]

    is_free = np.ones(len(moments), bool)
    while True:
        weights = np.zeros(len(moments))
        weights[is_free] = np.linalg.solve(precision[np.ix_(is_free, is_free)], moments[is_free])
        if weights.min() >= 0:
            return weights.reshape(len(tasks), count)
        is_free[weights.argmin()] = False
