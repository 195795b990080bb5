"""Logging a `train` run to MLflow."""

import subprocess
import sys

import pytest

from langscout.tracking.content import StageRecord
from langscout.tracking.training import log_training_run
from tests.support.tracking import get_curve, open_client

STAGES = [
    StageRecord("source", [float(step) for step in range(500)], [0.2, 0.4], 3.0),
    StageRecord("project", [], [], 1.0),
    StageRecord("source", [1.0], [0.5], 2.0),
]


@pytest.fixture
def card(tmp_path):
    path = tmp_path / "README.md"
    path.write_text("# Card")
    return path


def test_run_has_params_stage_curves_and_the_card(workspace, card, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{workspace.root}/mlflow.db")
    run_id = log_training_run("ner for wol", {"seed": 0}, STAGES, card, {"dev_score": 0.5})
    client = open_client(workspace.root)
    run = client.get_run(run_id)
    assert (run.info.run_name, run.info.status) == ("ner for wol", "FINISHED")
    assert run.data.params == {"seed": "0", "stages": "source, project, source"}
    assert [run.data.metrics[x] for x in ("seconds", "dev_score", "source_2/loss")] == [6, 0.5, 1]
    assert get_curve(client, run, "source/loss") == [(x, x - 1.5) for x in range(2, 501, 2)]
    assert get_curve(client, run, "source/dev_score") == [(1, 0.2), (2, 0.4)]
    [stored_card] = workspace.root.glob("mlruns/*/artifacts/README.md")
    assert stored_card.read_text() == "# Card"


def test_failure_is_only_a_warning(card, monkeypatch, caplog):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "unknown://store")
    assert log_training_run("run", {}, STAGES, card) is None
    assert "the run was not logged" in caplog.text


def test_mlflow_is_not_imported_without_a_tracking_uri():
    code = (
        "import sys; from langscout.tracking.training import log_training_run; "
        "log_training_run('run', {}, [], None); print('mlflow' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
