"""Synthetic inputs for the analysis and the report."""

from itertools import permutations

import numpy as np
import pandas as pd

from langscout.analysis.cells import Cell
from langscout.analysis.inputs import read_predictors, read_scores
from langscout.analysis.results import StudyContext, run_analyses
from langscout.core.columns import PAIR_COLUMNS


def create_matrix(rng, size=8, missing_rate=0.0, level_count=None):
    """Return a random [source, target] matrix with NaN on the diagonal."""
    shape = size, size
    values = rng.integers(level_count, size=shape) / 1.0 if level_count else rng.random(shape)
    values[(rng.random(shape) < missing_rate) | np.eye(size, dtype=bool)] = np.nan
    return values


def create_cell(scores, values, task="t", by_seed=None):
    size = len(scores)
    scores = np.where(np.eye(size), np.nan, scores)
    by_seed = scores[None] if by_seed is None else by_seed
    languages = [f"l{index}" for index in range(size)]
    return Cell("m", task, languages, scores, by_seed, np.full(size, np.nan), values)


def create_tables(languages="abcdef", models=("afriberta", "other")):
    """Return scores and predictors. cosine_gap rises with the score only within a model."""
    rng, scores, predictors = np.random.default_rng(0), [], []
    for index, model in enumerate(models):
        for source, target in permutations(languages, 2):
            pair, gap = (model, "ner", source, target), rng.random()
            scores.append((*pair, 0.5 * index + 0.2 * gap + 0.1 * rng.random()))
            values = {
                "cosine_gap": gap - 2 * index,
                "cka": rng.random(),
                "uriel_genetic": 1 - gap // 0.5,
            }
            predictors += [(*pair, *item) for item in values.items()]
    return (
        pd.DataFrame(scores, columns=[*PAIR_COLUMNS, "score"]),
        pd.DataFrame(predictors, columns=[*PAIR_COLUMNS, "predictor", "value"]),
    )


def write_tables(directory, scores, predictors, **csv_options):
    paths = directory / "s.csv", directory / "p.csv"
    for table, path in zip((scores, predictors), paths, strict=True):
        table.to_csv(path, index=False, **csv_options)
    return paths


def analyze_tables(directory, scores, predictors, context=None, **csv_options):
    """Write the tables as CSV, read them back and run the analyses."""
    scores_path, predictors_path = write_tables(directory, scores, predictors, **csv_options)
    return run_analyses(
        read_scores(scores_path), read_predictors(predictors_path), context or StudyContext()
    )
