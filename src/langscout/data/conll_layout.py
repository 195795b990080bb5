"""Infer which columns of a word-per-line file hold the index, the word and the label."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from langscout.data.columns import SENTENCE_ID_NAMES, WORD_NAMES
from langscout.data.documents import ReadContext
from langscout.data.segmentation import is_single_word
from langscout.errors import UserError

LAST_COLUMN = -1
INDEX = re.compile(r"\d+(?:[-.]\d+)?")  # 3, the range 3-4, or the empty node 3.1
LANGUAGE_PREFIX = re.compile(r"[a-z]{2,3}(?:-[a-z]+)*:(?=.)")
BOUNDARY_MARKER = re.compile(
    r"-DOCSTART-(?:\s.*)?|</?(?:line|s|sentence|p|doc|text)\b[^<>]*>|#(?:begin|end) document.*",
    re.IGNORECASE,
)
MISC_ENTITY_TAG = re.compile(r"(?:^|\|)(?:NER?|ner|name)=([^|]+)")  # in CoNLL-U's last column
_NUMBER = re.compile(rf"{INDEX.pattern}(?:E\+\d+)?")  # also as a spreadsheet formats it
_SPAN_TAG = re.compile(r"O|[BIESLU]-\w\S*")
_CHUNK_TAG = re.compile(r"[BIES]-(?:NP|VP|PP|ADJP|ADVP|SBAR|PRT|NC|VC|PC)")
_UPOS_TAG = re.compile(
    "ADJ|ADP|ADV|AUX|[CS]CONJ|DET|INTJ|NOUN|NUM|PART|PRON|PROPN|PUNCT|SYM|VERB|X"
)
_OTHER_TAG = re.compile(r"[A-Z][A-Z0-9$_.+-]*|_")  # such as Penn Treebank's
_EMPTY_CELLS = ("-", "_")  # a label map may convert them, but they do not indicate labels
_UPOS_COLUMN, _CONLLU_WIDTH = 3, 10
_UNER_COLUMN, _UNER_WIDTH = 2, 5

type Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class ConllLayout:
    """Column indices count from 0."""

    width: int  # the usual number of columns
    delimiter: str
    word_column: int
    label_column: int  # or LAST_COLUMN, which also holds in a line with extra columns
    sentence_column: int | None  # a new value in this column starts a sentence
    is_indexed: bool  # the first column numbers the words
    has_header: bool
    has_language_prefix: bool
    has_misc_tags: bool  # the label column holds attributes, as in `name=B-PER|SpaceAfter=No`
    is_certain: bool  # the content alone shows that the file is not raw text


def split_cells(line: str, keep_leading_tabs: bool = False) -> list[str]:
    """Split at tabs if `line` has any, and otherwise at plain spaces (not no-break spaces)."""
    text = line.rstrip(" \t") if keep_leading_tabs else line.strip(" \t")
    if "\t" in text:
        return [cell.strip(" ") for cell in text.split("\t")]
    return list(filter(None, text.split(" ")))


def is_known_tag(cell: str, context: ReadContext) -> bool:
    """Return whether `cell` is a span tag, a UPOS tag, or a label of the requested word task."""
    if _SPAN_TAG.fullmatch(cell) or _UPOS_TAG.fullmatch(cell):
        return True
    if context.converter is None or context.kind == "sentence":
        return False
    # In unlabelled input, `det` or `per` is more likely a word than a label in lower case.
    is_exact = cell in context.converter.task.labels
    return is_exact or (context.with_labels and context.is_task_label(cell))


def infer_layout(
    sample: Sequence[str], context: ReadContext, header: Sequence[str] = ()
) -> ConllLayout:
    """Infer a file's layout from its first lines.

    Args:
        sample: The first lines below the header, if there is one.
        context: The task and the options, which override what is inferred.
        header: The case-folded column names.

    Returns:
        The layout. For raw text, `is_certain` is false.

    Raises:
        UserError: If labels are requested and several columns could hold them.
    """
    lines = [x for x in sample if x.strip(" \t") and not BOUNDARY_MARKER.fullmatch(x.strip())]
    lines = [line for line in lines if not line.startswith("#")] or lines or ["_"]
    all_rows = [split_cells(line, bool(header)) for line in lines]
    widths = Counter(map(len, all_rows))
    width = min(widths, key=lambda count: (-widths[count], count))
    if context.with_labels and width == 1:
        width = min(widths.keys() - {1}, default=2)
    rows = [row for row in all_rows if len(row) == width]
    columns = list(zip(*rows, strict=True)) or [("_",)] * width
    has_tabs = _compute_share(lines, lambda line: "\t" in line.strip(" \t")) > 0.5
    tag_columns = [
        index
        for index, column in enumerate(columns)
        if _compute_share(column, lambda cell: is_known_tag(cell, context)) > 0.5
    ]
    word_column = _find_word_column(columns, tag_columns, context, header)
    is_indexed = word_column > 0 and _is_word_index(columns[0])
    words = columns[word_column]
    tag_columns = [index for index in tag_columns if index != word_column]

    regularity = len(rows) / len(all_rows)
    has_tags = any(
        # A bare O or X is also a word, in Yoruba or Portuguese for example.
        has_tabs or max(map(len, columns[index])) > 1 or index == width - 1
        for index in tag_columns
    )
    has_other_tags = (
        width > 1
        and len(rows) > 1
        and regularity > 0.9
        and _compute_share(words, str.isupper) < 0.5
        and any(_compute_share(c, _OTHER_TAG.fullmatch) > 0.6 for c in columns[word_column + 1 :])
    )
    is_tabular = (has_tags and regularity >= 0.5) or has_other_tags or (is_indexed and has_tabs)
    if not (is_tabular or has_tabs or context.with_labels) and regularity < 1 and not word_column:
        width = 1  # the spaces are inside words, as in "Dar es Salaam"

    label_column = LAST_COLUMN
    if context.with_labels:
        label_column = _find_label_column(columns, word_column, is_indexed, context, header)
    sentence_column = next((header.index(x) for x in SENTENCE_ID_NAMES if x in header), None)
    if sentence_column is None and word_column and not is_indexed and _is_sentence_id(columns[0]):
        sentence_column = 0
    return ConllLayout(
        width=width,
        delimiter="\t" if has_tabs else " ",
        word_column=word_column,
        label_column=LAST_COLUMN if label_column == width - 1 and not header else label_column,
        sentence_column=sentence_column,
        is_indexed=is_indexed and sentence_column != 0,
        has_header=bool(header),
        has_language_prefix=_compute_share(words, LANGUAGE_PREFIX.match) > 0.9,
        has_misc_tags=is_indexed
        and label_column == width - 1
        and any(map(MISC_ENTITY_TAG.search, columns[-1])),
        is_certain=is_tabular and _compute_share(words, is_single_word) > 0.5,
    )


def _compute_share(cells: Iterable[str], predicate: Callable[[str], object]) -> float:
    counts = Counter(cells)
    return sum(count for cell, count in counts.items() if predicate(cell)) / max(counts.total(), 1)


def _compute_steps(column: Sequence[str]) -> list[int]:
    numbers = [int(cell) for cell in column if cell.isdecimal() and len(cell) < 19]
    return [following - number for number, following in pairwise(numbers)]


def _is_word_index(column: Sequence[str]) -> bool:
    steps = _compute_steps(column)
    return _compute_share(column, str.isdecimal) > 0.5 and steps.count(1) >= steps.count(0)


def _is_sentence_id(column: Sequence[str]) -> bool:
    steps = _compute_steps(column)
    return 2 * steps.count(0) > len(steps)


def _resolve_column(
    option: str, value: str, width: int, header: Sequence[str], context: ReadContext
) -> int:
    name = value.strip().casefold()
    if name in header[:width]:
        return header.index(name)
    if name.isdecimal() and 1 <= int(name) <= width:
        return int(name) - 1
    names = f", or one of {', '.join(header)}" if header else ""
    raise UserError(f"{context.path}: {option} must be from 1 to {width}{names}; got {value!r}.")


def _find_word_column(
    columns: Rows, tag_columns: Sequence[int], context: ReadContext, header: Sequence[str]
) -> int:
    if value := context.options.text_column:
        return _resolve_column("--text-column", value, len(columns), header, context)
    if name := next((name for name in WORD_NAMES if name in header[: len(columns)]), None):
        return header.index(name)
    leading_tags = list(takewhile(tag_columns.__contains__, range(len(columns))))
    cells = {cell for index in leading_tags for cell in columns[index] if len(cell) > 1}
    is_label_first = any(map(_SPAN_TAG.fullmatch, cells)) or (cells and len(columns) == 2)
    if is_label_first and len(leading_tags) < len(columns):
        return len(leading_tags)
    index = 0
    last_index = len(columns) - 1 - (context.with_labels or len(columns) - 1 in tag_columns)
    while index < last_index and _compute_share(columns[index], _NUMBER.fullmatch) > 0.8:
        index += 1
    return index


def _find_label_column(
    columns: Rows, word_column: int, is_indexed: bool, context: ReadContext, header: Sequence[str]
) -> int:
    width, suffix = len(columns), context.path.suffix.lower()
    if value := context.options.label_column:
        return _resolve_column("--label-column", value, width, header, context)
    is_conllu = is_indexed and word_column == 1 and (width == _CONLLU_WIDTH or suffix == ".conllu")
    if context.kind == "token" and is_conllu:
        return _UPOS_COLUMN
    if is_conllu and any(map(MISC_ENTITY_TAG.search, columns[-1])):
        return width - 1

    def is_label(cell: str) -> bool:
        is_span_tag = context.kind == "span" and bool(_SPAN_TAG.fullmatch(cell))
        return is_span_tag or (cell not in _EMPTY_CELLS and context.is_task_label(cell))

    candidates = [
        index
        for index, column in enumerate(columns)
        if index != word_column
        and _compute_share(column, is_label) > 0.5
        and not any(_CHUNK_TAG.fullmatch(x) and not context.is_task_label(x) for x in set(column))
    ]
    if not candidates:
        return width - 1
    first, *others = candidates
    if is_indexed and width == _UNER_WIDTH and first == _UNER_COLUMN and width - 1 not in others:
        return first  # Universal NER: the next column holds the source corpus's own tags
    for other in others:
        if columns[other] != columns[first] and not _is_nested(columns[first], columns[other]):
            raise UserError(
                f"{context.path}: columns {first + 1} and {other + 1} both hold "
                f"{context.task_name} labels. Select one with --label-column."
            )
    return first


def _is_nested(outer: Sequence[str], inner: Sequence[str]) -> bool:
    """Return whether `inner` tags entities inside those of `outer`, and is not a second opinion."""
    pairs = [pair for pair in zip(outer, inner, strict=True) if pair[1] != "O"]
    outside_count = sum(outer_tag == "O" for outer_tag, _ in pairs)
    equal_count = sum(outer_tag == inner_tag for outer_tag, inner_tag in pairs)
    is_sparser = len(pairs) < len(outer) - outer.count("O")
    return is_sparser and 10 * outside_count <= len(pairs) and 2 * equal_count <= len(pairs)
