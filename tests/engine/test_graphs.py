"""CUDA graphs against eager steps: on a GPU, and on a CPU with a fake stream context."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from langscout.core.types import Source
from langscout.engine import attention, classifier, graphs, packing
from langscout.engine.finetune import finetune
from langscout.engine.loss import NO_LABEL
from langscout.engine.stepper import Step, create_stepper
from langscout.engine.windows import Window
from tests.support.encoders import SYLLABLES, TASKS, generate_examples
from tests.support.graph_replay import FakeStreamContext
from tests.support.training import DETERMINISTIC_CONFIG as CONFIG
from tests.support.training import DEVICES, create_increasing_scorer, load_classifier, requires_gpu

TASK = TASKS["token"]


@pytest.fixture(params=DEVICES)
def create_classifier(request, encoder_directory, monkeypatch):
    monkeypatch.setattr(graphs, "BUCKET_TOKENS", 32)
    if request.param == "cpu":
        monkeypatch.setattr(graphs, "CudaStreamContext", FakeStreamContext)
        padded_attention = attention.compute_padded_attention
        monkeypatch.setattr(attention, "compute_grouped_attention", padded_attention)

    def create(use_graphs, architecture="xlm-roberta", task=TASK):
        model = load_classifier(encoder_directory(architecture), task, request.param)
        model.encoder.graphs = use_graphs
        return model

    return create


def train_classifier(model, config=CONFIG, data_seed=1, syllables=SYLLABLES[:25]):
    examples = generate_examples(model.task, 39, data_seed, syllables)
    sources = [Source(examples, examples[:3])]
    return finetune(model, sources, config, 7, create_increasing_scorer())[0].losses


def create_step(model, labels=(0, 1, 2) * 3, learning_rate=1e-3):
    """Reset `model`, and return a step of 3 sentences of 3 words."""
    windows = model.build_windows([["bada", "kimo", "zulu"]] * 3, CONFIG)
    model.reset(windows, 0)
    return Step(windows, list(labels), learning_rate)


@pytest.mark.parametrize("kind", TASKS)
@pytest.mark.parametrize("architecture", packing.ARCHITECTURES)
def test_graphs_match_eager_steps(create_classifier, architecture, kind):
    graphed, eager = (create_classifier(x, architecture, TASKS[kind]) for x in (True, False))
    config = replace(CONFIG, weight_decay=0.5)
    expected_losses = train_classifier(eager, config)
    assert train_classifier(graphed, config) == pytest.approx(expected_losses, abs=1e-5)
    torch.testing.assert_close(graphed.get_state(), eager.get_state(), atol=2e-5, rtol=0)
    assert 1 < len(graphed.get_stepper(config).cache.graphs) < 10  # for 20 steps


def test_bf16_graphs_match_eager_float32_steps(create_classifier):
    config = replace(CONFIG, learning_rate=5e-3)
    expected_losses = train_classifier(create_classifier(False), config)
    assert expected_losses[-1] < expected_losses[0] - 0.2
    losses = train_classifier(create_classifier(True), replace(config, precision="bfloat16"))
    assert losses == pytest.approx(expected_losses, abs=0.03)


def test_second_finetune_reuses_graphs_and_resets_state(create_classifier):
    reused, fresh = create_classifier(True), create_classifier(True)
    train_classifier(reused, data_seed=2, syllables=SYLLABLES[30:])
    stepper = reused.get_stepper(CONFIG)
    assert train_classifier(reused) == pytest.approx(train_classifier(fresh), abs=1e-6)
    assert reused.get_stepper(CONFIG) is stepper
    torch.testing.assert_close(reused.get_state(), fresh.get_state(), atol=2e-6, rtol=0)


def test_larger_embedding_capacity_rebuilds_graphs(create_classifier, monkeypatch):
    monkeypatch.setattr(classifier, "ROW_BUCKET_SIZE", 2)
    reused = create_classifier(True)
    train_classifier(reused, syllables=SYLLABLES[:3])
    expected_losses = train_classifier(create_classifier(False))
    assert train_classifier(reused) == pytest.approx(expected_losses, abs=1e-5)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_dropout_masks_depend_on_step_and_seed(create_classifier, precision):
    model = create_classifier(True)
    step = create_step(model, learning_rate=0.0)
    stepper = model.get_stepper(replace(CONFIG, dropout=0.3, precision=precision))
    losses = []
    for seed in 1, 0, 1:
        stepper.start(seed)
        losses.append(stepper.run([step] * 5, lambda: None))
    assert len({*losses[0], *losses[1]}) == 10
    assert losses[0] == losses[2]


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_alternating_steppers_read_each_others_weights(create_classifier, precision):
    config, losses = replace(CONFIG, precision=precision), []
    for stepper_order in [0, 0, 0], [0, 1, 0]:
        model = create_classifier(True)
        step = create_step(model, learning_rate=5e-3)
        steppers = [create_stepper(model.model, True, config, 128, True) for _ in range(2)]
        losses.append([])
        for index in stepper_order:
            steppers[index].start(0)
            losses[-1] += steppers[index].run([step] * 2, lambda: None)
    assert losses[1] == pytest.approx(losses[0], abs=1e-5)


def test_graphs_match_eager_steps_with_partial_labels_and_tied_head(create_classifier):
    label_sets = torch.rand(3, 20, generator=torch.Generator().manual_seed(0)) < 0.3
    results = []
    for use_graphs in True, False:
        model = create_classifier(use_graphs)
        step = create_step(model, [0, NO_LABEL, 2] * 3)
        head = torch.nn.Linear(1, 1, bias=False)
        head.weight = model.embedding.weight = torch.nn.Parameter(
            torch.linspace(0, 99, 20 * 32, device=model.model.device).sin().view(20, 32) / 10
        )
        model.model.classifier = head
        stepper = create_stepper(model.model, True, CONFIG, 128, use_graphs, label_sets)
        stepper.start(0)
        results.append((stepper.run([step] * 4, lambda: None), head.weight))
    torch.testing.assert_close(*results, atol=2e-5, rtol=0)


@requires_gpu
def test_concurrent_streams_match_sequential_runs(encoder_directory):
    config = replace(CONFIG, dropout=0.1)
    models = [load_classifier(encoder_directory("bert"), TASK, "cuda") for _ in range(6)]
    with ThreadPoolExecutor(3) as pool:
        concurrent_losses = list(pool.map(train_classifier, models[:3], [config] * 3, range(3)))
    for index, losses in enumerate(concurrent_losses):
        assert losses == pytest.approx(train_classifier(models[3 + index], config, index), abs=1e-4)


@given(st.data(), st.integers(1, 200), st.integers(3, 512))
def test_pad_batch_appends_only_unlabelled_windows(data, batch_size, max_length):
    lengths = data.draw(st.lists(st.integers(1, max_length), min_size=1, max_size=batch_size))
    windows = [Window([5] * length, [length - 1]) for length in lengths]
    labels = np.array([data.draw(st.sampled_from([NO_LABEL, 0, 1])) for _ in windows])
    ids, _, padded_lengths, indices, padded_labels = graphs.pad_batch(
        windows, labels.tolist(), batch_size, max_length
    )
    assert len(ids) == padded_lengths.sum() and len(ids) % 128 == 0
    assert padded_lengths[: len(lengths)].tolist() == lengths
    assert 1 <= padded_lengths.min() <= padded_lengths.max() <= max_length
    assert indices.max() < len(ids)
    is_labelled = padded_labels != NO_LABEL
    assert padded_labels[is_labelled].tolist() == labels[labels != NO_LABEL].tolist()
    assert indices[is_labelled].tolist() == (np.cumsum(lengths) - 1)[labels != NO_LABEL].tolist()


@pytest.mark.parametrize(("label_count", "row_count"), [(15, 32), (33, 128)])
def test_pad_batch_keeps_sparse_labels_short(label_count, row_count):
    window = Window([5] * 100, list(range(label_count)))
    assert len(graphs.pad_batch([window], [0] * label_count, 16, 128)[-1]) == row_count
