"""Stream the rows of tab-, comma- and semicolon-separated tables. Every cell stays text."""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from langscout.core.text_files import read_lines
from langscout.errors import UserError

DELIMITERS = "\t,;"
NO_DELIMITER = "\x1f"  # for a table with one column, where a comma is text
MAX_HEADER_LINE = 20  # lines above the header are a title
MAX_ROW_LINES = 1000
_FORMULA = re.compile(r"\s*[=+@-].", re.DOTALL)
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')


@dataclass(frozen=True)
class Header:
    line: int  # 0 for a table without a header row
    delimiter: str
    names: list[str]  # case-folded
    is_quoted: bool = False


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], optional: Sequence[str] = ()
) -> Iterator[tuple[int, dict[str, str]]]:
    """Read the named columns of a table.

    Args:
        path: A delimited UTF-8 file with a header row.
        columns: Maps each column's name to its accepted aliases.
        optional: The columns that may be absent.

    Yields:
        Each non-empty row's line number and its cells by column name.
    """
    lines = read_lines(path)
    required = [(name, *aliases) for name, aliases in columns.items() if name not in optional]
    if not (header := find_header(lines, required)):
        missing = [names for names in required if not find_header(lines, [names])] or required
        raise UserError(
            f"{path}: no header row with the column {', '.join(map(' or '.join, missing))}. "
            "Separate the columns by tabs, commas or semicolons."
        )
    aliases = {name: (name, *others) for name, others in columns.items()}
    yield from select_columns(path, lines, header, aliases)


def find_header(
    lines: Sequence[str], required: Sequence[Collection[str]], delimiters: str = DELIMITERS
) -> Header | None:
    """Find a table's header row.

    Args:
        lines: The file's first lines.
        required: For each required column, its accepted case-folded names.
        delimiters: The delimiters to try.

    Returns:
        The first line that names every required column, or `None`.
    """
    for number, line in enumerate(lines[:MAX_HEADER_LINE], start=1):
        for delimiter in delimiters:
            names = [cell.strip().casefold() for cell in split_row(line, delimiter)]
            if all(any(name in names for name in accepted) for accepted in required):
                delimiter = delimiter if len(names) > 1 else NO_DELIMITER
                return Header(number, delimiter, names, line.startswith('"'))
    return None


def split_row(line: str, delimiter: str) -> list[str]:
    """Return the cells of one line, with CSV quoting removed."""
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:  # a worksheet's row has a line break, and another delimiter
        return [line]


def select_columns(
    path: Path, lines: Iterable[str], header: Header, columns: Mapping[str, Sequence[str]]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Stream some columns of a table, skipping empty rows and repeated headers.

    Args:
        path: The file's name, for error messages.
        lines: All lines of the file.
        header: The table's header.
        columns: Maps each output key to header names, in order of preference. A key that matches
            no column is left out.

    Yields:
        Each row's line number and its stripped cells by output key.
    """
    indices = {}
    for key, accepted in columns.items():
        if name := next((name for name in accepted if name in header.names), None):
            if header.names.count(name) > 1:
                raise UserError(f"{path}, line {header.line}: two columns are named {name}.")
            indices[key] = header.names.index(name)
    min_width, width = max(indices.values()) + 1, len(header.names)
    for line, cells in iter_rows(path, lines, header):
        if not any(map(str.strip, cells)):
            continue
        if len(cells) < min_width or any(map(str.strip, cells[width:])):
            raise UserError(
                f"{path}, line {line}: {len(cells)} cells where the header has {width}. "
                f"Look for a missing cell, or a stray {header.delimiter!r} or quote."
            )
        row = {key: cells[index].strip() for key, index in indices.items()}
        # Concatenated files repeat the header. In a lone column, the same cell may be data.
        is_header = all(cell.casefold() == header.names[indices[key]] for key, cell in row.items())
        if not (is_header and header.line and width > 1):
            yield line, row


def iter_rows(path: Path, lines: Iterable[str], header: Header) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the cells of each row below `header`, empty rows included."""
    remaining = islice(lines, header.line, None)
    lookahead: deque[str] = deque()
    delimiter, width, number = header.delimiter, len(header.names), header.line + 1

    def iter_continuation() -> Iterator[str]:
        for index in range(MAX_ROW_LINES):
            if index == len(lookahead):
                if (following := next(remaining, None)) is None:
                    return
                lookahead.append(following)
            yield lookahead[index] + "\n"

    def is_complete_tsv_row(cells: list[str]) -> bool:
        if len(cells) < width or (header.line and any(cells[width:])):
            return False
        is_open = cells[-1].startswith('"') and cells[-1].count('"') % 2 == 1
        following = next(iter_continuation(), "") if is_open else ""
        return not (following.strip() and following.count("\t") < width - 1)

    while (line := lookahead.popleft() if lookahead else next(remaining, None)) is not None:
        cells, line_count = line.split(delimiter), 1
        if '"' in line and delimiter == "\t" and is_complete_tsv_row(cells):
            # Many TSV files do not quote at all, so a tweet's own quotes must not join rows.
            cells = [_unquote_cell(cell, header.is_quoted) for cell in cells]
        elif '"' in line:
            lookahead.appendleft(line)
            reader = csv.reader(
                iter_continuation(), delimiter=delimiter, skipinitialspace=True, strict=True
            )
            try:
                cells, line_count = next(reader), reader.line_num
            except csv.Error:
                line_count = 1  # a quote that never closes is part of the text
            row_lines = [lookahead.popleft() for _ in range(line_count)]
            if line_count > 1 and _could_be_separate_rows(row_lines, delimiter, width):
                raise UserError(
                    f"{path}, line {number}: a quote opens here and closes at line "
                    f"{number + line_count - 1}, which would join these rows. Double the quotes, "
                    "or separate by tabs."
                )
        yield number, cells
        number += line_count


def escape_formula(cell: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unescape_formula(cell: str) -> str:
    """Return the text that `escape_formula` turned into `cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _could_be_separate_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Return whether each line has `width` cells, the last as short as a label or a number."""
    rows = [line.split(delimiter) for line in lines]
    return width > 1 and all(len(row) == width and len(row[-1].split()) == 1 for row in rows)


def _unquote_cell(cell: str, is_always_quoted: bool) -> str:
    match = _QUOTED_CELL.fullmatch(cell)
    return match[1].replace('""', '"') if match and (is_always_quoted or '"' in match[1]) else cell
