"""The checkpoint file: the tensors that a fine-tune changed, and the settings to use them."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from langscout.core.types import EncoderSpec, Task, TrainConfig, parse_task
from langscout.engine.classifier import Classifier
from langscout.errors import UserError

FORMAT = 2  # format 1 has no `layer_count`, and its `config` has no `layers` or `sampling`


@dataclass(frozen=True)
class Header:
    """A checkpoint's metadata. `layer_count` is None if it has all the encoder's layers."""

    encoder: EncoderSpec
    task: Task
    config: TrainConfig
    layer_count: int | None = None


def save_checkpoint(classifier: Classifier, config: TrainConfig, path: Path) -> None:
    """Write the state of `classifier`, trained with `config`, to the safetensors file `path`."""
    header = Header(classifier.encoder.spec, classifier.task, config, classifier.layer_count)
    # One metadata entry: safetensors writes several in a random order, which changes the hash.
    metadata = {"langscout": json.dumps({"format": FORMAT, **asdict(header)})}
    save_file(classifier.get_state(), path, metadata)


def read_header(path: Path) -> Header:
    """Return the metadata of the checkpoint at `path`.

    Raises:
        UserError: If the file is corrupt or has a later format.
    """
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["langscout"])
    except (SafetensorError, KeyError) as error:
        raise UserError(f"{path} is damaged, or is not a langscout checkpoint.") from error
    if header["format"] > FORMAT:
        raise UserError(f"{path} has checkpoint format {header['format']}. Upgrade langscout.")
    encoder, config = EncoderSpec(**header["encoder"]), TrainConfig(**header["config"])
    return Header(encoder, parse_task(header), config, header.get("layer_count"))


def load_checkpoint(classifier: Classifier, path: Path) -> TrainConfig:
    """Load the checkpoint at `path` into `classifier`, and return its training settings."""
    header = read_header(path)
    classifier.load_state(load_file(path))
    return header.config
