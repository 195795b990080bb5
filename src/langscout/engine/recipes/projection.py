"""Project the sources' word labels onto the target's side of parallel text."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import softmax

from langscout.core.recipes import RecipeSource, Words
from langscout.core.types import Task
from langscout.engine.recipes.alignment import align_words, encode_words
from langscout.engine.recipes.priors import fit_prior_offsets
from langscout.engine.recipes.tagger import LinearTagger

MAX_TAGGER_SENTENCES = 2000
MAX_TYPE_WEIGHT = 3  # of a word type's mean vote, relative to the vote of one occurrence
VOTE_EXPONENT = 4  # sharpens the votes before the label distribution is corrected
PRIOR_CORRECTION = 0.5  # the fraction of the correction that is applied


def project_labels(
    task: Task, sources: Sequence[RecipeSource], target: Sequence[Words]
) -> list[np.ndarray]:
    """Return label probabilities [words, labels] for each sentence of `target`.

    A linear tagger labels each source's translation, and each target word sums the label
    probabilities of its aligned words. Alignment errors favour frequent labels, so the result is
    shifted towards the sources' label distribution.

    Args:
        task: A span or token task.
        sources: Those with `parallel` text vote, weighted by the square root of their share.
        target: The target's side of the parallel text.
    """
    lengths = list(map(len, target))
    votes, prior = np.zeros((sum(lengths), len(task.labels))), np.zeros(len(task.labels))
    for source in filter(lambda source: source.parallel, sources):
        stride = -(-len(source.train) // MAX_TAGGER_SENTENCES)
        probabilities = LinearTagger(task, source.train[::stride]).predict_probabilities(
            source.parallel
        )
        votes += source.share**0.5 * (align_words(source.parallel, target) @ probabilities)
        prior += source.share**0.5 * probabilities.mean(axis=0)

    types = encode_words(target, str.lower)
    type_counts = np.bincount(types)[:, None]
    type_votes = sparse.csr_array((np.ones(len(types)), (types, np.arange(len(types))))) @ votes
    votes += (type_votes / type_counts * type_counts.clip(max=MAX_TYPE_WEIGHT))[types]

    logits = VOTE_EXPONENT * np.log(votes / (votes.sum(axis=1, keepdims=True) + 1e-9) + 1e-4)
    logits += PRIOR_CORRECTION * fit_prior_offsets(logits, prior / prior.sum())
    return np.split(softmax(logits, axis=1), np.cumsum(lengths[:-1], dtype=np.int64))
