"""The paper's training loop: AdamW, linear warm-up and decay, early stopping on source dev data."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count, islice

import numpy as np
import torch

from langscout.core.types import LabelSequences, ProgressCallback, Scorer, Source, TrainConfig
from langscout.engine.classifier import Classifier, Weights
from langscout.engine.sampling import compute_balanced_probabilities, draw_epochs
from langscout.engine.stepper import Step
from langscout.engine.windows import Window, split_labels


@dataclass
class History:
    losses: list[float] = field(default_factory=list)  # one for each step
    dev_scores: list[float] = field(default_factory=list)  # one for each epoch
    best_epoch: int = 0  # counted from 1; 0 if no epoch ended with finite weights
    diverged: bool = False


def schedule_learning_rates(peak: float, step_count: int, warmup: float) -> Iterator[float]:
    """Yield a rate for each step: linear from 0 to `peak` over the fraction `warmup`, then to 0."""
    warmup_count = math.ceil(warmup * step_count)
    for index in range(step_count):
        if index < warmup_count:
            yield peak * (index / warmup_count)
        else:
            yield peak * ((step_count - index) / (step_count - warmup_count))


def has_diverged(classifier: Classifier, losses: Sequence[float]) -> bool:
    """Return whether a loss or a weight of `classifier` is not finite."""
    norm = torch.nn.utils.get_total_norm(classifier.model.parameters()).item()
    return not all(map(math.isfinite, [norm, *losses]))


def finetune(
    classifier: Classifier,
    sources: Sequence[Source],
    config: TrainConfig,
    seed: int,
    scorer: Scorer,
    progress: ProgressCallback = lambda done, total: None,
    report: Callable[[str], None] = lambda line: None,
) -> tuple[History, LabelSequences]:
    """Train from the pretrained weights, and leave `classifier` at its best epoch.

    Args:
        classifier: The model to train.
        sources: The training and dev data.
        config: The training settings.
        seed: Seeds the head, the data order and dropout.
        scorer: Scores each epoch on the dev data.
        progress: Called after each step.
        report: Receives a line of status text after each epoch.

    Returns:
        The history, and the best epoch's predictions for the sources' dev sentences.
    """
    source_windows = [classifier.build_windows([e.words for e in s.train], config) for s in sources]
    windows = list(chain.from_iterable(source_windows))
    source_labels = list(map(partial(_get_window_labels, classifier), sources, source_windows))
    window_labels = list(chain.from_iterable(source_labels))
    embedding = classifier.reset(windows, seed)
    stepper = classifier.get_stepper(config)
    stepper.start(seed)

    size = config.epoch_steps * config.batch_size if config.epoch_steps else len(windows)
    step_count = config.epochs * math.ceil(size / config.batch_size)
    rates = schedule_learning_rates(config.learning_rate, step_count, config.warmup)
    probabilities = None
    if config.sampling == "balanced":
        balance = partial(compute_balanced_probabilities, classifier.task)
        probabilities = list(map(balance, source_windows, source_labels))
    orders = draw_epochs(
        list(map(len, source_windows)), [s.weight for s in sources], seed, size, probabilities
    )

    def build_step(indices: list[int]) -> Step:
        batch = sorted(indices, key=lambda i: len(windows[i].ids))
        labels = [label for i in batch for label in window_labels[i]]
        return Step([windows[i] for i in batch], labels, next(rates))

    history, step_counter = History(), count(1)
    best_weights: Weights = {}
    best_predictions: LabelSequences = []
    for epoch, order in enumerate(islice(orders, config.epochs), start=1):
        starts = range(0, size, config.batch_size)
        steps = [build_step(order[start : start + config.batch_size]) for start in starts]
        history.losses += stepper.run(steps, lambda: progress(next(step_counter), step_count))
        embedding.decay *= math.prod(1 - s.learning_rate * config.weight_decay for s in steps)
        if has_diverged(classifier, history.losses):
            history.diverged = True
            break
        score, predictions = _score_dev_data(classifier, sources, config, scorer)
        report(
            f"source: step {len(history.losses)}/{step_count}, loss "
            f"{np.mean(history.losses[-len(steps) :]):.3f}, dev score on the sources {score:.3f}"
        )
        # The latest of equally good epochs is kept: entity F1 can stay at 0 while the loss falls.
        if score >= max(history.dev_scores, default=score):
            history.best_epoch, best_predictions = epoch, predictions
            best_weights = classifier.copy_state() if epoch < config.epochs else {}
        history.dev_scores.append(score)
        if len(history.dev_scores) - 1 - np.argmax(history.dev_scores) >= config.patience:
            break
    if best_weights:
        classifier.load_state(best_weights)
    return history, best_predictions


def _get_window_labels(
    classifier: Classifier, source: Source, windows: Sequence[Window]
) -> list[list[int]]:
    label_ids = {label: index for index, label in enumerate(classifier.task.labels)}
    return split_labels(windows, (label_ids[x] for example in source.train for x in example.labels))


def _score_dev_data(
    classifier: Classifier, sources: Sequence[Source], config: TrainConfig, scorer: Scorer
) -> tuple[float, LabelSequences]:
    predictions = [classifier.predict([e.words for e in s.dev], config) for s in sources]
    scores = [
        scorer([e.labels for e in source.dev], predicted)
        for source, predicted in zip(sources, predictions, strict=True)
    ]
    score = float(np.average(scores, weights=[source.weight for source in sources]))
    return score, list(chain(*predictions))
