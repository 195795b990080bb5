"""Look up language names in CLDR and ISO 639-3. Only a whole name matches, never a part of one."""

import re
import unicodedata
from collections.abc import Collection
from difflib import get_close_matches
from functools import cache

MAX_LISTED_CANDIDATES = 20
# Names in common use, and in the corpora's papers, that both tables lack.
_ADDITIONAL_NAMES = {
    "afaan oromo": "orm",
    "afaan oromoo": "orm",
    "akuapem twi": "twi",
    "asante twi": "twi",
    "darija": "ary",
    "fante": "fat",
    "fongbe": "fon",
    "moroccan darija": "ary",
    "mozambican portuguese": "por",
    "naija": "pcm",
    "tshivenda": "ven",
    "xitsonga": "tso",
}


def get_display_name(subtag: str) -> str | None:
    """Return the English name of a BCP 47 language or script subtag."""
    from language_data.names import code_to_names

    name: str | None = code_to_names(subtag).get("en")
    return name


def find_language_tag(name: str) -> str:
    """Return the BCP 47 tag of the language called `name`, in English or in another language.

    Raises:
        LookupError: If the name is unknown or ambiguous. The message lists the candidates.
    """
    exact_key = _normalize_name(name)
    key = _remove_accents(exact_key)
    if key in _ADDITIONAL_NAMES:
        return _ADDITIONAL_NAMES[key]
    iso_names, english_tag = _get_iso_names(), _look_up_cldr(key, "en")
    if codes := iso_names.get(exact_key) or iso_names.get(key):
        if len(codes) == 1:
            return min(codes)
        if english_tag and _normalize_name(get_display_name(english_tag) or "") == exact_key:
            return english_tag  # CLDR's unqualified name: Luo is Dholuo, not Luo of Cameroon
        raise LookupError(_describe_candidates(name, codes))
    match = re.fullmatch(r"(.+) \((.+?)(?: script)?\)", name)
    if match and (script := _look_up_cldr(match[2], "en", "script")):
        return f"{find_language_tag(match[1])}-{script}"
    if english_tag:
        return english_tag
    # A part of English names, such as Pidgin, can be another language's name in a third language.
    codes = {x for other in iso_names if f" {key} " in f" {other} " for x in iso_names[other]}
    if len(codes) > 1:
        raise LookupError(_describe_candidates(name, codes))
    if tag := _look_up_cldr(name, "und"):
        return tag
    raise LookupError(
        f"unknown language {name!r}.{_suggest_name(key, codes)} Give a name, an ISO 639 code or "
        "a Glottocode."
    )


def _normalize_name(name: str) -> str:
    """Drop case and punctuation, and put an inverted name in its natural order."""
    text = unicodedata.normalize("NFD", name.casefold().replace("\u2019", "'"))
    text = text.strip().removesuffix(" language")
    if "(" not in text:
        text = " ".join(reversed(text.split(",", 1)))
    return " ".join(re.sub(r"[-_(),]", " ", text).split())


def _remove_accents(decomposed: str) -> str:
    return "".join(character for character in decomposed if not unicodedata.combining(character))


def _look_up_cldr(name: str, language: str, category: str = "language") -> str | None:
    from language_data.names import TRIES, name_to_code, normalize_name

    name = unicodedata.normalize("NFC", name)
    tag: str | None = name_to_code(category, name, language)
    # name_to_code also accepts a prefix, which would turn Darija into Dari.
    return tag if normalize_name(name) in TRIES[f"{language}/name_to_{category}"] else None


@cache
def _get_iso_names() -> dict[str, set[str]]:
    """Return the active codes for each name. `Lango` has those of `Lango (Uganda)` and others."""
    from iso639 import ALL_LANGUAGES

    codes_by_name: dict[str, set[str]] = {}
    for language in ALL_LANGUAGES:
        if language.status == "A":
            for name in (language.name, *(other.print for other in language.other_names or ())):
                for key in map(_normalize_name, {name, name.partition(" (")[0]}):
                    for variant in [key] if key.isascii() else [key, _remove_accents(key)]:
                        codes_by_name.setdefault(variant, set()).add(language.part3)
    return codes_by_name


def _format_languages(codes: Collection[str]) -> str:
    from iso639 import Language
    from language_data.population_data import LANGUAGE_SPEAKING_POPULATION

    languages = sorted(
        map(Language.from_part3, codes),
        key=lambda x: (-LANGUAGE_SPEAKING_POPULATION.get(x.part1 or x.part3, 0), x.name),
    )
    listed = [f"{x.part3} ({x.name})" for x in languages[:MAX_LISTED_CANDIDATES]]
    omitted_count = len(languages) - len(listed)
    return ", ".join(listed) + (f" and {omitted_count} more" if omitted_count else "")


def _describe_candidates(name: str, codes: Collection[str]) -> str:
    return f"the language name {name!r} is ambiguous. Give a code: {_format_languages(codes)}."


def _suggest_name(key: str, partial_matches: Collection[str]) -> str:
    from language_data.population_data import LANGUAGE_SPEAKING_POPULATION

    if partial_matches:
        return f" Did you mean {_format_languages(partial_matches)}?"
    names = (get_display_name(tag) for tag in LANGUAGE_SPEAKING_POPULATION if "-" not in tag)
    names_by_key = {name.lower(): name for name in names if name}
    close_matches = get_close_matches(key, sorted(names_by_key), n=1, cutoff=0.7)
    return f" Did you mean {names_by_key[close_matches[0]]}?" if close_matches else ""
