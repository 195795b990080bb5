"""Trigram profiles, their similarity, and the check of a text's language."""

import pytest

from langscout.predictors.inputs import LanguageData
from langscout.predictors.language_check import detect_other_language
from langscout.predictors.trigrams import compute_trigram_similarity, get_profile, load_profiles

ENGLISH = [
    "The weather was cold, and the children of the village stayed in their houses.",
    "She said that there would be another meeting with the government in the morning.",
    "Nothing in the report explains why the people were waiting at the station.",
]


def compare_texts(first, second):
    target, source = (LanguageData("und", text.splitlines) for text in (first, second))
    return compute_trigram_similarity(target, {"source": source})["source"]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("ab", "abc", (1 / 2 * 1 / 3) ** 0.5),  # only " ab" is shared
        ("a a a b", "a b", (3 / 4 * 1 / 2) ** 0.5 + (1 / 4 * 1 / 2) ** 0.5),
        ("abc", "ሰላም", 0),
        ("abc", "12 !", 0),
    ],
)
def test_similarity_matches_hand_worked_value(first, second, expected):
    assert compare_texts(first, second) == pytest.approx(expected, abs=1e-6)


def test_similarity_ignores_case_digits_and_tokenization():
    assert compare_texts("Ọ̀rọ̀, (ni) 2024.", "ọ̀rọ̀ , ( ni ) .") == 1


def test_packaged_profile_is_used_without_loading_text():
    key, expected = next(iter(load_profiles().items()))
    assert get_profile(LanguageData("und", pytest.fail, text_key=key)) is expected


@pytest.mark.parametrize("sampling", [{"max_lines": 100}, {"seed": 1}])
def test_packaged_profile_is_not_used_for_another_sample(sampling):
    data = LanguageData("und", lambda: ["ab"], text_key=next(iter(load_profiles())), **sampling)
    assert get_profile(data).counts.sum() == 2


@pytest.mark.parametrize(("claimed", "expected"), [("xho", "eng"), ("eng", None)])
def test_language_check_detects_only_other_language(claimed, expected):
    assert detect_other_language(LanguageData(claimed, ENGLISH.copy)) == expected
