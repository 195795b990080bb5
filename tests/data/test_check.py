"""`langscout check`."""

import io
import tracemalloc

import pytest

from langscout.core.text_files import CHUNK_BYTES, MAX_FILE_BYTES
from langscout.data.options import ReadOptions
from langscout.data.statistics import compute_file_statistics
from tests.support.inputs import INPUTS, NER, write_file

PERSON_AND_LOCATION = {"O": 1, "B-PER": 1, "B-LOC": 1}


@pytest.mark.parametrize(
    ("name", "task", "expected"),
    [
        ("numbered_nested.tsv", "ner", (1, 3, PERSON_AND_LOCATION)),
        ("language_prefix.txt", "ner", (1, 3, PERSON_AND_LOCATION)),
        ("universal.iob2", "ner", (1, 3, PERSON_AND_LOCATION)),
        ("offsets.jsonl", "ner", (1, 3, PERSON_AND_LOCATION)),
        ("two_label_columns.tsv", "ner", (1, 5, {"O": 1, "B-PER": 1, "B-ORG": 1, "I-ORG": 2})),
        ("id_header.conll", "ner", (1, 2, {"O": 1, "B-PER": 1})),
        ("label_studio.json", "ner", (1, 3, {"O": 2, "B-PER": 1})),
        ("line_markers.txt", "pos", (2, 3, {"INTJ": 1, "NOUN": 1, "VERB": 1})),
        ("label_list.jsonl", "sentiment", (1, 2, {"positive": 1})),
        ("rejected.jsonl", "sentiment", (1, 2, {"positive": 1})),
    ],
)
def test_check_counts_each_format(langscout, name, task, expected):
    result = langscout.run_json("check", INPUTS / name, "--task", task)
    assert (result["sentences"], result["tokens"], result["labels"]) == expected


def test_check_prints_a_table(langscout):
    output = langscout("check", INPUTS / "rejected.jsonl", "--task", "sentiment")
    assert [line.split() for line in output.splitlines()[1:3]] == [
        ["label", "count"],
        ["positive", "1"],
    ]
    assert "rejected or ignored: 2, first at line 2" in output


def test_other_tag_set_needs_a_label_map(langscout):
    arguments = "check", INPUTS / "other_tagset.txt", "--task", "ner"
    assert "--label-map" in langscout.run_failing(*arguments)
    result = langscout.run_json(*arguments, "--label-map", "PERS=PER,OUT=O")
    assert result["labels"] == PERSON_AND_LOCATION


def test_corpus_file_is_read_with_the_label_map_of_its_study(study, langscout, monkeypatch):
    with study.edit_params() as params:
        params["corpora"]["sample_ner"]["label_map"] = {"ORG": "O"}
    monkeypatch.chdir(study.path)
    result = langscout.run_json("check", "inputs/sample/ner/swa/train.txt", "--task", "ner")
    assert "B-PER" in result["labels"]
    assert "B-ORG" not in result["labels"]


def test_check_reads_standard_input(langscout, monkeypatch):
    content = (INPUTS / "universal.iob2").read_bytes()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert langscout.run_json("check", "-", "--task", "ner")["labels"] == PERSON_AND_LOCATION


@pytest.mark.parametrize(
    ("content", "name", "task", "expected"),
    [
        (
            "na O\n\nKano'B-LOC\n",
            "a.txt",
            "ner",
            'line 3: "Kano\'B-LOC" has no label, or the label is fused',
        ),
        ("na O\n\nKano \n", "a.txt", "ner", "line 3: 'Kano' has no label"),
        ("na O\n\nKano B-CITY\n", "a.txt", "ner", "line 3: unknown ner label 'B-CITY'"),
        (
            b"a O\n" * CHUNK_BYTES + b"caf\xe9 O\n",
            "a.txt",
            "ner",
            f"line {CHUNK_BYTES + 1}: not UTF-8",
        ),
        ("na O\n".encode("utf-16"), "a.txt", "ner", "not UTF-8"),
        ("", "a.txt", "ner", "no sentences"),
        ("a" * 100_001 + " O", "a.txt", "ner", "line 1: longer than the limit"),
        ("a O\n" * 100_001, "a.txt", "ner", "line 1: this sentence is longer than the limit"),
        ("text\tmood\na\tneutral", "a.tsv", "sentiment", "--label-column"),
        ("text,label\na, b,neutral", "a.csv", "sentiment", "line 2: 3 cells"),
        ("text,label,label\na,neutral,positive", "a.csv", "sentiment", "two columns"),
        ('{"tokens": ["a"], "tags": []}', "a.jsonl", "ner", "line 1: 1 words but 0 labels"),
        ('{"text": null, "label": "neutral"}', "a.jsonl", "sentiment", "line 1: needs text"),
        (
            '{"text": "a", "label": ["neutral", "positive"]}',
            "a.jsonl",
            "sentiment",
            "exactly one label",
        ),
        ('{"text": "\\ud83d", "label": "neutral"}', "a.jsonl", "sentiment", "surrogate"),
        ('[{"text": "a", "label": "neutral"},]', "a.json", "sentiment", "record 2: invalid JSON"),
        ("[1]", "a.jsonl", "ner", "one JSON object"),
        ("nothing", "a.parquet", "ner", "not a readable Parquet"),
        ("nothing", "a.xlsx", "ner", "not a readable workbook"),
        ("na O", "a.txt", "nre", "The choices are ner, pos, sentiment"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_bad_file_gets_a_clear_error(tmp_path, langscout, content, name, task, expected):
    assert expected in langscout.run_failing(
        "check", write_file(tmp_path / name, content), "--task", task
    )


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("--sheet=a", "needs a workbook"),
        ("--label-column=9", "from 1 to 2; got '9'"),
        ("--format=text", "has no labels"),
        ("--label-map=PER", "FROM=TO"),
        ("--label-map=PER=O,PER=LOC", "both O and LOC"),
        ("--label-map=PER=NAME", "mapped to 'B-NAME'"),
    ],
)
def test_unusable_option_is_refused(langscout, option, expected):
    arguments = "check", INPUTS / "language_prefix.txt", "--task", "ner", option
    assert expected in langscout.run_failing(*arguments)


def test_oversized_file_is_refused_unread(tmp_path, langscout):
    with (tmp_path / "a.txt").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    assert "larger than the limit" in langscout.run_failing(
        "check", tmp_path / "a.txt", "--task", "ner"
    )


def test_memory_does_not_grow_with_the_file(tmp_path):
    path = write_file(tmp_path / "a.txt", (f"{'a' * 1000} I-PER\n" * 5 + "\n") * 4000)
    tracemalloc.start()
    statistics = compute_file_statistics(path, NER, ReadOptions())
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert statistics.sentences == 4000
    assert peak_bytes < path.stat().st_size / 5
