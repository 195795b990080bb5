"""Print a command's result as JSON or as a table."""

import json
from argparse import Namespace
from collections.abc import Mapping, Sequence


def print_result(options: Namespace, value: object, text: str) -> None:
    """Print `value` as JSON if `options.json` is set, and `text` otherwise."""
    print(json.dumps(value, allow_nan=False) if options.json else text)


def format_table(rows: Sequence[Mapping[str, object]]) -> str:
    """Format rows as left-aligned columns.

    Args:
        rows: Mappings with the same keys, which become the header.

    Returns:
        The table, with floats to five decimals and `-` for `None`.
    """
    from tabulate import tabulate

    cells = [
        {name: f"{value:.5f}" if isinstance(value, float) else value for name, value in row.items()}
        for row in rows
    ]
    return tabulate(cells, "keys", "plain", missingval="-", disable_numparse=True)
