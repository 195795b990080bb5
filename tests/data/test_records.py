"""JSON and Parquet records, and the exports of annotation tools."""

import json

import pytest

from langscout.core.types import Example
from langscout.data.readers import read_labelled
from langscout.errors import UserError
from tests.support.inputs import NER, SENTIMENT, write_file

TEXT = "Musa Garba yana Kano"
EXAMPLE = Example(tuple(TEXT.split()), ("B-PER", "I-PER", "O", "B-LOC"))
WORD_RECORD = {"tokens": EXAMPLE.words, "ner_tags": EXAMPLE.labels}
SPANS = [(0, 10, "PER"), (16, 20, "LOC")]


def name_spans(*keys):
    return [dict(zip(keys, span, strict=True)) for span in SPANS]


def annotate_in_label_studio(*values, **flags):
    return {"result": [{"value": value} for value in values], **flags}


def read_record(tmp_path, record, task=NER):
    return read_labelled(write_file(tmp_path / "a.jsonl", json.dumps(record)), task)


@pytest.mark.parametrize("name", ["a.json", "a.txt"])
@pytest.mark.parametrize(
    "content",
    [
        f"{json.dumps(WORD_RECORD)}\n\n" * 2,
        "\ufeff" + json.dumps([WORD_RECORD] * 2),
        json.dumps([WORD_RECORD] * 2, indent=2),
        f"{json.dumps(WORD_RECORD, indent=2)}\n" * 2,
    ],
    ids=["lines", "array", "indented array", "indented objects"],
)
def test_json_container(tmp_path, name, content):
    assert read_labelled(write_file(tmp_path / name, content), NER).examples == [EXAMPLE] * 2


def test_parquet_class_labels_become_names(tmp_path):
    import datasets

    names = datasets.List(datasets.ClassLabel(names=sorted(NER.labels)))
    dataset = datasets.Dataset.from_list([WORD_RECORD]).cast_column("ner_tags", names)
    dataset.to_parquet(tmp_path / "a.parquet")
    assert read_labelled(tmp_path / "a.parquet", NER).examples == [EXAMPLE]


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "labels": SPANS},
        {"text": TEXT, "entities": name_spans("start_offset", "end_offset", "label")},
        {"text": TEXT, "label": name_spans("start", "end", "labels")},
        {
            "text": TEXT,
            "tokens": [{"text": word} for word in EXAMPLE.words],
            "spans": name_spans("start", "end", "label"),
            "answer": "accept",
        },
        {
            "data": {"text": TEXT},
            "annotations": [
                annotate_in_label_studio(was_cancelled=True),
                annotate_in_label_studio(),
                annotate_in_label_studio(*name_spans("start", "end", "labels"), ground_truth=True),
            ],
        },
    ],
    ids=["doccano", "doccano relations", "Label Studio JSON-MIN", "Prodigy", "Label Studio"],
)
def test_offset_annotations(tmp_path, record):
    data = read_record(tmp_path, record)
    assert (data.examples, data.warnings) == ([EXAMPLE], [])


@pytest.mark.parametrize(
    "record",
    [
        {"text": "nzuri", "accept": ["POSITIVE"], "answer": "accept"},
        {
            "data": {"text": "nzuri"},
            "annotations": [annotate_in_label_studio({"choices": ["Positive"]})],
        },
    ],
    ids=["Prodigy", "Label Studio"],
)
def test_text_annotations(tmp_path, record):
    assert read_record(tmp_path, record, SENTIMENT).examples == [(("nzuri",), ("positive",))]


def test_annotated_paragraph_is_split_outside_entities(tmp_path):
    data = read_record(tmp_path, {"text": "Yahoo! Kenya ipo. Sawa", "label": [[0, 12, "ORG"]]})
    assert [x.labels for x in data.examples] == [("B-ORG", "I-ORG", "I-ORG", "O", "O"), ("O",)]


def test_offset_inside_a_word_splits_it_with_a_warning(tmp_path):
    data = read_record(tmp_path, {"text": "n'Abuja", "label": [[2, 7, "LOC"]]})
    assert data.examples == [Example(("n'", "Abuja"), ("O", "B-LOC"))]
    assert "split at an entity's offset" in data.warnings[0]


def test_outer_entity_wins_with_a_warning(tmp_path):
    data = read_record(tmp_path, {"text": "Chuo Tanga", "label": [[5, 10, "LOC"], [0, 10, "ORG"]]})
    assert data.examples[0].labels == ("B-ORG", "I-ORG")
    assert "overlap" in data.warnings[0]


def test_utf16_offsets_are_recognised_by_the_span_text(tmp_path):
    span = {"start": 5, "end": 9, "text": "Kano", "label": "LOC"}
    [example] = read_record(tmp_path, {"text": "😀😀 Kano", "spans": [span]}).examples
    assert example == Example(("😀", "😀", "Kano"), ("O", "O", "B-LOC"))


@pytest.mark.parametrize(
    ("span", "expected"),
    [
        ([16, 21, "LOC"], "outside the 20 characters"),
        ([None, 4, "PER"], "needs a start"),
        ({"start": 1, "end": 5, "text": "Musa", "label": "PER"}, "should be 'Musa'"),
        ([0, 4, "PERSON"], "--label-map"),
    ],
)
def test_invalid_span_is_refused(tmp_path, span, expected):
    with pytest.raises(UserError, match=f"line 1: .*{expected}"):
        read_record(tmp_path, {"text": TEXT, "label": [span]})
