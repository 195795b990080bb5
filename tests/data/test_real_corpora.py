"""The real corpora, when LANGSCOUT_MIRROR names a directory that holds them."""

import csv
import re
from collections import Counter

import pytest
import regex

from langscout.config.schema import load_params
from langscout.config.workspace import open_command_workspace
from langscout.data.prepared import read_columns
from langscout.data.readers import read_labelled
from langscout.data.segmentation import segment_text
from tests.support.inputs import NER


@pytest.mark.parametrize("is_detokenized", [False, True])
@pytest.mark.parametrize("language", ["hau", "luo", "yor"])
def test_segmentation_recovers_the_words_of_masakhaner(mirror, language, is_detokenized):
    path = mirror / f"masakhane-ner/MasakhaNER2.0/data/{language}/test.txt"
    text, expected = "", set()
    for word in (word for example in read_labelled(path, NER).examples for word in example.words):
        is_attached = is_detokenized and (re.fullmatch("[.,:;!?)/-]", word) or text[-1:] in "(/-")
        text += "" if is_attached else " "
        if regex.search(r"\p{L}", word):
            expected.add((len(text), len(text) + len(word)))
        text += word
    recovered = expected.intersection(word for sentence in segment_text(text) for word in sentence)
    assert len(recovered) / len(expected) >= 0.998


def test_every_file_of_the_manifest_has_its_sentence_count(mirror):
    if not (mirror / "MANIFEST.csv").is_file():
        pytest.skip("the mirror has no MANIFEST.csv")
    params = open_command_workspace().params
    rows = list(csv.DictReader((mirror / "MANIFEST.csv").read_text("utf-8").splitlines()))
    expected = {
        (mirror / row["repository"].partition("/")[2] / row["path"], row["task"]): int(count)
        for row in rows
        if (count := row["sentence_count"]) and "nn-rank" not in row["repository"]
    }
    actual = {
        (path, task): len(
            read_labelled(path, params.get_task(task), {"OTH": "O", "-": "O"}).examples
        )
        for path, task in expected
    }
    assert actual == expected


@pytest.mark.pipeline
def test_african_corpora_are_fetched_read_and_validated(study, mirror, monkeypatch):
    monkeypatch.setenv("LANGSCOUT_MIRROR", str(mirror))
    params = load_params(study.path / "params.yaml")
    corpora = [params.corpora[name] for name in params.presets["cpu"].corpora]
    languages = sorted({language for corpus in corpora for language in corpus.languages})
    study.set_params(preset="cpu", model="tiny", languages=languages)
    study.run_stages("validate")
    prepared = study.path / "data/prepared"
    file_counts = Counter(path.parent.name for path in prepared.glob("labelled/*/*"))
    assert file_counts == {"ner": 21, "pos": 20, "sentiment": 14}

    def get_split_sizes(name):
        return list(Counter(read_columns(prepared / f"labelled/{name}.parquet")["split"]).values())

    assert get_split_sizes("ner/amh") == [1750, 250, 500]
    assert get_split_sizes("sentiment/kin") == [3302, 827, 1026]  # some tweets have a lone quote
    assert get_split_sizes("sentiment/orm") == [2096]
    parallel_files = prepared.glob("parallel/*.parquet")
    assert {len(read_columns(path)["text"]) for path in parallel_files} == {1004}
    warnings = "\n".join(study.read_json("data/validated.json")["warnings"])
    for expected in (
        "ibo/test.txt: 338 test sentences also occur",
        "xho/test.txt: 254 test sentences also occur",
        "hau/test.txt: 197 test sentences also occur",
        "kin/train.txt: entities that open with I-",
        "tir/test.tsv: the language has no training data",
        "hau/test.tsv: the share of texts with an @mention",
        "amh/test.tsv: 41% of its labels",
    ):
        assert expected in warnings
