"""The options of every command that reads text or labels."""

from argparse import ArgumentParser, Namespace

from langscout.data.options import FORMATS, ReadOptions, parse_label_map


def add_read_options(parser: ArgumentParser, labels: bool = True) -> None:
    """Add the options that settle how a file is read; with `labels`, also those for its labels."""
    group = parser.add_argument_group("reading files")
    group.add_argument("--format", choices=FORMATS, default="auto", help="(default: inferred)")
    group.add_argument(
        "--text-column", metavar="COLUMN", help="name or number of the column with the text"
    )
    group.add_argument("--sheet", metavar="NAME", help="the worksheet of a workbook")
    if not labels:
        parser.set_defaults(label_column=None, label_map=None)
        return
    group.add_argument(
        "--label-column", metavar="COLUMN", help="name or number of the column with the labels"
    )
    group.add_argument(
        "--label-map",
        action="append",
        metavar="FROM=TO,...",
        help="map the file's labels or entity types to the task's",
    )


def get_read_options(options: Namespace) -> ReadOptions:
    """Return the values of the options that `add_read_options` added."""
    return ReadOptions(
        label_map=parse_label_map(",".join(options.label_map or ())),
        format=options.format,
        text_column=options.text_column,
        label_column=options.label_column,
        sheet=options.sheet,
    )
