"""Read the target's data for `train`: raw text, parallel text and the user's labels."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from langscout.advice.request import Request, list_catalogued_languages
from langscout.core.languages import get_base_language, identify_language
from langscout.core.recipes import Words
from langscout.core.types import Example
from langscout.data.catalogue import find_parallel_corpus, list_datasets, read_parallel_text
from langscout.data.options import ReadOptions
from langscout.data.parallel import read_aligned_lines, require_aligned
from langscout.data.readers import read_labelled
from langscout.data.unlabelled import read_texts, read_tokenized_sentences
from langscout.errors import UserError
from langscout.training.recipe_data import ParallelText, SourceReader, TargetText

MIN_LABELLED_SENTENCES = 5
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingInputs:
    """The data of a label-free recipe, and a description of each text for the model card."""

    reader: SourceReader
    target: TargetText
    text_origin: str
    parallel_origin: str


def read_training_inputs(
    request: Request,
    text: Path | None,
    parallel: Mapping[str, ParallelText],
    parallel_names: Sequence[str],
    commercial: bool,
    options: ReadOptions,
) -> TrainingInputs:
    """Read the target's unlabelled text, and prepare to read the sources.

    Args:
        request: The task, the target and the candidates.
        text: The user's raw text. Without it, the words of the target's train split are used.
        parallel: The result of `read_user_parallel_text`. It replaces the catalogue's text.
        parallel_names: The names of the files that `parallel` came from.
        commercial: Whether to use only the corpora whose licence allows commercial use.
        options: How to read `text`.
    """
    workspace, task, target = request.workspace, request.task, request.target
    sentences, held_out, text_origin = _read_catalogued_words(request, text is None, commercial)
    if text is not None and task.kind == "sentence":
        sentences, text_origin = [(line,) for line in read_texts(text, options)], text.name
    elif text is not None:
        sentences, text_origin = read_tokenized_sentences(text, options), text.name

    corpus = find_parallel_corpus(workspace, target)
    is_allowed = corpus is not None and (corpus.commercial or not commercial)

    def read_parallel(language: str) -> ParallelText | None:
        if parallel or not is_allowed:
            return parallel.get(language)
        return read_parallel_text(workspace, language, like=target)

    reader = SourceReader(
        lambda name, split: request.sources[name].read(task, split),
        lambda name: request.sources[name].get_labels(task),
        lambda name: read_parallel(request.sources[name].language),
    )
    parallel_origin = ", ".join(parallel_names) or (corpus.credit if corpus else "")
    target_text = TargetText(sentences, read_parallel(target) or {}, held_out)
    return TrainingInputs(reader, target_text, text_origin, parallel_origin)


def read_user_parallel_text(
    request: Request, files: Mapping[str, Path], options: ReadOptions
) -> dict[str, ParallelText]:
    """Return the line-aligned `files` of `--parallel` by language code.

    Raises:
        UserError: If the files are not aligned, or are not for the target and some candidates.
    """
    languages = {dataset.language for dataset in request.sources.values()}
    known = list_catalogued_languages(request.workspace) | languages
    paths = {identify_language(name, known): path for name, path in files.items()}
    if len(paths) < len(files):
        raise UserError(f"--parallel names one language twice among {', '.join(files)}.")
    if files and (request.target not in paths or len(paths) < 2):
        raise UserError(
            f"--parallel needs a file for the target, {request.target}, and one for each source; "
            f"got {', '.join(paths)}."
        )
    if unknown := paths.keys() - languages - {request.target}:
        raise UserError(
            f"--parallel names {min(unknown)}, which is not a candidate source for "
            f"{request.task.name}. Remove it, or give its labels with --corpus."
        )
    texts = {language: read_aligned_lines(path, options) for language, path in paths.items()}
    if texts:
        require_aligned({str(paths[language]): lines for language, lines in texts.items()})
    return dict(texts)


def read_target_labels(request: Request, path: Path, options: ReadOptions) -> list[Example]:
    """Return the examples of `--labels`.

    Raises:
        UserError: If the file has too few distinct sentences to hold some out.
    """
    label_map = request.workspace.params.get_label_map(request.task.name, path)
    examples = read_labelled(path, request.task, label_map, options=options).examples
    if (count := len({example.words for example in examples})) < MIN_LABELLED_SENTENCES:
        raise UserError(
            f"--labels needs at least {MIN_LABELLED_SENTENCES} distinct sentences; "
            f"{path} has {count}."
        )
    return examples


def _read_catalogued_words(
    request: Request, needs_text: bool, commercial: bool
) -> tuple[list[Words], list[Words], str]:
    """Return the words of the target's train split, those of its dev and test splits, and a credit.

    The labels are discarded here. Nothing is read that neither result needs.
    """
    sentences: list[Words] = []
    held_out: list[Words] = []
    origin = ""
    for dataset in list_datasets(request.workspace, request.task.name).values():
        if get_base_language(dataset.language) != get_base_language(request.target):
            continue
        if not needs_text and not dataset.is_translated:
            continue
        splits = ("test", "dev", "train") if dataset.is_trainable else ("test",)
        try:
            words = {x: [e.words for e in dataset.read(request.task, x)] for x in splits}
        except UserError as error:
            if dataset.is_translated:  # without its test split, the parallel text could contain it
                raise
            log.info("The words of %s are not used as raw text: %s", dataset.name, error)
            continue
        held_out += [*words["test"], *words.get("dev", [])]
        is_usable = dataset.language == request.target and (dataset.is_commercial or not commercial)
        if needs_text and is_usable and not sentences and "train" in words:
            sentences, origin = (
                words["train"],
                f"the train split, without labels, of {dataset.credit}",
            )
    return sentences, held_out, origin
