"""Cheap stand-ins for fine-tunes: linear models that train on a source in about a second."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from langscout.core.decoding import decode_labels
from langscout.core.types import Example, Task
from langscout.data.sampling import sample_items
from langscout.predictors.pretraining import XLMR_LANGUAGES

MAX_TRAIN_SENTENCES = 750


def get_linear_weight(target: str) -> float:
    """Return the weight of a linear model's score, as a term of scout.

    A linear model sees only spelling. So does an encoder, nearly, in a language that it was not
    pretrained on; in one that it knows, it also transfers across scripts.
    """
    return 0.1 if target in XLMR_LANGUAGES else 0.5


def predict_with_linear_model(
    task: Task, train: Sequence[Example], sentences: Sequence[Sequence[str]]
) -> list[list[str]]:
    """Train a word tagger, or a classifier on character n-grams, and label `sentences`.

    Args:
        task: Selects the model.
        train: The source's examples, of which at most `MAX_TRAIN_SENTENCES` are used.
        sentences: The words of each sentence, or for a sentence task its text as one word.

    Returns:
        The labels of each sentence.
    """
    examples = sample_items(train, MAX_TRAIN_SENTENCES, 0)
    if task.kind == "sentence":
        return [[label] for label in _classify_texts(examples, [words[0] for words in sentences])]

    from langscout.engine.recipes.tagger import LinearTagger

    probabilities = LinearTagger(task, examples).predict_probabilities(sentences)
    offsets = np.cumsum([0, *map(len, sentences)])
    return [decode_labels(probabilities[start:stop], task) for start, stop in pairwise(offsets)]


def _classify_texts(examples: Sequence[Example], texts: Sequence[str]) -> list[str]:
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    labels = [example.labels[0] for example in examples]
    if len(set(labels)) == 1:
        return labels[:1] * len(texts)
    model = make_pipeline(
        HashingVectorizer(
            analyzer="char_wb",
            ngram_range=(3, 4),
            n_features=2**16,
            alternate_sign=False,
            norm=None,
        ),
        TfidfTransformer(sublinear_tf=True),
        LinearSVC(C=0.3, class_weight="balanced", random_state=0),
    )
    return list(
        model.fit([example.words[0] for example in examples], labels).predict(texts).tolist()
    )
