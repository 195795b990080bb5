"""Cache loaded encoders and models between jobs.

The engine is imported on first use, so a run whose results are all stored never imports torch.
"""

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import TYPE_CHECKING, cast

from langscout.core.devices import Device, get_requested_device
from langscout.core.types import EncoderSpec, Task
from langscout.errors import UserError

if TYPE_CHECKING:
    from langscout.engine.classifier import Classifier
    from langscout.engine.encoder import Encoder

_load_lock = threading.RLock()  # transformers changes global settings while it loads a model
_thread_cache = threading.local()


def load_encoder(spec: EncoderSpec) -> Encoder:
    """Return the configuration and tokenizer of `spec`. All threads share the latest encoder."""
    with _load_lock:
        return _create_encoder(spec, get_requested_device())


def load_model[T](factory: Callable[..., T], spec: EncoderSpec, *arguments: Hashable) -> T:
    """Build a model, or reuse it. Each thread caches only its latest model.

    Args:
        factory: The model's class, or a function that builds it.
        spec: The encoder to build it from.
        arguments: Further arguments of `factory`. They are part of the cache key.

    Returns:
        `factory(encoder, *arguments)`.
    """
    return _load_cached_model(factory, spec, arguments, get_requested_device())


def load_classifier(spec: EncoderSpec, task: Task, layer_count: int | None = None) -> Classifier:
    """Return this thread's cached classifier.

    Args:
        spec: The encoder.
        task: The task, which determines the head.
        layer_count: The number of encoder layers to keep, or `None` for all.
    """
    with _load_lock:
        from langscout.engine.classifier import Classifier

    return load_model(Classifier, spec, task, layer_count)


def load_int8_classifier(spec: EncoderSpec, task: Task) -> Classifier:
    """Return this thread's cached classifier for int8 inference, which runs on the CPU.

    Args:
        spec: A fine-tuned model's directory.
        task: The model's task.
    """
    if get_requested_device() == "cuda":
        raise UserError("--int8 runs on the CPU, but device is cuda. Remove one of the two.")
    with _load_lock:
        from langscout.engine.quantization import Int8Classifier

    return _load_cached_model(Int8Classifier, spec, (task,), "cpu")


def get_concurrency(spec: EncoderSpec, max_concurrency: int) -> int:
    """Return how many fine-tunes to run at once. More than one helps only with CUDA graphs."""
    return max_concurrency if load_encoder(spec).graphs else 1


def release_model() -> None:
    """Free this thread's cached model."""
    vars(_thread_cache).clear()


def _load_cached_model[T](
    factory: Callable[..., T], spec: EncoderSpec, arguments: tuple[Hashable, ...], device: Device
) -> T:
    key = factory, spec, arguments, device
    if getattr(_thread_cache, "key", None) != key:
        release_model()
        with _load_lock:
            _thread_cache.model = factory(_create_encoder(spec, device), *arguments)
        _thread_cache.key = key
    return cast(T, _thread_cache.model)


@lru_cache(maxsize=1)
def _create_encoder(spec: EncoderSpec, requested_device: Device) -> Encoder:
    import huggingface_hub

    from langscout.engine.encoder import Encoder
    from langscout.engine.hardware import select_device

    encoder = Encoder(spec, select_device(requested_device))
    # Disabling transformers' progress bars also disables the bar for downloading the weights.
    if not huggingface_hub.constants.HF_HUB_DISABLE_PROGRESS_BARS:
        huggingface_hub.utils.enable_progress_bars()
    return encoder
