"""Tell raw text, tables and CoNLL apart, from a file's first lines."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, pairwise

from langscout.core import tables
from langscout.data import columns
from langscout.data.annotations import convert_records
from langscout.data.conll import ConllParser
from langscout.data.conll_layout import infer_layout, is_known_tag
from langscout.data.documents import Document, ReadContext
from langscout.data.segmentation import is_single_word
from langscout.errors import UserError

SAMPLE_LINES = 2000  # the format is inferred from so many lines, or SAMPLE_CHARACTERS
SAMPLE_CHARACTERS = 500_000
CONLL_SUFFIXES = (".conll", ".conllu", ".iob", ".iob2", ".bio")
_BARE_HEADER = re.compile(r'"?\w+"?(?:[,;]"?\w+"?)+')  # such as id,content


def parse_lines(lines: Iterator[str], suffix: str, context: ReadContext) -> Iterator[Document]:
    """Infer whether `lines` are raw text, a table or CoNLL, and stream their documents.

    Args:
        lines: The file's lines.
        suffix: The file's lower-case extension.
        context: The file, the task and the options.
    """
    sample, character_count = [], 0
    for line in islice(lines, SAMPLE_LINES):
        sample.append(line)
        if (character_count := character_count + len(line)) > SAMPLE_CHARACTERS:
            break
    lines = chain(sample, lines)
    options = context.options
    if options.format == "text" or not any(map(str.strip, sample)):
        return _parse_text(lines, context)
    needs_word_labels = context.with_labels and context.kind != "sentence"
    needs_table = options.format == "table" or (context.with_labels and not needs_word_labels)
    needs_conll = options.format == "conll" or (not needs_table and suffix in CONLL_SUFFIXES)

    if (needs_word_labels or not needs_table) and (header := _find_word_header(sample, context)):
        return _parse_word_table(sample, lines, header, context)
    header = None if needs_conll else _find_text_header(sample, suffix, needs_table, context)
    if header and (needs_table or header.line == 1 or not _is_conll(sample, context)):
        return _parse_table(lines, header, context)
    if not needs_table:
        is_conll = _is_conll(sample, context)
        if not is_conll and (header := _infer_delimited_conll(sample, context)):
            return _parse_word_table(sample, lines, header, context)
        if is_conll or needs_conll or needs_word_labels:
            return ConllParser(infer_layout(sample, context), context).parse(lines)
    is_table = needs_table or suffix in (".csv", ".tsv") or _BARE_HEADER.fullmatch(sample[0])
    delimiter = _infer_delimiter(sample, "\t;," if is_table else "\t")
    if (options.text_column or "").isdecimal():
        return _parse_headerless_table(sample, lines, delimiter or tables.NO_DELIMITER, context)
    if not (needs_table or options.text_column):
        if suffix != ".csv" and _is_word_list(sample, context):
            return ConllParser(replace(infer_layout(sample, context), width=1), context).parse(
                lines
            )
        if all(re.fullmatch(r"\d+\t[^\t]*|\s*", line) for line in sample):  # as Leipzig's corpora
            return _parse_table(lines, tables.Header(0, "\t", ["id", "text"]), context)
        if delimiter is None and suffix != ".csv":
            _reject_word_pairs(sample, context)
            return _parse_text(lines, context)
    raise _create_header_error(sample, context)


def _parse_text(lines: Iterable[str], context: ReadContext) -> Iterator[Document]:
    context.is_raw_text = True
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        if context.with_labels or context.options.text_column:
            need = "labels" if context.with_labels else "columns for --text-column"
            raise UserError(f"{context.path} is read as raw text (--format), which has no {need}.")
        yield Document(number, line)


def _is_conll(sample: Sequence[str], context: ReadContext) -> bool:
    """Return whether the content alone shows tagged or numbered words."""
    options = replace(context.options, text_column=None, label_column=None)
    task = context.converter.task if context.converter else None
    return infer_layout(sample, ReadContext(context.path, options, task)).is_certain


def _is_word_list(sample: Sequence[str], context: ReadContext) -> bool:
    """Return whether the lines are single words, as in CoNLL without labels."""
    if context.kind == "sentence":
        return False
    words = [line.strip() for line in sample if line.strip() and not line.startswith("# ")]
    single_count = sum("\t" not in word and is_single_word(word) for word in words)
    has_sentence_breaks = "\n\n" in "\n".join(map(str.strip, sample)).strip()
    return single_count >= max(1, len(words) * (0.8 if has_sentence_breaks else 1))


def _reject_word_pairs(sample: Sequence[str], context: ReadContext) -> None:
    """Refuse blocks of two-word lines, which may be words with tags that are not recognised."""
    widths = [len(line.split()) for line in "\n".join(sample).strip().split("\n")]
    if context.kind != "sentence" and set(widths) == {0, 2} and (2, 2) in pairwise(widths):
        raise UserError(
            f"{context.path}: every line has two words, so it could be CoNLL or raw text. Give "
            "--format conll or --format text."
        )


def _infer_delimiter(sample: Sequence[str], delimiters: str) -> str | None:
    """Return the first of `delimiters` that nearly all lines hold."""
    lines = [line.strip() for line in sample if line.strip() and not line.startswith(("#", "<"))]
    counts = {delimiter: sum(delimiter in line for line in lines) for delimiter in delimiters}
    return next((x for x, count in counts.items() if count > 0.8 * len(lines)), None)


def _infer_delimited_conll(sample: Sequence[str], context: ReadContext) -> tables.Header | None:
    """Recognise CoNLL that a spreadsheet saved with commas, semicolons or quotes."""
    if not (delimiter := _infer_delimiter(sample, "\t;,")):
        return None
    is_quoted = all(line.startswith('"') for line in sample if line.strip() and line[0] != "#")
    header = tables.Header(0, delimiter, ["1"], is_quoted)
    return header if _is_conll(list(_convert_to_tabs(sample, header, context)), context) else None


def _find_text_header(
    sample: Sequence[str], suffix: str, needs_table: bool, context: ReadContext
) -> tables.Header | None:
    text_names = columns.get_text_names(context)
    required = [text_names if context.options.text_column else text_names + columns.WORD_LIST_NAMES]
    if context.with_labels:
        required.append(columns.get_label_names(context))
    if (context.options.text_column or "").isdecimal():
        return None
    if not (header := tables.find_header(sample, required)):
        return None
    if needs_table or suffix == ".csv" or context.options.text_column:
        return header
    cells = tables.split_row(sample[header.line - 1], header.delimiter)
    if any(is_known_tag(cell.strip(), context) for cell in cells):
        return None  # the word "text" with its tag
    if len(header.names) == 1:
        return header if suffix == ".tsv" and header.line == 1 else None
    # In prose, a word between commas can look like a column name.
    is_prose = header.delimiter != "\t" and suffix != ".tsv" and any(" " in x for x in header.names)
    return None if is_prose else header


def _find_word_header(sample: Sequence[str], context: ReadContext) -> tables.Header | None:
    """Find the header of a table with a row for each word, such as `sentence_id,word,tag`."""
    word_names = (
        columns.get_text_names(context) if context.options.text_column else columns.WORD_NAMES
    )
    other_names = (*columns.WORD_LABEL_NAMES, *columns.SENTENCE_ID_NAMES, "id")
    label_column = (context.options.label_column or "").strip().casefold()
    required = [word_names, (*other_names, label_column or "label")]
    header = tables.find_header(sample, required, tables.DELIMITERS + " ")
    if not header or (header.delimiter == " " and header.line > 1) or word_names[0].isdecimal():
        return None
    if not context.options.text_column and "text" in header.names:
        return None
    rows = [cells for _, cells in tables.iter_rows(context.path, sample, header) if any(cells)]
    index = next(header.names.index(name) for name in word_names if name in header.names)
    words = ["".join(cells[index : index + 1]).strip() for cells in rows]
    single_count = sum(is_single_word(word) and not re.match(r"\[.+\]", word) for word in words)
    is_regular = sum(len(cells) == len(header.names) for cells in rows) > len(rows) / 2
    has_tags = context.with_labels or not context.options.text_column
    return header if has_tags and is_regular and single_count > len(rows) / 2 else None


def _convert_to_tabs(
    lines: Iterable[str], header: tables.Header, context: ReadContext
) -> Iterator[str]:
    """Return the rows below `header` as lines for the CoNLL parser."""
    if header.delimiter in "\t " and not header.is_quoted:
        return islice(lines, header.line, None)
    rows = tables.iter_rows(context.path, lines, header)
    return ("\t".join(cell.replace("\t", " ") for cell in cells) for _, cells in rows)


def _parse_word_table(
    sample: Sequence[str], lines: Iterable[str], header: tables.Header, context: ReadContext
) -> Iterator[Document]:
    names = header.names if header.line else ()
    layout = infer_layout(list(_convert_to_tabs(sample, header, context)), context, names)
    word_lines = _convert_to_tabs(lines, header, context)
    return ConllParser(layout, context).parse(word_lines, header.line + 1)


def _parse_table(
    lines: Iterable[str], header: tables.Header, context: ReadContext
) -> Iterator[Document]:
    text_names, label_names = columns.get_text_names(context), columns.get_label_names(context)
    selected = {text_names[0]: text_names, context.id_names[0]: context.id_names}
    if context.kind != "sentence" or not set(text_names) & set(header.names):
        selected["words"] = columns.WORD_LIST_NAMES
    if context.with_labels:
        selected[label_names[0]] = label_names
    return convert_records(tables.select_columns(context.path, lines, header, selected), context)


def _parse_headerless_table(
    sample: Sequence[str], lines: Iterable[str], delimiter: str, context: ReadContext
) -> Iterator[Document]:
    """Parse a table whose columns are selected by number."""
    widths = Counter(len(tables.split_row(line, delimiter)) for line in sample if line.strip())
    names = [str(number) for number in range(1, widths.most_common(1)[0][0] + 1)]
    selected = {"--text-column": context.options.text_column}
    if context.with_labels:
        selected["--label-column"] = context.options.label_column
    for option, value in selected.items():
        if value not in names:
            raise UserError(
                f"{context.path}: in a table without a header row, {option} must be from 1 to "
                f"{len(names)}; got {value!r}."
            )
    return _parse_table(lines, tables.Header(0, delimiter, names), context)


def _create_header_error(sample: Sequence[str], context: ReadContext) -> UserError:
    names, option = columns.get_text_names(context), "--text-column"
    if context.with_labels and tables.find_header(sample, [names]):
        names, option = columns.get_label_names(context), "--label-column"
    alternative = "" if context.with_labels else " For raw text or CoNLL, set --format."
    return UserError(
        f"{context.path}: no header row with the column {' or '.join(names)}. Select another with "
        f"{option} NAME, or with {option} NUMBER if the table has no header row.{alternative}"
    )
