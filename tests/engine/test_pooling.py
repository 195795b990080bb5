"""The pooling layer of a truncated sentence classifier."""

import numpy as np
import pytest
import torch
import transformers

from langscout.core.metrics import get_scorer
from langscout.core.types import Source
from langscout.engine import checkpoint, packing
from langscout.engine.classifier import Classifier
from langscout.engine.encoder import Encoder
from langscout.engine.finetune import finetune
from langscout.engine.recipes.masking import build_language_model
from langscout.execution.encoders import pin_encoder
from langscout.training.export import export_checkpoint
from tests.support.encoders import TASKS, generate_examples
from tests.support.training import DETERMINISTIC_CONFIG as CONFIG
from tests.support.training import load_encoder

TASK = TASKS["sentence"]
SENTENCES = [["bada", "kimo", "zulu"], ["ba"]]


@pytest.mark.parametrize("architecture", packing.ARCHITECTURES)
def test_pooling_layer_adds_the_mean_of_each_window(encoder_directory, architecture):
    classifier = Classifier(load_encoder(encoder_directory(architecture)), TASK, 1)
    windows = classifier.build_windows(SENTENCES, CONFIG)
    classifier.reset(windows, 0)
    batch = packing.build_batch(windows, classifier.model.config, classifier.model.device)
    states = classifier.model.base_model(**batch.inputs).last_hidden_state[0]

    plain = transformers.AutoModel.from_pretrained(encoder_directory(architecture))
    expected = []
    for window in windows:
        kept = plain(torch.tensor([window.ids]), output_hidden_states=True).hidden_states[1][0]
        expected.append(torch.nn.functional.layer_norm(kept + 10 * kept.mean(0), kept.shape[1:]))
    torch.testing.assert_close(states, torch.cat(expected), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("name", "kind", "layer_count"),
    [("bert", "token", 1), ("bert", "sentence", 2), ("modernbert", "sentence", 1)],
)
def test_other_classifiers_have_no_pooling_layer(encoder_directory, name, kind, layer_count):
    classifier = Classifier(load_encoder(encoder_directory(name)), TASKS[kind], layer_count)
    assert not classifier.has_pooling_layer
    assert len(packing.get_layers(classifier.model)) == layer_count


def test_exported_model_has_the_trained_pooling_layer(encoder_directory, tmp_path):
    spec = pin_encoder(str(encoder_directory("xlm-roberta")))
    classifier = Classifier(Encoder(spec, torch.device("cpu")), TASK, 1)
    source = Source(generate_examples(TASK, 16, 0), generate_examples(TASK, 4, 1))
    finetune(classifier, [source], CONFIG, 0, get_scorer(TASK))
    checkpoint.save_checkpoint(classifier, CONFIG, tmp_path / "checkpoint")
    export_checkpoint(tmp_path / "checkpoint", tmp_path / "model")

    model = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "model")
    assert model.roberta.encoder.layer[1].attention.self.query.weight.any()
    [window] = classifier.build_windows(SENTENCES[:1], CONFIG)
    expected = model(torch.tensor([window.ids])).logits.softmax(-1).detach()
    [probabilities] = classifier.predict_probabilities(SENTENCES[:1], CONFIG)
    np.testing.assert_allclose(probabilities, expected, atol=1e-5)


def test_language_model_shares_all_layers_but_the_pooling_layer(encoder_directory):
    classifier = Classifier(load_encoder(encoder_directory("masked_lm")), TASK, 1)
    classifier.reset(classifier.build_windows(SENTENCES, CONFIG), 0)
    model = build_language_model(classifier, *classifier.encoder.load_mlm_head())
    kept, _ = packing.get_layers(classifier.model)
    assert list(packing.get_layers(model)) == [kept]
    assert model.get_input_embeddings() is classifier.embedding
