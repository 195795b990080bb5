"""`langscout predict`, and exported models in plain `transformers`."""

import csv
import errno
import io
import json
import os
import random
import re
import tracemalloc
import unicodedata
from functools import cache

import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities

from langscout.advice import predict, predicting
from langscout.advice.predicting import Labeller
from langscout.errors import UserError
from langscout.training.export import export_checkpoint
from langscout.training.usage_example import render_usage_example
from tests.support.encoders import SYLLABLES
from tests.support.inputs import INPUTS, NER, POS, SENTIMENT, write_file
from tests.support.models import save_random_checkpoint

ZAWADI = ["Zawadi", "anaishi", "Tanga"]


@pytest.fixture(scope="module")
def get_model(encoder_directory, tmp_path_factory):
    @cache
    def export_model(task, encoder="bert"):
        directory = tmp_path_factory.mktemp("exported")
        save_random_checkpoint(encoder_directory(encoder), task, directory / "checkpoint")
        export_checkpoint(directory / "checkpoint", directory / "model")
        return directory / "model"

    return export_model


def generate_paragraph(sentence_count, seed=0):
    rng = random.Random(seed)

    def generate_sentence():
        words = ["".join(rng.choices(SYLLABLES, k=2)) for _ in range(rng.choice([4, 9, 40]))]
        words[2] += rng.choice([",", "", "'a", " 3.5", "-wo"])
        return " ".join(words).capitalize() + rng.choice(".!?")

    return " ".join(generate_sentence() for _ in range(sentence_count))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("numbered_nested.tsv", [ZAWADI]),
        ("language_prefix.txt", [ZAWADI]),
        ("universal.iob2", [ZAWADI]),
        ("pos_labels.txt", [ZAWADI]),
        ("label_studio.json", [ZAWADI]),
        ("id_header.conll", [["zawadi", "anaishi"]]),
        ("conllu_named.conll", [["Zawadi", "alikuja"]]),
        ("line_markers.txt", [["abantu", "bahamba"], ["yebo"]]),
        ("misc_label.txt", [["Zawadi", "ni", "Mswahili"]]),
        ("other_tagset.txt", [["Thandi", "uhlala", "eThekwini"]]),
        ("unlabelled.jsonl", [["chakula", "kitamu"]]),
        ("id_text.tsv", [ZAWADI, ["Baraka", "amefika"]]),
        (
            "word_with_spaces.conll",
            [["Zawadi", "alitembelea", "Dar es Salaam", "."], ["Baraka", "alikuja"]],
        ),
        ("geez.txt", [["አበበ", "ወደ", "ጎንደር", "ሄደ", "።"], ["አልማዝ", "መጣች", "።"]]),
        (
            "chinese.txt",
            [["小明", "今天", "去了", "北京", "。"], ["他", "明天", "回", "上海", "。"]],
        ),
        ("khmer.txt", [["ខ្ញុំ", "ទៅ", "ភ្នំពេញ", "។"]]),
        ("apostrophes.txt", [["'Yan", "sanda", "sun", "zo"], ["Piny", "mang'", "gi", "chieng'"]]),
    ],
)
def test_predict_reads_the_words_of_each_format(get_model, langscout, name, expected):
    records = langscout.run_json("predict", get_model(NER), INPUTS / name)
    assert [record["words"] for record in records] == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("one_column.csv", ["Nzuri sana, asante", "Mbaya", "mstari\nwa pili"]),
        ("unlabelled.jsonl", ["chakula kitamu"]),
        ("conllu_named.conll", ["Zawadi alikuja"]),
    ],
)
def test_sentence_model_reads_whole_texts(get_model, langscout, name, expected):
    records = langscout.run_json("predict", get_model(SENTIMENT), INPUTS / name)
    assert [record["text"] for record in records] == expected
    assert all(set(record) - {"id"} == {"text", "label", "score"} for record in records)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("id_text.tsv", ["1", "2"]),
        ("flores_plus.jsonl", [0, 1, 2, 3, 4]),
        ("universal.iob2", ["a-1"]),
        ("id_header.conll", ["a1"]),
    ],
)
def test_predict_keeps_ids(get_model, langscout, name, expected):
    assert [
        x["id"] for x in langscout.run_json("predict", get_model(NER), INPUTS / name)
    ] == expected


