"""Scout's values for a study's report. Each target's come from a fit without that language."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from langscout.analysis.cells import TIE_DECIMALS, Cell, build_cells
from langscout.predictors.distances import get_distances
from langscout.predictors.matrices import compute_held_out_values
from langscout.predictors.registry import BIGRAMS, OVERLAP, SCOUT, SIZE, TRIGRAMS, VOTES
from langscout.predictors.scout import Run, center_values
from langscout.predictors.scout_fit import Matrix

# A table without trigram similarity uses the first of the others in its place.
TEXT_PREDICTORS = (TRIGRAMS, VOTES, OVERLAP, BIGRAMS)
UNNAMED_CORPUS = "study"  # the tables do not name corpora, so no packaged corpus's strength applies


def mask_language(cell: Cell, language: int) -> np.ndarray:
    """Return the scores with NaN for the language at this index, as a source and as a target."""
    scores = cell.scores.copy()
    scores[language] = scores[:, language] = np.nan
    return scores


def compute_scout_values(cell: Cell) -> np.ndarray:
    """Return [source, target]: the packaged scout, updated by the cell's other languages."""
    languages = tuple(cell.languages)
    values = get_distances(languages, languages, packaged_only=True) | cell.values
    values[TRIGRAMS] = _get_text_similarity(cell.values)
    sizes = np.nan_to_num(np.fmax.reduce(values.get(SIZE, np.zeros_like(cell.scores)), axis=1))
    runs = tuple(
        Run(cell.task, language, UNNAMED_CORPUS, cell.model, int(size))
        for language, size in zip(languages, sizes, strict=True)
    )
    matrix = Matrix("", runs, languages, cell.scores, values, cell.in_language)
    [scout_values] = compute_held_out_values([matrix])
    is_candidate = np.isfinite(cell.scores).any(axis=1)[:, None] & ~np.eye(len(runs), dtype=bool)
    centred = center_values(np.where(is_candidate, scout_values, np.nan))
    return np.where(is_candidate, centred, np.nan).round(TIE_DECIMALS)


def add_scout_predictor(scores: pd.DataFrame, predictors: pd.DataFrame) -> pd.DataFrame:
    """Return `predictors` with scout, for each cell that has a text predictor and lacks scout."""
    if not predictors.predictor.isin(TEXT_PREDICTORS).any():
        return predictors
    cells, _ = build_cells(scores, predictors)
    added = [
        _build_rows(cell)
        for cell in cells
        if SCOUT not in cell.values and cell.values.keys() & TEXT_PREDICTORS
    ]
    keys = list(predictors.columns[:-1])
    return pd.concat([predictors, *added]).sort_values(keys, ignore_index=True)


def _get_text_similarity(values: Mapping[str, np.ndarray]) -> np.ndarray:
    name = next(name for name in TEXT_PREDICTORS if name in values)
    similarity = values[name].clip(0)
    if name == VOTES:  # vote counts or shares
        return np.asarray(np.sqrt(similarity / np.fmax(np.nansum(similarity, axis=0), 1e-12)))
    return np.asarray(similarity / np.nanmax(similarity, initial=1))


def _build_rows(cell: Cell) -> pd.DataFrame:
    values, names = compute_scout_values(cell), np.array(cell.languages, dtype=object)
    sources, targets = np.isfinite(values).nonzero()
    pairs = {"source": names[sources], "target": names[targets]}
    table = pd.DataFrame({**cell.names, **pairs, "predictor": SCOUT}, dtype=object)
    return table.assign(value=values[sources, targets])
