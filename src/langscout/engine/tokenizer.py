"""Load an encoder's tokenizer."""

import json
from pathlib import Path
from typing import Any

import transformers
from transformers.utils import cached_file

from langscout.core.types import EncoderSpec
from langscout.engine.model_types import MAX_LENGTH_KEY
from langscout.engine.word_spaces import add_word_spaces, loses_word_spaces
from langscout.errors import UserError


def load_tokenizer(spec: EncoderSpec, config: Any, local_files_only: bool) -> Any:
    """Return a tokenizer that has an unknown token and keeps the space before each word.

    Args:
        spec: The encoder.
        config: The encoder's transformers configuration.
        local_files_only: Whether to read the Hugging Face cache without contacting the Hub.
    """
    options = {"revision": spec.revision, "local_files_only": local_files_only}
    if hasattr(config, MAX_LENGTH_KEY) and Path(spec.id, "tokenizer.json").is_file():
        # An export's tokenizer.json is complete. The model's own class would parse it three times.
        return transformers.PreTrainedTokenizerFast.from_pretrained(spec.id)
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            spec.id, add_prefix_space=True, trust_remote_code=False, **options
        )
    except TypeError:
        tokenizer = _load_legacy_tokenizer(spec.id, options)
    # Without its files, transformers builds a tokenizer of special tokens and raises no error.
    if tokenizer.vocab_size <= len(tokenizer.all_special_ids) + 2:
        raise UserError(
            f"The encoder {spec.id} has no tokenizer vocabulary. Save its tokenizer beside the "
            "weights with `tokenizer.save_pretrained`."
        )
    # A classifier that is loaded to predict is not pinned, so it has the default loader version.
    # It keeps the ids of its saved tokenizer, with which it was trained.
    is_classifier = any(name.endswith("Classification") for name in config.architectures or ())
    keeps_saved_ids = is_classifier and spec.loader_version == 1
    if tokenizer.is_fast and not keeps_saved_ids and loses_word_spaces(tokenizer.backend_tokenizer):
        tokenizer = _copy_with_word_spaces(tokenizer)
    if tokenizer.unk_token is None:
        tokenizer.unk_token = _select_unknown_token(spec.id, tokenizer)
    return tokenizer


def _load_legacy_tokenizer(encoder_id: str, options: dict[str, Any]) -> Any:
    """Load special tokens saved in the legacy format (Serengeti), which transformers 5 rejects."""
    settings_path, tokenizer_path = (
        str(cached_file(encoder_id, name, **options))
        for name in ("tokenizer_config.json", "tokenizer.json")
    )
    special_tokens = {
        name: token["content"] if isinstance(token, dict) else token
        for name, token in json.loads(Path(settings_path).read_bytes()).items()
        if name.endswith("_token") and isinstance(token, dict | str)
    }
    return transformers.PreTrainedTokenizerFast(
        tokenizer_file=tokenizer_path,
        **{"unk_token": "<unk>", "pad_token": "<pad>", **special_tokens},
    )


def _copy_with_word_spaces(tokenizer: Any) -> Any:
    # The copy has the generic class: a model-specific one rebuilds its pre-tokenizer on loading,
    # which would undo the change in an exported model.
    add_word_spaces(tokenizer.backend_tokenizer)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer.backend_tokenizer,
        model_input_names=tokenizer.model_input_names,
        model_max_length=tokenizer.model_max_length,
        **tokenizer.special_tokens_map,
    )


def _select_unknown_token(encoder_id: str, tokenizer: Any) -> str:
    """Return the special token that replaces a word for which the tokenizer gives no subword."""
    token = (
        tokenizer.mask_token or tokenizer.sep_token or tokenizer.eos_token or tokenizer.pad_token
    )
    if token is None:
        raise UserError(
            f"The tokenizer of {encoder_id} has no special token to represent an unknown word. "
            "Set unk_token, mask_token or pad_token in its tokenizer_config.json."
        )
    return str(token)
