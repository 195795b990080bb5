"""What a matrix of scores says about a ranking method: its regret, scale and expected score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import numpy as np

from langscout.core.numeric import compute_nan_mean
from langscout.core.regret import compute_regret
from langscout.predictors.distances import get_distances
from langscout.predictors.pretraining import XLMR_LANGUAGES
from langscout.predictors.registry import GEOGRAPHIC, SCOUT
from langscout.predictors.scout import Run, center_values
from langscout.predictors.scout_fit import Matrix

MIN_TARGETS = 3  # for a regret
MIN_SCORE_TARGETS = 5  # for an expected score
CHOICE_COUNT = 3  # each target's top sources, on which the expected score is fitted
RESAMPLE_COUNT = 1000
RADIUS_MARGIN = 2  # times the largest distance from one of the targets to the nearest other


@dataclass(frozen=True)
class Regret:
    """How far a method's first choice scored below the best source, on held-out targets."""

    model: str
    task: str
    sources: int
    targets: int
    mean: float
    low: float  # a 95% bootstrap interval over targets
    high: float
    random: float  # the mean for a source chosen at random
    evidence: str  # where the scores come from


@dataclass(frozen=True)
class ExpectedScore:
    """The score of a fine-tune on one source, with a 95% prediction interval."""

    value: float
    low: float
    high: float


class Slope(NamedTuple):
    gain: float  # in score, for one standard deviation of a method's value; 1 for scout's value
    error: float  # the standard deviation of the residual


class ScoreModel(NamedTuple):
    coefficients: list[float]  # of `_build_regressors`
    half_width: float

    def predict(self, scout_value: float, target: str) -> ExpectedScore:
        """Return the expected score of a source with this uncentred scout value."""
        value = float(
            np.clip(np.dot(self.coefficients, _build_regressors(scout_value, target)), 0, 1)
        )
        return ExpectedScore(
            value, max(value - self.half_width, 0), min(value + self.half_width, 1)
        )


class Calibration(NamedTuple):
    slopes: dict[str, Slope]  # by method
    score_model: ScoreModel | None
    corpus_term: float | None = None  # relative to the worldwide matrix, if it shares targets


@dataclass(frozen=True)
class Evidence:
    """A matrix's description and measurements, without its scores.

    Attributes:
        size: The median number of training sentences.
        run_count: The number of sources.
        usable_count: How many of them gave a model that neither collapsed nor diverged.
        radius: The geographic distance from a target within which another language resembles it.
        regrets: By method.
    """

    task: str
    model: str
    corpora: list[str]
    corpus_prefix: str | None
    size: float
    run_count: int
    usable_count: int
    targets: list[str]
    radius: float
    regrets: dict[str, Regret]
    calibration: Calibration

    def resembles(self, source: Run, target: str) -> bool:
        """Return whether the matrix has corpora like that of `source`, and covers `target`."""
        has_prefix = self.corpus_prefix is not None and source.corpus.startswith(self.corpus_prefix)
        has_corpus = has_prefix or source.corpus in self.corpora
        return source.task == self.task and has_corpus and self.covers(target)

    def covers(self, target: str) -> bool:
        """Return whether `target` is one of the matrix's targets, or is spoken near one."""
        if target in self.targets:
            return True
        return bool((get_distances(self.targets, [target])[GEOGRAPHIC] <= self.radius).any())


def summarize_matrix(
    matrix: Matrix, scores: np.ndarray, preferences: Mapping[str, np.ndarray]
) -> Evidence:
    """Measure each method on a matrix.

    Args:
        matrix: The evidence.
        scores: `matrix.scores`, with NaN for any pair that must not be used.
        preferences: Each method's [source, target] values, signed so that higher ranks first.
            Scout's must come from fits without the target.
    """
    distances = get_distances(matrix.targets, matrix.targets, packaged_only=True)[GEOGRAPHIC]
    np.fill_diagonal(distances, np.nan)
    radius = RADIUS_MARGIN * np.nanmax(np.fmin.reduce(distances), initial=0)
    regrets = {name: _measure_regret(matrix, scores, x) for name, x in preferences.items()}
    return Evidence(
        matrix.task,
        matrix.model,
        sorted({run.corpus for run in matrix.runs}),
        matrix.corpus_prefix,
        median(run.size for run in matrix.runs),
        len(matrix.runs),
        len(matrix.runs) - matrix.failed_count,
        list(matrix.targets),
        round(float(radius), 4),
        {name: regret for name, regret in regrets.items() if regret},
        calibrate_methods(matrix.targets, scores, preferences),
    )


