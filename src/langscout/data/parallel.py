"""Read parallel text: aligned lines or records, SIB-200's tables, or FLORES-200's archive."""

import tarfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from langscout.core.text_files import MAX_FILE_BYTES
from langscout.data.documents import ReadContext
from langscout.data.formats import iter_documents
from langscout.data.options import DEFAULT_OPTIONS, ReadOptions
from langscout.data.unlabelled import ANY_TEXT_TASK, normalize_text
from langscout.errors import UserError

Sentences = dict[int, str]  # by the number that translations share


def read_parallel(
    files: Sequence[Path], indexed: bool, options: ReadOptions = DEFAULT_OPTIONS
) -> Sentences:
    """Read one language's side of a parallel corpus.

    Args:
        files: One file, or several if `indexed` is set.
        indexed: Whether records are aligned by their `index_id`, and not by position.
        options: The user's options.

    Returns:
        The NFC sentences, in the order of their numbers.
    """
    if indexed:
        return _read_indexed(files, options)
    if len(files) > 1:
        raise UserError(f"{files[0]}: parallel text in several files needs `indexed: true`.")
    return read_aligned_lines(files[0], options)


def read_aligned_lines(path: Path, options: ReadOptions = DEFAULT_OPTIONS) -> Sentences:
    """Return the NFC text of each line or record, numbered from 1.

    A blank sentence is an error, because dropping it could misalign all that follow.
    """
    context = ReadContext(path, options, ANY_TEXT_TASK)
    message = "blank, but parallel text needs a sentence a line."
    sentences: Sentences = {}
    blank_line = None
    for number, document in enumerate(iter_documents(context), start=1):
        if context.is_raw_text and document.line != number:
            raise context.create_error(number, message)
        if not (text := normalize_text(document)):
            blank_line = blank_line or document.line
        elif blank_line:
            raise context.create_error(blank_line, message)
        else:
            sentences[number] = text
    if not sentences:
        raise context.create_error(1, message)
    return sentences


def _read_indexed(paths: Iterable[Path], options: ReadOptions) -> Sentences:
    sentences: Sentences = {}
    for path in paths:
        context = ReadContext(path, options, ANY_TEXT_TASK)
        context.id_names = ("index_id",)
        for document in iter_documents(context):
            index, text = str(document.id).strip(), normalize_text(document)
            if not index.isdecimal() or int(index) in sentences or not text:
                message = f"needs text, and a unique integer index_id; got {document.id!r}."
                raise context.create_error(document.line, message)
            sentences[int(index)] = text
    return dict(sorted(sentences.items()))


def extract_members(archive: Path, members: Sequence[str], directory: Path) -> None:
    """Write the named `members` of a tar archive to `directory`.

    Output paths come from `members`, never from the archive.
    """
    missing = set(members)
    with tarfile.open(archive) as tar:
        for member in tar:
            name = member.name.removeprefix("./")
            if name in missing and member.isfile() and member.size <= MAX_FILE_BYTES:
                content = tar.extractfile(member)
                assert content is not None
                (directory / name).parent.mkdir(parents=True, exist_ok=True)
                (directory / name).write_bytes(content.read())
                missing.remove(name)
    if missing:
        raise UserError(f"{archive} has no {', '.join(sorted(missing))}.")


def require_aligned(corpus: Mapping[str, Sentences]) -> None:
    """Raise `UserError` unless all files have the same sentence numbers.

    Args:
        corpus: Maps each file's name to its sentences.
    """
    (first_name, expected), *others = corpus.items()
    for name, sentences in others:
        if len(sentences) != len(expected):
            raise UserError(
                f"Parallel text is not aligned: {first_name} has {len(expected)} sentences, and "
                f"{name} has {len(sentences)}."
            )
        if unmatched := sentences.keys() - expected.keys():
            raise UserError(
                f"Parallel text is not aligned: {name} has index_id {min(unmatched)}, and "
                f"{first_name} does not."
            )
