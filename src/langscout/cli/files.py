"""The commands that inspect and compare files and languages."""

from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from langscout.cli.options import MODEL_HELP, TASK_HELP, Subparsers, add_command, add_device_option
from langscout.cli.output import format_table, print_result
from langscout.cli.reading import add_read_options, get_read_options
from langscout.core.defaults import DEFAULT_MODEL
from langscout.core.text_files import STANDARD_INPUT
from langscout.data.options import ReadOptions
from langscout.errors import UserError


def add_commands(subparsers: Subparsers) -> None:
    """Add `similarity`, `distances`, `check` and `score`."""
    parser = add_command(subparsers, "similarity", run_similarity)
    parser.add_argument("files", nargs="+", type=Path, help="aligned text, or .npy embeddings")
    parser.add_argument("--model", default=DEFAULT_MODEL, help=MODEL_HELP)
    add_device_option(parser)
    add_read_options(parser, labels=False)

    parser = add_command(subparsers, "distances", run_distances)
    parser.add_argument("languages", nargs="+", help="names, ISO 639 codes or Glottocodes")

    parser = add_command(subparsers, "check", run_check)
    parser.add_argument("file", type=Path, help="a labelled file; - reads standard input")
    parser.add_argument("--task", required=True, help=TASK_HELP)
    add_read_options(parser)

    parser = add_command(subparsers, "score", run_score)
    parser.add_argument("gold", type=Path, help="the true labels, read with the options below")
    parser.add_argument("predicted", type=Path, help="the same text; --label-map applies here too")
    parser.add_argument("--task", required=True, help=TASK_HELP)
    parser.add_argument(
        "--predicted-label-column", metavar="COLUMN", help="--label-column for `predicted`"
    )
    add_read_options(parser)


def run_similarity(options: Namespace) -> None:
    """Compute five embedding metrics for each pair of files."""
    from langscout.advice.similarity import compare_files
    from langscout.config.workspace import open_command_workspace

    workspace, read_options = open_command_workspace(), get_read_options(options)
    rows = compare_files(workspace, options.files, options.model, read_options)
    print_result(options, rows, "" if options.json else format_table(rows))


def run_distances(options: Namespace) -> None:
    """Compute five URIEL distances for each pair of languages."""
    from langscout.core.languages import resolve_language
    from langscout.predictors import uriel

    codes = list(dict.fromkeys(map(resolve_language, options.languages)))
    if len(codes) < 2:
        raise UserError(f"distances needs at least two different languages; got {codes[0]}.")
    rows = uriel.compute_distances(codes)
    print_result(options, rows, "" if options.json else format_table(rows))


def run_check(options: Namespace) -> None:
    """Validate a labelled file, and count its sentences, tokens and labels."""
    from langscout.config.workspace import open_command_workspace
    from langscout.data.statistics import compute_file_statistics

    params = open_command_workspace().params
    corpus_label_map = params.get_label_map(options.task, options.file)
    read_options = get_read_options(options).with_default_label_map(corpus_label_map)
    result = compute_file_statistics(options.file, params.get_task(options.task), read_options)
    lines = [
        f"{result.sentences} sentences, {result.tokens} tokens",
        format_table([{"label": label, "count": count} for label, count in result.labels.items()]),
        *(f"warning: {warning}" for warning in result.warnings),
    ]
    print_result(options, asdict(result), "\n".join(lines))


def run_score(options: Namespace) -> None:
    """Score predicted labels against gold labels."""
    from langscout.config.workspace import open_command_workspace
    from langscout.data.readers import LabelledReader
    from langscout.data.scoring import score_files

    if options.gold == options.predicted == STANDARD_INPUT:
        raise UserError("Only one of gold and predicted can be - (standard input).")
    params = open_command_workspace().params
    task, read_options = params.get_task(options.task), get_read_options(options)
    corpus_label_map = params.get_label_map(options.task, options.gold)
    gold_options = read_options.with_default_label_map(corpus_label_map)
    predicted_options = ReadOptions(
        read_options.label_map, label_column=options.predicted_label_column
    )
    report = score_files(
        LabelledReader(options.gold, task, gold_options),
        LabelledReader(options.predicted, task, predicted_options),
        task,
    )
    lines = [
        f"{report.score:.4f} {report.metric} (95% interval {report.low:.4f} to {report.high:.4f})",
        format_table([{"label": label, **asdict(row)} for label, row in report.per_label.items()]),
        *(f"warning: {warning}" for warning in report.warnings),
    ]
    print_result(options, asdict(report), "\n".join(lines))
