"""Read the text of a file of any supported format. Labels are ignored."""

import logging
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from langscout.core.types import Task
from langscout.data.documents import Document, ReadContext
from langscout.data.formats import iter_documents
from langscout.data.options import DEFAULT_OPTIONS, ReadOptions
from langscout.data.segmentation import extract_segments, segment_text, split_sentences
from langscout.errors import UserError

log = logging.getLogger(__name__)
# Stands for any task on whole texts, in which a line with one word is not a CoNLL token.
ANY_TEXT_TASK = Task("text", "sentence", ())


def iter_unlabelled(
    path: Path, options: ReadOptions = DEFAULT_OPTIONS, task: Task | None = None
) -> Iterator[Document]:
    """Stream a file's documents, with their text as the file has it.

    Args:
        path: The file, or `-` for standard input.
        options: The user's options.
        task: Helps to infer the format. For a sentence task, a line with one word is a text.

    Raises:
        UserError: If the file holds no document.
    """
    context, document = ReadContext(path, options, task), None
    for document in iter_documents(context):
        yield document
    for warning in context.warnings:
        log.warning("warning: %s: %s", path, warning)
    if document is None:
        raise UserError(f"{path} has no text.")


def read_texts(path: Path, options: ReadOptions = DEFAULT_OPTIONS) -> list[str]:
    """Return the non-empty text of each line or record in NFC, without splitting it."""
    texts = map(normalize_text, iter_unlabelled(path, options, ANY_TEXT_TASK))
    return list(filter(None, texts))


def read_sentences(path: Path, options: ReadOptions = DEFAULT_OPTIONS) -> list[str]:
    """Return a file's sentences in NFC. Tokenized words are joined, and raw text is split."""
    sentences: list[str] = []
    for document in iter_unlabelled(path, options):
        if document.words is None:
            sentences += split_sentences(document.get_text())
        elif document.words:
            sentences.append(unicodedata.normalize("NFC", " ".join(document.words)))
    return sentences


def read_tokenized_sentences(
    path: Path, options: ReadOptions = DEFAULT_OPTIONS
) -> list[tuple[str, ...]]:
    """Return the NFC words of each sentence: the file's own, or those of segmented raw text."""
    sentences: list[tuple[str, ...]] = []
    for document in iter_unlabelled(path, options):
        if document.words is None:
            text = document.get_text()
            sentences += (extract_segments(text, words) for words in segment_text(text))
        elif document.words:
            sentences.append(tuple(unicodedata.normalize("NFC", word) for word in document.words))
    return sentences


def normalize_text(document: Document) -> str:
    """Return a document's whole text in NFC, without surrounding whitespace."""
    return unicodedata.normalize("NFC", document.get_text().strip())
