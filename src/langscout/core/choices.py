"""The error message for a value that is not among the valid choices."""

from collections.abc import Iterable
from difflib import get_close_matches


def format_unknown_choice(parameter: str, value: object, choices: Iterable[str]) -> str:
    """Describe an invalid value.

    Args:
        parameter: What the value names, such as `task`.
        value: The value that was given.
        choices: The valid values.

    Returns:
        A message that lists the choices and suggests the closest one.
    """
    choices = list(choices)
    close_matches = get_close_matches(str(value).lower(), choices, n=1)
    hint = f" Did you mean {close_matches[0]}?" if close_matches else ""
    return f"unknown {parameter} {value!r}.{hint} The choices are {', '.join(choices)}."
