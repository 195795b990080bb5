"""URIEL distances against published values."""

import numpy as np
import pandas as pd
import pytest

from langscout.predictors.uriel import DISTANCES, compute_distances


@pytest.fixture(scope="module")
def distances():
    languages = ["frr", "dan", "eng", "hau", "kin", "nan", "eus", "que", "quy", "sqi", "my_dialect"]
    return {(row["source"], row["target"]): row for row in compute_distances(languages)}


@pytest.mark.parametrize(
    ("source", "target", "name", "expected"),
    [
        ("frr", "dan", "genetic", 0.625),
        ("frr", "dan", "geographic", 0.0028),
        ("eng", "hau", "phonological", 0.4270),
        ("eng", "hau", "inventory", 0.5337),
        ("nan", "eng", "genetic", 1),
    ],
)
def test_published_value(distances, source, target, name, expected):
    assert distances[source, target][name] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("source", "target", "name"),
    [
        # The published 0.6196 is the distance to a row of ones, which is imputed for Danish.
        ("frr", "dan", "inventory"),
        ("kin", "hau", "phonological"),
        ("eus", "eng", "genetic"),
        ("eng", "eus", "genetic"),
        *(("my_dialect", "hau", name) for name in DISTANCES),
    ],
)
def test_distance_without_data_is_missing(distances, source, target, name):
    assert distances[source, target][name] is None


@pytest.mark.parametrize(("source", "target"), [("que", "quy"), ("sqi", "eng")])
def test_macrolanguage_shares_a_family_with_its_relatives(distances, source, target):
    assert distances[source, target]["genetic"] < 1


def test_twi_has_the_families_of_akan(langscout):
    rows = langscout.run_json("distances", "Twi", "Ewe")
    assert [row["genetic"] for row in rows] == pytest.approx([2 / 3, 1 / 2], abs=1e-6)


def test_distances_of_the_twelve_study_languages(reference):
    expected = pd.read_csv(reference / "uriel.csv")
    actual = pd.DataFrame(compute_distances(sorted(set(expected.source))))
    actual = actual.set_index(["source", "target"])
    expected = expected.set_index(["source", "target"]).loc[actual.index]
    is_imputed = [bool({"kin", "lug", "xho"} & set(pair)) for pair in actual.index]
    expected.loc[is_imputed, "phonological"] = np.nan
    np.testing.assert_allclose(actual, expected[actual.columns], atol=2e-4)
