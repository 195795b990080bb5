"""Checkpoints of tiny encoders with large random weights, whose labels depend on the context."""

import torch

from langscout.core.types import TrainConfig
from langscout.engine.checkpoint import save_checkpoint
from langscout.engine.classifier import Classifier
from langscout.execution.encoders import pin_encoder
from langscout.execution.model_cache import load_encoder

MAX_LENGTH = 32  # the tiny encoders have 128 positions


@torch.no_grad()
def save_random_checkpoint(encoder_directory, task, path):
    classifier = Classifier(load_encoder(pin_encoder(str(encoder_directory))), task)
    config = TrainConfig(max_length=MAX_LENGTH)
    classifier.reset(classifier.build_windows([["bada"]], config), seed=0)
    generator = torch.Generator().manual_seed(0)
    for name, parameter in classifier.model.named_parameters():
        if parameter.ndim > 1 and "embeddings" not in name:
            parameter.copy_(0.25 * torch.randn(parameter.shape, generator=generator))
    save_checkpoint(classifier, config, path)
    return path
