"""Convert a count of floating-point operations to an expected duration on this machine."""

import shutil
import time

import numpy as np

from langscout.core.devices import Device

CPU_EFFICIENCY = 0.8  # a whole run's throughput, relative to one large matrix product
GPU_FLOPS = 8e13, 3e12  # an H100, from benchmarks/finetune.py, and a T4, assumed


def expects_gpu(device: Device) -> bool:
    """Return whether the setting `device` will probably select a GPU, without importing torch."""
    return device == "cuda" or (device == "auto" and shutil.which("nvidia-smi") is not None)


def estimate_duration(flop_count: float, has_gpu: bool, overhead_seconds: float = 0) -> str:
    """Describe the expected duration.

    Args:
        flop_count: The number of floating-point operations.
        has_gpu: Whether they run on a GPU. Otherwise the CPU's speed is measured.
        overhead_seconds: A constant to add.

    Returns:
        A phrase such as "about 8 min on these cores in float32 (native bf16 is faster)".
    """
    if has_gpu:
        fastest, slowest = (_format_duration(flop_count / x + overhead_seconds) for x in GPU_FLOPS)
        return f"about {fastest} to {slowest} on one GPU (an H100 to a T4, whose speed is assumed)"
    seconds = flop_count / (CPU_EFFICIENCY * _measure_cpu_flops()) + overhead_seconds
    return f"about {_format_duration(seconds)} on these cores in float32 (native bf16 is faster)"


def _measure_cpu_flops() -> float:
    matrix = np.ones((1024, 1024), np.float32)
    durations = []
    for _ in range(4):
        start_time = time.perf_counter()
        matrix @ matrix
        durations.append(time.perf_counter() - start_time)
    return 2 * 1024**3 / min(durations)


def _format_duration(seconds: float) -> str:
    minutes = max(seconds / 60, 1)
    return f"{minutes:.0f} min" if minutes < 100 else f"{minutes / 60:.1f} h"
