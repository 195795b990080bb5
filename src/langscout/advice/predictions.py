"""The result of labelling one line or record, and its output formats."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TypedDict

from langscout.core.tables import escape_formula
from langscout.core.types import TaskKind
from langscout.data.documents import DocumentId
from langscout.data.segmentation import Offsets
from langscout.errors import UserError

# These extensions name a format that is not written. Any other unknown one gets CoNLL.
_UNSUPPORTED_SUFFIXES = (
    *(".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".arrow", ".xml", ".html", ".yaml", ".yml"),
    *(".docx", ".pdf", ".spacy", ".gz", ".bz2", ".xz", ".zst", ".zip"),
)
_CELL_SEPARATOR = re.compile(r"[\t\r\n]")


class Entity(TypedDict):
    start: int  # code-point offsets into the record's text
    end: int
    text: str
    label: str
    score: float  # the mean of its words' scores


class Sentence(TypedDict):
    start: int
    end: int


class PredictionRecord(TypedDict, total=False):
    """One record of `predict --json`. Its keys depend on the kind of task."""

    id: DocumentId
    text: str
    label: str
    score: float
    words: list[str]
    labels: list[str]
    scores: list[float]
    sentences: list[Sentence]
    entities: list[Entity]


@dataclass(frozen=True)
class Prediction:
    """The labels of one line or record. In a sentence task, the whole text is one word."""

    kind: TaskKind
    id: DocumentId | None
    text: str
    words: tuple[str, ...]
    labels: tuple[str, ...]
    scores: Sequence[float]  # each label's probability
    offsets: Sequence[Offsets] = ()  # of each word in `text`
    sentence_ends: Sequence[int] = ()  # exclusive word indices
    entities: Sequence[Entity] = ()

    def get_sentence_ranges(self) -> list[range]:
        """Return the word indices of each sentence."""
        return [range(start, end) for start, end in pairwise([0, *self.sentence_ends])]

    def to_record(self) -> PredictionRecord:
        """Return the JSON record. It has an `id` only if the input has one."""
        record = PredictionRecord() if self.id is None else PredictionRecord(id=self.id)
        record["text"] = self.text
        if self.kind == "sentence":
            return record | {"label": self.labels[0], "score": self.scores[0]}
        record["words"], record["labels"] = list(self.words), list(self.labels)
        record["scores"] = list(self.scores)
        record["sentences"] = [
            Sentence(start=self.offsets[indices[0]][0], end=self.offsets[indices[-1]][1])
            for indices in self.get_sentence_ranges()
        ]
        if self.kind == "span":
            record["entities"] = list(self.entities)
        return record


type Formatter = Callable[[int, Prediction], str]  # from a prediction and its index to text


@dataclass(frozen=True)
class OutputFormat:
    format_prediction: Formatter
    ending: str = ""


def _format_json_line(index: int, prediction: Prediction) -> str:
    return json.dumps(prediction.to_record(), ensure_ascii=False) + "\n"


def _format_json_item(index: int, prediction: Prediction) -> str:
    return (", " if index else "[") + json.dumps(prediction.to_record())


def _format_conll(index: int, prediction: Prediction) -> str:
    words, labels = _get_single_line_words(prediction), prediction.labels
    sentences = prediction.get_sentence_ranges()
    return "".join("".join(f"{words[i]}\t{labels[i]}\n" for i in x) + "\n" for x in sentences)


def _format_conllu(index: int, prediction: Prediction) -> str:
    words = _get_single_line_words(prediction)
    lines: list[str] = []
    sentences = prediction.get_sentence_ranges()
    for sentence_number, indices in enumerate(sentences, start=1):
        identifier = index + 1 if prediction.id is None else prediction.id
        suffix = f"-{sentence_number}" if len(sentences) > 1 else ""
        text = prediction.text[
            prediction.offsets[indices[0]][0] : prediction.offsets[indices[-1]][1]
        ]
        lines += (
            _CELL_SEPARATOR.sub(" ", x)
            for x in (f"# sent_id = {identifier}{suffix}", f"# text = {text}")
        )
        for number, i in enumerate(indices, start=1):
            label = prediction.labels[i]
            upos, attributes = ("_", [f"NER={label}"]) if prediction.kind == "span" else (label, [])
            if i + 1 in indices and prediction.offsets[i][1] == prediction.offsets[i + 1][0]:
                attributes.append("SpaceAfter=No")
            misc = "|".join(attributes) or "_"
            lines.append("\t".join([str(number), words[i] or "_", "_", upos, *"_____", misc]))
        lines.append("")
    return "".join(line + "\n" for line in lines)


def _get_single_line_words(prediction: Prediction) -> list[str]:
    return [_CELL_SEPARATOR.sub(" ", word) for word in prediction.words]


def _iter_table_rows(index: int, prediction: Prediction) -> Iterator[Sequence[object]]:
    identifier = "" if prediction.id is None else prediction.id
    if prediction.kind == "sentence":
        if not index:
            yield "id", "text", "label", "score"
        yield identifier, prediction.text, prediction.labels[0], prediction.scores[0]
        return
    if not index:
        yield "id", "sentence_id", "word", "label", "score"
    for number, indices in enumerate(prediction.get_sentence_ranges(), start=1):
        for i in indices:
            word, label, score = prediction.words[i], prediction.labels[i], prediction.scores[i]
            yield identifier, f"r{index + 1}s{number}", word, label, score


def _create_table_format(delimiter: str) -> OutputFormat:
    def format_rows(index: int, prediction: Prediction) -> str:
        buffer = io.StringIO()
        csv.writer(buffer, delimiter=delimiter, lineterminator="\n").writerows(
            [escape_formula(cell) if isinstance(cell, str) else cell for cell in row]
            for row in _iter_table_rows(index, prediction)
        )
        return buffer.getvalue()

    return OutputFormat(format_rows)


JSON_ARRAY = OutputFormat(_format_json_item, "]\n")


def select_output_format(path: Path | None, kind: TaskKind) -> OutputFormat:
    """Select the format that a file's extension names.

    Args:
        path: The output file, or `None` for standard output.
        kind: The kind of task.

    Returns:
        The format. The default is JSON Lines for a sentence task, and otherwise CoNLL.
    """
    json_lines = OutputFormat(_format_json_line)
    formats = {".jsonl": json_lines, ".ndjson": json_lines, ".json": JSON_ARRAY}
    formats[".csv"] = _create_table_format(",")
    if kind == "sentence":
        formats[".tsv"] = _create_table_format("\t")
    else:
        formats[".conll"] = formats[".tsv"] = OutputFormat(_format_conll)
        formats[".conllu"] = OutputFormat(_format_conllu)
    if path is None:
        return formats[".jsonl" if kind == "sentence" else ".conll"]
    if (suffix := path.suffix.lower()) in formats:
        return formats[suffix]
    if kind == "sentence" or suffix in _UNSUPPORTED_SUFFIXES:
        raise UserError(f"--out must end in one of {', '.join(formats)}; got {path}.")
    return formats[".conll"]
