"""Stream numbered records from JSON and Parquet files, and rows from workbooks."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import BinaryIO

from langscout.core.choices import format_unknown_choice
from langscout.core.tables import MAX_HEADER_LINE
from langscout.core.text_files import STANDARD_INPUT, require_file
from langscout.data.columns import WORD_NAMES, get_text_names
from langscout.data.documents import ReadContext
from langscout.errors import UserError

MAX_WORKBOOK_BYTES = 50_000_000  # a worksheet is loaded whole
_PARQUET_BATCH_ROWS = 1000

type Record = Mapping[str, object]
type NumberedRecords = Iterator[tuple[int, Record]]


def iter_json_lines(lines: Iterator[str], context: ReadContext) -> NumberedRecords:
    """Yield the line number and the object of each non-blank line."""
    for number, line in enumerate(lines, start=1):
        if line.strip():
            try:
                record = json.loads(line)
            except ValueError, RecursionError:
                record = None
            if not isinstance(record, dict):
                raise context.create_error(number, "each line must be one JSON object.")
            yield number, record


def iter_json_values(
    chunks: Iterator[bytes], is_array: bool, context: ReadContext
) -> NumberedRecords:
    """Yield the numbered objects of a JSON array, or of a sequence of indented objects."""
    import ijson

    context.unit, number = "record", 0
    records = ijson.items(
        ijson.from_iter(chunks), "item" if is_array else "", multiple_values=True, use_float=True
    )
    try:
        for number, record in enumerate(records, start=1):
            if isinstance(record, str):
                record = {"text": record}
            if not isinstance(record, dict):
                raise context.create_error(number, "each item must be one JSON object.")
            yield number, record
    except (ijson.JSONError, UnicodeDecodeError) as error:
        cause = str(error).partition("\n")[0].rpartition("error: ")[2][:100]
        raise context.create_error(number + 1, f"invalid JSON ({cause}).") from error


def iter_parquet_records(stream: BinaryIO, context: ReadContext) -> NumberedRecords:
    """Yield the numbered rows of a Parquet file, with `ClassLabel` numbers replaced by names."""
    import pyarrow.parquet

    context.unit = "row"
    try:
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        label_names = _get_class_label_names(file.schema_arrow.metadata or {})
        batches = file.iter_batches(_PARQUET_BATCH_ROWS, use_threads=False)
        records = (record for batch in batches for record in batch.to_pylist())
        for number, record in enumerate(records, start=1):
            for column in label_names.keys() & record.keys():
                names, value = label_names[column], record[column]
                is_list = isinstance(value, list)
                record[column] = (
                    [names.get(x, x) for x in value] if is_list else names.get(value, value)
                )
            yield number, record
    except pyarrow.ArrowException as error:
        raise UserError(f"{context.path} is not a readable Parquet file.") from error


def _get_class_label_names(metadata: Mapping[bytes, bytes]) -> dict[str, dict[int, str]]:
    """Read the features that the `datasets` library stores in a Parquet schema."""
    features = json.loads(metadata.get(b"huggingface", "{}")).get("info", {}).get("features", {})
    label_names = {}
    for column, feature in features.items():
        element = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if element.get("_type") == "ClassLabel":
            label_names[column] = dict(enumerate(element["names"]))
    return label_names


def iter_workbook_lines(stream: BinaryIO, context: ReadContext) -> Iterator[str]:
    """Yield each row of a worksheet as one quoted CSV line, so that it is parsed as a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    context.unit = "row"
    if context.path != STANDARD_INPUT:
        require_file(context.path, MAX_WORKBOOK_BYTES)
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
        if name := context.options.sheet:
            if name not in workbook.sheet_names:
                message = format_unknown_choice("--sheet", name, workbook.sheet_names)
                raise UserError(f"{context.path}: {message}")
            names = [name]
        else:
            names = [
                x.name for x in workbook.sheets_metadata if x.visible == SheetVisibleEnum.Visible
            ]
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except CalamineError as error:
        raise UserError(f"{context.path} is not a readable workbook: {error}.") from error
    sheets = [sheet for sheet in sheets if sheet.height]
    if len(sheets) > 1:  # ignore notes beside the one sheet with a known header
        sheets = [x for x in sheets if _has_text_header(x.iter_rows(), context)] or sheets
    if len(sheets) > 1:
        raise UserError(
            f"{context.path} has several worksheets: {', '.join(sheet.name for sheet in sheets)}. "
            "Select one with --sheet."
        )
    for row in sheets[0].iter_rows() if sheets else ():
        yield ",".join('"' + format_scalar(cell).replace('"', '""') + '"' for cell in row)


def _has_text_header(rows: Iterator[Sequence[object]], context: ReadContext) -> bool:
    cells = {str(cell).strip().casefold() for row in islice(rows, MAX_HEADER_LINE) for cell in row}
    return not cells.isdisjoint((*get_text_names(context), *WORD_NAMES))


def format_scalar(value: object) -> str:
    """Return `value` as text. Spreadsheets and data frames store the integer 1 as 1.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
