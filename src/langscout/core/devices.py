"""The process-wide `device` setting. It selects hardware, and is in no store key."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, cast, get_args

from langscout.errors import UserError

Device = Literal["auto", "cpu", "cuda"]
DEVICES: tuple[Device, ...] = get_args(Device)
DEVICE_VARIABLE = "LANGSCOUT_DEVICE"  # an environment variable, so that subprocesses inherit it


def get_requested_device() -> Device:
    """Return the device of the enclosing `use_device`, else `LANGSCOUT_DEVICE`, else `auto`."""
    return _parse_device(DEVICE_VARIABLE, os.environ.get(DEVICE_VARIABLE) or "auto")


@contextmanager
def use_device(device: str | None) -> Iterator[None]:
    """Run the models of the enclosed block, in all threads, on `device`.

    Args:
        device: One of `DEVICES`. `None` and `auto` keep the current setting.
    """
    if device is None or _parse_device("device", device) == "auto":
        yield
        return
    previous = os.environ.get(DEVICE_VARIABLE)
    os.environ[DEVICE_VARIABLE] = device
    try:
        yield
    finally:
        if previous is None:
            del os.environ[DEVICE_VARIABLE]
        else:
            os.environ[DEVICE_VARIABLE] = previous


def _parse_device(parameter: str, value: str) -> Device:
    if value not in DEVICES:
        raise UserError(
            f"{parameter} must be one of {', '.join(DEVICES)}; got {value!r}. "
            "To select one of several GPUs, set CUDA_VISIBLE_DEVICES."
        )
    return cast(Device, value)
