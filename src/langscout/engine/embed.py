"""Sentence embeddings from every layer of a pretrained encoder."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
import torch
import transformers

from langscout.core.types import Precision, ProgressCallback
from langscout.engine.encoder import Encoder
from langscout.engine.hardware import create_autocast
from langscout.engine.packing import Batch, run_inference


class TokenizationStatistics(TypedDict):
    """How well a vocabulary covers a text."""

    unknown_rate: float  # the fraction of subwords that are the unknown token
    subwords_per_word: float


class Embedder:
    """Computes mean-pooled sentence embeddings with `encoder`."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self.model, _ = encoder.load(transformers.AutoModel)

    @torch.no_grad()
    def embed(
        self,
        texts: Sequence[str],
        precision: Precision = "auto",
        progress: ProgressCallback = lambda done, total: None,
    ) -> np.ndarray:
        """Embed each text as the mean of its token states, normalized to unit length.

        Args:
            texts: The sentences. Each is truncated to the encoder's maximum length.
            precision: The precision of the matrix products.
            progress: Called after each batch with the numbers of finished and of all texts.

        Returns:
            A float32 array [layers + 1, texts, hidden]. Layer 0 is the input embedding, and the
            paper's embedding is the last layer.
        """
        config, device = self.encoder.config, self.encoder.device
        builder = self.encoder.window_builder
        windows = builder.build_sentence_windows(texts, builder.limit)
        embeddings = torch.empty(config.num_hidden_layers + 1, len(texts), config.hidden_size)

        def pool_batch(batch: Batch) -> torch.Tensor:
            layers = self.model(**batch.inputs, output_hidden_states=True).hidden_states
            token_states = (batch.get_token_states(layer).float() for layer in layers)
            sums = [
                torch.segment_reduce(states, "sum", lengths=batch.layout.lengths)
                for states in token_states
            ]
            return torch.nn.functional.normalize(torch.stack(sums), dim=-1).cpu()

        finished_count = 0
        with create_autocast(device, precision):
            for indices, pooled in run_inference(windows, config, device, pool_batch):
                embeddings[:, indices] = pooled
                finished_count += len(indices)
                progress(finished_count, len(texts))
        return embeddings.numpy()

    def measure_tokenization(self, texts: Sequence[str]) -> TokenizationStatistics:
        """Return the tokenization statistics of `texts`, whose words are split at whitespace."""
        ids_by_word = self.encoder.window_builder.tokenize_texts(
            word for text in texts for word in text.split()
        )
        subword_count = sum(map(len, ids_by_word))
        unknown_id = self.encoder.tokenizer.unk_token_id
        return {
            "unknown_rate": sum(ids.count(unknown_id) for ids in ids_by_word) / subword_count,
            "subwords_per_word": subword_count / len(ids_by_word),
        }
