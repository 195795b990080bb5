"""Parse files with a word on each line: CoNLL, CoNLL-U and their variants."""

import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import chain, groupby, islice, takewhile

from langscout.data.conll_layout import (
    BOUNDARY_MARKER,
    INDEX,
    LANGUAGE_PREFIX,
    LAST_COLUMN,
    MISC_ENTITY_TAG,
    ConllLayout,
    is_known_tag,
    split_cells,
)
from langscout.data.documents import Document, ReadContext

MAX_SENTENCE_WORDS = 100_000
_MAX_BLOCK_LINES = 1000
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]?\t)")  # but not a spreadsheet's #VALUE! or #N/A
_ID_COMMENT = re.compile(r"#\s*(?:sent_id|id)\b\s*[=:]?\s*(\S+)")
_TEXT_COMMENT = re.compile(r"#\s*text\s*=\s*(.*)")


class ConllParser:
    """Groups lines into sentences, given the layout of their columns."""

    def __init__(self, layout: ConllLayout, context: ReadContext) -> None:
        self._layout = layout
        self._context = context
        self._ignores_blank_lines = layout.has_header and layout.sentence_column is not None
        # A block of lines without comments, markers, ranges or irregular spacing.
        cell, delimiter = r"[^ \t\n]++", layout.delimiter
        first_cell = r"\d++" if layout.is_indexed else rf"(?![#<]|-DOCSTART-){cell}"
        row = rf"{first_cell}(?:{delimiter}{cell}){{{layout.width - 1}}}"
        self._regular_block = re.compile(rf"{row}(?:\n{row})*+")

    def parse(self, lines: Iterable[str], first_line: int = 1) -> Iterator[Document]:
        """Yield a document for each sentence of `lines`, which start at line `first_line`."""
        number = first_line
        if self._ignores_blank_lines:
            yield from self._parse_lines(lines, number)
            return
        for has_content, group in groupby(lines, bool):
            if not has_content:
                number += sum(1 for _ in group)
                continue
            block = list(islice(group, _MAX_BLOCK_LINES))
            if document := self._slice_block(block, number):
                yield document
                number += len(block)
            else:
                number = yield from self._parse_lines(chain(block, group), number)  # noqa: B031

    def _slice_block(self, block: list[str], number: int) -> Document | None:
        """Parse a regular sentence without a loop over its lines, or return `None`."""
        layout = self._layout
        comments = list(takewhile(_COMMENT.match, block)) if layout.is_indexed else []
        text = "\n".join(block[len(comments) :])
        if (
            len(block) == _MAX_BLOCK_LINES
            or layout.sentence_column is not None
            or layout.has_misc_tags
            or layout.label_column >= layout.width
            or not self._regular_block.fullmatch(text)
        ):
            return None
        cells = text.replace("\n", layout.delimiter).split(layout.delimiter)
        if layout.is_indexed and cells[layout.width :: layout.width].count(cells[0]):
            return None  # the numbering restarts
        lines = range(number + len(comments), number + len(block))
        words = cells[layout.word_column :: layout.width]
        labels = cells[layout.label_column % layout.width :: layout.width]
        return self._create_document(comments, lines, words, labels)

    def _parse_lines(self, lines: Iterable[str], first_line: int) -> Generator[Document, None, int]:
        """Yield the sentences of `lines`, one line at a time. Return the next line's number."""
        layout, context = self._layout, self._context
        tokens: list[tuple[int, str, str]] = []  # line number, word, label
        comments: list[str] = []
        first_index = sentence_id = None
        number = first_line
        for number, line in enumerate(lines, start=first_line):
            cells = split_cells(line, layout.has_header) or [""]
            is_blank = cells == [""]
            if is_blank and self._ignores_blank_lines:
                continue
            is_marker = is_blank or BOUNDARY_MARKER.fullmatch(line.strip())
            is_comment = cells[0].startswith("#") and self._is_comment(line, cells, bool(tokens))
            starts_sentence = bool(is_marker) or (layout.is_indexed and cells[0] == first_index)
            if layout.sentence_column is not None and not (is_marker or is_comment):
                value = "".join(cells[layout.sentence_column : layout.sentence_column + 1])
                starts_sentence |= value not in ("", sentence_id)
                sentence_id = value or sentence_id
            if starts_sentence and tokens:
                yield self._create_document(comments, *zip(*tokens, strict=True))
                tokens, comments = [], []
            if is_comment and not tokens and len(comments) < _MAX_BLOCK_LINES:
                comments.append(line)
            if is_marker or is_comment:
                continue
            if layout.is_indexed and not cells[0].isdecimal():
                if INDEX.fullmatch(cells[0]):  # a range or an empty node
                    continue
                raise context.create_error(number, f"{line[:60]!r} has no word number.")
            if not tokens:
                first_index = cells[0]
            tokens.append((number, *self._get_word_and_label(number, line, cells)))
            if len(tokens) > MAX_SENTENCE_WORDS:
                raise context.create_error(
                    tokens[0][0],
                    f"this sentence is longer than the limit of {MAX_SENTENCE_WORDS:,} words. "
                    "Put a blank line between sentences.",
                )
        if tokens:
            yield self._create_document(comments, *zip(*tokens, strict=True))
        return number + 1

    def _is_comment(self, line: str, cells: list[str], follows_word: bool) -> bool:
        """`# sent_id = 1` and `# id 7` are comments; `# O` and `#hashtag X` are words."""
        if self._layout.is_indexed:
            return bool(_COMMENT.match(line.lstrip()))
        if follows_word:
            return False
        if "=" in cells[1:-1] or " = " in cells[0]:
            return True
        if len(cells) == 1:
            return "=" in cells[0] or cells[0].startswith("# ")
        has_tag = any(cell.isupper() or is_known_tag(cell, self._context) for cell in cells[1:])
        is_token = has_tag and len(cells) == self._layout.width and " " not in cells[0]
        return not is_token and (cells[0] == "#" or cells[0].startswith("# ") or "=" in line)

    def _get_word_and_label(self, number: int, line: str, cells: list[str]) -> tuple[str, str]:
        layout, context = self._layout, self._context
        if layout.width == 1:
            return line.strip(" \t").partition("\t")[0], ""
        if len(cells) == 1 and line[0] in " \t" and is_known_tag(cells[0], context):
            return "", cells[0]
        min_width = layout.word_column + 1
        if context.with_labels:
            min_width = max(
                min_width + (layout.label_column == LAST_COLUMN), layout.label_column + 1
            )
        if len(cells) < min_width:
            raise context.create_error(
                number,
                f"{line.strip()[:60]!r} has no label, or the label is fused to the word. Put a "
                "space or a tab between a word and its label."
                if context.with_labels
                else f"{line.strip()[:60]!r} has no word in column {min_width}.",
            )
        word = cells[layout.word_column]
        if len(cells) != layout.width:
            context.add_warning(f"lines without the usual {layout.width} columns", number)
            if (
                layout.width == 2 < len(cells)
                and not layout.word_column
                and "\t" not in line.strip()
            ):
                word = " ".join(cells[:-1])
        if layout.has_misc_tags:
            return word, match[1] if (match := MISC_ENTITY_TAG.search(cells[-1])) else "O"
        return word, cells[layout.label_column] if context.with_labels else ""

    def _create_document(
        self, comments: list[str], lines: Sequence[int], words: Sequence[str], labels: Sequence[str]
    ) -> Document:
        if self._layout.has_language_prefix:
            words = [x.partition(":")[2] if LANGUAGE_PREFIX.match(x) else x for x in words]
        document = Document(lines[0], words=words, labels=labels, word_lines=lines)
        for comment in comments:
            if match := _ID_COMMENT.match(comment):
                document.id = match[1]
            elif match := _TEXT_COMMENT.match(comment):
                document.text = match[1].rstrip()
        return document
