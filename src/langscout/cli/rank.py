"""The `rank` and `corpora` commands."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from langscout.cli.options import (
    TASK_HELP,
    Subparsers,
    add_command,
    add_commercial_option,
    add_device_option,
    add_target_options,
    get_given_options,
)
from langscout.cli.output import format_table, print_result
from langscout.cli.reading import add_read_options, get_read_options
from langscout.errors import UserError

if TYPE_CHECKING:
    from langscout.advice.answer import Ranking


def add_commands(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "rank", run_rank)
    add_target_options(parser)
    parser.add_argument("--method", help="a predictor of docs/predictors.md (default: scout)")
    parser.add_argument(
        "--labels", type=Path, metavar="FILE", help="rank by scores on these labelled sentences"
    )
    add_device_option(parser)
    add_read_options(parser)

    parser = add_command(subparsers, "corpora", run_corpora)
    parser.add_argument("--task", help=TASK_HELP)
    add_commercial_option(parser)


def run_rank(options: Namespace) -> None:
    """Rank the labelled corpora to train on, for one target."""
    names = "text", "model", "sources", "corpora", "method", "commercial"
    keywords = get_given_options(options, *names)
    keywords["read_options"] = get_read_options(options)
    if options.labels is None:
        from langscout.advice.ranking import rank

        ranking = rank(options.task, options.target, **keywords)
    elif options.method is not None:
        raise UserError(f"--labels cannot be combined with --method {options.method}.")
    else:
        from langscout.advice.labelled import rank_by_labels

        ranking = rank_by_labels(options.task, options.target, options.labels, **keywords)
    print_result(options, asdict(ranking), "" if options.json else _format_ranking(ranking))


def run_corpora(options: Namespace) -> None:
    """List the labelled corpora, with their sizes and licences."""
    from langscout.advice.corpora import list_corpora
    from langscout.core.languages import get_language_name

    rows = [asdict(x) for x in list_corpora(options.task, commercial=bool(options.commercial))]
    named_rows = [row | {"language": get_language_name(row["language"])} for row in rows]
    print_result(options, rows, format_table(named_rows))


def _format_ranking(ranking: Ranking) -> str:
    from langscout.advice.answer import LABELS_METHOD
    from langscout.core.languages import get_language_name

    is_score = ranking.method == LABELS_METHOD and not ranking.ranking[0].parts  # of checkpoints
    ranks = [candidate.rank for candidate in ranking.ranking]

    def format_points(value: float | None) -> str:
        return "-" if value is None else format(100 * value, ".1f" if is_score else "+z.1f")

    rows = [
        {
            "rank": f"{x.rank}{'=' * (ranks.count(x.rank) > 1)}",
            "source": x.source,
            "language": get_language_name(x.language),
            "points": format_points(x.expected),
            "95% interval": "-"
            if x.low is None
            else f"{format_points(x.low)} to {format_points(x.high)}",
            "why": x.because,
        }
        for x in ranking.ranking
    ]
    basis = " on {lines:,} lines of {origin}".format(**ranking.text) if ranking.text else ""
    meaning = "the score on your labels" if is_score else "expected above the average candidate"
    first = ranking.ranking[0]
    lines = [
        f"Sources for {ranking.task} in {get_language_name(ranking.target)}, by {ranking.method} "
        f"with {ranking.model}{basis}",
        "",
        format_table(rows),
        "",
        f"Points are {meaning}; = marks a tie.",
        f"The first choice is {first.source}, from {first.corpus} (licence: {first.licence}).",
        *(() if ranking.method == LABELS_METHOD else _describe_evidence(ranking)),
        *(f"warning: {warning}" for warning in ranking.warnings),
    ]
    return "\n".join(lines)


def _describe_evidence(ranking: Ranking) -> Iterator[str]:
    if score := ranking.expected_score:
        yield (
            f"A fine-tune on it alone is expected to score {100 * score.value:.0f} (95% interval "
            f"{100 * score.low:.0f} to {100 * score.high:.0f})."
        )
    if regret := ranking.regret:
        yield (
            f"In {regret.evidence} ({regret.model} on {regret.task}, {regret.sources} sources, "
            f"{regret.targets} targets),\nthis method's first choice scored "
            f"{100 * regret.mean:.1f} points below the best source (95% interval "
            f"{100 * regret.low:.1f} to {100 * regret.high:.1f}), and a random choice "
            f"{100 * regret.random:.1f}."
        )
    absent = [name for name, x in (("expected score", score), ("regret", regret)) if x is None]
    if absent:
        yield f"No evidence resembles this request, so there is no {' and no '.join(absent)}."
