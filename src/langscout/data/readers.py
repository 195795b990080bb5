"""Read labelled sentences from a file of any supported format."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from langscout.core.types import Example, Task
from langscout.data.documents import Document, ReadContext
from langscout.data.formats import iter_documents
from langscout.data.labels import LabelConverter, convert_to_iob2
from langscout.data.options import DEFAULT_OPTIONS, ReadOptions
from langscout.data.spans import tag_text

_normalize = partial(unicodedata.normalize, "NFC")


@dataclass
class LabelledData:
    examples: list[Example] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)  # where each example starts
    warnings: list[str] = field(default_factory=list)


def read_labelled(
    path: Path,
    task: Task,
    label_map: Mapping[str, str] | None = None,
    *,
    options: ReadOptions = DEFAULT_OPTIONS,
) -> LabelledData:
    """Read a whole labelled file.

    Args:
        path: The file, or `-` for standard input.
        task: Determines the valid labels, and whether they belong to words or to texts.
        label_map: The corpus's own label map, which `options.label_map` overrides.
        options: The user's options.

    Returns:
        Examples with text in NFC, labels in the task's spelling, and entities in IOB2.
    """
    reader = LabelledReader(path, task, options.with_default_label_map(label_map or {}))
    data = LabelledData()
    for line, example in reader:
        data.lines.append(line)
        data.examples.append(example)
    data.warnings = reader.context.warnings
    return data


class LabelledReader:
    """Streams the line number and the example of each sentence, in constant memory."""

    def __init__(self, path: Path, task: Task, options: ReadOptions) -> None:
        self.context = ReadContext(path, options, task, with_labels=True)
        self._kind = task.kind
        self._converter = LabelConverter(task, options.label_map)
        self._converted_labels: dict[str, str] = {}

    def __iter__(self) -> Iterator[tuple[int, Example]]:
        for document in iter_documents(self.context):
            if document.spans is not None:
                tags = self._convert_labels([span.label for span in document.spans], document)
                spans = [
                    span._replace(label=tag[2:])
                    for span, tag in zip(document.spans, tags, strict=True)
                    if tag != "O"
                ]
                for example in tag_text(document.get_text(), spans, document.line, self.context):
                    yield document.line, example
            elif document.labels:
                yield document.line, self._create_example(document)

    def _create_example(self, document: Document) -> Example:
        is_text = self._kind == "sentence"
        words = [document.get_text().strip()] if is_text else document.words or ()
        labels = self._convert_labels(document.labels, document)
        if "" in words:
            for index in (index for index, word in enumerate(words) if not word):
                message = "labels without text, which is read as the unknown token"
                self.context.add_warning(message, document.get_word_line(index))
        if self._kind == "span":
            labels, repaired_indices = convert_to_iob2(labels)
            for index in repaired_indices:
                message = "entities that open with I-, which is read as B-"
                self.context.add_warning(message, document.get_word_line(index))
        is_normalized = unicodedata.is_normalized("NFC", " ".join(words))
        return Example(tuple(words if is_normalized else map(_normalize, words)), tuple(labels))

    def _convert_labels(self, file_labels: Sequence[str], document: Document) -> list[str]:
        cache = self._converted_labels
        try:
            return [cache[file_label] for file_label in file_labels]
        except KeyError:
            for index, file_label in enumerate(file_labels):
                if (label := self._converter.convert(file_label)) is None:
                    message = self._converter.describe_unknown(file_label)
                    line = document.get_word_line(index)
                    raise self.context.create_error(line, message) from None
                cache[file_label] = label
        return [cache[file_label] for file_label in file_labels]
