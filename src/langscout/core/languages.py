"""Resolve a language's name, ISO 639 code, BCP 47 tag or Glottocode to ISO 639-3.

The tables are imported on use: most calls give a catalogued code, and need none of them.
"""

import re
from collections.abc import Collection
from functools import cache

from langscout.core.language_names import find_language_tag, get_display_name
from langscout.errors import UserError

# URIEL's entry for `swa` is located in Burundi, and the last three lack most of their families.
_URIEL_CODES = {"swa": "swh", "orm": "gaz", "zho": "cmn", "grn": "gug", "lvs": "lav"}
_CORPUS_CODES = {"swh": "swa", "gaz": "orm"}  # the task corpora use the macrolanguage
# Codes that name the same written language, in addition to CLDR's macrolanguage mappings.
_EQUIVALENT_CODES = (("nor", "nob"), ("fil", "tgl"))
# Tags whose subtags select another language or a script.
_TAG_REPLACEMENTS = {
    "sw-cd": "swc",
    "fa-af": "prs",
    "zh-min-nan": "nan",
    "zh-classical": "lzh",
    "zh-tw": "zho-hant",
    "zh-hk": "zho-hant",
}
_NON_LANGUAGE_CODES = ("und", "mis", "mul", "zxx")
_GLOTTOCODE = re.compile(r"[a-z0-9]{4}\d{4}")
_TAG = re.compile(r"[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]+)*")
_CODE_WITH_SCRIPT = re.compile(r"([a-z]{3})_([A-Z][a-z]{3})")


def get_base_language(code: str) -> str:
    """Return `code` without its script: `ace` for `ace_Arab`. Other names are unchanged."""
    return match[1] if (match := _CODE_WITH_SCRIPT.fullmatch(code)) else code


def get_uriel_code(code: str) -> str:
    """Return the code of the URIEL entry that describes the language `code`."""
    base_code = get_base_language(code)
    return _URIEL_CODES.get(base_code, base_code)


def get_language_name(code: str) -> str:
    """Return the English name for `code`, or `code` itself if it is not a language code."""
    if not re.fullmatch("[a-z]{3}", base_code := get_base_language(code)):
        return code
    name = get_display_name(_get_short_codes().get(base_code, base_code)) or base_code
    if base_code == code:
        return name
    script = code.removeprefix(f"{base_code}_")
    return f"{name} ({get_display_name(script) or script} script)"


def resolve_language(text: str) -> str:
    """Return the ISO 639-3 code of exactly the language that `text` names.

    Args:
        text: For example `Sesotho`, `Sotho, Southern`, `st`, `sot_Latn` or `sout2807`. A capital
            marks a name: `Ga` is spoken in Accra, and `ga` is Irish.

    Raises:
        UserError: If `text` is unknown, or names several languages.
    """
    return _resolve_code_and_script(text.strip())[0]


def identify_language(text: str, catalogued: Collection[str]) -> str:
    """Return the catalogue's name for a language, or else its ISO 639-3 code.

    Args:
        text: One of `catalogued`, or anything that `resolve_language` accepts.
        catalogued: Codes, some with a script, and the user's own names. A macrolanguage and its
            standard form stand for each other here: `Arabic` is `arb` if only that is catalogued.
    """
    if (text := text.strip()) in catalogued:
        return text
    # The catalogue's own English names need no further table. Short ones could also be codes.
    names = {get_language_name(code).casefold(): code for code in sorted(catalogued)}
    if len(text) > 3 and text.casefold() in names:
        return names[text.casefold()]
    code, script = _resolve_code_and_script(text)
    codes = [code, *_get_equivalent_codes(code)]
    candidates = [*(f"{candidate}_{script}" for candidate in codes if script), *codes]
    return next((x for x in candidates if x in catalogued), _CORPUS_CODES.get(code, code))


def are_related_varieties(first: str, second: str) -> bool:
    """Return whether two codes name one language or share a macrolanguage, as Akan and Twi do."""
    first, second = get_base_language(first), get_base_language(second)
    groups = {get_macrolanguage(code) or code for code in (first, second)}
    return len(groups) == 1 or second in _get_equivalent_codes(first)


