"""Assemble a recipe's input from a ranking and from corpora, for `train` and the study alike."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from langscout.core.recipes import Recipe, RecipeData, RecipeSource, Words
from langscout.core.types import Example, Task
from langscout.data.sampling import sample_items
from langscout.data.segmentation import split_words

DEV_SENTENCE_COUNT = 80  # over all sources; the dev score only monitors training
MAX_TEXT_SENTENCES = 50_000
MAX_PARALLEL_SENTENCES = 3000  # alignment holds all word pairs in memory
MAX_PARALLEL_WORDS = 120  # in a sentence, for the same reason

ParallelText = Mapping[int, str]  # by the index that translations share


class SourceReader(NamedTuple):
    """Access to the candidates' data. Each function takes a source's name first."""

    read_split: Callable[[str, str], Sequence[Example]]  # the split is "train" or "dev"
    get_labels: Callable[[str], tuple[str, ...]]  # the task's labels that the source annotates
    read_parallel: Callable[[str], ParallelText | None]


class TargetText(NamedTuple):
    """The target's unlabelled text.

    Attributes:
        text: Sentences from the task's domain. For a sentence task, each has one "word".
        parallel: Sentences that the sources' parallel text translates.
        held_out: The target's dev and test sentences, which are removed from the other two.
    """

    text: Sequence[Words]
    parallel: ParallelText
    held_out: Iterable[Words] = ()


def build_recipe_data(
    recipe: Recipe,
    task: Task,
    shares: Mapping[str, float],
    reader: SourceReader,
    target: TargetText,
) -> RecipeData:
    """Read what the label-free stages of `recipe` need.

    Args:
        recipe: The sources' parallel text is read only if it has a `project` stage for `task`.
        task: The task.
        shares: The sources to use, from `compute_recipe_shares`.
        reader: Reads the sources.
        target: The target's text.
    """
    held_out = set(map(_get_sentence_key, target.held_out))
    text = [words for words in target.text if _get_sentence_key(words) not in held_out]
    parallel = {index: _split_sentence(task, line) for index, line in target.parallel.items()}
    indices = [
        index
        for index, words in parallel.items()
        if 0 < len(words) <= MAX_PARALLEL_WORDS and _get_sentence_key(words) not in held_out
    ]
    indices = sample_items(indices, MAX_PARALLEL_SENTENCES, 0)
    can_project = any(x.name == "project" and task.kind in x.kinds for x in recipe.stages)

    def read_source(name: str, share: float) -> RecipeSource:
        dev = sample_items(reader.read_split(name, "dev"), math.ceil(share * DEV_SENTENCE_COUNT), 0)
        lines = (reader.read_parallel(name) if can_project and indices else None) or {}
        translations = [split_words(lines.get(i, ""))[:MAX_PARALLEL_WORDS] for i in indices]
        train, labels = reader.read_split(name, "train"), reader.get_labels(name)
        return RecipeSource(train, dev, share, labels, translations if any(translations) else ())

    return RecipeData(
        [read_source(name, share) for name, share in shares.items()],
        sample_items(text, MAX_TEXT_SENTENCES, 0),
        [parallel[index] for index in indices],
    )


def _split_sentence(task: Task, line: str) -> Words:
    return (line,) if task.kind == "sentence" else split_words(line)


def _get_sentence_key(words: Words) -> str:
    """Return the sentence without spaces or case, so that tokenization does not matter."""
    return "".join("".join(words).split()).casefold()
