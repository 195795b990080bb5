"""Separate the pretrained head of a masked language model from its encoder and embedding table."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutputWithPoolingAndCrossAttentions


class HeadTransform(nn.Module):
    """Maps hidden states [..., hidden] to the embedding space, as `model`'s own forward does.

    Architectures name and order these layers differently, so `model` is kept, with its encoder
    and its vocabulary projection replaced by identities.
    """

    def __init__(self, model: Any) -> None:
        super().__init__()
        projection = model.get_output_embeddings()
        for name, module in list(model.named_modules()):
            if module is projection:
                model.set_submodule(name, nn.Identity())
            elif projection.bias is not None and getattr(module, "bias", None) is projection.bias:
                module.bias = None  # an unused alias of the projection's bias
        model.set_submodule(model.base_model_prefix, _IdentityEncoder())
        self.model = model

    def forward(self, states: Tensor) -> Tensor:
        transformed: Tensor = self.model(inputs_embeds=states).logits
        return transformed


class _IdentityEncoder(nn.Module):
    def forward(self, *_: Any, inputs_embeds: Tensor, **__: Any) -> Any:
        return BaseModelOutputWithPoolingAndCrossAttentions(last_hidden_state=inputs_embeds)


def extract_mlm_head(model: Any) -> tuple[nn.Module, Tensor] | None:
    """Split a masked language model's head into its transform and its output bias.

    Args:
        model: A transformers masked language model. It is modified, and cannot be used afterwards.

    Returns:
        `transform` and `bias` [vocabulary], such that the model's logits are
        `transform(states) @ embedding_table.T + bias`. None if the head has another form, as when
        it is not tied to the embedding table.
    """
    projection = model.get_output_embeddings()
    if not isinstance(projection, nn.Linear):
        return None
    if projection.weight is not model.get_input_embeddings().weight:
        return None
    bias = projection.bias
    if bias is None:
        bias = torch.zeros(projection.out_features, device=projection.weight.device)
    return HeadTransform(model).eval(), bias.detach().clone()
