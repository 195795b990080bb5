"""URIEL's distances as predictors.

Loading URIEL takes most of a second, so the package contains the distances between the languages
of the built-in catalogue.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from langscout.predictors.inputs import LanguageData, ValueTable
from langscout.predictors.uriel import compute_distance_matrices

DISTANCES_FILE = Path(__file__).parent / "assets" / "distances.npz"
PREFIX = "uriel_"
RESOLUTION = 10**6  # URIEL's distances are rounded to six decimals, and stored as integers
MISSING = -1


def compute_uriel_distances(
    target: LanguageData, sources: Mapping[str, LanguageData]
) -> ValueTable:
    """Return the five distances from each source's language to the target's. NaN is missing."""
    matrices = get_distances([x.language for x in sources.values()], [target.language])
    return {
        source: {name: float(matrix[index, 0]) for name, matrix in matrices.items()}
        for index, source in enumerate(sources)
    }


def get_distances(
    sources: Sequence[str], targets: Sequence[str], packaged_only: bool = False
) -> dict[str, np.ndarray]:
    """Return each distance's [source, target] matrix by predictor name, with NaN where unknown.

    Args:
        sources: Language codes.
        targets: Language codes.
        packaged_only: Whether to treat a language outside the built-in catalogue as unknown.
    """
    languages, matrices = _load_table()
    others = {x for x in (*sources, *targets) if re.fullmatch("[a-z]{3}", x)} - {*languages}
    if others and not packaged_only:
        languages, matrices = _extend_table(frozenset(others))
    indices = {language: index for index, language in enumerate(languages)}
    rows, columns = (np.array([indices.get(x, -1) for x in codes]) for codes in (sources, targets))
    is_known = (rows[:, None] >= 0) & (columns >= 0)
    return {
        PREFIX + kind: np.where(is_known, matrix[np.ix_(rows, columns)], np.nan)
        for kind, matrix in matrices.items()
    }


@cache
def _load_table() -> tuple[list[str], dict[str, np.ndarray]]:
    with np.load(DISTANCES_FILE) as file:
        arrays = dict(file)
    languages = arrays.pop("languages").tolist()
    return languages, {k: np.where(x == MISSING, np.nan, x / RESOLUTION) for k, x in arrays.items()}


@lru_cache(maxsize=4)
def _extend_table(others: frozenset[str]) -> tuple[list[str], dict[str, np.ndarray]]:
    languages = [*_load_table()[0], *sorted(others)]
    return languages, compute_distance_matrices(languages)


def save_distances(languages: Sequence[str]) -> None:
    """Replace the packaged table by the distances between `languages`."""
    arrays = {
        kind: np.nan_to_num((matrix * RESOLUTION).round(), nan=MISSING).astype(np.int32)
        for kind, matrix in compute_distance_matrices(languages).items()
    }
    np.savez_compressed(DISTANCES_FILE, allow_pickle=False, languages=np.array(languages), **arrays)
    _load_table.cache_clear()
