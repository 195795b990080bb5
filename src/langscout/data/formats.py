"""Infer a file's format and stream its documents. Every reader of user input goes through here."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import chain

from langscout.core.text_files import CHUNK_BYTES, decode_lines, iter_chunks, open_binary
from langscout.data import records
from langscout.data.annotations import convert_records
from langscout.data.documents import Document, ReadContext
from langscout.data.line_formats import parse_lines
from langscout.errors import UserError

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON_START = re.compile(rb'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')
_INDENTED_JSON_START = re.compile(rb"\s*(?:\[|\{[ \t]*[\r\n])")


def iter_documents(context: ReadContext) -> Iterator[Document]:
    """Stream the documents of `context.path` in one pass.

    Args:
        context: The file, the task and the options. It collects the warnings.

    Yields:
        A document for each non-blank line of raw text, table row, record or CoNLL sentence.

    Raises:
        UserError: If the file is malformed, or if its format is ambiguous.
    """
    path, options = context.path, context.options
    suffix = path.suffix.lower() if options.format == "auto" else ""
    with open_binary(path) as stream:
        head = stream.read(CHUNK_BYTES)
        is_parquet = suffix == ".parquet" or head.startswith(b"PAR1\x15")
        is_workbook = suffix in WORKBOOK_SUFFIXES or head.startswith(b"PK\x03\x04")
        if options.sheet and not is_workbook:
            raise UserError(f"--sheet {options.sheet} needs a workbook, and {path} is not one.")
        if is_parquet or is_workbook:
            if options.format not in ("auto", "table"):
                raise UserError(f"--format {options.format} does not apply to the binary {path}.")
            if not stream.seekable():
                stream = io.BytesIO(head + stream.read())
            stream.seek(0)
            if is_parquet:
                yield from convert_records(records.iter_parquet_records(stream, context), context)
            else:
                yield from parse_lines(
                    records.iter_workbook_lines(stream, context), ".csv", context
                )
            return
        head = head.removeprefix(codecs.BOM_UTF8)
        chunks = chain([head], iter_chunks(stream))
        is_json = options.format == "auto" and (suffix in JSON_SUFFIXES or _JSON_START.match(head))
        if not (is_json or options.format == "json"):
            yield from parse_lines(decode_lines(path, chunks), path.suffix.lower(), context)
        elif _INDENTED_JSON_START.match(head):
            is_array = head.lstrip().startswith(b"[")
            yield from convert_records(records.iter_json_values(chunks, is_array, context), context)
        else:
            lines = decode_lines(path, chunks)
            yield from convert_records(records.iter_json_lines(lines, context), context)
