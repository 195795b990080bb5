"""The built-in catalogue, and how params.yaml overrides it."""

import json

import pytest
from ruamel.yaml import YAML

from langscout.config.schema import load_params
from langscout.data.locations import FileLocator
from langscout.errors import UserError
from tests.support.release import unpack_release
from tests.support.studies import ROOT


@pytest.fixture(scope="module")
def defaults():
    return load_params(ROOT / "params.yaml")


@pytest.fixture
def load_with(tmp_path):
    def load(**sections):
        document = YAML(typ="safe").load(ROOT / "params.yaml") | sections
        (tmp_path / "params.yaml").write_text(json.dumps(document))
        return load_params(tmp_path / "params.yaml")

    return load


def test_every_built_in_file_has_a_checksum(defaults, tmp_path):
    locator = FileLocator(tmp_path)
    for corpus in (x for x in defaults.corpora.values() if x.url):
        for language in corpus.languages:
            for split in ["test"] if language in corpus.targets_only else ["train", "dev", "test"]:
                locator.locate(corpus, language, corpus.get_split_name(split))
    assert len({download.path.split("/")[0] for download in locator.plan.downloads}) == 81


def test_no_restricted_licence_is_marked_commercial(defaults):
    for corpus in (x for x in defaults.corpora.values() if x.url):
        assert corpus.commercial != ("NC" in corpus.licence or "restricts" in corpus.licence)


def test_universal_ner_does_not_annotate_dates(defaults):
    labels = defaults.corpora["UNER_Danish-DDT"].get_labels(defaults.get_task("ner"))
    assert labels == ("O", "B-PER", "I-PER", "B-ORG", "I-ORG", "B-LOC", "I-LOC")


def test_partial_entry_overrides_only_its_keys(load_with, defaults):
    actual = load_with(corpora={"masakhapos": {"label_map": {"X": "SYM"}}}).corpora["masakhapos"]
    assert actual == defaults.corpora["masakhapos"].model_copy(update={"label_map": {"X": "SYM"}})


def test_null_entry_removes_corpus(load_with):
    assert "nusax" not in load_with(corpora={"nusax": None}).corpora


def test_relocated_corpus_loses_built_in_licence_and_sizes(load_with):
    corpus = load_with(corpora={"nusax": {"files": "other/{language}/{split}.csv"}}).corpora[
        "nusax"
    ]
    assert (corpus.licence, corpus.commercial, corpus.train_sizes) == ("not stated", False, {})


def test_task_redefined_with_other_labels_drops_its_built_in_corpora(load_with):
    params = load_with(tasks={"topic": {"kind": "sentence", "labels": ["health", "sport"]}})
    assert not [corpus for corpus in params.corpora.values() if corpus.task == "topic"]


def test_catalogue_false_leaves_only_own_entries(load_with):
    assert all(corpus.synthetic for corpus in load_with(catalogue=False).corpora.values())


def test_released_params_keep_their_entries_and_gain_licences(tmp_path, defaults):
    params = load_params(unpack_release(tmp_path).path / "params.yaml")
    assert params.corpora["masakhaner2"] == defaults.corpora["masakhaner2"]
    assert len(params.parallel["sib200"].languages) == 29
    assert params.corpora.keys() == defaults.corpora.keys()


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"corpora": {"nusax": {"licnce": "x"}}}, "corpora.nusax: unknown key 'licnce'"),
        ({"corpora": {"nusax": {"labels": ["good"]}}}, "nusax.labels: unknown label 'good'"),
        ({"corpora": ["nusax"]}, "corpora: Input should be a valid dictionary"),
        ({"predictors": {"x": {"function": "x.py"}}}, "must be inputs/FILE.py:FUNCTION"),
    ],
)
def test_invalid_entry_raises_user_error(load_with, sections, message):
    with pytest.raises(UserError, match=message):
        load_with(**sections)
