import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import f1_score as seqeval_f1
from sklearn.metrics import f1_score

from langscout.core.metrics import compute_score, count_label_matches, is_collapsed
from langscout.core.types import Task

NER = Task("ner", "span", ("O", "B-PER", "I-PER", "B-LOC", "I-LOC"))
GOLD = [("B-PER", "I-PER", "O", "B-LOC"), ("B-LOC",)]
PREDICTED = [("B-PER", "O", "O", "B-LOC"), ("O",)]  # precision 1/2, recall 1/3
tags = st.sampled_from(NER.labels)


def test_entity_f1_matches_hand_computed_value():
    assert compute_score(NER, GOLD, PREDICTED) == pytest.approx(0.4)


def test_entities_are_counted_by_sentence_and_type():
    counts = count_label_matches(NER, GOLD, PREDICTED)
    assert counts.labels == ("PER", "LOC")
    assert counts.true_positives.tolist() == [[0, 1], [0, 0]]
    assert counts.gold.tolist() == [[1, 1], [0, 1]]
    assert counts.predicted.tolist() == [[1, 1], [0, 0]]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@given(st.lists(st.lists(st.tuples(tags, tags), min_size=1), min_size=1))
def test_entity_f1_matches_seqeval(sentences):
    gold, predicted = ([[pair[i] for pair in words] for words in sentences] for i in (0, 1))
    expected = seqeval_f1(gold, predicted, zero_division=0)
    assert compute_score(NER, gold, predicted) == pytest.approx(expected)


def test_length_mismatch_names_the_sentence():
    with pytest.raises(ValueError, match="Sentence 2: gold has 2 labels, predicted has 1"):
        compute_score(NER, [("O",), ("B-PER", "O")], [("O",), ("B-PER",)])


def test_token_task_is_scored_by_accuracy():
    task = Task("pos", "token", ("NOUN", "INTJ", "VERB"))
    gold, predicted = [("NOUN", "NOUN"), ("INTJ", "VERB")], [("NOUN", "VERB"), ("INTJ", "VERB")]
    assert compute_score(task, gold, predicted) == 0.75


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abc")), min_size=1))
def test_macro_f1_matches_scikit_learn(pairs):
    gold, predicted = map(list, zip(*pairs, strict=True))
    expected = f1_score(gold, predicted, labels=list("abc"), average="macro", zero_division=0)
    task = Task("topic", "sentence", tuple("abc"))
    assert compute_score(task, gold, predicted) == pytest.approx(expected)


def test_collapse_requires_several_gold_labels():
    assert is_collapsed([("a", "b")], [("a", "a")])
    assert not is_collapsed([("a", "a")], [("a", "a")])
    assert not is_collapsed([("a", "b")], [("b", "a")])
