"""Word alignment: IBM model 1 in both directions, trained to agree (Liang et al., 2006)."""

import unicodedata
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from scipy import sparse

from langscout.core.recipes import Words

ITERATION_COUNT = 5
POSITION_BIN_COUNT = 12  # the position prior is a histogram over pairs of relative positions
PREFIX_LENGTH = 4
PREFIX_BONUS = 20.0  # for words that start with the same PREFIX_LENGTH letters, such as names
NEIGHBOUR_BONUS = 5.0  # for a link that continues a neighbouring link
MIN_POSTERIOR = 0.003
EPSILON = 1e-12


def align_words(source: Sequence[Words], target: Sequence[Words]) -> sparse.csr_array:
    """Return link weights [target words, source words], with words counted across sentences.

    A weight is the product of the link's posterior probabilities in the two directions.

    Args:
        source: The source sentences.
        target: The translation of each source sentence.
    """
    source_lengths, target_lengths = (np.array(list(map(len, side))) for side in (source, target))
    source_count, target_count = source_lengths.sum(), target_lengths.sum()

    # One candidate link for each pair of words in each pair of sentences, in row-major order.
    sizes = source_lengths * target_lengths
    sentences = np.arange(len(sizes)).repeat(sizes)
    links = np.arange(len(sentences))
    heights, widths = source_lengths[sentences], target_lengths[sentences]
    rows, columns = np.divmod(links - (sizes.cumsum() - sizes)[sentences], widths)
    source_words = rows + (source_lengths.cumsum() - source_lengths)[sentences]
    target_words = columns + (target_lengths.cumsum() - target_lengths)[sentences]
    # The diagonal neighbours of each link; -1, which indexes an appended 0, where there is none.
    following = np.where((rows + 1 < heights) & (columns + 1 < widths), links + widths + 1, -1)
    preceding = np.where((rows > 0) & (columns > 0), links - widths - 1, -1)

    types, prefixes = (encode_words([*source, *target], key) for key in (str.lower, _get_prefix))
    source_bins, target_bins = (
        ((index + 0.5) / length * POSITION_BIN_COUNT).astype(np.int64)
        for index, length in ((rows, heights), (columns, widths))
    )
    position_bins = source_bins * POSITION_BIN_COUNT + target_bins
    bin_sizes = np.bincount(position_bins, 1 / np.sqrt(heights * widths)) + EPSILON
    prior = 1 + PREFIX_BONUS * (prefixes[source_words] == prefixes[source_count + target_words])
    type_pairs, pair_indices = np.unique(
        types[source_words] * len(types) + types[source_count + target_words], return_inverse=True
    )
    source_types, target_types = np.divmod(type_pairs, len(types))

    forward_table = backward_table = np.ones(len(type_pairs))
    link_prior = prior
    for iteration in range(ITERATION_COUNT):
        forward = _normalize_groups(forward_table[pair_indices] * link_prior, target_words)
        backward = _normalize_groups(backward_table[pair_indices] * link_prior, source_words)
        agreement = np.append(np.sqrt(forward * backward), 0)
        counts = np.bincount(pair_indices, agreement[:-1])
        forward_table = _normalize_groups(counts, source_types)
        backward_table = _normalize_groups(counts, target_types)
        # The position prior is learnt, so that languages with different word orders align too.
        position_prior = np.bincount(position_bins, agreement[:-1]) / bin_sizes
        link_prior = prior * position_prior[position_bins]
        if iteration:
            link_prior *= 1 + NEIGHBOUR_BONUS * (agreement[following] + agreement[preceding])
    weights = forward * backward
    is_kept = weights > MIN_POSTERIOR
    indices = target_words[is_kept], source_words[is_kept]
    return sparse.csr_array((weights[is_kept], indices), shape=(target_count, source_count))


def encode_words(sentences: Sequence[Words], key: Callable[[str], str]) -> np.ndarray:
    """Return an id for each word, shared by the words with an equal `key`."""
    ids: dict[str, int] = {}
    get_id = cache(lambda word: ids.setdefault(key(word), len(ids)))
    return np.array([get_id(word) for words in sentences for word in words], np.int64)


def _get_prefix(word: str) -> str:
    decomposed = unicodedata.normalize("NFD", word.lower())
    return "".join(c for c in decomposed if not unicodedata.combining(c))[:PREFIX_LENGTH]


def _normalize_groups(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.asarray(values / (np.bincount(groups, values) + EPSILON)[groups])
