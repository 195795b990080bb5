"""Run lists of training steps, eagerly or as CUDA graphs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from langscout.core.types import Precision, TrainConfig
from langscout.engine.dropout import set_dropout
from langscout.engine.graphs import GraphCache
from langscout.engine.hardware import has_triton, uses_bf16
from langscout.engine.loss import compute_loss
from langscout.engine.optimizer import Optimizer, TorchOptimizer
from langscout.engine.packing import build_batch
from langscout.engine.windows import Window

MAX_FUSED_HEAD_BYTES = 256  # larger blocks exceed a consumer GPU's 99 KB of shared memory


class Step(NamedTuple):
    """The input of one training step."""

    windows: list[Window]
    labels: list[int]  # one for each of the windows' `label_indices`
    learning_rate: float


class Stepper:
    """Trains the parameters that the model has at construction, in place and eagerly."""

    def __init__(self, model: Any, config: TrainConfig, optimizer: Optimizer) -> None:
        self.model, self.config, self.optimizer = model, config, optimizer

    def start(self, seed: int) -> None:
        """Begin a fine-tune from the model's present weights, with `seed` for the dropout."""
        self.optimizer.reset()
        self._set_seed(seed)

    def run(self, steps: Sequence[Step], on_step: Callable[[], None]) -> list[float]:
        """Continue the fine-tune. Since `start`, only this stepper may have changed the weights.

        Args:
            steps: The steps, in order.
            on_step: Called after each step.

        Returns:
            Each step's loss. The model's parameters hold the updated weights.
        """
        set_dropout(self.model, self.config.dropout)
        self.model.train()
        losses = self._run_steps(steps, on_step) if steps else []
        self.optimizer.write_weights()
        return losses

    def _set_seed(self, seed: int) -> None:
        torch.manual_seed(seed)

    def _run_steps(self, steps: Sequence[Step], on_step: Callable[[], None]) -> list[float]:
        losses = []
        for step in steps:
            batch = build_batch(step.windows, self.model.config, self.model.device)
            labels = torch.tensor(step.labels, dtype=torch.int64, device=self.model.device)
            losses.append(self.optimizer.step(batch, labels, step.learning_rate))
            on_step()
        return torch.stack(losses).tolist()


class GraphStepper(Stepper):
    """A `Stepper` that replays CUDA graphs, and reuses them across fine-tunes."""

    def __init__(
        self, model: Any, config: TrainConfig, optimizer: Optimizer, max_window_length: int
    ) -> None:
        super().__init__(model, config, optimizer)
        self.cache = GraphCache(optimizer, model, config.batch_size, max_window_length)

    def _set_seed(self, seed: int) -> None:
        self.cache.stream.set_seed(seed)

    def _run_steps(self, steps: Sequence[Step], on_step: Callable[[], None]) -> list[float]:
        losses = []
        with self.cache.stream.activate():
            for step in steps:
                losses.append(self.cache.run_step(step.windows, step.labels, step.learning_rate))
                on_step()
        return torch.stack(losses).tolist()


def supports_fused_step(model: Any, precision: Precision) -> bool:
    """Return whether `FusedOptimizer` can train `model`, whose type is in `ARCHITECTURES`."""
    activation = getattr(model.config, "hidden_act", None) or model.config.activation
    head_size = model.config.hidden_size // model.config.num_attention_heads
    head_bytes = head_size * (2 if uses_bf16(model.device, precision) else 4)
    return activation == "gelu" and head_bytes <= MAX_FUSED_HEAD_BYTES and has_triton(model.device)


def create_stepper(
    model: Any,
    per_word: bool,
    config: TrainConfig,
    max_window_length: int,
    use_graphs: bool,
    label_sets: Tensor | None = None,
) -> Stepper:
    """Create a stepper. It serves any number of fine-tunes while the model keeps its parameters.

    Args:
        model: A transformers token or sequence classification model, with float32 weights.
        per_word: Whether the model classifies tokens, as opposed to sequences.
        config: The batch size, dropout, weight decay, clipping norm and precision.
        max_window_length: An upper bound on the number of tokens in a window.
        use_graphs: Whether to replay CUDA graphs, which requires packed batches on a GPU.
        label_sets: [sets, classes] of bool, for partial labels. See `compute_loss`.

    Returns:
        The stepper. Call `start` before `run`.
    """
    if label_sets is not None:
        label_sets = label_sets.to(model.device)
    loss_function = partial(compute_loss, label_sets=label_sets)
    optimizer: Optimizer
    if use_graphs and supports_fused_step(model, config.precision):
        from langscout.engine.fused.optimizer import FusedOptimizer  # imports Triton

        optimizer = FusedOptimizer(model, config, loss_function)
    else:
        optimizer = TorchOptimizer(model, per_word, config, loss_function)
    if use_graphs:
        return GraphStepper(model, config, optimizer, max_window_length)
    return Stepper(model, config, optimizer)
