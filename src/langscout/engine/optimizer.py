"""One optimization step with torch's operators: forward, backward, clipping and AdamW."""

from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from langscout.core.types import TrainConfig
from langscout.engine.hardware import create_autocast, uses_bf16
from langscout.engine.packing import Batch, compute_label_logits
from langscout.engine.torch_internals import copy_tensors, zero_tensors

type LossFunction = Callable[[Tensor, Tensor], Tensor]  # (logits, labels) to a scalar

BETA1, BETA2, ADAM_EPSILON = 0.9, 0.999, 1e-8
CLIP_EPSILON = 1e-6  # as in torch.nn.utils.clip_grad_norm_


def has_weight_decay(parameter: Tensor) -> bool:
    """Return whether `parameter` decays. As in transformers.Trainer, biases and norms do not."""
    return parameter.ndim > 1


def compute_clip_divisor(gradient_norm: Tensor, clip_norm: float) -> Tensor:
    """Return the divisor that limits gradients with the norm `gradient_norm` to `clip_norm`."""
    return ((gradient_norm + CLIP_EPSILON) / clip_norm).clamp(min=1)


class Optimizer(Protocol):
    """Updates a model's float32 weights. Its state has fixed addresses, as CUDA graphs require."""

    def reset(self) -> None:
        """Zero the state, and read the model's present weights."""

    def step(self, batch: Batch, labels: Tensor, learning_rate: Tensor | float) -> Tensor:
        """Update the weights on `batch` and its `labels`, and return the loss."""

    def write_weights(self) -> None:
        """Make the model's parameters hold the updated weights."""


class TorchOptimizer:
    """An `Optimizer` for every device, precision and architecture."""

    def __init__(
        self, model: Any, per_word: bool, config: TrainConfig, loss_function: LossFunction
    ) -> None:
        self._model, self._per_word, self._config = model, per_word, config
        self._loss_function = loss_function
        self._weights: dict[str, Tensor] = dict(model.named_parameters())
        self._exp_avgs = {name: torch.zeros_like(w) for name, w in self._weights.items()}
        self._exp_avg_sqs = {name: torch.zeros_like(w) for name, w in self._weights.items()}
        self._step_counts = {name: w.new_zeros(()) for name, w in self._weights.items()}
        # Autocast would launch one cast for each matrix and gradient. These take two calls.
        linear_names = {name for name, m in model.named_modules() if isinstance(m, nn.Linear)}
        is_bf16 = uses_bf16(model.device, config.precision)
        self._bf16_weights = {
            name: weight.detach().bfloat16().requires_grad_()
            for name, weight in self._weights.items()
            if is_bf16 and name.rpartition(".")[0] in linear_names
        }
        self._float32_gradients = {
            name: torch.empty_like(self._weights[name]) for name in self._bf16_weights
        }

    def reset(self) -> None:
        for state in self._exp_avgs, self._exp_avg_sqs, self._step_counts:
            zero_tensors(list(state.values()))
        _copy_by_name(self._bf16_weights, self._weights)

    def write_weights(self) -> None:
        """Do nothing: `step` updates the parameters in place."""

    def step(self, batch: Batch, labels: Tensor, learning_rate: Tensor | float) -> Tensor:
        with create_autocast(labels.device, self._config.precision, False):
            logits = compute_label_logits(self._model, batch, self._per_word, self._bf16_weights)
        loss = self._loss_function(logits, labels)
        leaves = self._weights | self._bf16_weights
        leaf_gradients = torch.autograd.grad(loss, list(leaves.values()), materialize_grads=True)
        gradients = {name: g.contiguous() for name, g in zip(leaves, leaf_gradients, strict=True)}
        _copy_by_name(self._float32_gradients, gradients)
        self._update_weights(gradients | self._float32_gradients, learning_rate)
        _copy_by_name(self._bf16_weights, self._weights)
        return loss.detach()

    @torch.no_grad()
    def _update_weights(self, gradients: dict[str, Tensor], learning_rate: Tensor | float) -> None:
        clip_divisor = None  # the fused AdamW kernel divides the gradients as it reads them
        if self._config.clip_norm:
            norm = nn.utils.get_total_norm(gradients.values(), foreach=True)
            clip_divisor = compute_clip_divisor(norm, self._config.clip_norm)
        state = self._weights, gradients, self._exp_avgs, self._exp_avg_sqs, self._step_counts
        for decays in True, False:
            names = [name for name, w in self._weights.items() if has_weight_decay(w) == decays]
            weights, grads, exp_avgs, exp_avg_sqs, step_counts = (
                [tensors[name] for name in names] for tensors in state
            )
            adamw(
                weights, grads, exp_avgs, exp_avg_sqs, [], step_counts, fused=True,
                grad_scale=clip_divisor, lr=learning_rate,
                weight_decay=self._config.weight_decay * decays, beta1=BETA1, beta2=BETA2,
                eps=ADAM_EPSILON, amsgrad=False, maximize=False,
            )  # fmt: skip


def _copy_by_name(destinations: dict[str, Tensor], sources: dict[str, Tensor]) -> None:
    copy_tensors(list(destinations.values()), [sources[name] for name in destinations])
