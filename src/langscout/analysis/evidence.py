"""Fit the packaged scout by nested cross-validation.

The languages of the evidence are split into folds. For a fold, the variant is selected and the
intervals are calibrated by cross-validation among the other folds. Each language then gets a fit
with that variant and without its own scores. Those fits are both evaluated and packaged.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from langscout.analysis.published import load_published_matrices
from langscout.analysis.stats import compute_column_spearman
from langscout.config.schema import Limits
from langscout.config.workspace import Workspace
from langscout.core.languages import get_base_language
from langscout.core.numeric import compute_nan_mean
from langscout.core.regret import compute_regret
from langscout.data.catalogue import list_datasets
from langscout.predictors.calibration import Calibration, calibrate_methods, summarize_matrix
from langscout.predictors.distances import get_distances
from langscout.predictors.matrices import (
    PREDICTORS_FILE,
    SCORES_FILE,
    build_preferences,
    compare_profiles,
    compute_scout_matrix,
    read_matrices,
)
from langscout.predictors.pretraining import XLMR_LANGUAGES
from langscout.predictors.ranker import ANY_LANGUAGE, FittedScout
from langscout.predictors.registry import GENETIC, GEOGRAPHIC, PREDICTORS, SYNTACTIC
from langscout.predictors.scout import Scout, center_values
from langscout.predictors.scout_fit import Matrix, TargetDistances, Variant, fit_scouts
from langscout.predictors.texts import DEFAULT_LIMITS, describe_target

FOLD_COUNT = 10
VARIANTS = tuple(
    Variant(fade_power, *kernel) for fade_power in (1, 2) for kernel in ((1, 1), (2, 0.3), (4, 0.1))
)
REGRET_UNIT = 0.1  # in selecting a variant, this much regret weighs as much as a rho of 1
# Two matrices score a shared target on different test sets. This share of the difference in
# level is attributed to the sources. It is an assumption: no matrix has both kinds of source.
CORPUS_SHARE = 0.5


def load_all_matrices(workspace: Workspace, results_directory: Path) -> list[Matrix]:
    """Return the published matrices, and those of each `scores.csv` under `results_directory`."""
    matrices = load_published_matrices(workspace)
    for file in sorted(results_directory.rglob(SCORES_FILE)):
        matrices += load_result_matrices(workspace, file, file.with_name(PREDICTORS_FILE))
    return matrices


def load_result_matrices(workspace: Workspace, scores: Path, predictors: Path) -> list[Matrix]:
    """Read a study of the built-in corpora. Without `train_size`, a corpus counts as whole."""
    matrices = []
    for task in workspace.params.tasks:
        datasets = list_datasets(workspace, task)
        for matrix in read_matrices(workspace, scores, predictors, task, datasets, Limits(), ""):
            is_capped = any(run.size < datasets[run.language].train_size for run in matrix.runs)
            cap = f"at most {max(run.size for run in matrix.runs):,} sentences"
            name = f"langscout's study of {cap if is_capped else 'whole corpora'}"
            matrices.append(replace(matrix, name=name))
    return matrices


def compute_target_distances(workspace: Workspace, languages: Sequence[str]) -> TargetDistances:
    """Return how unlike each two languages are as targets. `ANY_LANGUAGE` is unlike all."""
    texts = (describe_target(workspace, "pos", x, DEFAULT_LIMITS) for x in languages)
    data = [text.data for text in texts if text]
    uriel = get_distances(languages, languages)
    is_pretrained = np.isin(languages, list(XLMR_LANGUAGES))
    components = (
        1 - compare_profiles(data, data),
        np.nan_to_num(uriel[GENETIC] + uriel[GENETIC].T, nan=2) / 2,
        2 * np.nan_to_num(uriel[SYNTACTIC], nan=0.55),
        1 - np.exp(-np.nan_to_num(uriel[GEOGRAPHIC], nan=1) / 0.15),
        np.not_equal.outer(is_pretrained, is_pretrained),
    )
    matrix = np.sum(components, axis=0) / 3
    np.fill_diagonal(matrix, 0)
    # Classical scaling: as squared Euclidean distances, these give a positive definite kernel.
    eigenvalues, vectors = np.linalg.eigh(center_values(center_values(-matrix / 2).T))
    gram = vectors * eigenvalues.clip(0) @ vectors.T
    matrix = np.add.outer(gram.diagonal(), gram.diagonal()) - 2 * gram
    indices = {language: index for index, language in enumerate([*languages, ANY_LANGUAGE])}
    return TargetDistances(indices, np.pad(matrix, (0, 1), constant_values=np.inf))


def fit_packaged_scout(matrices: Sequence[Matrix], distances: TargetDistances) -> FittedScout:
    """Fit and calibrate scout for each language of `distances`, without that language's scores."""
    folds = _assign_folds(matrices)
    groups = [[x for x in folds if folds[x] == fold] for fold in range(FOLD_COUNT)]
    scouts: dict[str, Scout] = {}
    calibrations = []
    for fold, group in [*enumerate(groups), (-1, [])]:
        inner_groups = [x for x in groups if x is not group]
        predictions = {
            x: _predict_groups(matrices, inner_groups, group, x, distances) for x in VARIANTS
        }
        variant = max(VARIANTS, key=lambda x: _evaluate_predictions(matrices, predictions[x]))
        for language in distances.indices:
            if folds.get(get_base_language(language), -1) == fold:
                scouts |= fit_scouts(matrices, [language], variant, distances)
        calibrations.append(_calibrate_matrices(matrices, predictions[variant]))

    held_out = [compute_scout_matrix(matrix, scouts) for matrix in matrices]
    calibrations[-1] = _calibrate_matrices(matrices, held_out)
    summaries = [
        summarize_matrix(matrix, matrix.scores, build_preferences(matrix, values, PREDICTORS))
        for matrix, values in zip(matrices, held_out, strict=True)
    ]
    evidence = [
        [replace(summary, calibration=x) for summary, x in zip(summaries, fold, strict=True)]
        for fold in calibrations
    ]
    return FittedScout(scouts, folds, evidence)


