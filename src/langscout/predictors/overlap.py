"""The overlap of two texts' subwords under the encoder's tokenizer, and the training size."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from langscout.core.hashing import hash_value
from langscout.execution.model_cache import load_encoder
from langscout.execution.store import Job
from langscout.predictors.inputs import EncoderContext, LanguageData, SourceValues

SUBWORDS_VERSION = 1
IDS_FILE = "ids.npy"
UNKNOWN_ID = -1  # counts in the target, and matches nothing
LINE_END_ID = -2


def compute_subword_overlap(
    target: LanguageData, sources: Mapping[str, LanguageData], context: EncoderContext
) -> SourceValues:
    """Return the share of the target's subwords, with repeats, that occur in each source."""
    return _compare_texts(target, sources, context, lambda ids: ids)


def compute_bigram_overlap(
    target: LanguageData, sources: Mapping[str, LanguageData], context: EncoderContext
) -> SourceValues:
    """Return the share of the target's pairs of adjacent subwords that occur in each source."""
    return _compare_texts(target, sources, context, encode_bigrams)


def get_train_sizes(target: LanguageData, sources: Mapping[str, LanguageData]) -> SourceValues:
    """Return each source's number of training sentences, after any cap."""
    return {name: source.get_train_size() for name, source in sources.items()}


def compute_overlap(source_ids: np.ndarray, target_ids: np.ndarray) -> float:
    """Return the share of `target_ids`, other than `LINE_END_ID`, that occur in `source_ids`."""
    # np.isin hashes the wide ids of bigrams, which is much slower than sorting them.
    counted, known = np.sort(target_ids[target_ids != LINE_END_ID]), np.sort(source_ids)
    is_known = known.searchsorted(counted, "right") > known.searchsorted(counted)
    return int(is_known[counted >= 0].sum()) / max(len(counted), 1)


def encode_bigrams(ids: np.ndarray) -> np.ndarray:
    """Return an id for each adjacent pair. A pair with a negative id gets the lower of its ids."""
    first, second = ids[:-1].astype(np.int64), ids[1:]
    lower = np.minimum(first, second)
    return np.where(lower < 0, lower, first << 32 | second)


def create_subwords_job(data: LanguageData, context: EncoderContext) -> Job:
    """Return the job that tokenizes `data.lines`.

    Its result has `lines`, `unknown_rate` and `subwords_per_word`.
    """
    lines = data.lines

    def build(directory: Path) -> dict[str, float]:
        encoder = load_encoder(context.encoder)
        tokenized = encoder.window_builder.tokenize_texts(lines)
        ids = np.array([x for line in tokenized for x in (*line, LINE_END_ID)], np.int32)
        unknown_mask = ids == encoder.tokenizer.unk_token_id
        np.save(directory / IDS_FILE, np.where(unknown_mask, UNKNOWN_ID, ids))
        subword_count = len(ids) - len(tokenized)
        return {
            "lines": len(tokenized),
            "unknown_rate": int(unknown_mask.sum()) / subword_count,
            "subwords_per_word": subword_count / sum(len(line.split()) for line in lines),
        }

    inputs = {
        "kind": "subwords",
        "encoder": context.encoder,
        "data": hash_value(lines),
        "version": SUBWORDS_VERSION,
    }
    return Job(inputs, build)


def _compare_texts(
    target: LanguageData,
    sources: Mapping[str, LanguageData],
    context: EncoderContext,
    transform: Callable[[np.ndarray], np.ndarray],
) -> SourceValues:
    def load_ids(data: LanguageData) -> np.ndarray:
        return transform(np.load(context.get_text_entry(create_subwords_job, data).path / IDS_FILE))

    target_ids = load_ids(target)
    return {name: compute_overlap(load_ids(data), target_ids) for name, data in sources.items()}
