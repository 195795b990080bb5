"""Training steps as CUDA graphs: at a batch size of 16, kernel launches dominate an eager step.

A graph has fixed shapes. Each batch is padded to a multiple of a bucket size with unlabelled
windows, which changes neither the loss nor any gradient.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from langscout.engine.loss import NO_LABEL
from langscout.engine.optimizer import Optimizer
from langscout.engine.packing import assemble_batch, flatten_windows
from langscout.engine.streams import CudaStreamContext
from langscout.engine.windows import Window

BUCKET_TOKENS = 128  # the bucket size for each BUCKET_WINDOWS windows of the batch size
BUCKET_WINDOWS = 32
SPARSE_LABEL_RATIO = 4  # labels are padded to 1 / 4 of the tokens if they fit, as in MLM


def pad_batch(
    windows: Sequence[Window], labels: Sequence[int], batch_size: int, max_window_length: int
) -> list[np.ndarray]:
    """Pad a batch to one of a few shapes.

    Args:
        windows: The batch's windows.
        labels: One label for each of the windows' `label_indices`.
        batch_size: The usual number of windows.
        max_window_length: An upper bound on the window lengths, which the padding respects.

    Returns:
        The arrays of `flatten_windows`, followed by the labels.
    """
    bucket_size = BUCKET_TOKENS * math.ceil(batch_size / BUCKET_WINDOWS)
    filler_count = max(batch_size - len(windows), 0) + math.ceil(bucket_size / max_window_length)
    token_count = sum(len(window.ids) for window in windows)
    padded_count = math.ceil((token_count + filler_count) / bucket_size) * bucket_size
    length, remainder = divmod(padded_count - token_count, filler_count)
    filler_ids = windows[0].ids[:1]
    fillers = [Window(filler_ids * (length + (i < remainder)), []) for i in range(filler_count)]
    *arrays, label_indices = flatten_windows([*windows, *fillers])

    label_array = np.array(labels, np.int64)
    is_labelled = label_array != NO_LABEL
    label_count = int(is_labelled.sum())
    row_count = padded_count // SPARSE_LABEL_RATIO
    row_count = row_count if label_count <= row_count else padded_count
    padded_indices, padded_labels = np.arange(row_count), np.full(row_count, NO_LABEL)
    padded_indices[:label_count] = label_indices[is_labelled]
    padded_labels[:label_count] = label_array[is_labelled]
    return [*arrays, padded_indices, padded_labels]


class Graph(NamedTuple):
    """A captured step, and the buffer from which it reads the arrays of `pad_batch`."""

    inputs: Tensor
    replay: Callable[[], None]


class GraphCache:
    """Runs an optimizer's steps through one graph for each padded batch shape."""

    def __init__(
        self, optimizer: Optimizer, model: Any, batch_size: int, max_window_length: int
    ) -> None:
        self._optimizer, self._model_config = optimizer, model.config
        self._batch_size, self._max_window_length = batch_size, max_window_length
        self.stream = CudaStreamContext(model.device)
        self.graphs: dict[tuple[int, ...], Graph] = {}
        self._learning_rate = torch.zeros((), device=model.device)
        self._loss = torch.zeros((), device=model.device)

    def run_step(
        self, windows: Sequence[Window], labels: Sequence[int], learning_rate: float
    ) -> Tensor:
        """Enqueue a step on `stream`, which must be active, and return its loss on the device."""
        arrays = pad_batch(windows, labels, self._batch_size, self._max_window_length)
        shape, inputs = tuple(map(len, arrays)), torch.from_numpy(np.concatenate(arrays))
        self._learning_rate.fill_(learning_rate)
        if graph := self.graphs.get(shape):
            graph.inputs.copy_(inputs, non_blocking=True)
            graph.replay()
        else:
            self.graphs[shape] = self._run_and_capture(inputs.to(self._loss.device), shape)
        return self._loss.clone()

    def _run_and_capture(self, inputs: Tensor, shape: tuple[int, ...]) -> Graph:
        def run_optimizer() -> None:
            *arrays, labels = inputs.split(list(shape))
            batch = assemble_batch(arrays, self._max_window_length, self._model_config)
            self._loss.copy_(self._optimizer.step(batch, labels, self._learning_rate))

        return Graph(inputs, self.stream.run_and_capture(run_optimizer))
