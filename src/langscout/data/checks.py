"""The checks on prepared data: summary tables, and a Great Expectations suite for each."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import great_expectations.expectations as gxe
import pandas as pd

from langscout.core.types import Task
from langscout.data.prepared import read_columns

MAX_LABEL_SHIFT = 0.3  # total variation between the label distributions of train and test
MAX_MENTION_SHIFT = 0.5  # difference between their shares of texts with an @mention
MIN_PARALLEL_SENTENCES = 4

_TARGET_ONLY = "the language has no training data, so it is only a target"
_EMPTY = "{file}: no sentences. List a language that has only test data under `targets_only`."
_LABEL_SHIFT = "{file}: {label_shift:.0%} of its labels would have to change to match training's."
_MENTION_SHIFT = (
    "{file}: the share of texts with an @mention is {mention_shift:.0%} off training's."
)
_MISSING_LABELS = "{file}: no {missing_labels}, so a model trained on it never predicts that."
_UNALIGNED = (
    "{file} is not aligned: it has {sentences} sentences where other languages have {expected}, "
    "and differs first at line or index_id {first_unaligned}."
)


@dataclass(frozen=True)
class Check:
    expectation: Any
    format_messages: Callable[[pd.DataFrame], list[str]]  # takes the failing rows
    is_fatal: bool = True


@dataclass(frozen=True)
class Suite:
    name: str
    table: pd.DataFrame
    checks: list[Check]


class _LabelledTables(NamedTuple):
    files: pd.DataFrame
    sentences: pd.DataFrame
    labels: pd.DataFrame  # each file's distinct labels, with the line of the first occurrence


def build_labelled_suites(
    task: Task, corpora: Mapping[Path, Mapping[str, str]], parse_warnings: Mapping[str, list[str]]
) -> list[Suite]:
    """Build the suites that check a task's files, sentences and labels.

    Args:
        task: The task.
        corpora: For each language's prepared file, the names of the original files by split.
        parse_warnings: The readers' warnings, by the name of the original file.

    Returns:
        Three suites.
    """
    tables = _build_labelled_tables(corpora, parse_warnings)
    file_checks = [
        *_check_range("sentences", 1, None, _EMPTY),
        *_check_range("label_shift", 0, MAX_LABEL_SHIFT, _LABEL_SHIFT, is_fatal=False),
        *_check_range("mention_shift", 0, MAX_MENTION_SHIFT, _MENTION_SHIFT, is_fatal=False),
        _check_membership("missing_labels", [""], _format_rows(_MISSING_LABELS), is_fatal=False),
        _check_membership("warnings", [""], _format_rows("{file}: {warnings}."), is_fatal=False),
    ]
    sentence_checks = [
        *_check_range("words", 1, None, "{file}, line {line}: a sentence without words."),
        Check(
            gxe.ExpectColumnPairValuesToBeEqual(column_A="words", column_B="labels"),
            _format_rows("{file}, line {line}: {words} words but {labels} labels."),
        ),
        _check_membership("in_train", [0], _format_overlaps, is_fatal=False),
    ]
    format_unknown = _format_rows("{file}, line {line}: unknown label {label!r}.")
    label_checks = [_check_membership("label", list(task.labels), format_unknown)]
    return [
        Suite(f"{task.name}_files", tables.files, file_checks),
        Suite(f"{task.name}_sentences", tables.sentences, sentence_checks),
        Suite(f"{task.name}_labels", tables.labels, label_checks),
    ]


def build_parallel_suite(files: Mapping[str, Path]) -> Suite:
    """Build the suite that checks alignment.

    Args:
        files: Each language's prepared file, by the name of its original files.

    Returns:
        A suite that compares each language with the most common set of sentence indices.
    """
    texts = {name: read_columns(path) for name, path in files.items()}
    [(expected, _)] = Counter(tuple(text["index"]) for text in texts.values()).most_common(1)
    rows = []
    for name, text in texts.items():
        unaligned = set(expected).symmetric_difference(text["index"])
        row = {
            "file": name,
            "sentences": len(text["index"]),
            "expected": len(expected),
            "unaligned": len(unaligned),
            "first_unaligned": min(unaligned, default=0),
            "repeated": len(text["text"]) - len(set(text["text"])),
        }
        rows.append(row)
    too_short = f"{{file}}: parallel text needs at least {MIN_PARALLEL_SENTENCES} sentences."
    checks = [
        *_check_range("unaligned", 0, 0, _UNALIGNED),
        *_check_range("sentences", MIN_PARALLEL_SENTENCES, None, too_short),
        *_check_range("repeated", 0, 0, "{file}: {repeated} repeated sentences.", is_fatal=False),
    ]
    return Suite("parallel", pd.DataFrame(rows), checks)


def _build_labelled_tables(
    corpora: Mapping[Path, Mapping[str, str]], parse_warnings: Mapping[str, list[str]]
) -> _LabelledTables:
    file_rows, sentence_rows, label_rows = [], [], []
    train_labels: list[set[str] | None] = []  # for each of `file_rows`
    for path, original_files in corpora.items():
        data = pd.DataFrame(read_columns(path), dtype=object)
        data["text"] = [" ".join(words) for words in data.words]
        train = data[data.split == "train"]
        train_texts = set(train.text)
        for split, file in original_files.items():
            rows = data[data.split == split]
            first_lines: dict[str, int] = {}
            for line, words, labels, text in zip(
                rows.line, rows.words, rows.labels, rows.text, strict=True
            ):
                in_train = split == "test" and text in train_texts
                sentence_rows.append((file, line, len(words), len(labels), int(in_train)))
                for label in labels:
                    first_lines.setdefault(label, line)
            label_rows += [(file, line, label) for label, line in first_lines.items()]
            train_labels.append(set(first_lines) if split == "train" else None)
            is_compared = split == "test" and len(train) > 0 and len(rows) > 0
            shifts = _compute_shifts(train, rows) if is_compared else (0.0, 0.0)
            # A held-out dev split comes from the train file, whose warnings are already listed.
            is_held_out = split == "dev" and file == original_files["train"]
            warnings = [] if is_held_out else parse_warnings[file]
            warnings = warnings if "train" in original_files else [*warnings, _TARGET_ONLY]
            file_rows.append((file, len(rows), *shifts, "; ".join(warnings)))
    columns = ["file", "sentences", "label_shift", "mention_shift", "warnings"]
    files = pd.DataFrame(file_rows, columns=columns)
    all_labels = {label for _, _, label in label_rows}
    files["missing_labels"] = [
        "" if labels is None else ", ".join(sorted(all_labels - labels)) for labels in train_labels
    ]
    return _LabelledTables(
        files,
        pd.DataFrame(sentence_rows, columns=["file", "line", "words", "labels", "in_train"]),
        pd.DataFrame(label_rows, columns=["file", "line", "label"]),
    )


def _compute_shifts(train: pd.DataFrame, test: pd.DataFrame) -> tuple[float, float]:
    """Return the quantities that `MAX_LABEL_SHIFT` and `MAX_MENTION_SHIFT` bound."""
    counts = [pd.Series(Counter(chain.from_iterable(rows.labels))) for rows in (train, test)]
    differences = (counts[0] / counts[0].sum()).sub(counts[1] / counts[1].sum(), fill_value=0)
    mention_shares = [rows.text.str.contains(r"@\w").mean() for rows in (train, test)]
    return differences.abs().sum() / 2, abs(mention_shares[0] - mention_shares[1])


def _format_rows(template: str) -> Callable[[pd.DataFrame], list[str]]:
    return lambda rows: [template.format(**row) for row in rows.to_dict("records")]


def _format_overlaps(rows: pd.DataFrame) -> list[str]:
    return [
        f"{file}: {len(lines)} test sentences also occur in training, first at line {lines.min()}."
        for file, lines in rows.groupby("file").line
    ]


def _get_severity(is_fatal: bool) -> str:
    return "critical" if is_fatal else "warning"


def _check_membership(
    column: str,
    values: list[Any],
    format_messages: Callable[[pd.DataFrame], list[str]],
    is_fatal: bool = True,
) -> Check:
    expectation = gxe.ExpectColumnValuesToBeInSet(
        column=column, value_set=values, severity=_get_severity(is_fatal)
    )
    return Check(expectation, format_messages, is_fatal)


def _check_range(
    column: str, minimum: float, maximum: float | None, template: str, is_fatal: bool = True
) -> list[Check]:
    # Nulls pass a range expectation, so they need an expectation of their own.
    not_null = gxe.ExpectColumnValuesToNotBeNull(column=column)
    in_range = gxe.ExpectColumnValuesToBeBetween(
        column=column, min_value=minimum, max_value=maximum, severity=_get_severity(is_fatal)
    )
    return [
        Check(not_null, _format_rows(f"{{file}}: no {column}.")),
        Check(in_range, _format_rows(template), is_fatal),
    ]
