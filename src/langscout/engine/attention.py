"""Block-diagonal attention over windows that are concatenated into one sequence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface

from langscout.engine.dropout import apply_dropout
from langscout.engine.hardware import has_flash_attention
from langscout.engine.torch_internals import run_flash_attention

ATTENTION = "langscout_packed"  # the `attn_implementation` that this module registers


@dataclass(frozen=True)
class Layout:
    """The window boundaries of a packed batch. Only `length_groups` synchronizes with a GPU."""

    lengths: Tensor  # [windows]
    offsets: Tensor  # [tokens]: each token's index in its window
    max_length: int  # an upper bound on `lengths`

    @cached_property
    def mask(self) -> Tensor:
        """[windows, max_length]: True where the equivalent padded batch has a token."""
        return torch.arange(self.max_length, device=self.lengths.device) < self.lengths[:, None]

    @cached_property
    def padded_indices(self) -> Tensor:
        """[tokens]: each token's index in the flattened padded batch."""
        return ((self.offsets == 0).cumsum(0) - 1) * self.max_length + self.offsets

    @cached_property
    def boundaries(self) -> Tensor:
        """[windows + 1]: the cumulative window lengths from 0, as int32."""
        return pad(self.lengths.cumsum(0), (1, 0)).int()

    @cached_property
    def length_groups(self) -> list[tuple[int, int]]:
        """(window_count, length) for each group of consecutive windows of equal length."""
        lengths, counts = self.lengths.unique_consecutive(return_counts=True)
        return list(zip(counts.tolist(), lengths.tolist(), strict=True))


def compute_grouped_attention(
    qkv: Sequence[Tensor], layout: Layout, dropout: float, scale: float
) -> Tensor:
    """Compute attention on a CPU, with one call for each length group and so no padding.

    It uses float32, because oneDNN compiles its bf16 kernels again for every shape.

    Args:
        qkv: Queries, keys and values, each [tokens, heads, head_size].
        layout: The window boundaries.
        dropout: The dropout rate of the attention probabilities.
        scale: The factor of the attention logits.

    Returns:
        The attention output, [tokens, heads, head_size].
    """
    sizes = [count * length for count, length in layout.length_groups]
    outputs = []
    with torch.autocast("cpu", enabled=False):
        splits = (tensor.float().split(sizes) for tensor in qkv)
        for shape, *group in zip(layout.length_groups, *splits, strict=True):
            query, key, value = (tensor.unflatten(0, shape).transpose(1, 2) for tensor in group)
            if dropout:
                output = apply_dropout((query @ key.mT * scale).softmax(-1), dropout) @ value
            else:
                output = scaled_dot_product_attention(query, key, value, scale=scale)
            outputs.append(output.transpose(1, 2).flatten(0, 1))
    return torch.cat(outputs)


def compute_padded_attention(
    qkv: Sequence[Tensor], layout: Layout, dropout: float, scale: float
) -> Tensor:
    """Compute attention on any GPU, in one masked call: launches cost more than the padding.

    The arguments and the result are those of `compute_grouped_attention`.
    """
    query, key, value = (
        tensor.new_zeros(layout.mask.numel(), *tensor.shape[1:])
        .index_copy(0, layout.padded_indices, tensor)
        .unflatten(0, layout.mask.shape)
        .transpose(1, 2)
        for tensor in qkv
    )
    mask = layout.mask[:, None, None]
    output = scaled_dot_product_attention(query, key, value, mask, dropout, scale=scale)
    return output.transpose(1, 2).flatten(0, 1).index_select(0, layout.padded_indices)


def compute_flash_attention(
    qkv: Sequence[Tensor], layout: Layout, dropout: float, scale: float
) -> Tensor:
    """Compute attention with variable-length FlashAttention.

    The arguments and the result are those of `compute_grouped_attention`.
    """
    return run_flash_attention(qkv, layout.boundaries, layout.max_length, dropout, scale)


def select_attention(query: Tensor) -> Callable[[Sequence[Tensor], Layout, float, float], Tensor]:
    """Return the attention function for the device, the dtype and the head size of `query`."""
    if not query.is_cuda:
        return compute_grouped_attention
    return compute_flash_attention if has_flash_attention(query) else compute_padded_attention


def _dispatch_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    layout: Layout,
    scaling: float,
    dropout: float = 0.0,
    **_: Any,
) -> tuple[Tensor, None]:
    qkv = [tensor.squeeze(0).transpose(0, 1) for tensor in (query, key, value)]
    return select_attention(query)(qkv, layout, dropout, scaling)[None], None


AttentionInterface.register(ATTENTION, _dispatch_attention)
