"""Logging a study's results to MLflow."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from mlflow import MlflowClient

from langscout.config.workspace import Workspace
from langscout.tracking.tracker import Tracker
from tests.support.tracking import (
    create_run_record,
    get_curve,
    index_runs_by_name,
    list_runs,
    open_client,
    write_report_files,
)


@pytest.fixture
def records():
    return [
        create_run_record("swa", {"swa": 0.9, "zul": 0.5}),
        create_run_record("zul", {"swa": 0.4, "zul": 0.8}),
    ]


def log_runs(workspace, records):
    tracker = Tracker(workspace)
    tracker.log_runs(records)
    return tracker.written_count


def log_report(workspace, page="page"):
    Tracker(workspace).log_report(write_report_files(workspace.root, page), "demo")


def commit_params(root):
    identity = ["-c", "user.name=test", "-c", "user.email=test"]
    for arguments in (["init"], ["add", "params.yaml"], [*identity, "commit", "-m", "Save"]):
        subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True)


def test_logging_is_idempotent(workspace, records):
    assert [log_runs(workspace, records) for _ in range(2)] == [6, 0]
    assert len(list_runs(open_client(workspace.root))) == 6


def test_interrupted_logging_is_completed(workspace, records, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, "log_batch", lambda *arguments: 1 / 0)
        log_runs(workspace, records)
    client = open_client(workspace.root)
    assert [run.info.status for run in list_runs(client)] == ["RUNNING"]
    log_runs(workspace, records)
    assert [run.info.status for run in list_runs(client)] == ["FINISHED"] * 6


def test_deleted_run_is_not_recreated(workspace, records):
    log_runs(workspace, records)
    client = open_client(workspace.root)
    client.delete_run(index_runs_by_name(client)["tiny pos zul to swa"].info.run_id)
    assert log_runs(workspace, records) == 0


def test_changed_predictor_value_is_updated(workspace, records):
    for value, expected_count in (0.5, 6), (-0.5, 1):
        records[0]["targets"]["zul"]["predictors"]["cka"] = value
        assert log_runs(workspace, records) == expected_count
    run = index_runs_by_name(open_client(workspace.root))["tiny pos swa to zul"]
    assert run.data.metrics["cka"] == -0.5


def test_recipe_run_has_stage_curves_and_its_gain_over_the_best_source(workspace, records):
    stage = {"name": "source", "losses": [3.0, 2.0], "dev_scores": [0.6], "seconds": 4.0}
    recipe = create_run_record(
        "quick-for-zul", {"zul": 0.7}, mix="quick", shares={"swa": 1.0}, stages=[stage]
    )
    log_runs(workspace, [recipe])  # without single sources, so the gain is added by an update
    log_runs(workspace, [*records, create_run_record("swa", {"zul": 0.6}, seed=1), recipe])
    client = open_client(workspace.root)
    run = index_runs_by_name(client)["tiny pos quick-for-zul seed 0"]
    actual = [run.data.metrics[name] for name in ("score", "best_source", "gain")]
    assert actual == pytest.approx([0.7, 0.55, 0.15])
    assert [run.data.params[name] for name in ("mix", "target")] == ["quick", "zul"]
    assert get_curve(client, run, "source/loss") == [(1, 3.0), (2, 2.0)]


def test_report_run_has_the_experiment_name_and_changed_settings(workspace, monkeypatch):
    commit_params(workspace.root)
    (workspace.root / "params.yaml").write_text("preset: demo\ntask: pos\ntraining: {epochs: 4}\n")
    monkeypatch.setenv("DVC_EXP_NAME", "four-epochs")
    log_report(workspace)
    [run] = list_runs(open_client(workspace.root))
    assert run.info.run_name == "report four-epochs: task=pos, training.epochs=4"
    assert run.data.tags["dvc_experiment"] == "four-epochs"
    assert run.data.tags["changed_settings"] == "task=pos, training.epochs=4"
    assert run.data.params == {"preset": "demo", "task": "pos", "training.epochs": "4"}


def test_report_format_is_not_a_metric(workspace):
    log_report(workspace)
    [run] = list_runs(open_client(workspace.root))
    assert run.data.metrics == {"mean.score": 0.5}


def test_identical_report_is_logged_once_for_each_experiment(workspace, monkeypatch):
    for name in ("first", "second", "second", ""):
        monkeypatch.setenv("DVC_EXP_NAME", name)
        log_report(workspace)
    names = [run.info.run_name for run in list_runs(open_client(workspace.root))]
    assert sorted(names) == ["report first", "report second"]


@pytest.mark.parametrize("relocate", [shutil.copytree, os.rename])
def test_copied_or_moved_study_uses_its_own_artifact_directory(workspace, tmp_path, relocate):
    log_report(workspace, "before")
    root = tmp_path / "new location"
    relocate(workspace.root, root)
    original_files = sorted(workspace.root.rglob("*"))
    log_report(Workspace(root, root / ".store", root), "after")
    assert sorted(workspace.root.rglob("*")) == original_files
    directories = [Path.from_uri(run.info.artifact_uri) for run in list_runs(open_client(root))]
    assert all(directory.is_relative_to(root) for directory in directories)
    assert {(directory / "index.html").read_text() for directory in directories} == {
        "before",
        "after",
    }
