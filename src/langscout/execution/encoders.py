"""Pin an encoder, so that its results are never mixed with those of other weights."""

import json
from pathlib import Path
from typing import Any

from langscout.core.hashing import hash_file, hash_value
from langscout.core.types import EncoderSpec
from langscout.engine import hub
from langscout.engine.model_types import BERT_LIKE_TYPES
from langscout.errors import UserError

# These have loader version 1. Listing them lets stored results be used without any download.
KNOWN_ENCODER_IDS = frozenset({
    "castorini/afriberta_large",
    "Davlan/afro-xlmr-large",
    "distilbert/distilbert-base-multilingual-cased",
    "FacebookAI/xlm-roberta-base",
    "google-bert/bert-base-multilingual-cased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "UBC-NLP/serengeti",
})  # fmt: skip
GENERIC_TOKENIZER_CLASSES = ("PreTrainedTokenizerFast", "TokenizersBackend")


def pin_encoder(name: str, revision: str = "main") -> EncoderSpec:
    """Identify an encoder's exact files, without loading torch or downloading the weights.

    Args:
        name: A directory or a Hub id.
        revision: For a Hub id, a branch, tag or commit.

    Returns:
        The spec, whose revision is the hash of the directory's files or the Hub commit.
    """
    try:
        if (directory := Path(name)).is_dir():
            paths = [p for p in directory.iterdir() if p.is_file() and not p.name.startswith(".")]
            revision = hash_value({path.name: hash_file(path) for path in paths})
        elif not hub.is_commit(revision):
            revision = _resolve_commit(name, revision)
        return EncoderSpec(name, revision, _detect_loader_version(EncoderSpec(name, revision)))
    except (OSError, ValueError) as error:
        raise UserError(hub.format_load_error(name, error)) from error


def _resolve_commit(name: str, revision: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        config_path = hf_hub_download(name, "config.json", revision=revision)
    except OSError:
        # The branch has moved, and the cache is read-only: use the commit that it holds.
        cached_path = try_to_load_from_cache(name, "config.json", revision=revision)
        if not isinstance(cached_path, str):
            raise
        config_path = cached_path
    return Path(config_path).parent.name  # .../snapshots/<commit>/config.json


def _detect_loader_version(spec: EncoderSpec) -> int:
    """Return 2 if release 0.2.0 may have computed wrong results for the encoder, otherwise 1.

    That release dropped the spaces of generic byte-level tokenizers. On architectures unlike BERT
    it reinitialized pretrained head layers, left dropout unset, and applied the final norm to
    NN-Rank's layer. The version is part of every store key, so those results are not reused.
    """
    if spec.id in KNOWN_ENCODER_IDS:
        return 1
    config = _read_settings(_locate_file(spec, "config.json"))
    if config.get("model_type") not in BERT_LIKE_TYPES:
        return 2
    tokenizer_config = _read_settings(_locate_file(spec, "tokenizer_config.json"))
    if tokenizer_config.get("tokenizer_class") not in GENERIC_TOKENIZER_CLASSES:
        return 1
    if (tokenizer_path := _locate_file(spec, "tokenizer.json")) is None:
        return 1

    from tokenizers import Tokenizer

    from langscout.engine.word_spaces import loses_word_spaces

    return 2 if loses_word_spaces(Tokenizer.from_buffer(tokenizer_path.read_bytes())) else 1


def _locate_file(spec: EncoderSpec, filename: str) -> Path | None:
    """Return the local path of one of the encoder's files, or None if it has no such file."""
    if Path(spec.id).is_dir():
        path = Path(spec.id, filename)
        return path if path.is_file() or filename == "config.json" else None

    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    if cached := try_to_load_from_cache(spec.id, filename, revision=spec.revision):
        return Path(cached) if isinstance(cached, str) else None  # the cache records absences too
    if hub.has_complete_tokenizer(hub.list_cached_files(spec)):
        return None
    try:
        return Path(hf_hub_download(spec.id, filename, revision=spec.revision))
    except errors.RemoteEntryNotFoundError:
        if filename == "config.json":
            raise
        return None


def _read_settings(path: Path | None) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path else {}
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is not a JSON object: {error}") from error
