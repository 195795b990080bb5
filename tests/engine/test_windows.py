import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langscout.core.types import EncoderSpec, TrainConfig
from langscout.engine.classifier import Classifier
from langscout.engine.encoder import Encoder
from tests.support.encoders import TASKS


@pytest.fixture(scope="module", params=["bert", "xlm-roberta"])
def encoder(request, encoder_directory):
    return Encoder(EncoderSpec(str(encoder_directory(request.param)), "main"))


@given(st.lists(st.lists(st.text("bak \u200b\u00a0", max_size=30), min_size=1)), st.integers(8, 40))
def test_each_word_has_one_label_index_at_its_first_subword(encoder, sentences, max_length):
    windows = encoder.window_builder.build_word_windows(sentences, max_length)
    tokenizer = encoder.tokenizer
    word_ids = [tokenizer(w, add_special_tokens=False)["input_ids"] for s in sentences for w in s]
    expected = [ids[0] if ids else tokenizer.unk_token_id for ids in word_ids]
    assert [window.ids[i] for window in windows for i in window.label_indices] == expected
    assert all(len(window.ids) <= max_length for window in windows)
    assert all(
        (w.ids[0], w.ids[-1]) == (tokenizer.cls_token_id, tokenizer.sep_token_id) for w in windows
    )


def test_each_word_of_long_input_gets_a_label(encoder):
    sentences = [["bada"] * 199 + ["Kano"], ["ba", "ki-" * 300, "\u200b", "1\u00a0000"]]
    predicted = Classifier(encoder, TASKS["token"]).predict(sentences, TrainConfig())
    assert list(map(len, predicted)) == [200, 4]


def test_decomposed_yoruba_is_tokenized_as_nfc(encoder):
    word = "o\u0323\u0300yo\u0323\u0301"
    decomposed, composed = encoder.window_builder.tokenize_texts(
        [word, unicodedata.normalize("NFC", word)]
    )
    assert decomposed == composed
    assert encoder.tokenizer.unk_token_id not in composed


@given(st.integers(1, 300), st.integers(8, 40))
def test_split_text_covers_all_subwords(encoder, word_count, max_length):
    builder, text = encoder.window_builder, " ".join(["bada"] * word_count)
    [windows] = builder.split_texts([text], max_length)
    content = [window.ids[i] for window in windows for i in builder.get_content_indices(window)]
    assert content == encoder.tokenizer(text, add_special_tokens=False, verbose=False).input_ids
    assert all(len(window.ids) <= max_length for window in windows)
