"""The `langscout` command. Handlers import their dependencies lazily, so --help is fast."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import NoReturn

from langscout.cli import analyze, files, predict, rank, register, study, train
from langscout.core import entrypoint
from langscout.core.devices import use_device


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments` (default: `sys.argv`), and return its exit status."""
    options = _build_parser().parse_args(arguments)
    return entrypoint.run_command(lambda: _run_handler(options))


def run_script() -> NoReturn:
    """Run `main` as the console script, which exits without tearing down modules."""
    entrypoint.run_process(main)


def _run_handler(options: Namespace) -> None:
    try:
        with use_device(getattr(options, "device", None)):
            options.handler(options)
        sys.stdout.flush()
    except BrokenPipeError:  # the reading process, such as `head`, closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit
        sys.exit(141)  # a shell's exit status for SIGPIPE


def _build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="langscout", description="Choose the labelled language to train on for a target."
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in rank, train, predict, register, files, analyze, study:
        module.add_commands(subparsers)
    return parser
