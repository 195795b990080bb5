"""int8 inference against float32."""

from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from langscout.core.devices import use_device
from langscout.core.types import EncoderSpec, TrainConfig
from langscout.engine import quantization
from langscout.engine.classifier import Classifier
from langscout.engine.encoder import Encoder
from langscout.engine.int8 import Int8Linear, Int8Matrix, compute_row_scales
from langscout.engine.quantization import Int8Classifier
from langscout.errors import UserError
from langscout.execution.model_cache import load_classifier, load_int8_classifier
from tests.support.encoders import TASKS, generate_examples

CONFIG = TrainConfig(precision="float32")
ENCODERS = ["xlm-roberta", "distilbert", "electra", "mdeberta", "modernbert", "eurobert"]
SENTENCES = [example.words for example in generate_examples(TASKS["token"], 40, 0)]


@pytest.fixture(autouse=True)
def _disable_gradients():
    with torch.no_grad():
        yield


def compute_relative_error(actual, expected):
    """Return the error relative to how much `expected` varies between rows."""
    return float((actual - expected).norm() / (expected - expected.mean(dim=0)).norm())


def create_classifier(classifier_class, directory, kind):
    encoder = Encoder(EncoderSpec(str(directory), "main"), torch.device("cpu"))
    torch.manual_seed(0)  # the same new head for both classes
    return classifier_class(encoder, TASKS[kind])


def compute_logits(classifier, sentences=SENTENCES):
    return classifier.compute_logits(classifier.build_windows(sentences, CONFIG), CONFIG)


@given(st.integers(0, 1000), st.integers(8, 70), st.integers(8, 70), st.booleans())
def test_int8_linear_approximates_float32(seed, input_size, output_size, has_bias):
    torch.manual_seed(seed)
    linear, inputs = nn.Linear(input_size, output_size, has_bias), torch.randn(2, 20, input_size)
    actual = Int8Linear(linear, torch.randn(100, input_size))(inputs)
    assert compute_relative_error(actual.flatten(0, 1), linear(inputs).flatten(0, 1)) < 0.025


def test_outlier_channel_does_not_reduce_the_precision_of_other_channels():
    torch.manual_seed(0)
    linear, inputs = nn.Linear(64, 64), torch.randn(200, 64)
    inputs[:, 3] += 100
    actual = Int8Linear(linear, inputs[:100])(inputs[100:])
    assert compute_relative_error(actual, linear(inputs[100:])) < 0.025


@given(st.integers(0, 1000), st.integers(1, 1100))
def test_largest_inputs_do_not_saturate(seed, input_size):
    torch.manual_seed(seed)
    weight = torch.rand(20, input_size) * torch.randint(-1, 2, (20, input_size))
    inputs = torch.cat([weight.sign(), torch.ones(1, input_size), -torch.ones(1, input_size)])
    matrix = Int8Matrix(weight)
    rounded = (weight / matrix.row_scales[:, None]).round() * matrix.row_scales[:, None]
    actual = matrix.multiply(inputs, compute_row_scales(inputs), torch.zeros(20))
    torch.testing.assert_close(actual, inputs @ rounded.T, atol=1e-3, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, "token") for name in ENCODERS),
        ("xlm-roberta", "sentence"),
        ("eurobert", "sentence"),
    ],
)
def test_int8_logits_approximate_float32_logits(encoder_directory, name, kind):
    expected = compute_logits(create_classifier(Classifier, encoder_directory(name), kind))
    classifier = create_classifier(Int8Classifier, encoder_directory(name), kind)
    assert 0 < compute_relative_error(compute_logits(classifier), expected) < 0.05
    modules = classifier.model.base_model.named_modules()
    assert [n for n, module in modules if type(module) is nn.Linear and "pooler" not in n] == []


def test_logits_do_not_depend_on_batches_or_threads(encoder_directory, monkeypatch, request):
    classifier = create_classifier(Int8Classifier, encoder_directory("xlm-roberta"), "token")
    expected = torch.cat([compute_logits(classifier, [words]) for words in SENTENCES])
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(3)
    monkeypatch.setattr(quantization, "BATCH_TOKENS", 40)
    torch.testing.assert_close(compute_logits(classifier), expected, atol=1e-4, rtol=0)
    assert torch.get_num_threads() == 3


def test_no_sentences_give_no_labels(encoder_directory):
    classifier = create_classifier(Int8Classifier, encoder_directory("bert"), "token")
    assert classifier.predict([], CONFIG) == []


def test_int8_is_refused_with_device_cuda(encoder_directory):
    spec = EncoderSpec(str(encoder_directory("bert")), "main")
    with use_device("cuda"), pytest.raises(UserError, match=r"int8.*device is cuda"):
        load_int8_classifier(spec, TASKS["token"])


def test_cached_int8_classifier_is_not_returned_for_float32(encoder_directory):
    arguments = EncoderSpec(str(encoder_directory("bert")), "main"), TASKS["token"]
    assert type(load_int8_classifier(*arguments)) is Int8Classifier
    assert type(load_classifier(*arguments)) is Classifier
