"""Five distances recomputed from URIEL (Littell et al., 2017; CC BY-SA 4.0).

Only the arrays of the lang2vec package are used. It cannot be imported under current setuptools.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import distribution
from itertools import permutations
from typing import TypedDict, cast

import numpy as np

from langscout.core.languages import get_macrolanguage, get_member_languages, get_uriel_code

DISTANCES = ("genetic", "syntactic", "phonological", "inventory", "geographic")
DECIMALS = 6
_FEATURE_PREFIXES = {"syntactic": "S_", "phonological": "P_", "inventory": "INV_"}


class DistanceRow(TypedDict):
    """A distance is `None` where URIEL lacks the data of either language."""

    source: str
    target: str
    genetic: float | None
    syntactic: float | None
    phonological: float | None
    inventory: float | None
    geographic: float | None


@dataclass(frozen=True)
class _FeatureTable:
    row_indices: dict[str, int]  # by language code
    feature_names: np.ndarray
    values: np.ndarray  # [languages, features, databases]; -1 is unobserved

    def select_rows(self, codes: Sequence[str]) -> np.ndarray:
        """Return [codes, features]: the maximum over databases, or NaN for an unknown code."""
        indices = np.array([self.row_indices.get(code, -1) for code in codes], dtype=int)
        rows = self.values[indices].max(axis=2).astype(np.float64)
        rows[indices < 0] = np.nan
        return rows


def compute_distances(languages: Sequence[str]) -> list[DistanceRow]:
    """Return a row for each ordered pair of `languages`, which are ISO 639-3 codes."""
    matrices = compute_distance_matrices(languages)
    rows = []
    for source, target in permutations(range(len(languages)), 2):
        values = {name: float(matrix[source, target]) for name, matrix in matrices.items()}
        distances = {name: None if np.isnan(value) else value for name, value in values.items()}
        row = {"source": languages[source], "target": languages[target], **distances}
        rows.append(cast(DistanceRow, row))
    return rows


def compute_distance_matrices(languages: Sequence[str]) -> dict[str, np.ndarray]:
    """Compute each of `DISTANCES` between all `languages`.

    Args:
        languages: ISO 639-3 codes, optionally with a script.

    Returns:
        For each distance, an array [source, target] with NaN where data is missing.
    """
    codes = list(map(get_uriel_code, languages))
    with np.errstate(invalid="ignore", divide="ignore"):
        matrices = {
            "genetic": _compute_genetic_distances(codes),
            **_compute_typological_distances(codes),
            "geographic": _compute_geographic_distances(codes),
        }
    return {name: matrix.round(DECIMALS) for name, matrix in matrices.items()}


def _load_table(name: str) -> _FeatureTable:
    with np.load(str(distribution("lang2vec").locate_file(f"lang2vec/data/{name}.npz"))) as arrays:
        row_indices = {code: index for index, code in enumerate(arrays["langs"].tolist())}
        return _FeatureTable(row_indices, arrays["feats"], arrays["data"])


def _compute_genetic_distances(codes: Sequence[str]) -> np.ndarray:
    table = _load_table("family_features")
    ancestors = np.stack([_find_ancestors(table, code) for code in codes])
    distances = 1 - ancestors @ ancestors.T / (ancestors.sum(axis=1, keepdims=True) + 1)
    return np.where(np.equal.outer(codes, codes), distances * 0, distances)


def _find_ancestors(table: _FeatureTable, code: str) -> np.ndarray:
    """Return an indicator of the language's families, or NaN if no related entry lists any."""
    [ancestors] = table.select_rows([code])
    if ancestors.sum() > 0:
        return np.asarray(ancestors)
    macrolanguage = get_macrolanguage(code) or code
    for related_codes in [macrolanguage], get_member_languages(macrolanguage):
        rows = table.select_rows(related_codes)
        rows = rows[rows.sum(axis=1) > 0]
        # The families that most members share. A creole member belongs to none of them.
        if len(rows) and (shared := rows.mean(axis=0) > 0.5).any():
            return np.asarray(shared, dtype=np.float64)
    return np.full_like(ancestors, np.nan)


def _compute_typological_distances(codes: Sequence[str]) -> dict[str, np.ndarray]:
    table = _load_table("features")
    features = table.select_rows(codes).clip(min=0)
    return {
        name: 2 * _compute_angles(features[:, np.char.startswith(table.feature_names, prefix)])
        for name, prefix in _FEATURE_PREFIXES.items()
    }


def _compute_geographic_distances(codes: Sequence[str]) -> np.ndarray:
    # Each feature is the arc to the anchor in its name, over pi. The cosine of an arc is the
    # product of two unit vectors, so least squares gives the language's own vector.
    table = _load_table("geocoord_features")
    coordinates = [list(map(float, name.split("_")[1:])) for name in table.feature_names]
    latitude, longitude = np.radians(coordinates).T
    anchors = np.stack(
        [
            np.cos(latitude) * np.cos(longitude),
            np.cos(latitude) * np.sin(longitude),
            np.sin(latitude),
        ]
    )
    arcs = table.select_rows(codes)
    arcs[np.ptp(arcs, axis=1) == 0] = np.nan  # the filler for a language with no location
    return _compute_angles(np.cos(np.pi * arcs) @ np.linalg.pinv(anchors))


def _compute_angles(vectors: np.ndarray) -> np.ndarray:
    """Return the angle between each two rows, over pi; NaN for a row of zeros."""
    unit_vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(np.arccos((unit_vectors @ unit_vectors.T).clip(-1, 1)) / np.pi)