def _calibrate_matrices(
    matrices: Sequence[Matrix], predictions: Sequence[np.ndarray]
) -> list[Calibration]:
    """Calibrate on the pairs that have a prediction."""
    levels = [
        dict(zip(matrix.targets, compute_nan_mean(matrix.scores - values, axis=0), strict=True))
        for matrix, values in zip(matrices, predictions, strict=True)
    ]
    worldwide = {
        (x.task, x.model): y for x, y in zip(matrices, levels, strict=True) if x.corpus_prefix
    }
    calibrations = []
    for matrix, values, level in zip(matrices, predictions, levels, strict=True):
        scores = np.where(np.isnan(values), np.nan, matrix.scores)
        preferences = build_preferences(matrix, values, PREDICTORS)
        calibration = calibrate_methods(matrix.targets, scores, preferences)
        other = {} if matrix.corpus_prefix else worldwide.get((matrix.task, matrix.model), {})
        difference = compute_nan_mean(np.array([level[x] - other[x] for x in level if x in other]))
        term = None if np.isnan(difference) else round(CORPUS_SHARE * float(difference), 4)
        calibrations.append(calibration._replace(corpus_term=term))
    return calibrations


def _assign_folds(matrices: Sequence[Matrix]) -> dict[str, int]:
    """Deal the languages round-robin, so that each small matrix is spread over the folds."""
    ordered = sorted(matrices, key=lambda matrix: len(matrix.targets))
    targets = (language for matrix in ordered for language in matrix.targets)
    sources = (run.language for matrix in ordered for run in matrix.runs)
    languages = dict.fromkeys(map(get_base_language, [*targets, *sources]))
    return {language: index % FOLD_COUNT for index, language in enumerate(languages)}


def _predict_groups(
    matrices: Sequence[Matrix],
    groups: Sequence[Sequence[str]],
    excluded: Collection[str],
    variant: Variant,
    distances: TargetDistances,
) -> list[np.ndarray]:
    """Return scout's values for each group's targets, from a fit without it and `excluded`.

    A source that was left out of that fit gets NaN, since it has no strength there.
    """
    predictions = [np.full(matrix.scores.shape, np.nan) for matrix in matrices]
    for group in filter(None, groups):
        scouts = fit_scouts(matrices, group, variant, distances, excluded)
        for matrix, prediction in zip(matrices, predictions, strict=True):
            rows = [run.language not in (*group, *excluded) for run in matrix.runs]
            prediction[rows] = np.fmax(prediction, compute_scout_matrix(matrix, scouts))[rows]
    return predictions


def _evaluate_predictions(matrices: Sequence[Matrix], predictions: Sequence[np.ndarray]) -> float:
    """Return rho minus regret, summed over matrices with the root of their targets as weight."""
    total = 0.0
    for matrix, values in zip(matrices, predictions, strict=True):
        scores = np.where(np.isnan(values), np.nan, matrix.scores)
        rho, regret = compute_column_spearman(values, scores), compute_regret(values, scores)
        mean = compute_nan_mean(rho - regret / REGRET_UNIT)
        total += float(np.nan_to_num(mean)) * len(matrix.targets) ** 0.5
    return total
