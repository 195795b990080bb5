"""Tokenizers, heads and layers of current encoder architectures, against plain transformers."""

import shutil

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from langscout.core.metrics import get_scorer
from langscout.core.types import EncoderSpec, Source, TrainConfig
from langscout.engine import checkpoint
from langscout.engine.classifier import Classifier
from langscout.engine.dropout import find_dropout_attributes
from langscout.engine.embed import Embedder
from langscout.engine.encoder import Encoder
from langscout.engine.finetune import finetune
from langscout.engine.model_types import BERT_LIKE_TYPES
from langscout.engine.subwords import SubwordEncoder
from langscout.engine.word_spaces import add_word_spaces, loses_word_spaces
from langscout.errors import UserError
from langscout.execution.encoders import pin_encoder
from langscout.training.export import export_checkpoint
from tests.support.encoders import TASKS, generate_examples, save_encoder

CPU = torch.device("cpu")
BYTE_LEVEL_ENCODERS = ["modernbert", "eurobert"]
WORDS = ["Rais", "wa", "kimo", ",", "2024", "ng'ombe", "bada."]
TEXTS = ["bada kimo zulu", "ba", "kimo ba"]


def load_encoder(directory):
    return Encoder(pin_encoder(str(directory)), CPU)


def train_classifier(directory, kind="token", layer_count=None, dropout=0.0):
    task = TASKS[kind]
    classifier = Classifier(load_encoder(directory), task, layer_count)
    source = Source(generate_examples(task, 16, 0), generate_examples(task, 4, 1))
    config = TrainConfig(learning_rate=3e-3, batch_size=4, epochs=1, dropout=dropout)
    history, _ = finetune(classifier, [source], config, 0, get_scorer(task))
    return classifier, config, history


@pytest.fixture(scope="module", params=[*BYTE_LEVEL_ENCODERS, "roberta", "xlm-roberta", "mdeberta"])
def encoder(request, encoder_directory):
    return load_encoder(encoder_directory(request.param))


@given(st.lists(st.text("badkimo12.,'s", min_size=1, max_size=6), min_size=1, max_size=8))
def test_word_ids_equal_the_ids_of_the_joined_text(encoder, words):
    [window] = encoder.window_builder.build_word_windows([words], 128)
    assert window.ids == encoder.tokenizer(" ".join(words)).input_ids


@pytest.mark.parametrize("name", BYTE_LEVEL_ENCODERS)
def test_byte_level_words_get_the_ids_that_they_have_in_running_text(encoder_directory, name):
    original = transformers.AutoTokenizer.from_pretrained(encoder_directory(name))
    [window] = load_encoder(encoder_directory(name)).window_builder.build_word_windows([WORDS], 128)
    assert window.ids == original(" " + " ".join(WORDS)).input_ids


@pytest.mark.parametrize("space_step", ["normalizer", "pre_tokenizer"])
def test_word_spaces_are_added_to_sentencepiece_style_tokenizers(space_step):
    tokenizer = Tokenizer(models.BPE({"\u2581": 0, "a": 1, "b": 2}, []))
    if space_step == "normalizer":
        tokenizer.normalizer = normalizers.Replace(" ", "\u2581")
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never")
    assert loses_word_spaces(tokenizer)
    add_word_spaces(tokenizer)
    assert tokenizer.encode(["a", "b"], is_pretokenized=True).ids == [0, 1, 0, 2]
    assert tokenizer.encode("a b").ids == [0, 1, 0, 2]


@pytest.mark.parametrize(
    ("name", "layer_count"), [("modernbert", 2), ("eurobert", None), ("mdeberta", None)]
)
def test_exported_model_reproduces_the_engine(encoder_directory, tmp_path, name, layer_count):
    classifier, config, _ = train_classifier(encoder_directory(name), layer_count=layer_count)
    checkpoint.save_checkpoint(classifier, config, tmp_path / "checkpoint")
    export_checkpoint(tmp_path / "checkpoint", tmp_path / "model")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "model")
    inputs = tokenizer(WORDS, is_split_into_words=True, return_tensors="pt")
    [window] = classifier.build_windows([WORDS], config)
    assert inputs.input_ids[0].tolist() == tokenizer(" ".join(WORDS)).input_ids == window.ids

    model = transformers.AutoModelForTokenClassification.from_pretrained(tmp_path / "model")
    expected = model(**inputs).logits[0, window.label_indices].softmax(-1).detach()
    np.testing.assert_allclose(
        classifier.predict_probabilities([WORDS], config)[0], expected, atol=1e-5
    )


