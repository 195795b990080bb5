"""Reading the catalogue's corpora. Most of these tests need LANGSCOUT_MIRROR."""

import numpy as np
import pytest

from langscout.advice.request import build_request, list_catalogued_languages
from langscout.advice.training_data import read_training_inputs
from langscout.config.workspace import open_command_workspace
from langscout.core.recipes import Recipe
from langscout.data.catalogue import list_datasets, read_parallel_text
from langscout.data.holdout import select_holdout_split
from langscout.predictors.distances import get_distances
from langscout.predictors.texts import DEFAULT_LIMITS, describe_source, describe_target
from langscout.predictors.trigrams import build_profile, load_profiles
from langscout.predictors.uriel import compute_distance_matrices
from langscout.training.recipe_data import build_recipe_data


@pytest.fixture
def workspace(mirror, monkeypatch):
    monkeypatch.setenv("LANGSCOUT_MIRROR", str(mirror))
    return open_command_workspace()


def test_holdout_gives_every_tenth_sentence_to_dev():
    assert select_holdout_split(range(12), "dev") == [0, 10]
    assert select_holdout_split(range(12), "train") == [*range(1, 10), 11]


def test_every_built_in_text_has_a_packaged_profile():
    workspace = open_command_workspace()
    keys = {
        describe_target(workspace, "ner", language, DEFAULT_LIMITS).data.text_key
        for language in list_catalogued_languages(workspace)
    }
    for task in workspace.params.tasks:
        datasets = (x for x in list_datasets(workspace, task).values() if x.is_trainable)
        keys |= {describe_source(dataset, DEFAULT_LIMITS).text_key for dataset in datasets}
    assert keys <= load_profiles().keys()


def test_packaged_distances_equal_computed_distances():
    languages = sorted(list_catalogued_languages(open_command_workspace()))
    packaged = get_distances(languages, languages, packaged_only=True)
    for kind, expected in compute_distance_matrices(languages).items():
        np.testing.assert_allclose(packaged[f"uriel_{kind}"], expected, atol=1.1e-6)


@pytest.mark.parametrize(
    ("task", "source"), [("pos", "glg"), ("pos", "isl"), ("ner", "nno"), ("sentiment", "mad")]
)
def test_declared_size_and_packaged_profile_match_corpus(workspace, task, source):
    dataset = list_datasets(workspace, task)[source]
    data = describe_source(dataset, DEFAULT_LIMITS)
    assert dataset.train_size == len(dataset.read_lines("train"))
    actual, expected = load_profiles()[data.text_key], build_profile(data)
    np.testing.assert_array_equal(
        [actual.buckets, actual.counts], [expected.buckets, expected.counts]
    )


def test_topic_target_text_holds_no_translation_of_training_sentences(workspace):
    indices = {
        x: {v: k for k, v in read_parallel_text(workspace, x).items()} for x in ("zul", "xho")
    }
    target = describe_target(workspace, "topic", "zul", DEFAULT_LIMITS).data.lines
    source = list_datasets(workspace, "topic")["xho"].read_lines("train")
    assert (len(target), len(source)) == (204, 701)
    assert not {indices["zul"][x] for x in target} & {indices["xho"][x] for x in source}


@pytest.mark.parametrize(("task", "expected"), [("topic", 701), ("ner", 1004)])
def test_training_text_omits_dev_and_test_sentences_of_task(workspace, task, expected):
    request = build_request(workspace, task, "zul")
    inputs = read_training_inputs(request, None, {}, (), False, request.read_options)
    data = build_recipe_data(Recipe(()), request.task, {}, inputs.reader, inputs.target)
    assert len(data.parallel) == expected
