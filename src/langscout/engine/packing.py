"""Run a batch through a transformers model as one sequence of tokens, without padding.

The library's models are unmodified: they receive explicit position ids and a block-diagonal
attention function. Architectures outside `ARCHITECTURES` receive a padded batch.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from langscout.engine.attention import Layout
from langscout.engine.windows import Window

INFERENCE_BATCH_TOKENS = {"cpu": 2048, "cuda": 32768}


class Architecture(NamedTuple):
    """The properties of a model type that packing and the fused step depend on."""

    positions_follow_pad: bool  # the first position id is pad_token_id + 1, not 0
    after_attention: str  # the first submodule of a layer that processes tokens independently
    has_attention_output_dropout: bool = True


ARCHITECTURES = {
    "bert": Architecture(False, "attention.output"),
    "distilbert": Architecture(False, "sa_layer_norm", has_attention_output_dropout=False),
    "roberta": Architecture(True, "attention.output"),
    "xlm-roberta": Architecture(True, "attention.output"),
}


@dataclass(frozen=True)
class Batch:
    """A batch of windows on the device."""

    inputs: dict[str, Any]  # the keyword arguments of the model's `forward`
    layout: Layout
    label_indices: Tensor  # [labels]: rows of the model's flattened output
    packed: bool

    def get_token_states(self, states: Tensor) -> Tensor:
        """Return a layer's output `states` as [tokens, hidden_size], without padding."""
        return states[0] if self.packed else states.flatten(0, 1)[self.layout.padded_indices]


def flatten_windows(windows: Sequence[Window]) -> list[np.ndarray]:
    """Concatenate `windows`.

    Returns:
        Four int64 arrays: the token ids, each token's index in its window, the window lengths,
        and the indices of the labelled tokens.
    """
    lengths = np.array([len(window.ids) for window in windows], np.int64)
    starts = lengths.cumsum() - lengths
    ids = np.fromiter(chain.from_iterable(window.ids for window in windows), np.int64)
    label_indices = np.fromiter(
        chain.from_iterable(window.label_indices for window in windows), np.int64
    )
    label_indices += starts.repeat([len(window.label_indices) for window in windows])
    return [ids, np.arange(len(ids)) - starts.repeat(lengths), lengths, label_indices]


def assemble_batch(arrays: Sequence[Tensor], max_length: int, config: Any) -> Batch:
    """Build a batch without synchronizing with the device.

    Args:
        arrays: The result of `flatten_windows`, on the device.
        max_length: An upper bound on the window lengths.
        config: The model's transformers configuration.

    Returns:
        A packed batch if the architecture supports it, otherwise a padded batch.
    """
    ids, offsets, lengths, label_indices = arrays
    layout = Layout(lengths, offsets, max_length)
    if architecture := ARCHITECTURES.get(config.model_type):
        first_position = config.pad_token_id + 1 if architecture.positions_follow_pad else 0
        position_ids = offsets[None] + first_position
        inputs = {"input_ids": ids[None], "position_ids": position_ids, "layout": layout}
        return Batch(inputs, layout, label_indices, packed=True)
    padded_ids = ids.new_full(layout.mask.shape, config.pad_token_id or 0)
    padded_ids.view(-1)[layout.padded_indices] = ids
    inputs = {"input_ids": padded_ids, "attention_mask": layout.mask.long()}
    return Batch(inputs, layout, layout.padded_indices[label_indices], packed=False)


def build_batch(windows: Sequence[Window], config: Any, device: torch.device) -> Batch:
    """Return `windows` as a batch on `device`, for a model with the transformers `config`."""
    arrays = [torch.from_numpy(array).to(device) for array in flatten_windows(windows)]
    return assemble_batch(arrays, max(len(window.ids) for window in windows), config)


def run_inference[T](
    windows: Sequence[Window],
    config: Any,
    device: torch.device,
    process_batch: Callable[[Batch], T],
) -> Iterator[tuple[list[int], T]]:
    """Process `windows` in batches sorted by length. Halve the batch size when out of memory.

    Args:
        windows: The windows to process.
        config: The model's transformers configuration.
        device: The device of the batches.
        process_batch: The function to apply to each batch.

    Yields:
        Each batch's indices into `windows`, and the result of `process_batch`.
    """
    order = sorted(range(len(windows)), key=lambda index: len(windows[index].ids))
    lengths = np.array([len(windows[index].ids) for index in order], np.int64)
    token_starts = lengths.cumsum() - lengths
    start, token_budget = 0, INFERENCE_BATCH_TOKENS[device.type]
    while start < len(order):
        indices = order[start : token_starts.searchsorted(token_starts[start] + token_budget)]
        try:
            result = process_batch(build_batch([windows[i] for i in indices], config, device))
        except torch.OutOfMemoryError:
            if len(indices) == 1:
                raise
            token_budget //= 2
            continue
        yield indices, result
        start += len(indices)


def get_layers(model: nn.Module) -> nn.ModuleList:
    """Return the transformer layers of `model`."""
    return next(module for module in model.modules() if isinstance(module, nn.ModuleList))


def compute_label_logits(
    model: Any, batch: Batch, per_word: bool, parameter_overrides: dict[str, Tensor] | None = None
) -> Tensor:
    """Run a token or sequence classification model.

    Args:
        model: The transformers model.
        batch: Its input.
        per_word: Whether the model classifies tokens, as opposed to sequences.
        parameter_overrides: Tensors that replace the parameters of the same names.

    Returns:
        The float32 logits, [labels, classes].
    """

    def compute_logits() -> Tensor:
        if parameter_overrides:
            output = torch.func.functional_call(model, parameter_overrides, (), batch.inputs)
        else:  # functional_call would traverse every module for each batch
            output = model(**batch.inputs)
        logits: Tensor = output.logits.float()
        return logits

    if not batch.packed:
        logits = compute_logits()
        return logits.flatten(0, 1)[batch.label_indices] if per_word else logits

    # After the last attention only the labelled tokens affect the result. Each continues as a
    # sequence of length 1, which is also the shape that a sequence classification head expects.
    def select_labelled_tokens(_: Any, tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return tuple(t.squeeze(0).index_select(0, batch.label_indices)[:, None] for t in tensors)

    module_name = ARCHITECTURES[model.config.model_type].after_attention
    module = get_layers(model)[-1].get_submodule(module_name)
    with module.register_forward_pre_hook(select_labelled_tokens):
        return compute_logits().flatten(0, -2)
