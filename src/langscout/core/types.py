"""Plain data types that the layers share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

TaskKind = Literal["span", "token", "sentence"]
Precision = Literal["auto", "float32", "bfloat16"]
Sampling = Literal["uniform", "balanced"]
LabelSequences = Sequence[Sequence[str]]
Scorer = Callable[[LabelSequences, LabelSequences], float]
ProgressCallback = Callable[[int, int], None]  # (done, total)


class Example(NamedTuple):
    """One label for each word. A sentence task has a single "word": the whole text."""

    words: tuple[str, ...]
    labels: tuple[str, ...]


@dataclass(frozen=True)
class Task:
    """A labelling task. For spans, `labels` are the IOB2 tags, starting with `O`."""

    name: str
    kind: TaskKind
    labels: tuple[str, ...]


@dataclass(frozen=True)
class EncoderSpec:
    """A Hub id with its commit, or a directory with the hash of its files."""

    id: str
    revision: str
    loader_version: int = 1  # of the code that loads this encoder's tokenizer and head


@dataclass(frozen=True)
class TrainConfig:
    """The settings of a fine-tune. The defaults are the paper's Table 10."""

    learning_rate: float = 2e-5
    warmup: float = 0.1
    batch_size: int = 16
    epochs: int = 10
    patience: int = 3
    max_length: int = 128
    dropout: float = 0.1
    weight_decay: float = 0.0
    clip_norm: float = 1.0
    precision: Precision = "auto"
    epoch_steps: int | None = None  # if unset, an epoch is as long as the training data
    layers: int | None = None  # if set, only the encoder's first layers are kept
    sampling: Sampling = "uniform"


@dataclass(frozen=True)
class Source:
    """A language to train on. Its share of each epoch is proportional to `weight`."""

    train: Sequence[Example]
    dev: Sequence[Example]
    weight: float = 1.0


def parse_task(entry: Mapping[str, Any]) -> Task:
    """Return the `Task` serialized under the key `task` of a JSON object."""
    task = entry["task"]
    return Task(task["name"], task["kind"], tuple(task["labels"]))
