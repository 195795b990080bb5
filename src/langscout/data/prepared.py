"""Read and write prepared data: a Parquet file for each language, which `datasets` can load."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow.compute
import pyarrow.parquet

from langscout.core.files import prepare_output_path
from langscout.core.types import Example
from langscout.data.parallel import Sentences
from langscout.data.readers import LabelledData


def write_labelled(path: Path, splits: Mapping[str, LabelledData]) -> None:
    """Write the examples of `splits` with the columns `split`, `line`, `words` and `labels`."""
    rows = [
        (split, line, example.words, example.labels)
        for split, data in splits.items()
        for line, example in zip(data.lines, data.examples, strict=True)
    ]
    strings = pyarrow.list_(pyarrow.string())
    types = {
        "split": pyarrow.string(),
        "line": pyarrow.int64(),
        "words": strings,
        "labels": strings,
    }
    _write_rows(path, types, rows)


def write_parallel(path: Path, sentences: Sentences) -> None:
    """Write `sentences` with the columns `index` and `text`."""
    _write_rows(path, {"index": pyarrow.int64(), "text": pyarrow.string()}, list(sentences.items()))


def read_columns(path: Path) -> dict[str, list[Any]]:
    """Return the values of each column of a prepared file."""
    return dict(pyarrow.parquet.ParquetFile(path).read().to_pydict())


def read_split(path: Path, split: str) -> list[Example]:
    """Return the examples of `split` in a prepared labelled file."""
    table = pyarrow.parquet.ParquetFile(path).read(["split", "words", "labels"])
    rows = table.filter(pyarrow.compute.equal(table["split"], split))
    # Interned, a large corpus holds each distinct word and label once.
    words, labels = (
        [tuple(map(sys.intern, row)) for row in rows[column].to_pylist()]
        for column in ("words", "labels")
    )
    return list(map(Example, words, labels, strict=True))


def count_split_rows(path: Path, split: str) -> int:
    """Return the number of examples of `split` in a prepared labelled file."""
    splits: list[str] = pyarrow.parquet.ParquetFile(path).read(["split"])["split"].to_pylist()
    return splits.count(split)


def _write_rows(
    path: Path, column_types: Mapping[str, pyarrow.DataType], rows: Sequence[Sequence[object]]
) -> None:
    columns = [[row[index] for row in rows] for index in range(len(column_types))]
    table = pyarrow.table(columns, schema=pyarrow.schema(column_types))
    pyarrow.parquet.write_table(table, prepare_output_path(path))
