"""A vector for each subword, from the layer that NN-Rank uses (Ebrahimi et al., 2025)."""

from collections.abc import Sequence

import numpy as np
import torch
import transformers

from langscout.core.types import Precision
from langscout.engine.encoder import Encoder
from langscout.engine.hardware import create_autocast
from langscout.engine.model_types import BERT_LIKE_TYPES
from langscout.engine.packing import Batch, run_inference
from langscout.engine.windows import Window

RELATIVE_DEPTH = 8 / 12  # NN-Rank's layer, as a fraction of the encoder's layers
MAX_LENGTH = 128


class SubwordEncoder:
    """Computes `hidden_states[layer_index]` of `encoder`, without running its later layers."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        layer_count = encoder.config.num_hidden_layers
        self.layer_index = round(layer_count * RELATIVE_DEPTH)
        # A pre-norm encoder applies its final norm to the last layer that it has. NN-Rank uses
        # the state without that norm, so such an encoder keeps one more layer.
        extra_layers = int(encoder.config.model_type not in BERT_LIKE_TYPES)
        kept_count = min(self.layer_index + extra_layers, layer_count)
        self.model, _ = encoder.load(transformers.AutoModel, num_hidden_layers=kept_count)

    @torch.no_grad()
    def encode_subwords(self, texts: Sequence[str], precision: Precision = "auto") -> np.ndarray:
        """Compute the contextual vector of every subword.

        Args:
            texts: The sentences. Each is truncated to `MAX_LENGTH` subwords.
            precision: The precision of the matrix products.

        Returns:
            A float32 array [subwords, hidden] in the order of `texts`, without special tokens.
        """
        config, device = self.encoder.config, self.encoder.device
        builder = self.encoder.window_builder
        windows = [
            Window(window.ids, list(builder.get_content_indices(window)))
            for window in builder.build_sentence_windows(texts, MAX_LENGTH)
        ]

        def encode_batch(batch: Batch) -> torch.Tensor:
            layers = self.model(**batch.inputs, output_hidden_states=True).hidden_states
            states: torch.Tensor = layers[self.layer_index]
            return states.flatten(0, 1)[batch.label_indices].float().cpu()

        vectors_by_window: dict[int, torch.Tensor] = {}
        with create_autocast(device, precision):
            for indices, states in run_inference(windows, config, device, encode_batch):
                sizes = [len(windows[index].label_indices) for index in indices]
                vectors_by_window.update(zip(indices, states.split(sizes), strict=True))
        return torch.cat([vectors_by_window[index] for index in range(len(windows))]).numpy()
