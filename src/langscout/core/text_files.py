"""Stream the lines of a UTF-8 file or of standard input."""

import codecs
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from langscout.errors import UserError

MAX_FILE_BYTES = 1_000_000_000
MAX_LINE_CHARACTERS = 100_000
STANDARD_INPUT = Path("-")
CHUNK_BYTES = 65_536


def require_file(path: Path, max_bytes: int = MAX_FILE_BYTES) -> None:
    """Raise `UserError` unless `path` is a file or a pipe of at most `max_bytes` bytes."""
    if not path.exists() or path.is_dir():
        raise UserError(f"{path}: no such file.")
    if path.stat().st_size > max_bytes:
        raise UserError(f"{path} is larger than the limit of {max_bytes:,} bytes.")


@contextmanager
def open_binary(path: Path) -> Iterator[BinaryIO]:
    """Open `path` for reading. The path `-` is standard input, which is left open."""
    if path == STANDARD_INPUT:
        yield sys.stdin.buffer
        return
    require_file(path)
    with path.open("rb") as stream:
        yield stream


def decode_lines(path: Path, chunks: Iterator[bytes]) -> Iterator[str]:
    """Decode UTF-8 lazily.

    Args:
        path: The file's name, for error messages.
        chunks: The file's content.

    Returns:
        The lines, without terminators. Only LF, CRLF and CR end a line; U+2028 and U+0085 do not.
    """
    return chain.from_iterable(_decode_line_batches(path, chunks))


def iter_chunks(stream: BinaryIO) -> Iterator[bytes]:
    """Return an iterator over the rest of `stream`, in chunks of `CHUNK_BYTES`."""
    return iter(lambda: stream.read(CHUNK_BYTES), b"")


def read_lines(path: Path) -> list[str]:
    """Return all lines of the UTF-8 file `path`, without terminators."""
    with open_binary(path) as stream:
        return list(decode_lines(path, iter_chunks(stream)))


def _decode_line_batches(path: Path, chunks: Iterator[bytes]) -> Iterator[list[str]]:
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")(), True)
    line_count, partial_line = 0, ""
    for chunk in chain(filter(None, chunks), [b""]):
        try:
            lines = (partial_line + decoder.decode(chunk, final=not chunk)).split("\n")
        except UnicodeDecodeError as error:
            line = line_count + error.object.count(b"\n", 0, error.start) + 1
            raise UserError(f"{path}, line {line}: not UTF-8. Save the file as UTF-8.") from error
        longest_line = max(lines, key=len)
        if len(longest_line) > MAX_LINE_CHARACTERS:
            raise UserError(
                f"{path}, line {line_count + lines.index(longest_line) + 1}: longer than the limit "
                f"of {MAX_LINE_CHARACTERS:,} characters."
            )
        partial_line = lines.pop()
        line_count += len(lines)
        yield lines
    if partial_line:
        yield [partial_line]
