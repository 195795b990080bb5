"""Read a study's result tables as matrices, without pandas, and apply scout to matrices."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from langscout.config.schema import Limits
from langscout.config.workspace import Workspace
from langscout.data.catalogue import Dataset
from langscout.predictors.distances import get_distances
from langscout.predictors.inputs import LanguageData
from langscout.predictors.ranker import load_scout
from langscout.predictors.registry import GENETIC, SCOUT, SIZE, TRIGRAMS, Predictor
from langscout.predictors.scout import FEATURES, Run, Scout, sum_within_matrix
from langscout.predictors.scout_fit import Matrix, Variant, fit_scouts
from langscout.predictors.texts import describe_source, describe_target
from langscout.predictors.trigrams import compute_affinities, get_profile

SCORES_FILE, PREDICTORS_FILE = "scores.csv", "predictors.csv"

type Pair = tuple[str, str]  # (source, target)


def read_matrices(
    workspace: Workspace,
    scores_file: Path,
    predictors_file: Path,
    task: str,
    datasets: Mapping[str, Dataset],
    limits: Limits,
    name: str,
) -> list[Matrix]:
    """Return a matrix for each encoder that has transfer scores on `task`.

    Flagged fine-tunes count as they scored, and seeds are averaged. The inputs of scout that
    `predictors_file` lacks are computed from the corpora.

    Args:
        workspace: Provides the targets' text.
        scores_file: A study's `scores.csv`.
        predictors_file: Its `predictors.csv`, which need not exist.
        task: The task to read.
        datasets: The study's data, by language. Other languages' rows are ignored.
        limits: The study's limits.
        name: Describes the study to the user.
    """
    scores: dict[str, dict[Pair, list[float]]] = defaultdict(lambda: defaultdict(list))
    failed: dict[str, set[str]] = defaultdict(set)
    for row, pair in _read_rows(scores_file, task, datasets):
        if row["score"]:
            scores[row["model"]][pair].append(float(row["score"]))
        if row.get("flag"):
            failed[row["model"]].add(row["source"])
    values: dict[str, dict[str, dict[Pair, float]]] = defaultdict(lambda: defaultdict(dict))
    for row, pair in _read_rows(predictors_file, task, datasets):
        values[row["model"]][row["predictor"]][pair] = float(row["value"] or "nan")

    matrices = []
    for model, by_pair in sorted(scores.items()):
        means = {pair: fmean(seeds) for pair, seeds in by_pair.items()}
        transfers = {pair: mean for pair, mean in means.items() if pair[0] != pair[1]}
        sources, targets = (sorted({pair[i] for pair in transfers}) for i in (0, 1))
        if len(sources) < 2:
            continue
        arrays = {key: _pivot(x, sources, targets) for key, x in values[model].items()}
        declared = np.fmax.reduce(arrays.get(SIZE, np.full((len(sources), 1), np.nan)), axis=1)
        sizes = [
            int(size) if size > 0 else min(datasets[x].train_size, limits.train or 2**63)
            for x, size in zip(sources, declared, strict=True)
        ]
        arrays[SIZE] = np.repeat(sizes, len(targets)).reshape(len(sources), -1).astype(float)
        if GENETIC not in arrays:
            arrays |= get_distances(sources, targets)
        if TRIGRAMS not in arrays:
            texts = (describe_target(workspace, task, x, limits) for x in targets)
            arrays[TRIGRAMS] = compare_profiles(
                [describe_source(datasets[x], limits) for x in sources],
                [x.data for x in texts if x],
            )
        runs = tuple(
            Run(task, x, datasets[x].corpus, model, size)
            for x, size in zip(sources, sizes, strict=True)
        )
        matrices.append(
            Matrix(
                name,
                runs,
                tuple(targets),
                _pivot(transfers, sources, targets),
                arrays,
                np.array([means.get((x, x), np.nan) for x in sources]),
                failed_count=len(failed[model]),
            )
        )
    return matrices


def compare_profiles(
    sources: Sequence[LanguageData], targets: Sequence[LanguageData]
) -> np.ndarray:
    """Return the [source, target] matrix of trigram similarities."""
    profiles = list(map(get_profile, sources))
    return np.column_stack([compute_affinities(get_profile(x), profiles) for x in targets]).round(6)


def compute_scout_matrix(matrix: Matrix, scouts: Mapping[str, Scout]) -> np.ndarray:
    """Return scout's uncentred [source, target] values, with NaN for targets not in `scouts`."""
    result = np.full(matrix.scores.shape, np.nan)
    for column, target in enumerate(matrix.targets):
        if target in scouts:
            # The target's own language is not a candidate, and must not fill in missing values.
            is_same_language = np.array([run.language == target for run in matrix.runs])
            values = {
                name: np.where(is_same_language, np.nan, matrix.values[name][:, column])
                for name in matrix.values.keys() & FEATURES
            }
            result[:, column] = sum_within_matrix(scouts[target].compute_terms(matrix.runs, values))
    return result


def update_scout(matrices: Sequence[Matrix], target: str, excluded: Sequence[str] = ()) -> Scout:
    """Return the packaged scout for `target`, updated by a study's scores of other languages."""
    prior = load_scout(target)
    return fit_scouts(matrices, [target], Variant(prior.fade_power), None, excluded, prior)[target]


def compute_held_out_values(
    matrices: Sequence[Matrix], excluded: Sequence[str] = ()
) -> list[np.ndarray]:
    """Return each matrix's scout values, with `update_scout` applied for each target."""
    targets = {target for matrix in matrices for target in matrix.targets}
    scouts = {target: update_scout(matrices, target, excluded) for target in targets}
    return [compute_scout_matrix(matrix, scouts) for matrix in matrices]


def build_preferences(
    matrix: Matrix, scout_values: np.ndarray, predictors: Mapping[str, Predictor]
) -> dict[str, np.ndarray]:
    """Return the values of scout and of each of `predictors`, signed so that higher is better."""
    signed = {
        x: predictors[x].direction * matrix.values[x] for x in predictors if x in matrix.values
    }
    return signed | {SCOUT: scout_values}


def _read_rows(
    path: Path, task: str, datasets: Mapping[str, Dataset]
) -> Iterator[tuple[dict[str, str], Pair]]:
    """Yield the rows of `task` whose languages are both in `datasets`."""
    if not path.is_file():
        return
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            pair = row["source"], row["target"]
            if row["task"] == task and datasets.keys() >= {*pair}:
                yield row, pair


def _pivot(
    values: Mapping[Pair, float], sources: Sequence[str], targets: Sequence[str]
) -> np.ndarray:
    return np.array([[values.get((s, t), np.nan) for t in targets] for s in sources])
