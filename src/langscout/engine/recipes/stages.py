"""The stages of a recipe. Each continues from the classifier's current weights."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import torch
from torch import nn

from langscout.core.decoding import decode_label_indices
from langscout.core.recipes import Stage, StageName, Words
from langscout.core.types import Example, TrainConfig
from langscout.engine.classifier import Classifier
from langscout.engine.recipes.batches import (
    MIN_MEAN_WINDOW_LENGTH,
    LabelledWindow,
    Pool,
    build_config,
    build_pool,
    draw_batches,
    merge_pools,
)
from langscout.engine.recipes.masking import build_language_model, get_mask_id, mask_windows
from langscout.engine.recipes.priors import fit_prior_offsets
from langscout.engine.recipes.trainer import (
    StageContext,
    StageResult,
    predict_labels,
    run_steps,
    train_on_pool,
)
from langscout.engine.stepper import Step, create_stepper
from langscout.engine.windows import Window

MASK_RATE = 0.2
CONFIDENT_FRACTION = 0.6  # of each class's sentences, which `self_train` keeps
CALIBRATION_SENTENCE_COUNT = 2000
# The logits are scaled to this standard deviation, at which mean probabilities equal argmax counts.
CALIBRATION_LOGIT_STD = 20.0
FEW_SHOT_EPOCH_COUNT = 10
MIN_FEW_SHOT_STEPS = 20
HELD_OUT_INTERVAL = 5  # every fifth labelled sentence is held out


def run_stage(context: StageContext, stage: Stage) -> StageResult:
    """Train `context.classifier` with `stage`. Target labels are visible to `few_shot` only."""
    if stage.name != "few_shot":
        context = replace(context, data=replace(context.data, labelled=()))
    return STAGE_FUNCTIONS[stage.name](context, stage)


def run_adapt(context: StageContext, stage: Stage) -> StageResult:
    """Train the encoder as a masked language model on raw target text."""
    classifier, data, random = context.classifier, context.data, np.random.default_rng(context.seed)
    encoder, config = classifier.encoder, build_config(stage)
    if (head := encoder.load_mlm_head()) is None:
        return StageResult(stage.learning_rate, flag="skipped")

    def build_text_pool(sentences: Sequence[Words], share: float) -> Pool:
        texts = map(" ".join, _limit_sentences(sentences, stage, share, context.seed))
        windows = chain.from_iterable(encoder.window_builder.split_texts(texts, config.max_length))
        items = [LabelledWindow(window, []) for window in windows]
        return Pool(items, np.full(len(items), 1 / len(items)))

    parts = [([*data.text, *data.parallel], 1 - stage.source_share)]
    parts += [([e.words for e in s.train], s.share * stage.source_share) for s in data.sources]
    parts = [(sentences, share) for sentences, share in parts if share]
    pool = merge_pools([build_text_pool(*part) for part in parts], [share for _, share in parts])
    batches = [[item.window for item in batch] for batch in draw_batches(pool, stage, random)]
    token_ids = chain.from_iterable(window.ids for batch in batches for window in batch)
    classifier.add_trainable_rows(chain([get_mask_id(encoder)], token_ids))

    slots, steps = classifier.embedding.slot.tolist(), []
    for batch in batches:
        masked = mask_windows(encoder, batch, stage.noise or MASK_RATE, random)
        labels = [
            slots[window.ids[index]]
            for window, (_, indices) in zip(batch, masked, strict=True)
            for index in indices
        ]
        steps.append(Step([Window(*pair) for pair in masked], labels, 0.0))
    max_length = min(config.max_length, encoder.window_builder.limit)
    model = build_language_model(classifier, *head)
    stepper = create_stepper(model, True, config, max_length, encoder.graphs)
    return run_steps(context, stage, stepper, steps)


def run_source(context: StageContext, stage: Stage) -> StageResult:
    """Train on the weighted mix of sources."""
    return _train_with_sources(context, replace(stage, source_share=1.0), None)


def run_project(context: StageContext, stage: Stage) -> StageResult:
    """Train on labels projected from the sources through parallel text."""
    from langscout.engine.recipes.projection import project_labels  # imports scikit-learn

    classifier, data = context.classifier, context.data
    probabilities = project_labels(classifier.task, data.sources, data.parallel)
    labels = [decode_label_indices(array, classifier.task) for array in probabilities]
    return _train_with_sources(context, stage, build_pool(classifier, data.parallel, labels))


def run_self_train(context: StageContext, stage: Stage) -> StageResult:
    """Train on the model's own labels for raw target text.

    For a sentence task, the predicted label distribution is matched to the sources' before and
    after training, and only the most confident sentences of each class are used.
    """
    classifier, data = context.classifier, context.data
    sentences = [*data.text, *(data.parallel if classifier.per_word else ())]
    sentences = _limit_sentences(sentences, stage, 1 - stage.source_share, context.seed)
    if not classifier.per_word:
        match_label_distribution(context)
    probabilities = classifier.predict_probabilities(sentences, TrainConfig())
    labels = [decode_label_indices(array, classifier.task) for array in probabilities]
    if not classifier.per_word:
        indices = _select_confident(np.concatenate(probabilities))
        sentences, labels = [sentences[i] for i in indices], [labels[i] for i in indices]
    result = _train_with_sources(context, stage, build_pool(classifier, sentences, labels))
    if not classifier.per_word and result.flag != "nan_loss":
        match_label_distribution(context)
    return result


def run_few_shot(context: StageContext, stage: Stage) -> StageResult:
    """Train on labelled target sentences: without the held-out ones to score, then on all."""
    classifier, examples = context.classifier, context.data.labelled

    def train_on_examples(examples: Sequence[Example]) -> StageResult:
        pool = _build_example_pool(classifier, examples)
        token_count = FEW_SHOT_EPOCH_COUNT * sum(len(item.window.ids) for item in pool.items)
        step_count = min(max(token_count // stage.batch_tokens, MIN_FEW_SHOT_STEPS), stage.steps)
        return _train_with_sources(context, replace(stage, steps=step_count), pool)

    # Copies of a held-out sentence are held out too.
    held_out_words = set(list(dict.fromkeys(e.words for e in examples))[::HELD_OUT_INTERVAL])
    held_out = [example for example in examples if example.words in held_out_words]
    initial_state = classifier.copy_state()
    train_on_examples([example for example in examples if example.words not in held_out_words])
    predicted = predict_labels(classifier, [example.words for example in held_out])
    classifier.load_state(initial_state)
    result = train_on_examples(examples)
    result.held_out_labels = [example.labels for example in held_out], predicted
    return result


STAGE_FUNCTIONS: dict[StageName, Callable[[StageContext, Stage], StageResult]] = {
    "adapt": run_adapt,
    "source": run_source,
    "project": run_project,
    "self_train": run_self_train,
    "few_shot": run_few_shot,
}


def match_label_distribution(context: StageContext) -> None:
    """Shift the head's bias, so that raw target text gets the sources' label distribution."""
    classifier, sources = context.classifier, context.data.sources
    counts = [Counter(example.labels[0] for example in source.train) for source in sources]
    frequencies = [[x[label] / x.total() for label in classifier.task.labels] for x in counts]
    prior = np.average(frequencies, axis=0, weights=[source.share for source in sources])
    sentences = _sample_items(context.data.text, CALIBRATION_SENTENCE_COUNT, context.seed)
    logits = classifier.compute_logits(
        classifier.build_windows(sentences, TrainConfig()), TrainConfig()
    )
    scale = CALIBRATION_LOGIT_STD / max(logits.std(dim=0, correction=0).mean().item(), 1e-6)
    offsets = fit_prior_offsets(scale * logits.double().numpy(), prior) / scale
    _shift_logits(classifier, offsets - offsets.mean())


@torch.no_grad()
def _shift_logits(classifier: Classifier, offsets: np.ndarray) -> None:
    """Add `offsets`, [labels], to the head's bias, so that an exported model has them too."""
    *_, head = (x for x in classifier.model.classifier.modules() if isinstance(x, nn.Linear))
    head.bias.add_(torch.tensor(offsets).to(head.bias))


