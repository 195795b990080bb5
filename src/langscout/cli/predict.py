"""The `predict` command."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from langscout.cli.options import Subparsers, add_command, add_device_option
from langscout.cli.reading import add_read_options, get_read_options
from langscout.errors import UserError


def add_commands(subparsers: Subparsers) -> None:
    """Add `predict`."""
    parser = add_command(subparsers, "predict", run_predict)
    parser.add_argument("model", type=Path, metavar="DIR")
    parser.add_argument("file", type=Path, help="raw text, CoNLL, a table or JSON; - reads stdin")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="a new .jsonl, .json, .csv, .tsv, .conll or .conllu file (default: standard output)",
    )
    parser.add_argument(
        "--int8", action="store_true", help="faster 8-bit CPU inference; a few labels may change"
    )
    add_device_option(parser)
    add_read_options(parser, labels=False)


def run_predict(options: Namespace) -> None:
    """Label a file with a model from `train` or `export`."""
    from langscout.advice.predicting import Labeller
    from langscout.advice.predictions import JSON_ARRAY, OutputFormat, select_output_format
    from langscout.core.progress import show_progress

    labeller = Labeller(options.model, device=options.device or "auto", int8=options.int8)
    output_format = select_output_format(options.out, labeller.task.kind)
    with ExitStack() as stack:
        outputs: list[tuple[BinaryIO, OutputFormat]] = []
        if options.out:
            outputs.append((stack.enter_context(_create_atomically(options.out)), output_format))
        if options.json or not options.out:
            outputs.append((sys.stdout.buffer, JSON_ARRAY if options.json else output_format))
        progress = stack.enter_context(show_progress("Labelling", "record"))
        predictions = labeller.label_file(options.file, get_read_options(options))
        for index, prediction in enumerate(predictions):
            for stream, stream_format in outputs:
                stream.write(stream_format.format_prediction(index, prediction).encode())
            progress(index + 1, 0)
        for stream, stream_format in outputs:
            stream.write(stream_format.ending.encode())


@contextmanager
def _create_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yield a stream whose content appears at the new `path` only if the block succeeds."""
    if path.exists(follow_symlinks=False):
        raise UserError(f"--out {path} already exists. Name a new file.")
    if not path.parent.is_dir():
        raise UserError(f"--out {path}: the directory {path.parent} does not exist.")
    with TemporaryDirectory(prefix=".langscout-predict-", dir=path.parent) as directory:
        temporary_path = Path(directory, path.name)
        with temporary_path.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        temporary_path.replace(path)
