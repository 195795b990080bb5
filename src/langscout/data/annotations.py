"""Convert a record to a document: word lists, text labels, and offset annotations.

The annotation formats are those of doccano, Label Studio, Prodigy and spaCy.
"""

import ast
import json
import math
import re
from collections.abc import Iterator, Sequence

from langscout.data.columns import WORD_LIST_NAMES, get_label_names, get_text_names
from langscout.data.documents import Document, DocumentId, ReadContext, Span
from langscout.data.records import NumberedRecords, Record, format_scalar

_STRING_LITERAL = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_SURROGATE = re.compile("[\ud800-\udfff]")


class _RecordError(ValueError):
    """A malformed record. The caller adds the file and the line."""


def convert_records(records: NumberedRecords, context: ReadContext) -> Iterator[Document]:
    """Yield a document for each record. With labels, unannotated records become a warning."""
    text_names, label_names = get_text_names(context), get_label_names(context)
    for line, record in records:
        fields = {name.strip().casefold(): value for name, value in record.items()}
        if isinstance(data := fields.get("data"), dict):  # Label Studio
            fields = fields | {name.casefold(): value for name, value in data.items()}
        elif isinstance(data, str):  # early doccano
            fields.setdefault("text", data)
        try:
            document = _create_document(line, fields, text_names, context)
            if context.with_labels:
                if reason := _get_skip_reason(fields):
                    context.add_warning(f"skipped records that are {reason}", line)
                    continue
                _add_labels(document, _get_annotation(line, fields, label_names, context), context)
        except _RecordError as error:
            raise context.create_error(line, str(error)) from None
        yield document


def _get_field(fields: Record, names: Sequence[str]) -> object:
    return next((value for name in names if (value := fields.get(name)) is not None), None)


def _parse_list(value: object) -> object:
    """Parse a list that a table cell holds as JSON, as a Python or NumPy repr, or with spaces."""
    if not isinstance(value, str):
        return value
    if not (value.startswith("[") and value.endswith("]")):
        return value.split()
    try:
        return json.loads(value)
    except ValueError:
        literals = _STRING_LITERAL.findall(value)
    try:
        if literals and not _STRING_LITERAL.sub("", value[1:-1]).strip(", \n"):
            return list(map(ast.literal_eval, literals))  # NumPy writes no commas
        return ast.literal_eval(value) if literals else value[1:-1].split()
    except ValueError, SyntaxError:
        raise _RecordError(f"{value[:60]!r} is not a valid list.") from None


def _create_document(
    line: int, fields: Record, text_names: Sequence[str], context: ReadContext
) -> Document:
    text = _get_field(fields, text_names)
    words = None if context.options.text_column else _get_field(fields, WORD_LIST_NAMES)
    if isinstance(text, list):
        text, words = None, text
    if isinstance(text, str) and (context.kind == "sentence" or isinstance(words, int | float)):
        words = None  # a number is a word count
    if isinstance(words := _parse_list(words), list):
        words = [word.get("text") if isinstance(word, dict) else word for word in words]
    is_word_list = isinstance(words, list) and all(isinstance(word, str) for word in words)
    if not (is_word_list or (words is None and isinstance(text, str))):
        raise _RecordError(
            f"needs text in {' or '.join(text_names)}, or a list of words in "
            f"{' or '.join(WORD_LIST_NAMES)}; its keys are {', '.join(fields)}. Select another "
            "with --text-column."
        )
    document = Document(
        line,
        text if isinstance(text, str) else None,
        words if isinstance(words, list) else None,
        _convert_id(_get_field(fields, context.id_names)),
    )
    if _SURROGATE.search(f"{document.text}{''.join(document.words or ())}{document.id}"):
        raise _RecordError("the text has an unpaired \\u surrogate escape, which is not Unicode.")
    return document


def _convert_id(value: object) -> DocumentId | None:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def _get_completed_annotations(fields: Record) -> list[Record] | None:
    """Return Label Studio's annotations, ground truth first, or `None` for another format."""
    annotations = fields.get("annotations")
    if not isinstance(annotations, list) or not isinstance(fields.get("data"), dict):
        return None
    completed = [x for x in annotations if isinstance(x, dict) and not x.get("was_cancelled")]
    return sorted(completed, key=lambda annotation: not annotation.get("ground_truth"))