@pytest.mark.parametrize("name", ["afriberta", "serengeti", "roberta", "bert", "eurobert"])
def test_exported_model_is_loaded_with_its_training_ids(encoder_directory, tmp_path, name):
    classifier, config, _ = train_classifier(encoder_directory(name))
    checkpoint.save_checkpoint(classifier, config, tmp_path / "checkpoint")
    export_checkpoint(tmp_path / "checkpoint", tmp_path / "model")
    exported = Encoder(EncoderSpec(str(tmp_path / "model"), "1"), CPU)
    words = [*WORDS, "", "\u1ecd\u0300", "\u12a0"]
    windows = exported.window_builder.build_word_windows([words], config.max_length)
    assert windows == classifier.build_windows([words], config)


def test_classifier_trained_without_word_spaces_keeps_its_ids(encoder_directory, tmp_path):
    directory = shutil.copytree(encoder_directory("modernbert"), tmp_path / "model")
    model = transformers.AutoModelForTokenClassification.from_pretrained(directory)
    model.save_pretrained(directory)
    saved = transformers.AutoTokenizer.from_pretrained(directory)
    to_predict, to_train = Encoder(EncoderSpec(str(directory), "1"), CPU), load_encoder(directory)
    assert to_predict.tokenizer("wa").input_ids == saved("wa").input_ids
    assert to_train.tokenizer("wa").input_ids == saved(" wa").input_ids != saved("wa").input_ids


@pytest.mark.parametrize("name", BYTE_LEVEL_ENCODERS)
def test_empty_word_gets_a_label_without_an_unknown_token(encoder_directory, name):
    encoder = load_encoder(encoder_directory(name))
    assert transformers.AutoTokenizer.from_pretrained(encoder_directory(name)).unk_token is None
    [labels] = Classifier(encoder, TASKS["token"]).predict([["ba", "", "\u200b"]], TrainConfig())
    assert len(labels) == 3


@pytest.mark.parametrize("kind", TASKS)
def test_modernbert_keeps_its_pretrained_head(encoder_directory, kind):
    directory = encoder_directory("modernbert")
    classifier = Classifier(load_encoder(directory), TASKS[kind])
    classifier.reset(classifier.build_windows([WORDS], TrainConfig()), seed=1)
    pretrained = transformers.AutoModelForMaskedLM.from_pretrained(directory)
    torch.testing.assert_close(classifier.model.head.state_dict(), pretrained.head.state_dict())


def test_finetuned_classifier_layer_is_reported_as_new(tmp_path):
    auto_class = transformers.AutoModelForTokenClassification
    directory = save_encoder(tmp_path / "model", "bert", auto_class=auto_class)
    assert load_encoder(directory).load(auto_class)[1] == {"classifier.weight", "classifier.bias"}


@pytest.mark.parametrize("name", BYTE_LEVEL_ENCODERS)
def test_dropout_setting_changes_the_loss(encoder_directory, name):
    losses = [train_classifier(encoder_directory(name), dropout=x)[2].losses for x in (0, 0, 0.5)]
    assert losses[0] == losses[1]
    assert losses[0][0] != losses[2][0]


@pytest.mark.parametrize("name", ["afroxlmr", "distilbert", "mdeberta", *BYTE_LEVEL_ENCODERS])
def test_subword_vectors_are_the_hidden_states_at_two_thirds_depth(encoder_directory, name):
    encoder = load_encoder(encoder_directory(name))
    model = transformers.AutoModel.from_pretrained(encoder_directory(name))
    layer_index = {3: 2, 2: 1}[model.config.num_hidden_layers]
    inputs = (encoder.tokenizer(text, return_tensors="pt") for text in TEXTS)
    outputs = (model(**x, output_hidden_states=True) for x in inputs)
    expected = torch.cat([output.hidden_states[layer_index][0, 1:-1] for output in outputs])
    actual = SubwordEncoder(encoder).encode_subwords(TEXTS, "float32")
    np.testing.assert_allclose(actual, expected.detach(), atol=1e-5)


