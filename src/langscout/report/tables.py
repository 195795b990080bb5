"""Format tables as CSV, as LaTeX and for the page, escaping names for each format."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from langscout.core.files import prepare_output_path
from langscout.core.tables import escape_formula

MINUS_SIGN = "\u2212"
_LATEX_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after the \\ that ends a row, [ and * would be parsed as its arguments
        "*": "{*}",
        "\n": " ",
        MINUS_SIGN: "$-$",
    }
)


class Column(NamedTuple):
    name: str
    is_numeric: bool


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write `table`, prefixing an apostrophe to text that a spreadsheet would evaluate."""
    replacements = {}
    for column in table.select_dtypes(exclude=["number", "bool"]):
        texts = (value for value in table[column].unique() if isinstance(value, str))
        if changed := {text: new for text in texts if (new := escape_formula(text)) != text}:
            replacements[column] = changed
    escaped_table = table.replace(replacements).rename(columns=escape_formula)
    escaped_table.to_csv(prepare_output_path(path), index=False, lineterminator="\n")


def write_latex(table: pd.DataFrame, path: Path) -> None:
    """Write `table` as a tabular environment for the booktabs package."""
    columns, rows = format_table(table)

    def format_row(cells: list[str]) -> str:
        return " & ".join(cell.translate(_LATEX_ESCAPES) for cell in cells) + r" \\"

    lines = [
        r"\begin{tabular}{" + "".join("r" if x.is_numeric else "l" for x in columns) + "}",
        r"\toprule",
        format_row([column.name for column in columns]),
        r"\midrule",
        *map(format_row, rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    prepare_output_path(path).write_bytes("\n".join([*lines, ""]).encode())


def format_table(table: pd.DataFrame) -> tuple[list[Column], list[list[str]]]:
    """Return the columns of `table`, and its rows as rounded, unescaped text."""
    numeric = set(table.select_dtypes("number")) - {"stars"}
    rows = [
        list(map(_format_value, table.columns, row, strict=True))
        for row in table.itertuples(index=False)
    ]
    return [Column(str(name), name in numeric) for name in table], rows


def format_number(value: float, digits: int = 2) -> str:
    """Return `value` with `digits` decimals and a typographic minus sign."""
    return f"{value:z.{digits}f}".replace("-", MINUS_SIGN)


def format_points(fraction: float, signed: bool = False) -> str:
    """Return a score in points out of 100. With `signed`, a positive score has a plus sign."""
    return ("+" if signed and fraction > 0 else "") + format_number(100 * fraction, 1)


def _format_value(column: str, value: Any) -> str:
    if pd.isna(value):
        return "n/a"
    if column == "stars":
        return "*" * int(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return str(value)
    if column in ("p", "p_permutation", "p_holm") and value < 0.001:
        return "<0.001"
    if column == "mean_value":
        return f"{value:.4g}".replace("-", MINUS_SIGN)
    return format_number(value, 3)