def test_paragraph_is_labelled_by_sentence_with_offsets_into_its_line(get_model, langscout):
    sentences = ["Zawadi anaishi Tanga.", "Baraka amefika leo!", "Je, Dkt. Neema yupo?"]
    record, _ = langscout.run_json("predict", get_model(NER), INPUTS / "paragraphs.txt")
    assert record["text"] == " ".join(sentences)
    assert [record["text"][x["start"] : x["end"]] for x in record["sentences"]] == sentences
    separate_records = Labeller(get_model(NER)).label_texts(sentences)
    expected_scores = [score for x in separate_records for score in x["scores"]]
    assert record["scores"] == pytest.approx(expected_scores, abs=2e-4)
    assert langscout("predict", get_model(NER), INPUTS / "paragraphs.txt").count("\n\n") == 4


FRAGMENTS = [
    *SYLLABLES[:9],
    "O\u0323\u0300yo\u0301",
    "👩\u200d🔧",
    "😀",
    "北京",
    "'",
    ".",
    "Ka",
    "3",
]
SPACES = [" ", " ", "  ", "\t", "\u00a0", "\u2009", "\u200b", "\n"]


@given(st.lists(st.sampled_from(FRAGMENTS + SPACES), max_size=40).map("".join))
def test_entity_offsets_select_the_tagged_words(get_model, text):
    [record] = Labeller(get_model(NER)).label_texts([text])
    assert record["text"] == text
    assert "".join(record["words"]) == remove_spaces(text)
    expected = [
        (label, "".join(record["words"][first : last + 1]))
        for label, first, last in get_entities(record["labels"])
    ]
    assert [(x["label"], remove_spaces(x["text"])) for x in record["entities"]] == expected
    assert all(text[x["start"] : x["end"]] == x["text"] for x in record["entities"])


def remove_spaces(text):
    return unicodedata.normalize("NFC", re.sub(r"[\s\u200b]", "", text))


