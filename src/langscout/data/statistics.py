"""Count the sentences, tokens and labels of a labelled file."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from langscout.core.types import Task
from langscout.data.options import ReadOptions
from langscout.data.readers import LabelledReader
from langscout.errors import UserError


@dataclass(frozen=True)
class FileStatistics:
    """The result of `langscout check`. The field names are its JSON keys."""

    sentences: int
    tokens: int
    labels: dict[str, int]
    warnings: list[str]


def compute_file_statistics(path: Path, task: Task, options: ReadOptions) -> FileStatistics:
    """Read a labelled file in constant memory.

    Args:
        path: The file, or `-` for standard input.
        task: Determines the valid labels.
        options: The user's options.

    Returns:
        The counts. Span labels are counted as IOB2, and a text's tokens are separated by spaces.
    """
    reader = LabelledReader(path, task, options)
    sentence_count = token_count = 0
    label_counts: Counter[str] = Counter()
    for _, (words, labels) in reader:
        sentence_count += 1
        token_count += len(words[0].split() if task.kind == "sentence" else words)
        label_counts.update(labels)
    if not sentence_count:
        raise UserError("; ".join([f"{path}: no sentences", *reader.context.warnings]) + ".")
    counts = {label: label_counts[label] for label in task.labels if label_counts[label]}
    return FileStatistics(sentence_count, token_count, counts, reader.context.warnings)
