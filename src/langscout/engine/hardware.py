"""Select the device and the floating-point precision."""

import logging
import os
import re
import shutil
import subprocess
import sysconfig
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import torch

from langscout.core.devices import Device, get_requested_device
from langscout.core.types import Precision
from langscout.engine.torch_internals import cpu_supports_avx2, cpu_supports_bf16
from langscout.errors import UserError

log = logging.getLogger(__name__)


def limit_onednn_cache() -> None:
    """Limit oneDNN's kernel caches. Call it before the first operation of a model on the CPU.

    oneDNN and torch's wrapper each cache kernels for 1,024 shapes, and nearly every packed batch
    has a new shape. The cached kernels fragment gigabytes of heap. With bf16, 32 cover one step.
    On x86 without bf16, only GELU uses them, and its kernel is quick to rebuild.
    """
    if cpu_supports_bf16():
        os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32")
        os.environ.setdefault("LRU_CACHE_CAPACITY", "32")
    elif cpu_supports_avx2():
        os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "0")


def select_device(requested: Device | None = None) -> torch.device:
    """Return the device to compute on. `auto` warns once if a GPU is present but unusable.

    Args:
        requested: The `device` setting. By default, `get_requested_device()`.

    Raises:
        UserError: `cuda` is requested and cannot be used.
    """
    requested = requested or get_requested_device()
    if requested == "cpu":
        return torch.device("cpu")
    problem = _diagnose_gpu()
    if torch.cuda.is_available() and problem is None:
        return torch.device("cuda")
    if requested == "cuda":
        raise UserError(
            f"device is cuda, but {problem or 'no NVIDIA GPU is visible.'} "
            "Set device to cpu or auto to use the CPU."
        )
    if problem:
        _warn_unused_gpu(problem)
    return torch.device("cpu")


def has_cuda_kernels(capability: tuple[int, int], architectures: Sequence[str]) -> bool:
    """Return whether a torch build can run on a GPU.

    A binary (`sm_80`) runs on its own major version from its minor version up. PTX (`compute_80`)
    is compiled for any GPU of at least its version.

    Args:
        capability: The GPU's compute capability, as (major, minor).
        architectures: The build's `torch.cuda.get_arch_list()`.
    """
    for kind, major, minor in re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(architectures)):
        if (int(major), int(minor)) <= capability and (kind != "sm" or int(major) == capability[0]):
            return True
    return False


def _diagnose_gpu() -> str | None:
    """Return why a GPU that is present cannot be used, or None if it can or there is none."""
    build = f"torch {torch.__version__}"
    if torch.cuda.is_available():
        major, minor = torch.cuda.get_device_capability()
        architectures = torch.cuda.get_arch_list()
        if torch.version.hip or has_cuda_kernels((major, minor), architectures):
            return None
        return (
            f"{build} has no kernels for the {torch.cuda.get_device_name()} (compute capability "
            f"{major}.{minor}; the build has {', '.join(architectures)}). Install a build for "
            "this GPU from https://pytorch.org/get-started/."
        )
    if torch.backends.mps.is_available():
        return "Apple GPUs (mps) are not supported."
    if (gpu_name := _query_nvidia_gpu()) is None:
        return None
    if torch.version.cuda is None:
        return (
            f"{build} was built without CUDA, so it cannot use the {gpu_name}. Install a CUDA "
            "build from https://pytorch.org/get-started/."
        )
    visible_devices = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible_devices in ("", "-1"):
        return f"CUDA_VISIBLE_DEVICES={visible_devices!r} hides the {gpu_name}."
    return (
        f"{build} cannot initialize CUDA on the {gpu_name}. Check with nvidia-smi that the driver "
        f"supports CUDA {torch.version.cuda}."
    )


def _query_nvidia_gpu() -> str | None:
    """Return the name of the first GPU that the NVIDIA driver reports."""
    command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        result = subprocess.run(command, capture_output=True, text=True, check=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return None
    return result.stdout.strip().partition("\n")[0] or None


@lru_cache  # once for each problem
def _warn_unused_gpu(problem: str) -> None:
    log.warning("Using the CPU although a GPU is present: %s", problem)


def uses_bf16(device: torch.device, precision: Precision) -> bool:
    """Return whether to use bf16. `auto` requires hardware support: emulation is slower."""
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return cpu_supports_bf16()


def has_flash_attention(query: torch.Tensor) -> bool:
    """Return whether FlashAttention accepts `query`. It is absent on a T4 and on Windows."""
    return (
        query.dtype == torch.bfloat16
        and query.shape[-1] in range(8, 129, 8)
        and torch.backends.cuda.is_flash_attention_available()
        and torch.cuda.get_device_capability(query.device) >= (8, 0)
    )


def has_triton(device: torch.device) -> bool:
    """Return whether Triton can run on `device`. Its launchers need a C compiler and Python.h."""
    return (
        device.type == "cuda"
        and torch.cuda.get_device_capability(device) >= (8, 0)
        and find_spec("triton") is not None
        and any(map(shutil.which, ("gcc", "clang")))
        and Path(sysconfig.get_path("include"), "Python.h").exists()
    )


def create_autocast(
    device: torch.device, precision: Precision, cache: bool = True
) -> torch.autocast:
    """Return a context in which matrix products use `precision`. Weights stay in float32.

    Args:
        device: The device of the model.
        precision: The `training.precision` setting.
        cache: Whether to keep each weight's bf16 copy until the context exits.
    """
    if uses_bf16(device, precision):
        return torch.autocast(device.type, torch.bfloat16, cache_enabled=cache)
    return torch.autocast(device.type, enabled=False)
