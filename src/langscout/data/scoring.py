"""Score predicted labels against gold labels, with a bootstrap interval."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched

import numpy as np

from langscout.core.metrics import compute_score_from_counts, count_label_matches
from langscout.core.tables import unescape_formula
from langscout.core.types import Example, LabelSequences, Task
from langscout.data.readers import LabelledReader
from langscout.data.segmentation import remove_separators
from langscout.errors import UserError

METRIC_NAMES = {"span": "entity_f1", "token": "accuracy", "sentence": "macro_f1"}
RESAMPLE_COUNT = 1000
# The bootstrap resamples sentences, or in larger files so many interleaved groups of sentences.
MAX_GROUP_COUNT = 2000

type LabelPair = tuple[Sequence[str], Sequence[str]]  # one sentence's gold and predicted labels


@dataclass(frozen=True)
class LabelScore:
    precision: float
    recall: float
    f1: float
    support: int  # occurrences in the gold labels


@dataclass(frozen=True)
class ScoreReport:
    """The result of `langscout score`. The field names are its JSON keys."""

    score: float
    metric: str
    low: float  # the 95% percentile bootstrap interval
    high: float
    per_label: dict[str, LabelScore]  # by entity type for a span task
    warnings: list[str]


def score_files(gold: LabelledReader, predicted: LabelledReader, task: Task) -> ScoreReport:
    """Score two files that hold the same text in the same order, in constant memory.

    Args:
        gold: Reads the true labels.
        predicted: Reads the predicted labels.
        task: Determines the metric.

    Returns:
        The scores, with the warnings of both readers.
    """
    report = _score_pairs(task, _align_sentences(gold, predicted, task))
    contexts = gold.context, predicted.context
    warnings = [f"{x.path}: {warning}" for x in contexts for warning in x.warnings]
    return replace(report, warnings=report.warnings + warnings)


def score_labels(task: Task, gold: LabelSequences, predicted: LabelSequences) -> ScoreReport:
    """Return the scores of `predicted` against `gold`, which hold at least one sentence."""
    return _score_pairs(task, zip(gold, predicted, strict=True))


def _score_pairs(task: Task, pairs: Iterable[LabelPair]) -> ScoreReport:
    labels = count_label_matches(task, [], []).labels
    # [groups, (true positives, gold, predicted), labels]
    group_counts: np.ndarray = np.zeros((0, 3, len(labels)))
    for batch in batched(pairs, MAX_GROUP_COUNT, strict=False):
        counts = np.stack(count_label_matches(task, *zip(*batch, strict=True))[1:], axis=1)
        if not len(group_counts):
            group_counts = np.zeros(counts.shape)
        group_counts[: len(counts)] += counts

    group_count = len(group_counts)
    weights = np.random.default_rng(0).multinomial(
        group_count, np.full(group_count, 1 / group_count), RESAMPLE_COUNT
    )
    resampled = np.tensordot(weights.astype(float), group_counts, axes=1).swapaxes(0, 1)
    low, high = np.quantile(compute_score_from_counts(task, *resampled), [0.025, 0.975]).tolist()
    totals = group_counts.sum(axis=0)
    per_label = {
        label: LabelScore(
            precision=matches / max(predicted, 1),
            recall=matches / max(gold, 1),
            f1=2 * matches / max(gold + predicted, 1),
            support=int(gold),
        )
        for label, (matches, gold, predicted) in zip(labels, totals.T.tolist(), strict=True)
    }
    absent_labels = [label for label, result in per_label.items() if not result.support]
    warnings = [_describe_absent_labels(task, absent_labels)] if absent_labels else []
    score = float(compute_score_from_counts(task, *totals))
    return ScoreReport(score, METRIC_NAMES[task.kind], low, high, per_label, warnings)


def _describe_absent_labels(task: Task, labels: Sequence[str]) -> str:
    message = f"{', '.join(labels)}: absent from the gold labels"
    if task.kind == "sentence":
        max_score = 1 - len(labels) / len(task.labels)
        return f"{message}, and counted as 0, so macro F1 is at most {max_score:.4f}."
    if task.kind == "span":
        label_map = ",".join(f"{label}=O" for label in labels)
        return f"{message}, so any such prediction is an error. --label-map {label_map} drops them."
    return f"{message}."


def _align_sentences(
    gold: LabelledReader, predicted: LabelledReader, task: Task
) -> Iterator[LabelPair]:
    """Yield the labels of the same text in both files, which may be segmented differently."""
    readers, streams = (gold, predicted), (iter(gold), iter(predicted))
    sentence_counts = [0, 0]

    def read_sentence(side: int) -> tuple[int, Example] | None:
        sentence = next(streams[side], None)
        sentence_counts[side] += sentence is not None
        return sentence

    while True:
        gold_sentence, predicted_sentence = read_sentence(0), read_sentence(1)
        if gold_sentence is None or predicted_sentence is None:
            break
        (gold_line, expected), (predicted_line, actual) = gold_sentence, predicted_sentence
        examples = [expected, actual]
        # Extend the shorter side until both end at the same character.
        while examples[0].words != examples[1].words:
            texts = ["".join(map(_get_characters, example.words)) for example in examples]
            if texts[0] == texts[1] and (task.kind != "token" or _have_same_words(*examples)):
                break
            side = len(texts[1]) < len(texts[0])
            is_prefix = texts[0] != texts[1] and texts[not side].startswith(texts[side])
            if task.kind == "sentence" or not is_prefix or not (sentence := read_sentence(side)):
                raise predicted.context.create_error(
                    predicted_line,
                    f"this sentence does not have the words of the one at {gold.context.unit} "
                    f"{gold_line} of {gold.context.path}.",
                )
            (words, labels), following = examples[side], sentence[1]
            examples[side] = Example(words + following.words, labels + following.labels)
        if task.kind == "span" and examples[0].words != examples[1].words:
            message = "sentences whose words differ from the gold file's, compared by characters"
            predicted.context.add_warning(message, predicted_line)
            yield _tag_characters(examples[0]), _tag_characters(examples[1])
        else:
            yield examples[0].labels, examples[1].labels

    if gold_sentence or predicted_sentence or not sentence_counts[0]:
        descriptions = (
            f"{reader.context.path} has {count + sum(1 for _ in stream) or 'no'} sentences"
            for reader, stream, count in zip(readers, streams, sentence_counts, strict=True)
        )
        raise UserError(", and ".join(descriptions) + ".")


def _get_characters(word: str) -> str:
    """Return the characters that survive segmentation and a round trip through a CSV file."""
    return remove_separators(unescape_formula(word))


def _have_same_words(first: Example, second: Example) -> bool:
    return list(map(_get_characters, first.words)) == list(map(_get_characters, second.words))


def _tag_characters(example: Example) -> list[str]:
    tags = []
    for word, tag in zip(example.words, example.labels, strict=True):
        if length := len(_get_characters(word)):
            tags += [tag] + [tag if tag == "O" else f"I{tag[1:]}"] * (length - 1)
    return tags