def calibrate_methods(
    targets: Sequence[str], scores: np.ndarray, preferences: Mapping[str, np.ndarray]
) -> Calibration:
    """Fit each method's slope, and the expected score. Arguments are as in `summarize_matrix`."""
    mask = np.isfinite(scores) & (np.isfinite(scores).sum(axis=0) > 1)
    if not mask.any():
        return Calibration({}, None)
    scores = np.where(mask, scores, np.nan)
    gains, slopes = center_values(scores)[mask], {}
    for name, values in preferences.items():
        scale = center_values if name == SCOUT else standardize_values
        scaled = scale(np.where(mask, values, np.nan))[mask]
        slope = 1.0 if name == SCOUT else max(float(scaled @ gains / max(scaled @ scaled, 1)), 0)
        slopes[name] = Slope(round(slope, 5), round(float((gains - slope * scaled).std()), 5))
    return Calibration(slopes, _fit_score_model(targets, scores, preferences[SCOUT]))


def standardize_values(values: np.ndarray) -> np.ndarray:
    """Return `center_values(values)` over its standard deviation, or 0 where that is 0."""
    centred, counts = center_values(values), np.isfinite(values).sum(axis=0).clip(1)
    deviation = np.sqrt((centred**2).sum(axis=0) / counts)
    varies = deviation > 1e-12 * np.abs(np.nan_to_num(values)).max(axis=0)
    return np.asarray(centred / np.where(varies, deviation, np.inf))


def _measure_regret(matrix: Matrix, scores: np.ndarray, values: np.ndarray) -> Regret | None:
    regrets = compute_regret(values, scores)
    is_measured = np.isfinite(regrets)
    if (target_count := int(is_measured.sum())) < MIN_TARGETS:
        return None
    regrets = regrets[is_measured]
    resampled = np.random.default_rng(0).choice(regrets, (RESAMPLE_COUNT, target_count))
    low, high = np.quantile(resampled.mean(axis=1), [0.025, 0.975])
    random = (np.fmax.reduce(scores) - compute_nan_mean(scores, axis=0))[is_measured].mean()
    mean, low, high, random = np.round([regrets.mean(), low, high, random], 4).tolist()
    source_count = int(np.isfinite(scores).any(axis=1).sum())
    return Regret(
        matrix.model, matrix.task, source_count, target_count, mean, low, high, random, matrix.name
    )


def _build_regressors(scout_value: float, target: str) -> list[float]:
    return [1, scout_value, target in XLMR_LANGUAGES]


def _fit_score_model(
    targets: Sequence[str], scores: np.ndarray, scout_values: np.ndarray
) -> ScoreModel | None:
    """Regress the top sources' scores. The interval comes from leave-one-target-out errors."""
    rows, outcomes, columns = [], [], []
    for column, target in enumerate(targets):
        sources = np.flatnonzero(np.isfinite(scores[:, column]))
        for source in sources[np.argsort(-scout_values[sources, column])[:CHOICE_COUNT]]:
            rows.append(_build_regressors(scout_values[source, column], target))
            outcomes.append(scores[source, column])
            columns.append(column)
    used_columns, first_rows = np.unique(columns, return_index=True)
    if len(used_columns) < MIN_SCORE_TARGETS:
        return None

    from scipy.special import stdtrit

    regressors, observed = np.array(rows, float), np.array(outcomes)
    # Shrinks the coefficients towards "the score is a constant plus scout's value".
    penalty, prior = np.diag([0, 0.01, 1]), np.array([0, 1, 0])

    def fit(mask: np.ndarray) -> np.ndarray:
        x, y = regressors[mask], observed[mask]
        return np.asarray(np.linalg.solve(x.T @ x + penalty, x.T @ y + penalty @ prior))

    errors = [
        observed[row] - regressors[row] @ fit(np.not_equal(columns, column))
        for column, row in zip(used_columns, first_rows, strict=True)
    ]
    half_width = stdtrit(len(errors) - 1, 0.975) * np.sqrt(np.mean(np.square(errors)))
    coefficients = fit(np.ones(len(observed), bool)).round(5).tolist()
    return ScoreModel(coefficients, round(float(half_width), 5))