def get_macrolanguage(code: str) -> str | None:
    """Return the ISO 639-3 macrolanguage that includes `code`, if any."""
    return _get_macrolanguages().get(code)


def get_member_languages(macrolanguage: str) -> list[str]:
    """Return the individual languages of `macrolanguage`; none for any other code."""
    return [code for code, parent in _get_macrolanguages().items() if parent == macrolanguage]


def _resolve_code_and_script(text: str) -> tuple[str, str | None]:
    if _GLOTTOCODE.fullmatch(text.lower()):
        return _resolve_glottocode(text.lower()), None
    is_tag = bool(_TAG.fullmatch(text))
    # A short word that is not capitalised is a code first. Anything else is a name first.
    is_code_first = is_tag and not text[:2].istitle() and not re.search(r"-[a-z]{5}", text)
    if is_code_first and (parsed := _parse_tag(text)):
        return parsed
    try:
        tag = find_language_tag(text)
    except LookupError as error:
        if is_tag and (parsed := _parse_tag(text)):
            return parsed
        raise UserError(str(error)) from None
    if parsed := _parse_tag(tag):
        return parsed
    raise UserError(f"{text!r} is not one language. Give a language's name or its ISO 639-3 code.")


def _parse_tag(tag: str) -> tuple[str, str | None] | None:
    """Return the ISO 639-3 code and the script of a BCP 47 or FLORES tag, or `None`."""
    tag = tag.lower().replace("_", "-")
    language, *subtags = _TAG_REPLACEMENTS.get(tag, tag).split("-")
    if not (code := _convert_to_part3(language)):
        return None
    if subtags and len(subtags[0]) == 3 and subtags[0].isalpha():  # an extended language: zh-yue
        if get_macrolanguage(subtags[0]) != code:
            return None
        code = subtags[0]
    return code, next((x.title() for x in subtags if len(x) == 4 and x.isalpha()), None)


def _convert_to_part3(code: str) -> str | None:
    from langcodes.data_dicts import LANGUAGE_ALPHA3

    if code in _NON_LANGUAGE_CODES:
        return None
    if code in _get_short_codes():
        return code
    if len(code) == 2 and (part3 := LANGUAGE_ALPHA3.get(code)):
        return str(part3)

    from iso639 import Language, LanguageNotFoundError

    for look_up in (Language.from_part2b, Language.from_part3):
        try:
            return look_up(code).part3
        except LanguageNotFoundError:
            continue
    return None


def _resolve_glottocode(glottocode: str) -> str:
    from qq import Database, IdType

    try:
        languoid = Database.load().get(glottocode, id_type=IdType.GLOTTOCODE)
    except KeyError:
        raise UserError(f"unknown Glottocode {glottocode!r}.") from None
    if languoid.iso_639_3:
        return str(languoid.iso_639_3)
    parent = next((ancestor for ancestor in languoid.family_tree if ancestor.iso_639_3), None)
    hint = f" It belongs to {parent.name} ({parent.iso_639_3})." if parent else ""
    raise UserError(f"{glottocode} ({languoid.name}) has no ISO 639-3 code.{hint}")


def _get_equivalent_codes(code: str) -> list[str]:
    from langcodes.data_dicts import LANGUAGE_ALPHA3, NORMALIZED_MACROLANGUAGES

    pairs = [
        (member, LANGUAGE_ALPHA3.get(macrolanguage, macrolanguage))
        for member, macrolanguage in NORMALIZED_MACROLANGUAGES.items()
        if macrolanguage != "ak"  # CLDR merges Twi and Fante into Akan
    ]
    return [x for pair in (*pairs, *_EQUIVALENT_CODES) if code in pair for x in pair if x != code]


@cache
def _get_short_codes() -> dict[str, str]:
    """Return the two-letter code for each three-letter code that has one."""
    from langcodes.data_dicts import LANGUAGE_ALPHA3

    pairs = reversed(LANGUAGE_ALPHA3.items())  # the current code precedes a deprecated one
    return {part3: part1 for part1, part3 in pairs if len(part1) == 2}


@cache
def _get_macrolanguages() -> dict[str, str]:
    from iso639 import ALL_LANGUAGES

    return {x.part3: x.macrolanguage for x in ALL_LANGUAGES if x.macrolanguage}
