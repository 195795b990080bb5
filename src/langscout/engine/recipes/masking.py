"""Masked-language-model training, with the head tied to the embedding rows in use."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from langscout.engine.classifier import Classifier
from langscout.engine.encoder import Encoder
from langscout.engine.packing import get_layers
from langscout.engine.partial_embedding import PartialEmbedding
from langscout.engine.windows import Window

UNUSED_ROW_LOGIT = -1e4


class TiedHead(nn.Module):
    """Logits over the rows of `embedding.weight`, from the pretrained `transform` and `bias`."""

    def __init__(self, transform: nn.Module, bias: Tensor, embedding: PartialEmbedding) -> None:
        super().__init__()
        self.transform, self.embedding = transform, embedding
        self.bias = bias.new_full((len(embedding.weight),), UNUSED_ROW_LOGIT)
        self.bias[: len(embedding.rows)] = bias.detach()[embedding.rows]

    def forward(self, states: Tensor) -> Tensor:
        return nn.functional.linear(self.transform(states), self.embedding.weight, self.bias)


def build_language_model(classifier: Classifier, transform: nn.Module, bias: Tensor) -> Any:
    """Return a token classification model that shares the encoder of `classifier`.

    Its classes are the rows of `classifier.embedding.weight`. It omits a pooling layer.
    """
    with torch.device("meta"):
        model = transformers.AutoModelForTokenClassification.from_config(classifier.model.config)
    for name, _ in list(model.named_children()):
        model.set_submodule(name, nn.Identity())
    base_model = classifier.model.base_model
    if classifier.has_pooling_layer:
        shared = base_model.config, base_model.embeddings, *get_layers(base_model)
        base_model = copy.deepcopy(base_model, {id(value): value for value in shared})
        del get_layers(base_model)[-1]
    model.set_submodule(model.base_model_prefix, base_model)
    model.classifier = TiedHead(transform, bias, classifier.embedding)
    return model


def mask_windows(
    encoder: Encoder, windows: Sequence[Window], rate: float, random: np.random.Generator
) -> list[tuple[list[int], list[int]]]:
    """Replace each subword but the special tokens by the mask token, with probability `rate`.

    Returns:
        Each window's new ids and its masked indices.
    """
    special_ids = frozenset(encoder.tokenizer.all_special_ids)
    mask_id = get_mask_id(encoder)
    results = []
    for window in windows:
        drawn = np.flatnonzero(random.random(len(window.ids)) < rate).tolist()
        indices = [index for index in drawn if window.ids[index] not in special_ids]
        ids = window.ids.copy()
        for index in indices:
            ids[index] = mask_id
        results.append((ids, indices))
    return results


def get_mask_id(encoder: Encoder) -> int:
    """Return the id of the mask token, or of the unknown token if there is none."""
    mask_id = encoder.tokenizer.mask_token_id
    return int(encoder.tokenizer.unk_token_id if mask_id is None else mask_id)
