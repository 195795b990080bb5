"""Packed batches, their attention functions, and dropout."""

from types import SimpleNamespace

import pytest
import torch

from langscout.engine import attention, packing
from langscout.engine.dropout import apply_dropout
from langscout.engine.windows import Window
from tests.support.training import requires_gpu


def create_layout(device="cpu"):
    lengths, offsets = [2, 2, 1, 3], [0, 1, 0, 1, 0, 0, 1, 2]
    return attention.Layout(*(torch.tensor(x, device=device) for x in (lengths, offsets)), 4)


def create_qkv(device="cpu", dtype=torch.float32):
    qkv = torch.randn(3, 8, 2, 8, generator=torch.Generator().manual_seed(0))
    return qkv.to(device, dtype).requires_grad_()


def test_layout_computes_boundaries_and_padded_indices():
    assert create_layout().boundaries.tolist() == [0, 2, 4, 5, 8]
    assert create_layout().padded_indices.tolist() == [0, 1, 4, 5, 8, 12, 13, 14]


def test_private_flash_attention_operator_accepts_the_arguments():
    qkv = create_qkv("meta", torch.bfloat16)
    output = attention.compute_flash_attention(qkv.unbind(), create_layout("meta"), 0.0, 0.3)
    assert torch.autograd.grad(output.sum(), qkv)[0].shape == (3, *output.shape)


@requires_gpu
def test_flash_attention_matches_padded_attention():
    arguments = create_qkv("cuda", torch.bfloat16).unbind(), create_layout("cuda"), 0.0, 0.3
    expected = attention.compute_padded_attention(*arguments)
    actual = attention.compute_flash_attention(*arguments)
    torch.testing.assert_close(actual, expected, atol=0.03, rtol=0)


@pytest.mark.parametrize("dropout", [0.0, 1e-9])  # the second takes the branch with dropout
def test_grouped_attention_matches_padded_attention(dropout):
    qkv, layout = create_qkv().unbind(), create_layout()
    actual = attention.compute_grouped_attention(qkv, layout, dropout, 0.3)
    torch.testing.assert_close(actual, attention.compute_padded_attention(qkv, layout, 0.0, 0.3))


def test_cpu_dropout_has_expected_rate_and_scale():
    torch.manual_seed(0)
    output = apply_dropout(torch.ones(250_001, 4), 0.1)
    assert (output == 0).float().mean(dim=0).tolist() == pytest.approx([0.1] * 4, abs=0.002)
    assert output.max() == pytest.approx(1 / 0.9, abs=1e-4)


def test_run_inference_halves_batches_when_out_of_memory():
    def get_lengths(batch):
        if len(batch.layout.offsets) > 100:
            raise torch.OutOfMemoryError
        return batch.layout.lengths.tolist()

    config = SimpleNamespace(model_type="bert")
    windows = [Window([1] * (3 + i % 7), [0]) for i in range(200)]
    batches = packing.run_inference(windows, config, torch.device("cpu"), get_lengths)
    actual = sorted(pair for batch in batches for pair in zip(*batch, strict=True))
    assert actual == [(index, len(window.ids)) for index, window in enumerate(windows)]
