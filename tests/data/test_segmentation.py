"""Sentence and word boundaries of raw text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langscout.data.segmentation import (
    remove_separators,
    segment_text,
    split_sentences,
    split_words,
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "O\u0323\u0300yo\u0323\u0301 ng'ombe, 3.5%.",
            "\u1ecc\u0300y\u1ecd\u0301 ng'ombe , 3.5 % .",
        ),
        ("\u2018Yan sanda da \u2018ya\u2019yansu", "\u2018Yan sanda da \u2018ya\u2019yansu"),
        ("chieng', mang'.", "chieng' , mang' ."),
        ("alisema 'Tanga Mjini' leo", "alisema ' Tanga Mjini ' leo"),
        ("'Njoo!' alisema", "' Njoo ! ' alisema"),
        ("i-UNICEF (2019)...", "i - UNICEF ( 2019 ) ..."),
        (
            "tazama https://example.org/a?b=1, au a.b@example.org.",
            "tazama https://example.org/a?b=1 , au a.b@example.org .",
        ),
        ("sawa👩\u200d🔧😀", "sawa 👩\u200d🔧 😀"),
        ("a\u00a0b\u200bc \u200e d\x00", "a b c d"),
        ("ya 蓷auki ha蓷a", "ya 蓷auki ha蓷a"),
        ("Google和Apple", "Google 和 Apple"),
        ("ฉันไปกรุงเทพ", "ฉัน ไป กรุงเทพ"),
        ("😀他在UN工作", "😀 他在 UN 工作"),
        ("አልማዝ፡መጣች፡፡", "አልማዝ መጣች ፡፡"),
        ("نمی\u200cروم", "نمی\u200cروم"),
    ],
)
def test_split_words(text, expected):
    assert split_words(text) == tuple(expected.split(" "))


@pytest.mark.parametrize(
    "sentences",
    [
        ["Prof. J. K. Nyerere alifika 3.5 km.", "Bw. Juma yupo?", "Ndiyo!"],
        ['"Nani?" aliuliza.', "Hakuna."],
        ["😀 Sawa.", "Haya 😀."],
        ["አበበ ሄደ፡፡", "አልማዝ መጣች።", "እሺ"],
        ["他来了。", "她走了。"],
    ],
)
def test_split_sentences(sentences):
    assert split_sentences(" " + "  ".join(sentences) + "\n") == sentences


@given(
    st.text(
        st.sampled_from([*"aB3.'\u2019!- \n\u0301\u200b\u200d፡北ก😀"])
        | st.characters(codec="utf-8")
    )
)
def test_words_cover_the_text_once_and_in_order(text):
    offsets = [word for sentence in segment_text(text) for word in sentence]
    boundaries = [offset for word in offsets for offset in word]
    assert boundaries == sorted(boundaries)
    assert all(start < end for start, end in offsets)
    words = "".join(text[start:end] for start, end in offsets)
    assert remove_separators(words) == remove_separators(text)
