"""Dropout, residual addition and layer norm, for all norms of one pass through the layers."""

import math
from collections.abc import Sequence

import torch
import triton
from torch import Tensor

from langscout.engine.fused import kernels
from langscout.engine.fused.parameters import ParameterView
from langscout.engine.fused.sums import sum_rows

BACKWARD_BLOCK_ROWS = 2


class ResidualNorms:
    """Runs each norm forward and backward, and holds the values that the backward pass needs.

    The residual stream is float32. Each output also has a cast copy for the next matrix product.

    Args:
        affine: [norms, 2, hidden]: the gain and the bias of each norm.
        epsilon: Added to the variance.
        dropout: The dropout rate.
        has_dropout: Whether each norm's branch has dropout.
        row_count: The number of tokens.
    """

    def __init__(
        self,
        affine: ParameterView,
        epsilon: float,
        dropout: float,
        has_dropout: Sequence[bool],
        row_count: int,
    ) -> None:
        norm_count, _, width = affine.weight.shape
        self._affine, self._epsilon, self._dropout_scale = affine, epsilon, 1 / (1 - dropout)
        self._widths = width, triton.next_power_of_2(width)
        self._normalized = affine.weight.new_empty(norm_count, row_count, width)
        self._inverse_stds = affine.weight.new_empty(norm_count, row_count)
        block_count = math.ceil(row_count / BACKWARD_BLOCK_ROWS)
        self._partial_gradients = affine.weight.new_empty(norm_count, block_count, 2, width)
        self._keep_masks: list[Tensor | None] = [None] * norm_count
        if dropout:
            masks = torch.empty_like(self._normalized, dtype=torch.uint8).bernoulli_(1 - dropout)
            self._keep_masks = [masks[i] if x else None for i, x in enumerate(has_dropout)]

    def run_forward(
        self, index: int, branch: Tensor, residual: Tensor, cast_output: Tensor
    ) -> Tensor:
        """Return norm `index` of `residual` + dropout(`branch`), and write it to `cast_output`."""
        output = torch.empty_like(residual)
        kernels.add_norm_forward[(len(branch),)](
            branch, self._keep_masks[index], residual, self._affine.weight[index], output,
            cast_output, self._normalized[index], self._inverse_stds[index], self._dropout_scale,
            self._epsilon, *self._widths, **kernels.LAUNCH_OPTIONS,
        )  # fmt: skip
        return output

    def run_backward(
        self, index: int, gradient: Tensor, cast_gradient: Tensor, branch_gradient: Tensor
    ) -> Tensor:
        """Return the residual's gradient from those of both outputs; write `branch_gradient`."""
        residual_gradient = torch.empty_like(gradient)
        kernels.add_norm_backward[(self._partial_gradients.shape[1],)](
            gradient, cast_gradient, self._keep_masks[index], self._affine.weight[index],
            self._normalized[index], self._inverse_stds[index], residual_gradient, branch_gradient,
            self._partial_gradients[index], self._dropout_scale, len(gradient), *self._widths,
            BACKWARD_BLOCK_ROWS, num_warps=8, **kernels.LAUNCH_OPTIONS,
        )  # fmt: skip
        return residual_gradient

    def write_gradients(self) -> None:
        """Write the gradients of the gains and biases, after every norm's `run_backward`."""
        sum_rows(self._partial_gradients.flatten(2), self._affine.gradient)
