"""Split raw text into sentences and words. Offsets count code points of the original text.

ICU finds sentence boundaries, and word boundaries in scripts that are written without spaces.
Other words follow the Masakhane corpora, in which an apostrophe is a letter and a hyphen is a word.
"""

import unicodedata
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise

import regex
from icu4py.breakers import SentenceBreaker, WordBreaker

type Offsets = tuple[int, int]  # start, and exclusive end

_LOCALE = "und"
_APOSTROPHES = "'\u2018\u2019"
_UNSPACED = r"[[\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Line_Break=SA}]&&[\p{L}\p{M}]]"
# U+1361 is the Ethiopic word space. Doubled, it is a common way to type the full stop, U+1362.
_SEPARATOR = r"[\s\p{Cc}\p{Cf}\u1361]"
# A lone ideograph before lower-case letters is part of their word: mis-decoded ɗ or ƙ in Hausa.
_LONE_IDEOGRAPH = rf"(?<!{_UNSPACED})\p{{Han}}(?=\p{{Ll}})"
_LETTERS = rf"(?:[\w--{_UNSPACED}--\p{{Cf}}]++|{_LONE_IDEOGRAPH})++"
_JOINER = rf"[{_APOSTROPHES}]|[\p{{Cf}}--[\u200b]]+|(?<=\d)[.,:](?=\d)"
_TOKEN = regex.compile(
    rf"""
    (?:https?://|www\.)[!-~]*[A-Za-z0-9/]
    | [A-Za-z0-9][\w.+\-]{{0,63}}+@[A-Za-z0-9\-]+(?:\.[A-Za-z0-9\-]+)+
    | (?P<unspaced>(?!{_LONE_IDEOGRAPH}){_UNSPACED}[{_UNSPACED}\p{{M}}]*)
    | (?:(?<![\w{_APOSTROPHES}.,!?])[{_APOSTROPHES}](?=\p{{L}}))?
      {_LETTERS}(?:(?:{_JOINER}){_LETTERS})*
      (?:(?<=[\p{{L}}\p{{M}}])[{_APOSTROPHES}])?
    | \u1361\u1361 | \.{{2,}}
    | (?!{_SEPARATOR})\X
    """,
    regex.VERBOSE | regex.VERSION1,
)
_HIDDEN_BOUNDARY = regex.compile(rf"{_UNSPACED}|\u1361|\u200b", regex.VERSION1)
# ICU ends a sentence at any full stop before a capital. These end an initial or a title instead:
# one capital, a capitalised word without vowels (Mr, Dkt, Bw), or a listed title.
_ABBREVIATION = regex.compile(
    r"(?<![\w'\u2019])(?:\p{Lu}\p{M}*|[B-DF-HJ-NP-TV-XZ][b-df-hj-np-tv-xz]{1,3}"
    r"|Adv|Alh|Amb|Bi|Capt|Col|Eng|Engr|Gen|Gov|Hon|Mhe|Mme|Mnu|Prof|Rev|Sen)\.[^\S\n]*\Z",
    regex.REVERSE,
)


def split_sentences(text: str) -> list[str]:
    """Return the sentences of `text`, in NFC and without surrounding whitespace."""
    return list(extract_segments(text, find_sentences(text)))


def split_words(text: str) -> tuple[str, ...]:
    """Return the words and punctuation marks of the sentence `text`, in NFC."""
    return extract_segments(text, find_words(text))


def extract_segments(text: str, offsets: Iterable[Offsets]) -> tuple[str, ...]:
    """Return the substrings of `text` at `offsets`, in NFC."""
    return tuple(unicodedata.normalize("NFC", text[start:end]) for start, end in offsets)


def segment_text(text: str) -> list[list[Offsets]]:
    """Return the offsets of each word of each sentence in `text`. No sentence is empty."""
    sentences = (find_words(text, start, end) for start, end in find_sentences(text))
    return list(filter(None, sentences))


def remove_separators(text: str) -> str:
    """Return `text` without whitespace and the other characters that only separate words."""
    return regex.sub(_SEPARATOR, "", text)


def is_single_word(text: str) -> bool:
    """Return whether `text` could be one token of a tokenized corpus."""
    if " " in text:
        return False
    return not _HIDDEN_BOUNDARY.search(text) or len(find_words(text)) <= 1


def find_sentences(text: str) -> list[Offsets]:
    """Return the offsets of the sentences in `text`, without surrounding whitespace."""
    pieces = SentenceBreaker(text.replace("\u1361\u1361", "\u1362\u1362"), _LOCALE)
    sentences, start = [], 0
    for piece_start, end in _compute_offsets(pieces, 0):
        # A lower-case word after a closing quote continues the sentence: "Nani?" aliuliza.
        is_quotation = text[end : end + 1].islower() and text[end - 2 : end] in ('" ', "\u201d ")
        if end < len(text) and (is_quotation or _ABBREVIATION.match(text, piece_start, end)):
            continue
        if sentence := text[start:end].strip():
            start = text.index(sentence, start)
            sentences.append((start, start + len(sentence)))
        start = end
    return sentences


def find_words(text: str, start: int = 0, end: int | None = None) -> list[Offsets]:
    """Return the offsets into `text` of the words in the sentence `text[start:end]`."""
    words: list[Offsets] = []
    opening_quote = None  # the index of the latest word that begins with an apostrophe
    for match in _TOKEN.finditer(text, start, end):
        token, (token_start, token_end) = match[0], match.span()
        if match.lastgroup == "unspaced":
            words += _compute_offsets(WordBreaker(token, _LOCALE), token_start)
            continue
        words.append((token_start, token_end))
        if len(token) > 1 and token[0] in _APOSTROPHES:
            opening_quote = len(words) - 1
        # Apostrophes are letters, unless two of them enclose a phrase as quotation marks.
        is_closing = token[-1] in _APOSTROPHES and not text[token_end - 2].isspace()
        if is_closing and opening_quote is not None:
            if len(token) > 1:
                words[-1:] = (token_start, token_end - 1), (token_end - 1, token_end)
            quote, word_end = words[opening_quote]
            words[opening_quote : opening_quote + 1] = (quote, quote + 1), (quote + 1, word_end)
            opening_quote = None
    return words


def _compute_offsets(pieces: Iterable[str], start: int) -> Iterator[Offsets]:
    """Return offsets from lengths, because ICU's own offsets count UTF-16 code units."""
    return pairwise(accumulate(map(len, pieces), initial=start))
