"""Read long-form tables of transfer scores, predictor values and mix scores."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import pandas as pd

from langscout.analysis.cells import FAILURE_FLAGS
from langscout.core.columns import (
    MIX_COLUMNS,
    MIX_KEY_COLUMNS,
    PAIR_COLUMNS,
    PREDICTOR_COLUMNS,
    SCORE_COLUMNS,
)
from langscout.core.tables import read_table, unescape_formula
from langscout.errors import UserError
from langscout.predictors.registry import BASELINES, SIZE

MAX_LANGUAGES = 500
_MISSING_VALUES = {"", "-", "na", "n/a", "#n/a", "<na>", "nan", "none", "null"}
_EMPTY_FLAGS = _MISSING_VALUES | {"0", "0.0", "false", "no", "ok"}
_THOUSANDS_PATTERN = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def read_scores(path: Path) -> pd.DataFrame:
    """Read transfer scores.

    Args:
        path: A table with model, task, source, target and score, and optionally seed and flag.

    Returns:
        A sorted table with `SCORE_COLUMNS`. A missing score is NaN, and a missing flag is "".

    Raises:
        UserError: The file is malformed, too large, or has no cross-lingual score.
    """
    table = _read_rows(path, [*PAIR_COLUMNS, "seed"], "score", {"seed": "0", "flag": ""})
    _validate_score_range(table, path)
    language_count = len({*table.source.unique(), *table.target.unique()})
    if language_count > MAX_LANGUAGES:
        raise UserError(f"{path} has {language_count} languages; the limit is {MAX_LANGUAGES}.")
    if not (table.score.notna() & (table.source != table.target)).any():
        raise UserError(f"{path} has no score from one language to another.")
    return table[SCORE_COLUMNS]


def read_predictors(path: Path) -> pd.DataFrame:
    """Read predictor values.

    Args:
        path: A table with model, task, source, target, predictor and value.

    Returns:
        A sorted table with `PREDICTOR_COLUMNS`. A missing value is NaN.

    Raises:
        UserError: The file is malformed, or a predictor has the name of a baseline.
    """
    table = _read_rows(path, [*PAIR_COLUMNS, "predictor"], "value", {})
    if len(reserved := table[table.predictor.isin(BASELINES)]):
        row = reserved.loc[reserved.line.idxmin()]
        raise UserError(
            f"{path}, line {row.line}: the predictor name {row.predictor!r} is reserved for a "
            f"baseline. Rename the predictor; training-set sizes are named {SIZE}."
        )
    return table[PREDICTOR_COLUMNS]


def read_mixes(path: Path, scores: pd.DataFrame) -> pd.DataFrame:
    """Read the scores of recipes and mixes.

    Args:
        path: A table with model, task, mix, target, steps and score, and optionally seed.
        scores: The single sources' scores, from `read_scores`.

    Returns:
        A sorted table with `MIX_COLUMNS`.

    Raises:
        UserError: The file is malformed, or has a target that `scores` lacks.
    """
    table = _read_rows(path, [*MIX_KEY_COLUMNS, "seed"], "score", {"seed": "0"}, ["steps"])
    _validate_score_range(table, path)
    scored_targets = set(zip(scores.model, scores.task, scores.target, strict=True))
    for row in table.sort_values("line").itertuples():
        if (row.model, row.task, row.target) not in scored_targets:
            raise UserError(
                f"{path}, line {row.line}: no single source has a score on {row.target} with "
                f"{row.model} on {row.task}, so {row.mix} cannot be compared. Add those scores, "
                "or remove the row."
            )
        if not re.fullmatch(r"\d{1,9}(\.0*)?", str(row.steps)):
            raise UserError(
                f"{path}, line {row.line}: steps must be an integer without separators; "
                f"got {row.steps!r}."
            )
    return table.astype({"steps": float})[MIX_COLUMNS]


def _validate_score_range(table: pd.DataFrame, path: Path) -> None:
    if len(invalid := table[(table.score < 0) | (table.score > 1)]):
        row = invalid.loc[invalid.line.idxmin()]
        raise UserError(
            f"{path}, line {row.line}: the score {row.score:g} is not between 0 and 1. "
            "Scores are fractions: divide percentages by 100."
        )


def _read_rows(
    path: Path,
    keys: list[str],
    value_column: str,
    defaults: Mapping[str, str],
    extra_columns: Sequence[str] = (),
) -> pd.DataFrame:
    """Return the distinct rows sorted by `keys`, with their line numbers in the column `line`.

    Columns in `defaults` are optional. Only `value_column` is parsed as a number.
    """
    text_columns = list(dict.fromkeys([*keys, *defaults, *extra_columns]))
    normalize_name = cache(_normalize_name)
    rows = []
    columns = dict.fromkeys([*text_columns, value_column], ())
    for line, row in read_table(path, columns, list(defaults)):
        texts = [normalize_name(row.get(name) or defaults.get(name, "")) for name in text_columns]
        if "" in texts[: len(keys)]:
            raise UserError(f"{path}, line {line}: the {keys[texts.index('')]} is empty.")
        rows.append((*texts, row[value_column], line))
    table = pd.DataFrame(rows, columns=[*columns, "line"], dtype=object).astype({"line": int})
    if "flag" in table:
        table["flag"] = table.flag.map(cache(_normalize_flag)).astype(object)
    raw_values = table[value_column].tolist()
    has_decimal_comma = any("," in x and not _THOUSANDS_PATTERN.fullmatch(x) for x in raw_values)
    values = (
        _parse_number(text, has_decimal_comma, path, line)
        for text, line in zip(raw_values, table.line, strict=True)
    )
    table[value_column] = pd.Series(values, dtype=float)
    table = table.drop_duplicates(list(columns))
    language_columns = [key for key in keys if key in ("source", "target")]
    for group in [language_columns, *([key] for key in keys if key not in language_columns)]:
        _validate_spelling(table, group, path)
    if len(conflicts := table[table.duplicated(keys, keep=False)].sort_values([*keys, "line"])):
        first, second = conflicts.line.iloc[:2]
        raise UserError(
            f"{path}, lines {first} and {second}: two different {value_column}s for the same "
            f"{', '.join(keys)}."
        )
    return table.sort_values(keys, ignore_index=True)


def _validate_spelling(table: pd.DataFrame, columns: list[str], path: Path) -> None:
    """Reject variants such as `XLMR` and `xlmr`, which would split the rows between two names."""
    first_lines = pd.concat(table.groupby(column).line.min() for column in columns).sort_values()
    spellings: dict[str, str] = {}
    for name, line in first_lines.items():
        key = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if (first_spelling := spellings.setdefault(key, name)) != name:
            raise UserError(
                f"{path}, line {line}: {name!r} is also written {first_spelling!r}. Use one "
                "spelling, or names that differ in more than case."
            )


def _normalize_name(text: str) -> str:
    return unicodedata.normalize("NFC", unescape_formula(text))


def _normalize_flag(text: str) -> str:
    folded = text.casefold()
    return "" if folded in _EMPTY_FLAGS else folded if folded in FAILURE_FLAGS else text


def _parse_number(text: str, has_decimal_comma: bool, path: Path, line: int) -> float:
    if text.casefold() in _MISSING_VALUES:
        return math.nan
    if "," in text and not has_decimal_comma:
        raise UserError(
            f"{path}, line {line}: the comma in {text} could mark thousands or decimals. Write "
            "the number with a decimal point, or with neither."
        )
    try:
        value = float(text.replace(",", ".").replace("\u2212", "-").removesuffix("%"))
    except ValueError:
        value = math.inf
    if not math.isfinite(value):
        raise UserError(f"{path}, line {line}: {text[:40]!r} is not a finite number.")
    return value / 100 if text.endswith("%") else value
