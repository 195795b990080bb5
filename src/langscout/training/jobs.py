"""The jobs that fine-tune an encoder on sources, and score a checkpoint on a target."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from langscout.core.files import write_json
from langscout.core.hashing import hash_value
from langscout.core.metrics import get_scorer, is_collapsed
from langscout.core.progress import show_progress
from langscout.core.provenance import get_git_commit, get_versions
from langscout.core.results import EvaluationResult, FinetuneResult
from langscout.core.types import EncoderSpec, Example, Source, Task, TrainConfig
from langscout.execution.model_cache import load_classifier
from langscout.execution.store import Entry, Job

if TYPE_CHECKING:
    from langscout.engine.classifier import Classifier

CHECKPOINT_FILE = "checkpoint.safetensors"
PREDICTIONS_FILE = "predictions.json"
# Increment a version when its job's output changes for the same inputs.
FINETUNE_VERSION = 1
EVALUATION_VERSION = 1
POOLING_VERSION = 1  # of engine/pooling.py, which only truncated sentence classifiers use


def create_finetune_job(
    encoder: EncoderSpec,
    task: Task,
    sources: Sequence[Source],
    config: TrainConfig,
    seed: int,
    label: str,
    report: Callable[[str], None] = lambda line: None,
) -> Job:
    """Create the job that trains from the pretrained weights. It receives no target data.

    Args:
        encoder: The pinned encoder.
        task: The task.
        sources: The training and dev data, with sampling weights.
        config: The training settings.
        seed: Seeds the head, the data order and dropout.
        label: Names the progress bar.
        report: Receives a line of text after each epoch.

    Returns:
        A job that writes `CHECKPOINT_FILE`, and whose result is a `FinetuneResult`.
    """
    commit = get_git_commit()  # here, because a Ray worker has no repository

    def build(directory: Path) -> FinetuneResult:
        from langscout.engine.checkpoint import save_checkpoint
        from langscout.engine.finetune import finetune

        classifier = load_classifier(encoder, task, config.layers)
        start_time = time.time()
        with show_progress(label, "step") as report_progress:
            history, predicted = finetune(
                classifier, sources, config, seed, get_scorer(task), report_progress, report=report
            )
        save_checkpoint(classifier, config, directory / CHECKPOINT_FILE)
        collapsed = is_collapsed([x.labels for source in sources for x in source.dev], predicted)
        return build_finetune_result(
            classifier,
            config,
            flag="nan_loss" if history.diverged else "collapsed" if collapsed else "",
            losses=history.losses,
            dev_scores=history.dev_scores,
            best_epoch=history.best_epoch,
            train_sentences=sum(len(source.train) for source in sources),
            start_time=start_time,
            commit=commit,
        )

    inputs = {
        "kind": "finetune",
        "encoder": encoder,
        "task": task,
        "data": hash_value([[source.train, source.dev, source.weight] for source in sources]),
        "config": config,
        "seed": seed,
        "version": FINETUNE_VERSION,
    }
    if config.layers and task.kind == "sentence":
        inputs["pooling_version"] = POOLING_VERSION
    return Job(inputs, build, list_encoder_files(encoder))


def build_finetune_result(
    classifier: Classifier,
    config: TrainConfig,
    *,
    flag: str,
    losses: Sequence[float],
    dev_scores: Sequence[float],
    best_epoch: int,
    train_sentences: int,
    start_time: float,
    commit: str | None,
) -> FinetuneResult:
    """Describe a training job that has just finished.

    Args:
        classifier: The trained model, for its device.
        config: The training settings, for their precision.
        flag: "", or the kind of failure.
        losses: One for each step.
        dev_scores: One for each evaluation on the dev data.
        best_epoch: The evaluation whose weights were kept, counted from 1.
        train_sentences: The number of training sentences.
        start_time: The value of `time.time()` when training began.
        commit: The git commit of the study.

    Returns:
        The content of the job's `result.json`.
    """
    from langscout.engine.hardware import uses_bf16

    device = classifier.encoder.device
    return {
        "flag": flag,
        "train_sentences": train_sentences,
        "best_epoch": best_epoch,
        "dev_scores": list(dev_scores),
        "losses": [round(loss, 5) if math.isfinite(loss) else None for loss in losses],
        "started": start_time,
        "seconds": time.time() - start_time,
        "device": device.type,
        "bf16": uses_bf16(device, config.precision),
        "commit": commit,
        "versions": get_versions("torch", "transformers"),
    }


def create_evaluation_job(
    encoder: EncoderSpec,
    task: Task,
    trained: Entry,
    test: Sequence[Example],
    test_digest: str = "",
    constrained: bool = False,
) -> Job:
    """Create the job that scores a checkpoint.

    Args:
        encoder: The checkpoint's encoder.
        task: The checkpoint's task.
        trained: The entry that contains `CHECKPOINT_FILE`.
        test: The labelled sentences.
        test_digest: `hash_value(test)`, if the caller has it.
        constrained: Whether to decode as `langscout predict` does, instead of by argmax.

    Returns:
        A job that writes `PREDICTIONS_FILE`, and whose result is an `EvaluationResult`.
    """
    checkpoint_path, checkpoint_sha256 = (
        trained.path / CHECKPOINT_FILE,
        trained.files[CHECKPOINT_FILE],
    )

    def build(directory: Path) -> EvaluationResult:
        from langscout.engine.checkpoint import load_checkpoint, read_header

        header = read_header(checkpoint_path)
        classifier = load_classifier(encoder, task, header.layer_count)
        if classifier.weights_id != checkpoint_sha256:
            load_checkpoint(classifier, checkpoint_path)
            classifier.weights_id = checkpoint_sha256
        gold = [example.labels for example in test]
        sentences = [example.words for example in test]
        if constrained:
            from langscout.engine.recipes.trainer import predict_labels

            predicted = predict_labels(classifier, sentences)
        else:
            predicted = classifier.predict(sentences, header.config)
        write_json(directory / PREDICTIONS_FILE, predicted, indent=None)
        return {
            "score": get_scorer(task)(gold, predicted),
            "sentences": len(test),
            "one_label": is_collapsed(gold, predicted),
        }

    inputs = {
        "kind": "evaluation",
        "checkpoint": checkpoint_sha256,
        "data": test_digest or hash_value(test),
        "version": EVALUATION_VERSION,
        **({"constrained": True} if constrained else {}),  # absent by default: the key is 0.2.0's
    }
    return Job(inputs, build, (checkpoint_path, *list_encoder_files(encoder)))


def list_encoder_files(encoder: EncoderSpec) -> tuple[Path, ...]:
    """Return the files of a local encoder directory, or nothing for a Hub id."""
    return tuple(sorted(path for path in Path(encoder.id).glob("[!.]*") if path.is_file()))
