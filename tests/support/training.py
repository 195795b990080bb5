"""Settings and factories that the tests of the training step share."""

from itertools import count

import pytest
import torch

from langscout.core.types import EncoderSpec, TrainConfig
from langscout.engine.classifier import Classifier
from langscout.engine.encoder import Encoder

requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a CUDA GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=requires_gpu)]
DETERMINISTIC_CONFIG = TrainConfig(
    learning_rate=1e-3, batch_size=4, epochs=2, dropout=0.0, precision="float32"
)


def load_encoder(directory, device="cpu"):
    return Encoder(EncoderSpec(str(directory), "main"), torch.device(device))


def load_classifier(directory, task, device="cpu"):
    return Classifier(load_encoder(directory, device), task)


def create_increasing_scorer():
    """Return a scorer under which the last epoch is the best."""
    scores = count()
    return lambda gold, predicted: next(scores)
