"""Initialize a transformer layer to average its input, for a sentence head on a truncated encoder.

In XLM-R's middle layers the first token's vector is nearly the same for every sentence, so a head
that reads it learns very slowly. The pooling layer has the architecture of the others, so plain
transformers loads the model.
"""

import torch
from torch import nn

MEAN_GAIN = 10.0  # the weight of the window's mean; that of the token's own vector is 1


@torch.no_grad()
def initialize_pooling_layer(layer: nn.Module) -> None:
    """Make `layer` compute layer_norm(x + MEAN_GAIN * the mean of x over the window).

    The keys and the first feed-forward matrix keep their values, so that the zeroed matrices have
    gradients.

    Args:
        layer: A layer of a model whose type is in `packing.ARCHITECTURES`.
    """
    query, _, value, output, _, down = (x for x in layer.modules() if isinstance(x, nn.Linear))
    for linear in query, value, output, down:
        linear.weight.zero_()
        linear.bias.zero_()
    value.weight.fill_diagonal_(1)
    output.weight.fill_diagonal_(MEAN_GAIN)
    for module in layer.modules():
        if isinstance(module, nn.LayerNorm):
            module.reset_parameters()
