"""Device selection, with torch's view of the hardware replaced."""

import pytest
import torch

from langscout.core.devices import get_requested_device, use_device
from langscout.engine import hardware
from langscout.engine.hardware import has_cuda_kernels, select_device
from langscout.errors import UserError

ARCHITECTURES = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@pytest.fixture(autouse=True)
def _remove_gpus(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("LANGSCOUT_DEVICE", raising=False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    hardware._warn_unused_gpu.cache_clear()


def add_gpu(monkeypatch, name, capability):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: name)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ARCHITECTURES)


@pytest.mark.parametrize(
    ("capability", "expected"),
    [((6, 0), False), ((7, 0), False), ((7, 5), True), ((8, 9), True), ((10, 3), True),
     ((11, 0), False), ((13, 0), True)],
)  # fmt: skip
def test_has_cuda_kernels(capability, expected):
    assert has_cuda_kernels(capability, ARCHITECTURES) is expected


def test_auto_selects_the_cpu_silently_without_a_gpu(caplog):
    assert select_device().type == "cpu"
    assert caplog.messages == []


def test_auto_selects_a_supported_gpu(monkeypatch):
    add_gpu(monkeypatch, "Tesla T4", (7, 5))
    assert select_device().type == "cuda"


def test_device_cpu_overrides_a_supported_gpu(monkeypatch):
    add_gpu(monkeypatch, "Tesla T4", (7, 5))
    with use_device("cpu"):
        assert select_device().type == "cpu"


def test_auto_warns_once_about_a_gpu_without_kernels(monkeypatch, caplog):
    add_gpu(monkeypatch, "Tesla P100", (6, 0))
    assert [select_device().type for _ in range(2)] == ["cpu", "cpu"]
    [message] = caplog.messages
    assert "no kernels for the Tesla P100 (compute capability 6.0" in message


def test_device_cuda_is_refused_for_a_gpu_without_kernels(monkeypatch):
    add_gpu(monkeypatch, "Tesla V100", (7, 0))
    with pytest.raises(UserError, match=r"device is cuda, but .* no kernels for the Tesla V100"):
        select_device("cuda")


def test_device_cuda_is_refused_without_a_gpu():
    with pytest.raises(UserError, match="no NVIDIA GPU is visible"):
        select_device("cuda")


@pytest.mark.parametrize(
    ("cuda_version", "visible_devices", "expected"),
    [(None, "0", "built without CUDA"), ("13.0", "0", "supports CUDA 13.0"), ("13.0", "", "hides")],
)
def test_auto_warns_about_a_gpu_that_only_the_driver_reports(
    monkeypatch, tmp_path, caplog, cuda_version, visible_devices, expected
):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'NVIDIA L4'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setattr(torch.version, "cuda", cuda_version)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible_devices)
    assert select_device().type == "cpu"
    [message] = caplog.messages
    assert "NVIDIA L4" in message
    assert expected in message


def test_use_device_nests_and_restores():
    with use_device("cuda"):
        with use_device("auto"):
            assert get_requested_device() == "cuda"
        with use_device("cpu"):
            assert get_requested_device() == "cpu"
        assert get_requested_device() == "cuda"
    assert get_requested_device() == "auto"


def test_invalid_device_variable_is_refused(monkeypatch):
    monkeypatch.setenv("LANGSCOUT_DEVICE", "cuda:1")
    with pytest.raises(UserError, match=r"LANGSCOUT_DEVICE must be one of .*; got 'cuda:1'"):
        select_device()
