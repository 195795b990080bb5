"""Wrappers for every private torch API that langscout uses. None is resolved at import time."""

from collections.abc import Sequence

import torch
from torch import Tensor


def cpu_supports_avx2() -> bool:
    """Return whether the CPU has the AVX2 instructions."""
    return bool(torch.cpu._is_avx2_supported())


def cpu_supports_bf16() -> bool:
    """Return whether the CPU has the AVX-512 bf16 instructions."""
    return bool(torch.cpu._is_avx512_bf16_supported())


@torch.no_grad()
def zero_tensors(tensors: Sequence[Tensor]) -> None:
    """Fill `tensors` with zeros, in few kernel launches."""
    torch._foreach_zero_(list(tensors))


@torch.no_grad()
def copy_tensors(destinations: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
    """Copy and cast each of `sources` to its destination, in few kernel launches."""
    if destinations:
        torch._foreach_copy_(list(destinations), list(sources))


def run_flash_attention(
    qkv: Sequence[Tensor], boundaries: Tensor, max_length: int, dropout: float, scale: float
) -> Tensor:
    """Call the kernel behind torch's `varlen_attn`, whose public signature has no dropout.

    Args:
        qkv: Queries, keys and values, each [tokens, heads, head_size].
        boundaries: [windows + 1] cumulative window lengths, as int32.
        max_length: An upper bound on the window lengths.
        dropout: The dropout rate of the attention probabilities.
        scale: The factor of the attention logits.

    Returns:
        The attention output, [tokens, heads, head_size].
    """
    output: Tensor = torch.ops.aten._flash_attention_forward(
        *qkv, boundaries, boundaries, max_length, max_length, dropout, False, False, scale=scale
    )[0]
    return output
