"""Classification on the CPU with int8 matrix products."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from queue import SimpleQueue
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from langscout.core.types import Task, TrainConfig
from langscout.engine.classifier import Classifier
from langscout.engine.cpu_threads import map_on_cpu_threads
from langscout.engine.encoder import Encoder
from langscout.engine.int8 import Int8Linear
from langscout.engine.packing import build_batch, compute_label_logits
from langscout.engine.windows import Window

BATCH_TOKENS = 384  # a batch's activations then stay in the CPU's cache
# A fixed text, so that a sentence's labels do not depend on what else is predicted.
CALIBRATION_TEXTS = (
    "On 12 March 2021, Amina Diallo told the United Nations in Geneva that the talks had failed.",
    "Rais wa Kenya alisema Jumatatu kwamba shule za Mombasa zitafunguliwa tena mwezi ujao.",
    "Le film était vraiment magnifique, mais je n'ai pas du tout aimé la fin !",
    "Вчера в Казани шёл снег. 他们明天去上海。",
    "@user lol why is the bus always late??",
)


class Int8Classifier(Classifier):
    """A fine-tuned classifier for inference only, whose encoder layers multiply in int8.

    Args:
        encoder: A fine-tuned model, on the CPU.
        task: Defines the head's labels.
    """

    def __init__(self, encoder: Encoder, task: Task) -> None:
        if encoder.device.type != "cpu":
            raise ValueError(f"encoder.device must be cpu for int8; got {encoder.device}.")
        super().__init__(encoder, task)
        self._pretrained.clear()  # only training needs this copy
        quantize_encoder(self.model.base_model, encoder)

    def compute_logits(self, windows: Sequence[Window], config: TrainConfig) -> Tensor:
        """Return [label indices, labels] in the order of `windows`. `config` has no effect."""
        thread_count = torch.get_num_threads()
        batches = _split_into_batches(windows, thread_count)
        # compute_label_logits adds a hook to its model, so each thread needs its own modules.
        idle_models: SimpleQueue[nn.Module] = SimpleQueue()
        for _ in range(min(thread_count, len(batches))):
            idle_models.put(_copy_modules(self.model))

        @torch.no_grad()
        def classify_batch(indices: list[int]) -> tuple[Tensor, ...]:
            selected = [windows[index] for index in indices]
            batch = build_batch(selected, self.encoder.config, self.encoder.device)
            model = idle_models.get()
            try:
                logits = compute_label_logits(model, batch, self.per_word)
            finally:
                idle_models.put(model)
            return logits.split([len(window.label_indices) for window in selected])

        window_logits = [torch.empty(0, len(self.task.labels))] * (len(windows) + 1)
        for indices, parts in zip(
            batches, map_on_cpu_threads(classify_batch, batches), strict=True
        ):
            for index, part in zip(indices, parts, strict=True):
                window_logits[index] = part
        return torch.cat(window_logits)


@torch.no_grad()
def quantize_encoder(model: Any, encoder: Encoder) -> None:
    """Replace the linear layers of `model`, except its pooler, by calibrated `Int8Linear`s.

    Args:
        model: A transformers model without a task head.
        encoder: Provides the tokenizer for `CALIBRATION_TEXTS`.
    """
    sample_inputs: dict[str, list[Tensor]] = defaultdict(list)
    windows = encoder.window_builder.build_sentence_windows(CALIBRATION_TEXTS, 64)
    with ExitStack() as hooks:
        for name, module in model.named_modules():
            if type(module) is nn.Linear and "pooler" not in name:

                def record_input(_: Any, inputs: tuple[Tensor, ...], name: str = name) -> None:
                    sample_inputs[name].append(inputs[0].flatten(0, -2))

                hooks.enter_context(module.register_forward_pre_hook(record_input))
        model(**build_batch(windows, encoder.config, encoder.device).inputs)
    for name, inputs in sample_inputs.items():
        model.set_submodule(name, Int8Linear(model.get_submodule(name), torch.cat(inputs)))


def _split_into_batches(windows: Sequence[Window], thread_count: int) -> list[list[int]]:
    """Return indices into `windows`, sorted by length, in batches that the threads share evenly."""
    lengths = np.array([len(window.ids) for window in windows], np.int64)
    order = np.argsort(lengths, kind="stable")
    token_count = int(lengths.sum())
    batch_count = -(-token_count // (BATCH_TOKENS * thread_count)) * thread_count
    batch_ids = (lengths[order].cumsum() - 1) * batch_count // max(token_count, 1)
    parts = np.split(order, np.flatnonzero(np.diff(batch_ids)) + 1)
    return [part.tolist() for part in parts if len(part)]


def _copy_modules(model: nn.Module) -> nn.Module:
    """Return a copy of `model` that shares its tensors and its `Int8Linear`s."""
    int8_layers = (module for module in model.modules() if isinstance(module, Int8Linear))
    shared = (*model.parameters(), *model.buffers(), *int8_layers)
    return copy.deepcopy(model, {id(value): value for value in shared})