def test_entity_score_is_the_mean_of_its_words(get_model):
    [record] = Labeller(get_model(NER)).label_texts([generate_paragraph(6)])
    spans = [
        record["scores"][first : last + 1] for _, first, last in get_entities(record["labels"])
    ]
    assert max(map(len, spans)) > 1
    expected = [sum(scores) / len(scores) for scores in spans]
    assert [x["score"] for x in record["entities"]] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("task", "encoder"),
    [
        *((task, "xlm-roberta") for task in (NER, POS, SENTIMENT)),
        *((NER, encoder) for encoder in ("bert", "modernbert", "eurobert")),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_card_example_equals_predict_on_long_paragraphs(get_model, monkeypatch, task, encoder):
    monkeypatch.chdir(get_model(task, encoder))
    namespace = {}
    exec(re.search("```python\n(.*?)```", render_usage_example(task), re.DOTALL)[1], namespace)
    texts = [generate_paragraph(12, seed) for seed in range(3)]
    for text, record in zip(texts, Labeller(".").label_texts(texts), strict=True):
        assert len(namespace["tokenize"](text)) > 256
        if task.kind == "span":
            expected = [{k: v for k, v in x.items() if k != "score"} for x in record["entities"]]
            assert expected[-1]["end"] > 0.9 * len(text)
        elif task.kind == "token":
            expected = list(zip(record["words"], record["labels"], strict=True))
        else:
            expected = record["label"]
        assert namespace["label_text"](text) == expected


def test_pipeline_reads_past_the_training_window(get_model):
    tagger = transformers.pipeline("token-classification", model=str(get_model(POS)), device="cpu")
    assert len(tagger("ba " * 100)) == 100


def test_sentence_score_depends_on_the_end_of_a_long_text(get_model):
    first, second = Labeller(get_model(SENTIMENT)).label_texts(
        ["ba " * 200 + x * 50 for x in ("ko ", "zu ")]
    )
    assert first["score"] != second["score"]


@pytest.mark.parametrize(
    ("task", "suffix"),
    [
        *(
            (NER, suffix)
            for suffix in (".conll", ".txt", ".tsv", ".conllu", ".csv", ".json", ".jsonl")
        ),
        *((POS, suffix) for suffix in (".conllu", ".csv")),
        *((SENTIMENT, suffix) for suffix in (".csv", ".tsv", ".json", ".JSONL")),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_each_output_format_reads_back_in_score(get_model, langscout, tmp_path, task, suffix):
    texts = [generate_paragraph(3), '@user "ba, ko" - =1+1\tzu', "# ba\nko"]
    source = write_file(tmp_path / "in.json", json.dumps(texts))
    gold, output = tmp_path / "gold.jsonl", tmp_path / f"out{suffix}"
    langscout("predict", get_model(task), source, "--out", gold)
    assert langscout("predict", get_model(task), source, "--out", output) == ""
    per_label = langscout.run_json("score", gold, output, "--task", task.name)["per_label"]
    assert {x["f1"] for x in per_label.values() if x["support"]} == {1}


def test_json_extension_writes_one_array(get_model, langscout, tmp_path):
    arguments = "predict", get_model(NER), INPUTS / "id_text.tsv", "--out", tmp_path / "out.json"
    assert langscout.run_json(*arguments) == json.loads((tmp_path / "out.json").read_bytes())


def test_csv_output_escapes_formulas(get_model, langscout, tmp_path):
    source = write_file(tmp_path / "in.csv", "id,text\n-A1,=1+1\n")
    langscout("predict", get_model(SENTIMENT), source, "--out", tmp_path / "out.csv")
    [row] = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (row["id"], row["text"]) == ("'-A1", "'=1+1")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("in.txt", "already exists"),
        ("out.xlsx", "must end in"),
        ("absent/out.csv", "does not exist"),
    ],
)
def test_predict_rejects_an_unusable_output(get_model, langscout, tmp_path, name, expected):
    source = write_file(tmp_path / "in.txt", "ba ko\n")
    assert expected in langscout.run_failing(
        "predict", get_model(NER), source, "--out", tmp_path / name
    )
    assert list(tmp_path.iterdir()) == [source]


def test_full_disk_leaves_no_output(get_model, langscout, tmp_path, monkeypatch):
    def fail_to_sync(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail_to_sync)
    arguments = "predict", get_model(NER), INPUTS / "id_text.tsv", "--out", tmp_path / "out.jsonl"
    assert "No space left" in langscout.run_failing(*arguments)
    assert not list(tmp_path.iterdir())


def test_late_input_error_leaves_no_output(get_model, langscout, tmp_path, monkeypatch):
    monkeypatch.setattr(predicting, "MAX_CHUNK_DOCUMENTS", 1)
    source = write_file(tmp_path / "in.jsonl", '{"text": "ba"}\n{"text": "ko"}\n{"text"\n')
    assert "line 3" in langscout.run_failing(
        "predict", get_model(NER), source, "--out", tmp_path / "out"
    )
    assert list(tmp_path.iterdir()) == [source]


def test_first_prediction_does_not_load_the_file(get_model, tmp_path):
    source = write_file(tmp_path / "in.txt", "ba ko zu\n" * 3_000_000)
    labeller = Labeller(get_model(NER))
    labeller.label_texts(["ba"])
    tracemalloc.start()
    next(labeller.label_file(source))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < source.stat().st_size / 3


def test_predict_reads_standard_input(get_model, langscout, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b'{"id": 7, "text": "ba ko"}\n')))
    [record] = langscout.run_json("predict", get_model(POS), "-")
    assert (record["id"], record["words"]) == (7, ["ba", "ko"])


def test_python_format_keyword_matches_the_flag(get_model, langscout):
    path = INPUTS / "pos_labels.txt"
    records = langscout.run_json("predict", get_model(NER), path, "--format", "text")
    assert records[0]["words"] == ["Zawadi", "PROPN"]
    expected = [(tuple(record["words"]), tuple(record["labels"])) for record in records]
    assert predict(get_model(NER), path, format="text") == expected


def test_python_predict_rejects_an_unknown_format(get_model):
    with pytest.raises(UserError, match="unknown format 'conl'"):
        predict(get_model(NER), INPUTS / "pos_labels.txt", format="conl")


def test_int8_scores_are_close_to_float32(get_model, langscout):
    arguments = "predict", get_model(SENTIMENT), INPUTS / "flores_plus.jsonl"
    exact, quantized = (
        [record["score"] for record in langscout.run_json(*arguments, *flags)]
        for flags in ([], ["--int8"])
    )
    assert quantized != exact
    assert quantized == pytest.approx(exact, abs=0.1)


def test_predict_rejects_a_directory_without_a_head(encoder_directory, langscout):
    message = langscout.run_failing("predict", encoder_directory("bert"), INPUTS / "geez.txt")
    assert "not a model directory" in message
