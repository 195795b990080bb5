"""The `train` command."""

from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from langscout.cli.options import (
    Subparsers,
    add_command,
    add_device_option,
    add_target_options,
    get_given_options,
)
from langscout.cli.output import print_result
from langscout.cli.reading import add_read_options, get_read_options
from langscout.errors import UserError

OPTION_NAMES = (
    "text", "model", "sources", "corpora", "commercial", "method", "recipe", "labels", "mix",
    "steps", "learning_rate", "seed",
)  # fmt: skip


def add_commands(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "train", run_train)
    add_target_options(parser)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="new or empty")
    parser.add_argument(
        "--recipe",
        metavar="NAME",
        help="quick (default on a CPU), full (default on a GPU), source, or one from params.yaml",
    )
    parser.add_argument(
        "--labels", type=Path, metavar="FILE", help="labelled target sentences, to train on last"
    )
    parser.add_argument(
        "--parallel",
        action="append",
        default=[],
        metavar="LANGUAGE=FILE",
        help="line-aligned text; give it for the target and for each source",
    )
    parser.add_argument("--method", help="the predictor that ranks the sources (default: scout)")
    parser.add_argument("--mix", help="affinity, top1, top3 or all; selects the recipe source")
    parser.add_argument("--steps", type=int, help="in total; alone, it selects the recipe source")
    parser.add_argument("--learning-rate", type=float, help="for every stage; disables retries")
    parser.add_argument("--seed", type=int, help="(default: 0)")
    add_device_option(parser)
    add_read_options(parser)


def run_train(options: Namespace) -> None:
    """Train a model for a target on the ranked sources, and write a transformers directory."""
    from langscout.advice import train

    pairs = [entry.partition("=")[::2] for entry in options.parallel]
    if len(dict(pairs)) < len(pairs) or not all(map(all, pairs)):
        raise UserError(
            f"--parallel needs LANGUAGE=FILE, once for each language; got {options.parallel}."
        )
    trained = train(
        options.task,
        options.target,
        options.out,
        parallel=dict(pairs),
        **get_given_options(options, *OPTION_NAMES),
        read_options=get_read_options(options),
    )
    print_result(options, asdict(trained), trained.out)
