"""Estimate a study's time and disk usage before anything is downloaded."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from langscout.config.schema import EncoderEntry
from langscout.core.devices import Device
from langscout.core.files import read_json
from langscout.execution.estimate import estimate_duration, expects_gpu
from langscout.predictors.nn_rank import MAX_VOTERS
from langscout.study.design import SPLITS, StudyDesign, TaskDesign

SUBWORDS_PER_SENTENCE = 50
FILE_BYTES_PER_SUBWORD = 4
DEFAULT_PARALLEL_SENTENCES = 1000  # for a corpus that is not downloaded yet
TRAINED_EMBEDDING_ROWS = 5000
STARTUP_SECONDS = 60  # of all stages together


class Cost(NamedTuple):
    flop_count: float
    disk_bytes: float


def format_estimate(design: StudyDesign, root: Path, device: Device) -> str:
    """Return a sentence with the expected time and disk usage of the study in `root`."""
    flop_count, disk_bytes = estimate_cost(design, root)
    duration = estimate_duration(flop_count, expects_gpu(device), STARTUP_SECONDS)
    return (
        f"With an empty store and no early stop, expect {duration}, and "
        f"{disk_bytes / 1e9:.1f} GB of disk."
    )


def estimate_cost(design: StudyDesign, root: Path) -> Cost:
    """Count two operations for each subword and weight in inference, and six in training.

    Args:
        design: The study.
        root: Its directory, for the sizes of local files.

    Returns:
        The cost of the single-source fine-tunes, the mixes, the recipes and the predictors.
    """
    limits, seed_count = design.limits, len(design.seeds)
    parallel = sum(
        min(
            _count_subwords(
                root, corpus.files, corpus.languages[x], "", DEFAULT_PARALLEL_SENTENCES
            ),
            SUBWORDS_PER_SENTENCE * (limits.parallel or np.inf),
        )
        for x, corpus in design.parallel.items()
    )
    flop_count = disk_bytes = 0.0
    for model, entry in design.encoders.items():
        layer_count, hidden_size = _get_encoder_shape(entry, root)
        weight_count = 12 * layer_count * hidden_size**2
        checkpoint_bytes = 4 * (weight_count + TRAINED_EMBEDDING_ROWS * hidden_size)
        forward_subwords = parallel
        disk_bytes += 4 * hidden_size * (layer_count + 1) * parallel / SUBWORDS_PER_SENTENCE
        for task in design.tasks:
            config = design.task_training.get(task.task.name, design.training)
            epoch_subwords = SUBWORDS_PER_SENTENCE * config.batch_size * (config.epoch_steps or 0)
            finetune_depth = _compute_depth(config.layers, layer_count)
            train, dev, test = (_count_split_subwords(design, root, task, x) for x in SPLITS)
            nn_rank = sum(min(size, SUBWORDS_PER_SENTENCE * limits.nn_rank) for size in train)
            target_count = design.count_mix_targets(model, task)
            mix_count = len(design.mixes.kinds) * target_count
            trained = epoch_subwords * len(train) if config.epoch_steps else sum(train)
            epoch = 3 * trained + sum(dev)
            training = config.epochs * epoch * (1 + mix_count / len(train))
            testing = len(train) * sum(test) + mix_count * sum(test) / len(test)
            forward_subwords += seed_count * finetune_depth * (training + testing) + 2 / 3 * nn_rank
            flop_count += 2 * hidden_size * MAX_VOTERS * nn_rank * len(task.targets)
            disk_bytes += seed_count * finetune_depth * (len(train) + mix_count) * checkpoint_bytes
            disk_bytes += 4 * hidden_size * nn_rank
            for recipe in design.recipes.values():
                stages = [x for x in recipe.stages if task.task.kind in x.kinds]
                depth = _compute_depth(recipe.layers, layer_count)
                subwords = 3 * sum(x.steps * x.batch_tokens for x in stages) + sum(test) / len(test)
                forward_subwords += seed_count * target_count * depth * subwords
                disk_bytes += seed_count * target_count * depth * len(stages) * checkpoint_bytes
        flop_count += 2 * weight_count * forward_subwords
    return Cost(flop_count, disk_bytes)


def _compute_depth(kept_layer_count: int | None, layer_count: int) -> float:
    """Return the fraction of an encoder's `layer_count` layers that a model keeps."""
    return min((kept_layer_count or layer_count) / layer_count, 1)


def _count_split_subwords(
    design: StudyDesign, root: Path, task: TaskDesign, split: str
) -> list[float]:
    """Return the size of `split` for each language of `task` that has it."""
    max_subwords = SUBWORDS_PER_SENTENCE * (getattr(design.limits, split) or np.inf)
    sizes = []
    for language, corpus in task.corpora.items():
        if split in task.get_splits(language):
            code, name = corpus.languages[language], getattr(corpus.splits, split)
            default = corpus.sentences[SPLITS.index(split)]
            sizes.append(
                min(_count_subwords(root, corpus.files, code, name, default), max_subwords)
            )
    return sizes


def _count_subwords(root: Path, pattern: str, code: str, split: str, sentence_count: int) -> float:
    """Estimate from the file's size if it is local, and otherwise from `sentence_count`."""
    path = root / pattern.replace("{language}", code).replace("{split}", split)
    if path.is_file():
        return path.stat().st_size / FILE_BYTES_PER_SUBWORD
    return SUBWORDS_PER_SENTENCE * sentence_count


def _get_encoder_shape(entry: EncoderEntry, root: Path) -> tuple[int, int]:
    try:
        config = read_json(root / entry.id / "config.json")
        return config["num_hidden_layers"], config["hidden_size"]
    except OSError, ValueError, KeyError:
        return entry.shape
