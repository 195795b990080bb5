"""An encoder with a task head, which is reset or reloaded between fine-tunes."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice

import numpy as np
import torch
import transformers
from torch import Tensor

from langscout.core.types import Task, TrainConfig
from langscout.engine.encoder import Encoder
from langscout.engine.hardware import create_autocast
from langscout.engine.packing import (
    ARCHITECTURES,
    Batch,
    compute_label_logits,
    get_layers,
    run_inference,
)
from langscout.engine.partial_embedding import PartialEmbedding
from langscout.engine.pooling import initialize_pooling_layer
from langscout.engine.stepper import Stepper, create_stepper
from langscout.engine.windows import Window

Weights = dict[str, Tensor]
# With CUDA graphs, the embedding capacity is a multiple of this, so that graphs are seldom rebuilt.
ROW_BUCKET_SIZE = 4096


class Classifier:
    """A token or sequence classification model for `task`.

    Args:
        encoder: Provides the pretrained weights, the tokenizer and the device.
        task: Defines the head's labels.
        layer_count: If set, only the encoder's first `layer_count` layers are kept. For a
            sentence task, the next one then becomes a pooling layer if the architecture permits.

    Attributes:
        weights_id: The caller's identifier of the current weights; cleared when they are replaced.
        embedding: The model's word embeddings. It is replaced when its capacity is too small.
    """

    def __init__(self, encoder: Encoder, task: Task, layer_count: int | None = None) -> None:
        self.encoder = encoder
        self.task = task
        self.per_word = task.kind != "sentence"
        is_truncated = layer_count is not None and layer_count < encoder.config.num_hidden_layers
        self.layer_count = layer_count if is_truncated else None
        self.has_pooling_layer = (
            is_truncated and not self.per_word and encoder.config.model_type in ARCHITECTURES
        )
        kept_count = self.layer_count and self.layer_count + self.has_pooling_layer
        self.model, self._new_parameter_names = encoder.load(
            transformers.AutoModelForTokenClassification
            if self.per_word
            else transformers.AutoModelForSequenceClassification,
            id2label=dict(enumerate(task.labels)),
            label2id={label: index for index, label in enumerate(task.labels)},
            **({"num_hidden_layers": kept_count} if is_truncated else {}),
        )
        if self.has_pooling_layer:
            initialize_pooling_layer(get_layers(self.model)[-1])
        table = self.model.get_input_embeddings()
        self._table, self._padding_id = table.weight.detach(), table.padding_idx
        self._table_name = next(n for n, module in self.model.named_modules() if module is table)
        self._pretrained = {
            name: parameter.detach().to("cpu", copy=True)
            for name, parameter in self.model.named_parameters()
            if parameter is not table.weight
        }
        self.weights_id = ""
        self.embedding = PartialEmbedding(self._table, 0)
        self._graph_stepper: Stepper | None = None
        self._graph_stepper_settings: object = None

    @torch.no_grad()
    def reset(self, windows: Sequence[Window], seed: int) -> PartialEmbedding:
        """Restore the pretrained weights, initialize a new head, and prepare to train on `windows`.

        Returns:
            The model's word embeddings.
        """
        generator = torch.Generator().manual_seed(seed)
        for name, value in self._pretrained.items():
            if name in self._new_parameter_names:
                std = self.encoder.config.initializer_range if value.ndim > 1 else 0.0
                mean = float(value.ndim == 1 and name.endswith("weight"))  # a norm's gain
                value = torch.randn(value.shape, generator=generator) * std + mean
            self.model.get_parameter(name).copy_(value)
        self._assign_rows(self._sort_token_ids(chain.from_iterable(w.ids for w in windows)))
        return self.embedding

    @torch.no_grad()
    def add_trainable_rows(self, token_ids: Iterable[int]) -> None:
        """Make the embeddings of `token_ids` trainable too, without changing any embedding."""
        rows = self._sort_token_ids(chain(self.embedding.rows.tolist(), token_ids))
        values, decay = self.embedding(rows.to(self.encoder.device)), self.embedding.decay.clone()
        self._assign_rows(rows)
        self.embedding.weight[: len(rows)] = values
        self.embedding.decay.copy_(decay)

    def get_stepper(self, config: TrainConfig, label_sets: Tensor | None = None) -> Stepper:
        """Return a stepper for the current embedding rows, reusing CUDA graphs where possible.

        Args:
            config: The optimizer's settings.
            label_sets: As in `create_stepper`.
        """
        settings = config, None if label_sets is None else label_sets.tolist()
        if self._graph_stepper and self._graph_stepper_settings == settings:
            return self._graph_stepper
        self._graph_stepper = None  # free its memory before allocating more
        max_length = min(config.max_length, self.encoder.window_builder.limit)
        stepper = create_stepper(
            self.model, self.per_word, config, max_length, self.encoder.graphs, label_sets
        )
        if self.encoder.graphs:
            self._graph_stepper, self._graph_stepper_settings = stepper, settings
        return stepper

    def get_state(self) -> Weights:
        """Return views of all tensors that differ from the pretrained encoder's."""
        table = {f"{self._table_name}.{name}": x for name, x in self.embedding.get_state().items()}
        return {**self.model.state_dict(), **table}

    def copy_state(self) -> Weights:
        """Return a copy of `get_state()`."""
        return {name: value.clone() for name, value in self.get_state().items()}

    def load_state(self, weights: Weights) -> None:
        """Replace the model's weights by `weights`, which `get_state` returned."""
        self._assign_rows(weights[f"{self._table_name}.rows"])
        for name, value in self.get_state().items():
            value.copy_(weights[name])

    @torch.no_grad()
    def get_full_weights(self, in_place: bool = False) -> Weights:
        """Return the state of the plain transformers model, with the whole embedding table.

        Args:
            in_place: Overwrite the pretrained table instead of copying it, which saves 0.8 GB for
                XLM-R-base. The classifier must then be discarded.
        """
        state = self.get_state()
        rows, decay = (state.pop(f"{self._table_name}.{name}") for name in ("rows", "decay"))
        name = f"{self._table_name}.weight"
        table = self._table if in_place else self._table.clone()
        return {**state, name: table.mul_(decay).index_copy_(0, rows, state[name])}

    def build_windows(
        self, sentences: Sequence[Sequence[str]], config: TrainConfig
    ) -> list[Window]:
        """Return windows with a label index for each word, or one truncated window a sentence."""
        builder = self.encoder.window_builder
        if self.per_word:
            return builder.build_word_windows(sentences, config.max_length)
        return builder.build_sentence_windows(map(" ".join, sentences), config.max_length)

    def predict(self, sentences: Sequence[Sequence[str]], config: TrainConfig) -> list[list[str]]:
        """Return the argmax labels that the paper's transfer scores use.

        There is a label for each word, or one for each sentence, from its first window.
        """
        logits = self.compute_logits(self.build_windows(sentences, config), config)
        labels = (self.task.labels[index] for index in logits.argmax(-1).tolist())
        return [list(islice(labels, len(words) if self.per_word else 1)) for words in sentences]

    def predict_probabilities(
        self, sentences: Sequence[Sequence[str]], config: TrainConfig
    ) -> list[np.ndarray]:
        """Return label probabilities for each sentence.

        Returns:
            An array [words, labels] for each sentence of a word task. For a sentence task, an array
            [1, labels]: the mean over all windows of the text.
        """
        if not sentences:
            return []
        if self.per_word:
            windows, row_counts = self.build_windows(sentences, config), list(map(len, sentences))
        else:
            texts = map(" ".join, sentences)
            groups = self.encoder.window_builder.split_texts(texts, config.max_length)
            windows, row_counts = list(chain.from_iterable(groups)), list(map(len, groups))
        probabilities = self.compute_logits(windows, config).softmax(-1).numpy()
        arrays = np.split(probabilities, np.cumsum(row_counts[:-1], dtype=np.int64))
        return arrays if self.per_word else [x.mean(axis=0, keepdims=True) for x in arrays]

    @torch.no_grad()
    def compute_logits(self, windows: Sequence[Window], config: TrainConfig) -> Tensor:
        """Return [label indices, labels] on the CPU, in the order of `windows`."""
        self.model.eval()
        device = self.encoder.device
        window_logits = [torch.empty(0, len(self.task.labels))] * (len(windows) + 1)

        def classify_batch(batch: Batch) -> Tensor:
            return compute_label_logits(self.model, batch, self.per_word).cpu()

        with create_autocast(device, config.precision):  # entered once, so weights are cast once
            for indices, logits in run_inference(
                windows, self.encoder.config, device, classify_batch
            ):
                parts = logits.split([len(windows[index].label_indices) for index in indices])
                for index, part in zip(indices, parts, strict=True):
                    window_logits[index] = part
        return torch.cat(window_logits)

    def _sort_token_ids(self, token_ids: Iterable[int]) -> Tensor:
        return torch.tensor(sorted(set(token_ids) - {self._padding_id}), dtype=torch.int64)

    def _assign_rows(self, rows: Tensor) -> None:
        self.weights_id = ""
        capacity = len(self.embedding.weight)
        if not self.encoder.graphs or len(rows) > capacity or not capacity:
            spare_count = ROW_BUCKET_SIZE - len(rows) % ROW_BUCKET_SIZE
            capacity = max(len(rows) + spare_count * self.encoder.graphs, 1)
            self._graph_stepper = None
            self.embedding = PartialEmbedding(self._table, capacity)
            self.model.set_submodule(self._table_name, self.embedding)
        self.embedding.assign_rows(rows)
