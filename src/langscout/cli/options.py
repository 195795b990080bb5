"""Options that several commands share."""

from argparse import ArgumentParser, Namespace, _SubParsersAction
from collections.abc import Callable
from pathlib import Path
from typing import Any

from langscout.core.defaults import DEFAULT_MODEL
from langscout.core.devices import DEVICES
from langscout.errors import UserError

type Subparsers = _SubParsersAction[ArgumentParser]

TASK_HELP = "ner, pos, sentiment, topic, or a task in this study's params.yaml"
MODEL_HELP = f"a name, Hub id or directory (default: {DEFAULT_MODEL})"


def add_command(
    subparsers: Subparsers,
    name: str,
    handler: Callable[[Namespace], None],
    supports_json: bool = True,
) -> ArgumentParser:
    """Add the subcommand `name` and return its parser. The docstring of `handler` is its help."""
    parser = subparsers.add_parser(name, help=handler.__doc__, description=handler.__doc__)
    parser.set_defaults(handler=handler)
    if supports_json:
        parser.add_argument("--json", action="store_true", help="print JSON and nothing else")
    return parser


def add_device_option(parser: ArgumentParser) -> None:
    """Add `--device`."""
    parser.add_argument(
        "--device", choices=DEVICES, help="where models run (default: auto, a usable GPU if any)"
    )


def add_commercial_option(parser: ArgumentParser) -> None:
    """Add `--commercial`, whose value is True or None."""
    parser.add_argument(
        "--commercial",
        action="store_const",
        const=True,
        help="only corpora whose licence allows commercial use",
    )


def add_target_options(parser: ArgumentParser) -> None:
    """Add the options of `rank` and `train` that select the target and the candidate sources."""
    parser.add_argument("--task", required=True, help=TASK_HELP)
    parser.add_argument("--target", required=True, help="a language's name or code")
    parser.add_argument("--text", type=Path, metavar="FILE", help="raw text in the target language")
    parser.add_argument("--model", help=MODEL_HELP)
    parser.add_argument("--sources", metavar="L,...", help="consider only these sources")
    parser.add_argument(
        "--corpus",
        action="append",
        dest="corpora",
        metavar="NAME=FILE",
        help="a labelled file of your own, as one more candidate",
    )
    add_commercial_option(parser)


def get_given_options(options: Namespace, *names: str) -> dict[str, Any]:
    """Return those of the options `names` that the user gave, as keyword arguments.

    `sources` is parsed into a list, and `corpora` into a mapping from name to file.
    """
    given = {name: value for name in names if (value := getattr(options, name)) is not None}
    if "sources" in given:
        given["sources"] = [x.strip() for x in given["sources"].split(",") if x.strip()]
    if "corpora" in given:
        corpora: dict[str, str] = {}
        for argument in given["corpora"]:
            name, _, file = argument.partition("=")
            if not name or not file or name in corpora:
                raise UserError(f"--corpus needs NAME=FILE with a unique NAME; got {argument!r}.")
            corpora[name] = file
        given["corpora"] = corpora
    return given