def _train_with_sources(
    context: StageContext, stage: Stage, target_pool: Pool | None
) -> StageResult:
    """Train on `target_pool`, mixed with the fraction `stage.source_share` of source windows."""
    classifier, task = context.classifier, context.classifier.task
    pools, shares = ([target_pool], [1 - stage.source_share]) if target_pool else ([], [])
    label_sets = np.eye(len(task.labels), dtype=bool).tolist()
    for source in context.data.sources if stage.source_share else ():
        shares.append(source.share * stage.source_share)
        examples = _limit_sentences(source.train, stage, shares[-1], context.seed)
        outside_id = None
        if task.kind == "span" and set(source.labels) != set(task.labels):
            # In a corpus without DATE, O means "O or DATE".
            label_set = [label == "O" or label not in source.labels for label in task.labels]
            if label_set not in label_sets:
                label_sets.append(label_set)
            outside_id = label_sets.index(label_set)
        pools.append(_build_example_pool(classifier, examples, outside_id))
    has_partial_labels = len(label_sets) > len(task.labels)
    mask = torch.tensor(label_sets) if has_partial_labels else None
    result = train_on_pool(context, stage, merge_pools(pools, shares), mask)
    if stage.outside_offset:
        _shift_logits(classifier, stage.outside_offset * (np.array(task.labels) == "O"))
    return result


def _build_example_pool(
    classifier: Classifier, examples: Sequence[Example], outside_id: int | None = None
) -> Pool:
    label_ids = {label: index for index, label in enumerate(classifier.task.labels)}
    if outside_id is not None:
        label_ids["O"] = outside_id
    labels = [[label_ids[label] for label in example.labels] for example in examples]
    return build_pool(classifier, [example.words for example in examples], labels)


def _limit_sentences[T](sentences: Sequence[T], stage: Stage, share: float, seed: int) -> list[T]:
    """Sample the most sentences that `share` of the stage can draw, to skip tokenizing the rest."""
    limit = math.ceil(share * stage.steps * stage.batch_tokens / MIN_MEAN_WINDOW_LENGTH)
    return _sample_items(sentences, max(limit, 1), seed)


def _sample_items[T](items: Sequence[T], size: int, seed: int) -> list[T]:
    indices = np.random.default_rng(seed).permutation(len(items))[:size]
    return [items[index] for index in sorted(indices.tolist())]


def _select_confident(probabilities: np.ndarray) -> list[int]:
    """Return the indices of the most confident rows of each predicted class."""
    classes, order = probabilities.argmax(axis=1), np.argsort(-probabilities.max(axis=1))
    groups = (order[classes[order] == label] for label in range(probabilities.shape[1]))
    kept = (group[: math.ceil(CONFIDENT_FRACTION * len(group))] for group in groups)
    return sorted(np.concatenate(list(kept)).tolist())
