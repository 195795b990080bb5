"""The format-independent record that every parser produces, and the state that parsers share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from langscout.core.types import Task
from langscout.data.labels import LabelConverter
from langscout.data.options import ReadOptions
from langscout.errors import UserError

ID_NAMES = ("id", "index_id", "sent_id", "sentence_id", "doc_id", "tweet_id", "uid", "_id")

type DocumentId = str | int | float


class Span(NamedTuple):
    """An entity annotated by code-point offsets."""

    start: int
    end: int
    label: str


@dataclass(slots=True)
class Document:
    """A line of text, a table row, a JSON record or a CoNLL sentence, as the file has it.

    At least one of `text` and `words` is set. Labels are read only if they were requested.
    """

    line: int
    text: str | None = None
    words: Sequence[str] | None = None
    id: DocumentId | None = None
    labels: Sequence[str] = ()  # one for each word, or one for the text
    spans: Sequence[Span] | None = None  # replaces `labels` in offset-annotated text
    word_lines: Sequence[int] = ()  # where each word has its own line

    def get_text(self) -> str:
        """Return `text`, or else the words joined by spaces."""
        return " ".join(self.words or ()) if self.text is None else self.text

    def get_word_line(self, index: int) -> int:
        """Return the line number of the word at `index`."""
        return self.word_lines[index] if self.word_lines else self.line


class ReadContext:
    """One pass over one file: what is requested of it, and the warnings so far.

    Args:
        path: The file, or `-` for standard input.
        options: The user's options.
        task: The task that the text is for. Without labels, it only helps to infer the format.
        with_labels: Whether to read labels, which requires `task`.
    """

    def __init__(
        self, path: Path, options: ReadOptions, task: Task | None = None, with_labels: bool = False
    ) -> None:
        self.path = path
        self.options = options
        self.kind = task.kind if task else None
        self.task_name = task.name.casefold() if task else ""
        self.with_labels = with_labels
        self.converter = LabelConverter(task, options.label_map) if task else None
        self.unit = "line"  # what `Document.line` counts: "line", "row" or "record"
        self.is_raw_text = False  # set once the format is known
        self.id_names: tuple[str, ...] = ID_NAMES
        self._warning_counts: Counter[str] = Counter()
        self._first_warning_lines: dict[str, int] = {}

    @property
    def warnings(self) -> list[str]:
        return [
            f"{message}: {count}, first at {self.unit} {self._first_warning_lines[message]}"
            for message, count in self._warning_counts.items()
        ]

    def is_task_label(self, cell: str) -> bool:
        """Return whether `cell` converts to a label of the task."""
        return bool(self.converter and self.converter.convert(cell))

    def add_warning(self, message: str, line: int) -> None:
        """Count one occurrence of `message`."""
        self._warning_counts[message] += 1
        self._first_warning_lines.setdefault(message, line)

    def create_error(self, line: int, message: str) -> UserError:
        """Return an error that names the file and `line`."""
        return UserError(f"{self.path}, {self.unit} {line}: {message}")
