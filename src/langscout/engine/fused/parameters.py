"""Parameters, their gradients and their Adam state, each in one flat buffer."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from langscout.engine.fused import kernels
from langscout.engine.fused.sums import SQUARE_SUM_BLOCK_SIZE
from langscout.engine.optimizer import ADAM_EPSILON, BETA1, BETA2, has_weight_decay
from langscout.engine.torch_internals import copy_tensors

UPDATE_BLOCK_SIZE = 512  # a divisor of SQUARE_SUM_BLOCK_SIZE, to which the buffers are padded


class ParameterView(NamedTuple):
    """The same range of the weights and of the gradients, in the dtype of the computation."""

    weight: Tensor
    gradient: Tensor


class FlatParameters:
    """A float32 working copy of `parameters`, with weights and gradients in `dtype`."""

    def __init__(self, parameters: Sequence[Tensor], dtype: torch.dtype) -> None:
        self._parameters = sorted(parameters, key=lambda x: not has_weight_decay(x))
        *offsets, size = accumulate((x.numel() for x in self._parameters), initial=0)
        self._offsets = dict(zip(self._parameters, offsets, strict=True))
        self._decay_count = sum(x.numel() for x in parameters if has_weight_decay(x))
        self._weights = parameters[0].new_zeros(size + -size % SQUARE_SUM_BLOCK_SIZE)
        self._cast_weights = self._weights.to(dtype)  # the same tensor if `dtype` is float32
        self._views = [self._slice_buffer(self._weights, x, x.shape) for x in self._parameters]
        self._moments = self._weights.new_zeros(2, len(self._weights))
        self.gradients = torch.zeros_like(self._cast_weights)

    def get_view(self, first_parameter: Tensor, shape: Sequence[int]) -> ParameterView:
        """Return views of `shape` that start at `first_parameter` and may span later ones."""
        buffers = self._cast_weights, self.gradients
        return ParameterView(*(self._slice_buffer(x, first_parameter, shape) for x in buffers))

    def reset(self) -> None:
        """Zero the Adam state, and read the parameters' present values."""
        self._moments.zero_()
        copy_tensors(self._views, self._parameters)
        self._cast_weights.copy_(self._weights)

    def write_weights(self) -> None:
        """Copy the updated weights to the parameters."""
        copy_tensors(self._parameters, self._views)

    def update(
        self,
        learning_rate: Tensor,
        weight_decay: float,
        clip_divisor: Tensor | None,
        beta_powers: Tensor,
    ) -> None:
        """Apply AdamW to `gradients` / `clip_divisor`. `beta_powers` is [beta1, beta2] ** step."""
        cast_weights = None if self._cast_weights is self._weights else self._cast_weights
        block_count = len(self._weights) // UPDATE_BLOCK_SIZE
        kernels.update_adamw[(block_count,)](
            self._weights, cast_weights, self.gradients, *self._moments, learning_rate,
            clip_divisor, beta_powers, float(weight_decay), self._decay_count, block_count,
            BETA1, BETA2, ADAM_EPSILON, UPDATE_BLOCK_SIZE, **kernels.LAUNCH_OPTIONS,
        )  # fmt: skip

    def _slice_buffer(self, buffer: Tensor, parameter: Tensor, shape: Sequence[int]) -> Tensor:
        return buffer.narrow(0, self._offsets[parameter], math.prod(shape)).view(*shape)
