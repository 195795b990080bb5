"""Label text with a model directory that `train` or `export` wrote."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from langscout.advice.predictions import Entity, Prediction, PredictionRecord
from langscout.core.decoding import decode_label_indices
from langscout.core.devices import Device, use_device
from langscout.core.files import read_json
from langscout.core.metrics import extract_entities
from langscout.core.types import EncoderSpec, Example, Task, TaskKind, TrainConfig
from langscout.data.documents import Document
from langscout.data.options import Format, ReadOptions
from langscout.data.segmentation import Offsets, extract_segments, segment_text
from langscout.data.unlabelled import iter_unlabelled, normalize_text
from langscout.engine.model_types import MAX_LENGTH_KEY
from langscout.errors import UserError
from langscout.execution.model_cache import load_classifier, load_int8_classifier
from langscout.training.export import CONFIG_FILE

if TYPE_CHECKING:
    from langscout.engine.classifier import Classifier

# Documents are labelled in chunks, within which the engine sorts sentences by length.
MAX_CHUNK_DOCUMENTS = 1000
MAX_CHUNK_CHARACTERS = 200_000
SCORE_DECIMALS = 4


def predict(
    model: str | Path,
    file: str | Path,
    format: Format = "auto",
    *,
    text_column: str | None = None,
    sheet: str | None = None,
    device: Device = "auto",
    int8: bool = False,
) -> list[Example]:
    """Label a file. `Labeller` also gives entities, confidence and ids, and streams them.

    Args:
        model: A model directory from `train` or `export`.
        file: The text to label, in any supported format.
        format: Overrides the inferred format of `file`.
        text_column: The name or number of the column with the text.
        sheet: The worksheet of a workbook.
        device: Where the model runs.
        int8: Whether to run the model's linear layers in 8-bit integers.

    Returns:
        The words and labels of each line or record. In a sentence task, the whole text is one word.
    """
    options = ReadOptions(format=format, text_column=text_column, sheet=sheet)
    predictions = Labeller(model, device=device, int8=int8).label_file(file, options)
    return [Example(prediction.words, prediction.labels) for prediction in predictions]


def read_model_task(model: Path) -> Task:
    """Return the task that the `config.json` of the directory `model` describes."""
    try:
        config = read_json(model / CONFIG_FILE)
        architecture, names = config["architectures"][0], config["id2label"]
        labels = tuple(names[str(index)] for index in range(len(names)))
    except OSError, ValueError, LookupError, TypeError:
        architecture = ""
    if not architecture.endswith(("ForTokenClassification", "ForSequenceClassification")):
        raise UserError(f"{model} is not a model directory from `langscout train` or `export`.")
    is_iob2 = len(labels) > 1 and all(re.fullmatch("O|[BI]-.+", label) for label in labels)
    kind: TaskKind = "span" if is_iob2 else "token"
    return Task(model.name, "sentence" if "ForSequence" in architecture else kind, labels)


class Labeller:
    """A model that is loaded on first use and labels any number of texts or files.

    Args:
        model: A model directory from `train` or `export`.
        device: Where the model runs.
        int8: Whether to run the model's linear layers in 8-bit integers.

    Attributes:
        task: The model's kind of task and its labels.
    """

    def __init__(self, model: str | Path, *, device: Device = "auto", int8: bool = False) -> None:
        self.task = read_model_task(Path(model))
        self._directory = Path(model).resolve()
        self._device = device
        self._int8 = int8

    def label_texts(self, texts: Iterable[str]) -> list[PredictionRecord]:
        """Return one record for each of `texts`, as `langscout predict --json` prints it."""
        if isinstance(texts, str):
            raise UserError(f"texts must be a list of strings; got the string {texts[:60]!r}.")
        documents = (Document(number, text) for number, text in enumerate(texts, start=1))
        return [prediction.to_record() for prediction in self._label_documents(documents)]

    def label_file(
        self, file: str | Path, options: ReadOptions | None = None
    ) -> Iterator[Prediction]:
        """Stream a prediction for each line or record of `file`, in constant memory."""
        return self._label_documents(
            iter_unlabelled(Path(file), options or ReadOptions(), self.task)
        )

    @cached_property
    def _classifier(self) -> Classifier:
        # The modification time stands in for a revision, so a rewritten directory is reloaded.
        revision = max(path.stat().st_mtime_ns for path in self._directory.iterdir())
        spec = EncoderSpec(str(self._directory), str(revision))
        with use_device(self._device):
            if self._int8:
                return load_int8_classifier(spec, self.task)
            return load_classifier(spec, self.task)

    def _label_documents(self, documents: Iterable[Document]) -> Iterator[Prediction]:
        label_chunk = self._classify_texts if self.task.kind == "sentence" else self._tag_words
        chunk: list[Document] = []
        character_count = 0
        for document in documents:
            chunk.append(document)
            character_count += len(document.get_text())
            if len(chunk) == MAX_CHUNK_DOCUMENTS or character_count > MAX_CHUNK_CHARACTERS:
                yield from label_chunk(chunk)
                chunk, character_count = [], 0
        if chunk:
            yield from label_chunk(chunk)

    def _decode(
        self, sentences: Sequence[Sequence[str]]
    ) -> Iterator[tuple[list[str], list[float]]]:
        """Yield each sentence's labels and their probabilities."""
        encoder = self._classifier.encoder
        # Release 0.2.0 stored the training window as the tokenizer's limit.
        max_length = getattr(encoder.config, MAX_LENGTH_KEY, encoder.tokenizer.model_max_length)
        config = TrainConfig(max_length=max_length)
        for probabilities in self._classifier.predict_probabilities(sentences, config):
            indices = decode_label_indices(probabilities, self.task)
            scores = probabilities[np.arange(len(indices)), indices].astype(float)
            yield [self.task.labels[i] for i in indices], scores.round(SCORE_DECIMALS).tolist()

    def _classify_texts(self, documents: Sequence[Document]) -> Iterator[Prediction]:
        texts = [(normalize_text(document),) for document in documents]
        for document, text, (labels, scores) in zip(
            documents, texts, self._decode(texts), strict=True
        ):
            yield Prediction("sentence", document.id, text[0], text, tuple(labels), scores)

    def _tag_words(self, documents: Sequence[Document]) -> Iterator[Prediction]:
        segmented = list(map(_segment_document, documents))
        words = [[extract_segments(text, x) for x in sentences] for text, sentences in segmented]
        decoded = self._decode(list(chain.from_iterable(words)))
        for document, (text, sentences), sentence_words in zip(
            documents, segmented, words, strict=True
        ):
            results = [next(decoded) for _ in sentences]
            labels = [sentence_labels for sentence_labels, _ in results]
            scores = [score for _, sentence_scores in results for score in sentence_scores]
            offsets = list(chain.from_iterable(sentences))
            yield Prediction(
                self.task.kind,
                document.id,
                text,
                tuple(chain.from_iterable(sentence_words)),
                tuple(chain.from_iterable(labels)),
                scores,
                offsets,
                list(accumulate(map(len, sentences))),
                self._locate_entities(text, offsets, labels, scores),
            )

    def _locate_entities(
        self, text: str, offsets: list[Offsets], tags: list[list[str]], scores: list[float]
    ) -> list[Entity]:
        if self.task.kind != "span" or not offsets:
            return []
        types = sorted({label[2:] for label in self.task.labels if label != "O"})
        entities = []
        for first, last, type_index in np.transpose(extract_entities(tags, types)).tolist():
            start, end = offsets[first][0], offsets[last - 1][1]
            score = round(sum(scores[first:last]) / (last - first), SCORE_DECIMALS)
            entities.append(
                Entity(
                    start=start, end=end, text=text[start:end], label=types[type_index], score=score
                )
            )
        return entities


def _segment_document(document: Document) -> tuple[str, list[list[Offsets]]]:
    """Return a document's text, and the offsets into it of each sentence's words."""
    if document.words is None:
        return document.get_text(), segment_text(document.get_text())
    text = document.get_text()
    if (offsets := _locate_words(text, document.words)) is None:
        text = " ".join(document.words)  # the file's text does not spell its words
        ends = accumulate(len(word) + 1 for word in document.words)
        offsets = [(end - 1 - len(x), end - 1) for x, end in zip(document.words, ends, strict=True)]
    return text, [offsets] if offsets else []


def _locate_words(text: str, words: Sequence[str]) -> list[Offsets] | None:
    offsets, end = [], 0
    for word in words:
        start = text.find(word, end)
        if start < 0 or text[end:start].strip():
            return None
        offsets.append((start, end := start + len(word)))
    return offsets
