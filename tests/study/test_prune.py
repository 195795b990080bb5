import shutil

import pytest

from langscout.config.workspace import open_study_workspace
from langscout.execution.store import Job, Store, open_study_store


def build_entry(store, name):
    """Add an entry that no output uses, and return its directory."""
    return store.get_or_build_entry(Job({"kind": "test", "name": name}, lambda _: {}))[0].path


def remove_outputs(study):
    """DVC removes a stage's outputs before it runs."""
    for name in "models", "data/predictions", "data/mixes":
        shutil.rmtree(study.path / name)


@pytest.fixture
def shared_store(frozen, tmp_path, monkeypatch):
    """The frozen study's store, moved out of the study."""
    monkeypatch.setenv("LANGSCOUT_STORE", str(tmp_path / "shared"))
    return (frozen.path / ".store").rename(tmp_path / "shared")


def test_prune_requires_a_finished_study(study, langscout, monkeypatch):
    monkeypatch.chdir(study.path)
    assert "no finished study" in langscout.run_failing("prune", "--delete")


def test_prune_only_lists_without_delete(frozen, langscout):
    directory = build_entry(open_study_store(open_study_workspace()), "unused")
    output = langscout("prune")
    assert directory.name in output
    assert "Not in use: 1 items" in output
    assert directory.exists()


def test_prune_deletes_what_the_outputs_no_longer_use(frozen, langscout):
    frozen.set_params(task="pos")
    remove_outputs(frozen)
    frozen.run_stages("collect")
    assert "tiny, ner, seed 0, learning rate 0.01" in langscout("prune", "--delete")
    assert len(frozen.get_finetune_times()) == 3 + 3
    assert "Not in use: 0 items" in langscout("prune")
    keys = {path.name for path in frozen.path.glob(".store/*-*")}
    remove_outputs(frozen)
    frozen.run_stages("mix", since="embed")
    assert {path.name for path in frozen.path.glob(".store/*-*")} == keys


def test_entry_is_deleted_by_the_last_study_that_stops_using_it(
    frozen, shared_store, langscout, tmp_path, monkeypatch
):
    other_study = frozen.copy(tmp_path / "other")
    for study in other_study, frozen:
        study.run_stages("plan")
    frozen.set_params(task="pos")
    remove_outputs(frozen)
    frozen.run_stages("collect")

    output = langscout("prune", "--delete")
    assert f"Kept 24 entries: used by the study in {other_study.path}." in output
    assert len(list(shared_store.glob("finetune-*"))) == 9 + 3

    other_study.set_params(task="pos")
    remove_outputs(other_study)
    other_study.run_stages("collect")
    monkeypatch.chdir(other_study.path)
    langscout("prune", "--delete")
    assert len(list(shared_store.glob("finetune-*"))) == 3 + 3


def test_prune_keeps_entries_of_another_study_in_this_studys_store(frozen, langscout, tmp_path):
    (tmp_path / "other").mkdir()
    directory = build_entry(Store(frozen.path / ".store", tmp_path / "other"), "theirs")
    assert "Deleted 0 items" in langscout("prune", "--delete", "--unowned")
    assert directory.exists()


@pytest.mark.parametrize("study_name", [None, "deleted_study"])
def test_unowned_entry_of_a_shared_store_needs_the_option(
    shared_store, langscout, tmp_path, study_name
):
    directory = build_entry(Store(shared_store, study_name and tmp_path / study_name), "unowned")
    assert "add --unowned" in langscout("prune", "--delete")
    assert directory.exists()
    assert "Deleted 1 items" in langscout("prune", "--delete", "--unowned")
    assert not directory.exists()


def test_copy_of_a_study_owns_its_copy_of_the_store(frozen, langscout, tmp_path, monkeypatch):
    directory = build_entry(open_study_store(open_study_workspace()), "unused")
    monkeypatch.chdir(frozen.copy(tmp_path / "copy").path)
    assert "Deleted 1 items" in langscout("prune", "--delete")
    assert directory.exists()
