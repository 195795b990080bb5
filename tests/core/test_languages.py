"""Language names and codes."""

import iso639
import pytest

from langscout.core.languages import (
    are_related_varieties,
    get_language_name,
    identify_language,
    resolve_language,
)
from langscout.errors import UserError

CATALOGUED = {"swa", "arb", "arb_Latn", "ary", "zho", "zho_Hant", "aka", "twi", "nob", "my_dialect"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sesotho sa Leboa", "nso"),
        ("Sotho, Northern", "nso"),
        ("Congo Swahili", "swc"),
        ("Asante Twi", "twi"),
        ("zh-yue", "yue"),
        ("Darija", "ary"),
        ("ger", "deu"),
        ("fre", "fra"),
        ("alb", "sqi"),
    ],
)
def test_distances_resolves_the_named_language(langscout, text, expected):
    assert langscout.run_json("distances", text, "hau")[0]["source"] == expected


def test_distances_accepts_a_glottocode(langscout):
    assert langscout.run_json("distances", "swah1253", "hau")[0]["source"] == "swh"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Lango", ["ambiguous", "laj", "lgo"]),
        ("Pidgin", ["ambiguous", "pcm", "wes"]),
        ("Ndebele", ["ambiguous", "nde", "nbl"]),
        ("swahilli", ["Did you mean Swahili?"]),
        ("Arabic (Morocco)", ["unknown language"]),
        ("sw-yue", ["unknown language"]),
        ("Hausa", ["two different"]),
    ],
)
def test_distances_refuses_an_unclear_name(langscout, text, expected):
    message = langscout.run_failing("distances", text, "hau")
    assert [part for part in expected if part not in message] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((name, "sot") for name in ("Sesotho", "st", "sot", "SOT", "sot_Latn", "Southern Sotho")),
        ("lingala", "lin"),
        ("Yorùbá", "yor"),
        ("isiZulu", "zul"),
        ("Swahili", "swa"),
        ("Luo", "luo"),
        ("Ewe", "ewe"),
        ("Ga", "gaa"),
        ("ga", "gle"),
        ("sw-CD", "swc"),
    ],
)
def test_resolve_language(text, expected):
    assert resolve_language(text) == expected


def test_no_iso_name_resolves_to_another_language():
    languages = [x for x in iso639.ALL_LANGUAGES if x.status == "A"]
    refused_names = []
    for language in languages:
        try:
            assert resolve_language(language.name) == language.part3
        except UserError:
            refused_names.append(language.name)
    assert len(refused_names) < 10, refused_names


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("my_dialect", "my_dialect"),
        ("swh_Latn", "swa"),
        ("Arabic", "arb"),
        ("ar-Latn", "arb_Latn"),
        ("Mandarin", "zho"),
        ("Chinese (Traditional)", "zho_Hant"),
        ("Norwegian", "nob"),
        ("Congo Swahili", "swc"),
        ("Egyptian Arabic", "arz"),
        ("Fante", "fat"),
    ],
)
def test_identify_language_prefers_a_catalogued_equivalent(text, expected):
    assert identify_language(text, CATALOGUED) == expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [("twi", "Twi"), ("ace_Arab", "Acehnese (Arabic script)"), ("my_dialect", "my_dialect")],
)
def test_get_language_name(code, expected):
    assert get_language_name(code) == expected


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [("aka", "twi", True), ("ary", "arb_Latn", True), ("fil", "tgl", True), ("xho", "zul", False)],
)
def test_are_related_varieties(first, second, expected):
    assert are_related_varieties(first, second) is expected
