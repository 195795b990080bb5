"""The training loop of a stage: a fixed number of steps, with collapse detection and retries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise
from statistics import fmean

import numpy as np
import torch

from langscout.core.decoding import decode_labels
from langscout.core.metrics import compute_score, is_collapsed
from langscout.core.recipes import RETRY_RATE_FACTOR, RecipeData, Stage, Words
from langscout.core.types import ProgressCallback, TrainConfig
from langscout.engine.classifier import Classifier
from langscout.engine.finetune import has_diverged, schedule_learning_rates
from langscout.engine.recipes.batches import Pool, build_config, draw_batches
from langscout.engine.recipes.masking import get_mask_id, mask_windows
from langscout.engine.stepper import Step, Stepper
from langscout.engine.windows import Window

CHECK_COUNT = 4  # times in a stage at which the loss and the dev score are computed
FIRST_COLLAPSE_CHECK = 2  # before it, one label everywhere is normal for a new head
RETRY_COUNT = 2


@dataclass(frozen=True)
class StageContext:
    """The arguments that all stages share.

    Attributes:
        can_retry: Whether a stage that collapses or diverges restarts at a lower learning rate.
        progress: Called after each step.
        report: Receives a line of status text.
    """

    classifier: Classifier
    data: RecipeData
    seed: int
    can_retry: bool = True
    progress: ProgressCallback = lambda done, total: None
    report: Callable[[str], None] = lambda line: None


@dataclass
class StageResult:
    """What a stage measured.

    Attributes:
        learning_rate: The rate of the last attempt.
        dev_scores: The score on the sources' dev data at each check.
        flag: `nan_loss`, `collapsed`, `skipped` or empty.
        held_out_labels: The gold and the predicted labels of `few_shot`'s held-out sentences.
    """

    learning_rate: float
    losses: list[float] = field(default_factory=list)
    dev_scores: list[float] = field(default_factory=list)
    flag: str = ""
    held_out_labels: tuple[list[Sequence[str]], list[list[str]]] | None = None


def predict_labels(classifier: Classifier, sentences: Sequence[Words]) -> list[list[str]]:
    """Return the labels that `langscout predict` gives: valid IOB2, from all windows of a text."""
    probabilities = classifier.predict_probabilities(sentences, TrainConfig())
    return [decode_labels(array, classifier.task) for array in probabilities]


def train_on_pool(
    context: StageContext, stage: Stage, pool: Pool, label_sets: torch.Tensor | None = None
) -> StageResult:
    """Train the task head and the encoder on batches from `pool`.

    Args:
        context: The model and the callbacks.
        stage: The settings.
        pool: The labelled windows.
        label_sets: As in `create_stepper`.
    """
    classifier, random = context.classifier, np.random.default_rng(context.seed)
    steps, token_ids = [], {get_mask_id(classifier.encoder)}
    for batch in draw_batches(pool, stage, random):
        windows = [item.window for item in batch]
        token_ids.update(*(window.ids for window in windows))
        if stage.noise:
            masked = mask_windows(classifier.encoder, windows, stage.noise, random)
            windows = [
                Window(ids, window.label_indices)
                for window, (ids, _) in zip(windows, masked, strict=True)
            ]
        steps.append(Step(windows, [label for item in batch for label in item.labels], 0.0))
    classifier.add_trainable_rows(token_ids)
    stepper = classifier.get_stepper(build_config(stage), label_sets)
    return run_steps(context, stage, stepper, steps)


def run_steps(
    context: StageContext, stage: Stage, stepper: Stepper, steps: Sequence[Step]
) -> StageResult:
    """Run `steps` under the stage's schedule, restarting at a lower rate after a failure."""
    learning_rate = stage.learning_rate
    if context.can_retry:
        initial_state = {name: x.clone() for name, x in stepper.model.state_dict().items()}
        for _ in range(RETRY_COUNT):
            result = _run_attempt(context, stage, stepper, steps, learning_rate, can_abort=True)
            if not result.flag:
                return result
            learning_rate *= RETRY_RATE_FACTOR
            context.report(
                f"{stage.name}: {result.flag} at step {len(result.losses)}; "
                f"restarting at a learning rate of {learning_rate:.2g}"
            )
            stepper.model.load_state_dict(initial_state)
    return _run_attempt(context, stage, stepper, steps, learning_rate, can_abort=False)


def _run_attempt(
    context: StageContext,
    stage: Stage,
    stepper: Stepper,
    steps: Sequence[Step],
    learning_rate: float,
    can_abort: bool,
) -> StageResult:
    classifier, result, step_counter = context.classifier, StageResult(learning_rate), count(1)
    rates = schedule_learning_rates(learning_rate, len(steps), stepper.config.warmup)
    dev = [example for source in context.data.sources for example in source.dev]
    gold = [example.labels for example in dev]
    bounds = sorted({len(steps) * check // CHECK_COUNT for check in range(CHECK_COUNT + 1)})
    stepper.start(context.seed)
    for check, (start, end) in enumerate(pairwise(bounds), start=1):
        scheduled = [step._replace(learning_rate=next(rates)) for step in steps[start:end]]
        losses = stepper.run(scheduled, lambda: context.progress(next(step_counter), len(steps)))
        result.losses += losses
        if has_diverged(classifier, losses):
            result.flag = "nan_loss"
            break
        status = f"{stage.name}: step {end}/{len(steps)}, loss {fmean(losses):.3f}"
        if stage.name != "adapt":
            predicted = predict_labels(classifier, [example.words for example in dev])
            result.dev_scores.append(compute_score(classifier.task, gold, predicted))
            result.flag = "collapsed" if is_collapsed(gold, predicted) else ""
            status += f", dev score on the sources {result.dev_scores[-1]:.3f}"
        context.report(status)
        if result.flag and can_abort and check >= FIRST_COLLAPSE_CHECK:
            break
    return result
