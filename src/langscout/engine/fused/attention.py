"""Attention for all layers of one pass, on the output of the QKV product."""

import math
from typing import Any

import torch
import triton
from torch import Tensor

from langscout.engine.attention import Layout
from langscout.engine.fused.attention_kernels import attention_backward, attention_forward
from langscout.engine.fused.kernels import LAUNCH_OPTIONS

BLOCK_ROWS = 64


class WindowAttention:
    """Runs each layer's attention forward and backward, and holds what the backward pass needs.

    Args:
        outputs: [layers, tokens, heads, head_size]: receives each layer's output.
        layout: The window boundaries.
        dropout: The dropout rate of the attention probabilities.

    Attributes:
        keep_masks: [layers, tokens, heads, keys of the window], or None without dropout.
    """

    def __init__(self, outputs: Tensor, layout: Layout, dropout: float) -> None:
        self._outputs, self._layout, self._dropout_scale = outputs, layout, 1 / (1 - dropout)
        self._log_sums = outputs.new_empty(outputs.shape[:3], dtype=torch.float32)
        self._mask_width = math.ceil(layout.max_length / BLOCK_ROWS) * BLOCK_ROWS
        self.keep_masks = None
        if dropout:
            masks = outputs.new_empty(*outputs.shape[:3], self._mask_width, dtype=torch.uint8)
            self.keep_masks = masks.bernoulli_(1 - dropout)

    def run_forward(self, layer: int, projected: Tensor) -> None:
        """Write the output of `layer` for `projected`, [tokens, 3 * heads * head_size]."""
        self._launch_kernel(attention_forward, layer, [projected], program_count=1, stage_count=2)

    def run_backward(
        self, layer: int, projected: Tensor, output_gradient: Tensor, projected_gradient: Tensor
    ) -> None:
        """Write `projected_gradient` from `output_gradient`."""
        tensors = [output_gradient, projected_gradient, projected]
        self._launch_kernel(attention_backward, layer, tensors, program_count=2, stage_count=1)

    def _launch_kernel(
        self, kernel: Any, layer: int, tensors: list[Tensor], program_count: int, stage_count: int
    ) -> None:
        """Launch `program_count` programs for each block of each window and head."""
        head_count, head_size = self._outputs.shape[2:]
        block_width = max(16, triton.next_power_of_2(head_size))
        block_count = self._mask_width // BLOCK_ROWS
        kernel[len(self._layout.lengths), head_count, block_count * program_count](
            *tensors, self._outputs[layer], self._log_sums[layer],
            None if self.keep_masks is None else self.keep_masks[layer], self._layout.boundaries,
            self._dropout_scale, head_count, head_size, self._mask_width, BLOCK_ROWS, block_width,
            num_stages=stage_count, **LAUNCH_OPTIONS,
        )  # fmt: skip