@pytest.mark.parametrize("name", BYTE_LEVEL_ENCODERS)
def test_sentence_embedding_is_the_normalized_mean_state(encoder_directory, name):
    encoder = load_encoder(encoder_directory(name))
    model = transformers.AutoModel.from_pretrained(encoder_directory(name))
    outputs = (model(**encoder.tokenizer(text, return_tensors="pt")) for text in TEXTS)
    means = torch.cat([output.last_hidden_state.mean(1) for output in outputs]).detach()
    expected = means / means.norm(dim=1, keepdim=True)
    np.testing.assert_allclose(Embedder(encoder).embed(TEXTS, "float32")[-1], expected, atol=1e-5)


@pytest.mark.parametrize("model_type", sorted(BERT_LIKE_TYPES))
def test_bert_like_types_have_the_listed_structure(model_type):
    def create_model(layer_count):
        sizes = {"hidden_size": 32, "embedding_size": 32, "intra_bottleneck_size": 16}
        config = transformers.AutoConfig.for_model(
            model_type, vocab_size=50, num_hidden_layers=layer_count, num_attention_heads=4,
            default_language="en_XX", **sizes,
        )  # fmt: skip
        return transformers.AutoModelForTokenClassification.from_config(config).eval()

    full, truncated = create_model(2), create_model(1)
    truncated.load_state_dict(full.state_dict(), strict=False)
    ids = torch.tensor([[5, 6, 7, 8]])
    torch.testing.assert_close(
        truncated.base_model(ids).last_hidden_state,
        full.base_model(ids, output_hidden_states=True).hidden_states[1],
    )
    assert find_dropout_attributes(full) == []
    assert not hasattr(full, "head")


@pytest.mark.parametrize(
    "model_type", ["xlm-roberta", "bert", "distilbert", "deberta-v2", "modernbert"]
)
def test_mlm_head_reproduces_the_pretrained_logits(tmp_path, model_type):
    auto_class = transformers.AutoModelForMaskedLM
    directory = save_encoder(tmp_path / "encoder", model_type, auto_class=auto_class)
    model = auto_class.from_pretrained(directory)
    with torch.no_grad():
        model.get_output_embeddings().bias.normal_()
    model.save_pretrained(directory)
    ids, table = torch.tensor([[5, 6, 7]]), model.get_input_embeddings().weight
    transform, bias = load_encoder(directory).load_mlm_head()
    logits = transform(model.base_model(ids).last_hidden_state[0]) @ table.T + bias
    torch.testing.assert_close(logits, model(ids).logits[0])
    assert all(len(table) not in parameter.shape for parameter in transform.parameters())


@pytest.mark.parametrize("name", ["xlm-roberta", "eurobert"])
def test_absent_or_untied_mlm_head_is_none(encoder_directory, name):
    assert load_encoder(encoder_directory(name)).load_mlm_head() is None


@pytest.mark.parametrize(
    ("model_type", "tokenizer_class", "expected"),
    [("mt5", None, "mT5"), ("t5", "ByT5Tokenizer", "ByT5"), ("canine", None, "CANINE"),
     ("mbart", None, "encoder-decoder"), ("xlnet", None, "max_position_embeddings")],
)  # fmt: skip
def test_unsupported_architecture_is_refused_by_name(
    tmp_path, model_type, tokenizer_class, expected
):
    transformers.AutoConfig.for_model(model_type).save_pretrained(tmp_path)
    if tokenizer_class:
        getattr(transformers, tokenizer_class)().save_pretrained(tmp_path)
    with pytest.raises(UserError, match=f"{model_type}.*not supported.*{expected}"):
        load_encoder(tmp_path)