def _get_skip_reason(fields: Record) -> str | None:
    if str(fields.get("answer")).strip().casefold() in ("reject", "ignore"):  # Prodigy
        return "rejected or ignored"
    return "not annotated" if _get_completed_annotations(fields) == [] else None


def _get_annotation(
    line: int, fields: Record, label_names: Sequence[str], context: ReadContext
) -> object:
    """Return the record's label, list of tags or list of spans."""
    if annotations := _get_completed_annotations(fields):
        if len(annotations) > 1 and not annotations[0].get("ground_truth"):
            context.add_warning(
                "records with several annotations, of which the first is read", line
            )
        return _get_label_studio_values(annotations[0], context)
    if (annotation := _get_field(fields, label_names)) is None:
        is_prodigy_span = context.kind == "span" and "answer" in fields and "accept" not in fields
        if is_prodigy_span and not context.options.label_column:
            return []  # Prodigy omits `spans` from a text without entities
        raise _RecordError(
            f"no label in {' or '.join(label_names)}; its keys are {', '.join(fields)}. Select "
            "another with --label-column."
        )
    return annotation


def _get_label_studio_values(annotation: Record, context: ReadContext) -> list[object]:
    results = annotation.get("result")
    if not isinstance(results, list) or not all(isinstance(x, dict) for x in results):
        raise _RecordError("a Label Studio annotation needs a list of objects in `result`.")
    if control := context.options.label_column:
        results = [result for result in results if result.get("from_name") == control]
    values = [result["value"] for result in results if isinstance(result.get("value"), dict)]
    if context.kind == "sentence":
        return [choice for value in values for choice in value.get("choices") or ()]
    return [value for value in values if "labels" in value or "start" in value]


def _add_labels(document: Document, annotation: object, context: ReadContext) -> None:
    if context.kind == "sentence":
        labels = annotation if isinstance(annotation, list) else [annotation]
        if len(labels) != 1:
            raise _RecordError(f"a text needs exactly one label; got {str(labels)[:60]}.")
        document.labels = [format_scalar(labels[0]).strip()]
        return
    if not isinstance(items := _parse_list(annotation), list):
        raise _RecordError(f"the labels must be a list; got {str(annotation)[:60]!r}.")
    is_span_list = all(isinstance(item, dict | list | tuple) for item in items)
    if is_span_list and context.kind == "span" and document.text is not None:
        document.spans = [_parse_span(item, document.text) for item in items]
        return
    if document.words is None:
        document.words = document.get_text().split()
    if len(document.words) != len(items):
        raise _RecordError(f"{len(document.words)} words but {len(items)} labels.")
    document.labels = [format_scalar(item).strip() for item in items]


def _parse_span(item: object, text: str) -> Span:
    start = end = label = span_text = None
    if isinstance(item, dict):
        start = _get_field(item, ("start", "start_offset"))
        end = _get_field(item, ("end", "end_offset"))
        label, span_text = _get_field(item, ("label", "labels", "type")), item.get("text")
    elif isinstance(item, list | tuple) and len(item) == 3:
        start, end, label = item
    if isinstance(label, list):
        label = label[0] if len(label) == 1 else None
    offsets = [format_scalar(offset) for offset in (start, end)]
    if label is None or not all(map(str.isdecimal, offsets)):
        raise _RecordError(f"a span needs a start, an end and one label; got {str(item)[:80]}.")
    first, last = map(int, offsets)
    if isinstance(span_text, str) and text[first:last].strip() != span_text.strip():
        # Annotation tools that run in a browser may count UTF-16 code units.
        encoded = text.encode("utf-16-le")
        first, last = (len(encoded[: 2 * x].decode("utf-16-le", "ignore")) for x in (first, last))
        if text[first:last].strip() != span_text.strip():
            raise _RecordError(
                f"the span {start}-{end} should be {span_text[:60]!r}, but the text has "
                f"{text[first:last][:60]!r} there."
            )
    if not first < last <= len(text):
        raise _RecordError(
            f"the span {start}-{end} is empty or outside the {len(text)} characters."
        )
    return Span(first, last, format_scalar(label).strip())
