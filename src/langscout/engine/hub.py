"""Inspect the Hugging Face cache, and explain why an encoder could not be loaded. No torch."""

import re
from collections.abc import Iterator
from pathlib import Path

from langscout.core.types import EncoderSpec

WEIGHT_FILES = {
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
}
VOCABULARY_FILES = {"sentencepiece.bpe.model", "spiece.model", "spm.model", "vocab.txt"}


def is_commit(revision: str) -> bool:
    """Return whether `revision` is a full commit hash, whose files can never change."""
    return re.fullmatch("[0-9a-f]{40}", revision) is not None


def list_cached_files(spec: EncoderSpec) -> set[str]:
    """Return the names of the files that the cache holds for a Hub id at a commit.

    The result is empty for a directory, and for a branch or tag, which may have moved.
    """
    from huggingface_hub import try_to_load_from_cache

    if not is_commit(spec.revision) or Path(spec.id).is_dir():
        return set()
    config_path = try_to_load_from_cache(spec.id, "config.json", revision=spec.revision)
    if not isinstance(config_path, str):
        return set()
    return {path.name for path in Path(config_path).parent.iterdir() if path.is_file()}


def has_complete_tokenizer(cached_files: set[str]) -> bool:
    """Return whether the tokenizer can be loaded from `cached_files` without asking the Hub.

    transformers replaces a missing tokenizer file by defaults and raises no error, so a partial
    download must not be used. The weights are downloaded after all tokenizer files.
    """
    return {"tokenizer.json", "tokenizer_config.json"} <= cached_files or bool(
        cached_files & VOCABULARY_FILES and cached_files & WEIGHT_FILES
    )


def format_load_error(encoder_id: str, error: BaseException) -> str:
    """Return the cause of a failed load and its remedy, followed by the library's whole message.

    Args:
        encoder_id: A Hub id or a directory.
        error: The exception from transformers or huggingface_hub.
    """
    details = str(error).strip() or type(error).__name__
    summary = f"Cannot load the encoder {encoder_id}. {_diagnose_error(encoder_id, error)}"
    return f"{summary.rstrip()}\n{details}"


def _diagnose_error(encoder_id: str, error: BaseException) -> str:
    from huggingface_hub import constants, errors

    if "trust_remote_code" in str(error):
        return "It needs its repository's own Python code, which langscout never runs."
    if Path(encoder_id).is_dir():
        return "A file in that directory is missing or invalid."
    causes = list(_iterate_causes(error))
    for cause in causes:
        if isinstance(cause, errors.HFValidationError):
            return "It is neither a directory nor a valid Hub id (owner/name)."
        if isinstance(cause, errors.OfflineModeIsEnabled):
            return "It is not in the Hugging Face cache, and HF_HUB_OFFLINE is set."
        if isinstance(cause, errors.HfHubHTTPError):
            return _diagnose_status(cause.response.status_code)
    if any(isinstance(cause, errors.LocalEntryNotFoundError) for cause in causes):
        if constants.HF_HUB_OFFLINE:
            return "It is not in the Hugging Face cache, and HF_HUB_OFFLINE is set."
        return (
            "It is neither a directory nor in the Hugging Face cache, and "
            f"{constants.ENDPOINT} is unreachable. Check the network."
        )
    if any(isinstance(cause, OSError) and cause.filename for cause in causes):
        return (
            f"A file cannot be read from or written to the cache in {constants.HF_HUB_CACHE}. "
            "Check its permissions and free space, or set HF_HOME to another directory."
        )
    return ""


def _diagnose_status(status: int) -> str:
    prefix = f"It is not a directory, and the Hub answered HTTP {status}"
    if status in (401, 403):  # the Hub also answers 401 for a repository that does not exist
        return (
            f"{prefix}: the id is misspelled, or access is denied. For a gated or private model, "
            "accept its terms and run `hf auth login`, or set HF_TOKEN to a valid token."
        )
    if status == 404:
        return f"{prefix}: no such model, revision or file. Check its `id` and `revision`."
    return f"{prefix}. Try again later."


def _iterate_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
