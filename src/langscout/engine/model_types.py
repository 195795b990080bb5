"""Model types and configuration keys that langscout treats specially. No torch."""

from typing import Any

from langscout.errors import UserError

# Encoders with BERT's structure: no norm after the last layer, no pretrained layers in the
# classification head, and all dropout in `nn.Dropout` modules.
BERT_LIKE_TYPES = frozenset({
    "albert", "bert", "big_bird", "camembert", "convbert", "data2vec-text", "deberta",
    "deberta-v2", "distilbert", "electra", "ernie", "mobilebert", "mpnet", "rembert", "roberta",
    "roformer", "xlm-roberta", "xmod",
})  # fmt: skip

MAX_LENGTH_KEY = "langscout_max_length"  # in an exported config.json: the training window length


def require_supported_model(encoder_id: str, config: Any) -> None:
    """Raise a `UserError` that names the model type if the engine cannot run it.

    Args:
        encoder_id: The Hub id or directory, for the message.
        config: The model's transformers configuration.
    """
    if config.model_type in ("t5", "mt5", "umt5"):
        reason = "T5, mT5 and ByT5 are encoder-decoder models"
    elif getattr(config, "is_encoder_decoder", False):
        reason = "it is an encoder-decoder model"
    elif config.model_type == "canine":
        reason = "CANINE hashes and downsamples characters, so it has no subword embeddings"
    elif getattr(config, "max_position_embeddings", 0) <= 2:
        reason = "its config.json has no positive max_position_embeddings"
    else:
        return
    raise UserError(
        f"The encoder {encoder_id} (model_type {config.model_type!r}) is not supported: {reason}. "
        "Use an encoder-only text model, such as XLM-R, mDeBERTa, mmBERT or EuroBERT."
    )
