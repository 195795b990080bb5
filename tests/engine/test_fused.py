"""The fused step against torch's operators: on a GPU, or else in Triton's interpreter."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

pytest.importorskip("triton")

from langscout.engine import packing
from langscout.engine.attention import Layout
from langscout.engine.fused.attention import WindowAttention
from langscout.engine.fused.norms import ResidualNorms
from langscout.engine.fused.optimizer import FusedOptimizer
from langscout.engine.fused.parameters import ParameterView
from langscout.engine.fused.sums import SQUARE_SUM_BLOCK_SIZE, compute_total_norm, sum_rows
from langscout.engine.loss import compute_loss
from langscout.engine.optimizer import TorchOptimizer
from langscout.engine.recipes.masking import build_language_model
from langscout.engine.stepper import Step, Stepper, supports_fused_step
from tests.support.encoders import TASKS
from tests.support.training import DETERMINISTIC_CONFIG as CONFIG
from tests.support.training import load_classifier, requires_gpu

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.mark.parametrize(
    ("kind", "clip_norm"), [("token", 0.01), ("sentence", 0.0)], ids=["token", "sentence"]
)
@pytest.mark.parametrize("architecture", packing.ARCHITECTURES)
def test_fused_steps_match_torch_steps(
    encoder_directory, monkeypatch, architecture, kind, clip_norm
):
    # Adam divides by |gradient| + epsilon. At 1e-8, it amplifies the rounding error of a gradient
    # near 0 beyond the tolerance.
    for module in "optimizer", "fused.parameters":
        monkeypatch.setattr(f"langscout.engine.{module}.ADAM_EPSILON", 1e-5)
    config, results = replace(CONFIG, weight_decay=0.5, clip_norm=clip_norm), []
    for is_fused in True, False:
        classifier = load_classifier(encoder_directory(architecture), TASKS[kind], DEVICE)
        windows = classifier.build_windows([["bada", "kimo"], ["zulu"]], config)
        classifier.reset(windows, 0)
        model = classifier.model
        torch.manual_seed(0)
        for parameter in model.parameters():  # new biases are all 0, and new gains all 1
            parameter.data += 0.05 * torch.randn_like(parameter)
        optimizer = (
            FusedOptimizer(model, config, compute_loss)
            if is_fused
            else TorchOptimizer(model, classifier.per_word, config, compute_loss)
        )
        stepper = Stepper(model, config, optimizer)
        stepper.start(0)
        labels = [0, 2, 1] if classifier.per_word else [0, 1]
        losses = stepper.run([Step(windows, labels, 1e-3)] * 3, lambda: None)
        # A key's bias has no gradient, so Adam only amplifies its rounding errors.
        state = classifier.get_state().items()
        weights = {name: x for name, x in state if not name.endswith(("key.bias", "k_lin.bias"))}
        results.append((losses, weights))
    torch.testing.assert_close(*results, atol=2e-5, rtol=0)


def test_step_keeps_the_parameters_of_a_module_with_two_parents(encoder_directory):
    classifier = load_classifier(encoder_directory("masked_lm"), TASKS["token"], DEVICE)
    windows = classifier.build_windows([["bada"]], CONFIG)
    weight = classifier.reset(windows, 0).weight
    model = build_language_model(classifier, *classifier.encoder.load_mlm_head())
    stepper = Stepper(model, CONFIG, FusedOptimizer(model, CONFIG, compute_loss))
    stepper.start(0)
    stepper.run([Step(windows, [0], 1e-3)], lambda: None)
    assert classifier.embedding.weight is weight


def test_residual_norm_with_dropout_matches_autograd():
    torch.manual_seed(0)
    branch, residual, upstream, cast_upstream = torch.randn(4, 7, 100, device=DEVICE)
    weights = torch.randn(1, 2, 100, device=DEVICE)
    affine = ParameterView(weights, torch.empty_like(weights))
    norms = ResidualNorms(affine, 1e-5, 0.25, [True], 7)
    cast_output, branch_gradient = torch.empty_like(branch), torch.empty_like(branch)
    output = norms.run_forward(0, branch, residual, cast_output)
    residual_gradient = norms.run_backward(0, upstream, cast_upstream, branch_gradient)
    norms.write_gradients()

    is_kept = branch_gradient != 0
    assert is_kept.float().mean().item() == pytest.approx(0.75, abs=0.06)
    leaves = [x.clone().requires_grad_() for x in (branch, residual, weights)]
    total = leaves[1] + leaves[0] * is_kept / 0.75
    expected = torch.nn.functional.layer_norm(total, (100,), *leaves[2][0], 1e-5)
    torch.testing.assert_close([output, cast_output], [expected, expected])
    torch.testing.assert_close(
        (branch_gradient, residual_gradient, affine.gradient),
        torch.autograd.grad(expected, leaves, upstream + cast_upstream),
    )


@pytest.mark.parametrize(
    ("dtype", "head_size", "tolerance"),
    [
        (torch.float32, 6, 1e-5),
        pytest.param(torch.bfloat16, 64, 0.04, marks=requires_gpu),
        pytest.param(torch.bfloat16, 128, 0.04, marks=requires_gpu),
    ],
)
@pytest.mark.parametrize("dropout", [0.0, 0.25])
def test_window_attention_matches_autograd(dropout, dtype, head_size, tolerance):
    torch.manual_seed(0)
    lengths = [1, 70, 32, 5]
    projected = torch.randn(sum(lengths), 3, 2, head_size, device=DEVICE, dtype=dtype)
    upstream, output = torch.randn(2, *projected[:, 0].shape, device=DEVICE, dtype=dtype)
    offsets = torch.cat([torch.arange(length) for length in lengths])
    layout = Layout(torch.tensor(lengths, device=DEVICE), offsets.to(DEVICE), 70)
    attention, gradient = (
        WindowAttention(output[None], layout, dropout),
        torch.empty_like(projected),
    )
    attention.run_forward(0, projected)
    attention.run_backward(0, projected, upstream, gradient)

    is_kept = attention.keep_masks[0] if dropout else torch.ones(len(output), 2, 70, device=DEVICE)
    assert is_kept.float().mean().item() == pytest.approx(1 - dropout, abs=0.02)
    leaf, windows = projected.double().requires_grad_(), []
    for window, mask in zip(leaf.split(lengths), is_kept.split(lengths), strict=True):
        query, key, value = window.unbind(1)
        weights = (torch.einsum("qhd,khd->qhk", query, key) / head_size**0.5).softmax(-1)
        weights = weights * mask[..., : len(window)] / (1 - dropout)
        windows.append(torch.einsum("qhk,khd->qhd", weights, value))
    expected = torch.cat(windows)
    torch.testing.assert_close(
        (output.double(), gradient.double()),
        (expected, *torch.autograd.grad(expected, leaf, upstream.double())),
        atol=tolerance,
        rtol=tolerance,
    )


def test_sums_over_several_blocks_match_torch():
    torch.manual_seed(0)
    values, output = torch.randn(2, 130, 70, device=DEVICE), torch.empty(2, 70, device=DEVICE)
    sum_rows(values, output)
    torch.testing.assert_close(output, values.sum(1), atol=1e-4, rtol=0)
    buffers = [torch.randn(count * SQUARE_SUM_BLOCK_SIZE, device=DEVICE) for count in (2, 1)]
    torch.testing.assert_close(compute_total_norm(buffers), torch.cat(buffers).norm())


@pytest.mark.parametrize(
    ("head_size", "precision", "expected"),
    [
        (128, "bfloat16", True),
        (256, "bfloat16", False),
        (64, "float32", True),
        (128, "float32", False),
    ],
)
def test_large_heads_use_torch_operators(monkeypatch, head_size, precision, expected):
    monkeypatch.setattr("langscout.engine.stepper.has_triton", lambda device: True)
    config = SimpleNamespace(hidden_act="gelu", hidden_size=2 * head_size, num_attention_heads=2)
    model = SimpleNamespace(config=config, device=torch.device(DEVICE))
    assert supports_fused_step(model, precision) == expected


@requires_gpu
def test_gpu_training_selects_fused_step(encoder_directory):
    classifier = load_classifier(encoder_directory("bert"), TASKS["token"], "cuda")
    classifier.reset([], 0)
    assert isinstance(classifier.get_stepper(CONFIG).optimizer, FusedOptimizer)
