"""`langscout score`."""

import random

import pytest
from seqeval.metrics.sequence_labeling import get_entities

from langscout.data.scoring import score_labels
from tests.support.inputs import INPUTS, NER, POS, write_file

GOLD = "Musa B-PER\nGarba I-PER\nna O\nKano B-LOC\n\nAbuja B-LOC\nyau B-DATE\n"


@pytest.fixture
def write_pair(tmp_path):
    def get_arguments(gold, predicted, task="ner"):
        paths = (
            write_file(tmp_path / "gold.txt", gold),
            write_file(tmp_path / "predicted.txt", predicted),
        )
        return "score", *paths, "--task", task

    return get_arguments


def test_entity_scores_by_hand(langscout, write_pair):
    result = langscout.run_json(*write_pair(GOLD, GOLD.replace("Abuja B-LOC", "Abuja B-PER")))
    assert (result["metric"], result["score"]) == ("entity_f1", 0.75)
    assert result["per_label"]["PER"] == {"precision": 0.5, "recall": 1, "f1": 2 / 3, "support": 1}
    assert result["per_label"]["LOC"] == {"precision": 1, "recall": 0.5, "f1": 2 / 3, "support": 2}
    assert (result["low"], result["high"]) == (0.5, 1)  # either sentence, drawn twice


def test_absent_label_is_reported_with_its_effect(langscout, write_pair):
    table = "text\tlabel\nnzuri\tpositive\nmbaya\tnegative\n"
    output = langscout(*write_pair(table, table, "sentiment"))
    assert output.startswith("0.6667 macro_f1")
    assert (
        "neutral: absent from the gold labels, and counted as 0, so macro F1 is at most 0.6667"
        in output
    )


@pytest.mark.parametrize("sentence_count", [500, 10_000])
def test_interval_matches_the_binomial_distribution(sentence_count):
    rng = random.Random(0)
    predicted = [["NOUN" if rng.random() < 0.8 else "VERB"] for _ in range(sentence_count)]
    report = score_labels(POS, [["NOUN"]] * sentence_count, predicted)
    margin = 1.96 * (report.score * (1 - report.score) / sentence_count) ** 0.5
    assert (report.score - report.low, report.high - report.score) == pytest.approx(
        (margin, margin), rel=0.15
    )


def test_scores_match_seqeval_across_batches():
    rng = random.Random(0)
    gold, predicted = ([rng.choices(NER.labels, k=3) for _ in range(4500)] for _ in range(2))
    expected, actual = (
        {x for x in get_entities(tags) if x[0] == "LOC"} for tags in (gold, predicted)
    )
    result = score_labels(NER, gold, predicted).per_label["LOC"]
    assert (result.support, result.precision) == (
        len(expected),
        len(expected & actual) / len(actual),
    )


def test_label_map_applies_to_both_files(langscout, write_pair):
    arguments = write_pair(GOLD.replace("B-DATE", "O"), GOLD)
    assert langscout.run_json(*arguments, "--label-map", "DATE=O")["score"] == 1


def test_one_file_may_hold_both_label_columns(langscout, write_pair):
    text = "Musa B-PER B-PER\nKano B-LOC O\n"
    options = "--label-column=2", "--predicted-label-column=3"
    assert langscout.run_json(*write_pair(text, text), *options)["score"] == pytest.approx(2 / 3)


def test_offset_annotations_score_against_conll(langscout):
    files = INPUTS / "offsets.jsonl", INPUTS / "universal.iob2"
    assert langscout.run_json("score", *files, "--task", "ner")["score"] == 1


def test_entities_are_compared_by_characters_when_words_differ(langscout, write_pair):
    gold = "n' O\nAbuja B-LOC\n\ni-UNICEF B-ORG\n"
    result = langscout.run_json(
        *write_pair(gold, "n'Abuja B-LOC\ni B-ORG\n- I-ORG\nUNICEF I-ORG\n")
    )
    assert (result["per_label"]["LOC"]["f1"], result["per_label"]["ORG"]["f1"]) == (0, 1)
    assert "compared by characters" in result["warnings"][-1]


@pytest.mark.parametrize(
    ("gold", "predicted", "task", "expected"),
    [
        (GOLD, GOLD.replace("yau", "x"), "ner", "predicted.txt, line 6"),
        (GOLD, GOLD.partition("Abuja")[0], "ner", "gold.txt has 2 sentences"),
        ("ab NOUN\n", "a NOUN\nb NOUN\n", "pos", "does not have the words"),
        ("", "", "ner", "has no sentences"),
    ],
    ids=["other word", "missing sentence", "other tokens", "empty"],
)
def test_different_text_is_refused(langscout, write_pair, gold, predicted, task, expected):
    assert expected in langscout.run_failing(*write_pair(gold, predicted, task))
