"""The `analyze` command."""

from argparse import Namespace
from pathlib import Path

from langscout.cli.options import Subparsers, add_command


def add_commands(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "analyze", run_analyze, supports_json=False)
    parser.add_argument(
        "--scores",
        required=True,
        type=Path,
        metavar="CSV",
        help="model, task, source, target, score, and optionally seed and flag",
    )
    parser.add_argument(
        "--predictors",
        required=True,
        type=Path,
        metavar="CSV",
        help="model, task, source, target, predictor, value",
    )
    parser.add_argument(
        "--mixes", type=Path, metavar="CSV", help="model, task, mix, target, steps, score"
    )
    parser.add_argument(
        "--lower-is-better",
        action="extend",
        default=[],
        type=lambda text: [name.strip() for name in text.split(",")],
        metavar="NAME,...",
        help="predictors whose lower values predict better transfer",
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")


def run_analyze(options: Namespace) -> None:
    """Write the report for any transfer matrix and predictors."""
    from langscout.config.workspace import open_command_workspace
    from langscout.report.standalone import analyze_files

    page = analyze_files(
        open_command_workspace().params,
        options.scores,
        options.predictors,
        options.out,
        options.mixes,
        options.lower_is_better,
    )
    print(page)
