"""The options that determine how an input file is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self, get_args

from langscout.core.choices import format_unknown_choice
from langscout.errors import UserError

Format = Literal["auto", "text", "conll", "table", "json"]
FORMATS: tuple[Format, ...] = get_args(Format)


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line option of the same name.

    Attributes:
        label_map: Maps the file's labels, or entity types, to the task's.
        format: The file's format. `auto` infers it from the extension and the first lines.
        text_column: The column or JSON key of the text or the words: a name, or a number from 1.
        label_column: The column or JSON key of the labels: a name, or a number from 1.
        sheet: The worksheet to read from a workbook.
    """

    label_map: Mapping[str, str] = field(default_factory=dict)
    format: Format = "auto"
    text_column: str | None = None
    label_column: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise UserError(format_unknown_choice("format", self.format, FORMATS))

    def with_default_label_map(self, label_map: Mapping[str, str]) -> Self:
        """Return a copy that also applies `label_map`. The existing entries take precedence."""
        return replace(self, label_map={**label_map, **self.label_map})


DEFAULT_OPTIONS = ReadOptions()


def parse_label_map(text: str) -> dict[str, str]:
    """Parse the value of `--label-map`.

    Args:
        text: Comma-separated `FROM=TO` pairs, such as `PERS=PER,OUT=O`.

    Returns:
        The mapping from the file's labels to the task's.
    """
    label_map: dict[str, str] = {}
    for pair in filter(str.strip, text.split(",")):
        source, _, target = (part.strip() for part in pair.rpartition("="))
        if not source or not target:
            raise UserError(f"--label-map needs FROM=TO pairs, separated by commas; got {pair!r}.")
        if label_map.setdefault(source, target) != target:
            raise UserError(f"--label-map maps {source} to both {label_map[source]} and {target}.")
    return label_map
