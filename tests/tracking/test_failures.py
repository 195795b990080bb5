"""Each MLflow failure is reported with its cause and remedy, and without credentials."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from mlflow import MlflowClient

from langscout.tracking.tracker import Tracker
from tests.support.studies import find_free_port, is_listening, kill_on_exit, wait_until
from tests.support.tracking import create_run_record, list_runs, open_client, write_report_files

RECORDS = [create_run_record("swa", {"zul": 0.5})]


@pytest.fixture
def get_warning(workspace, caplog, capsys):
    def log_and_get_warning():
        tracker = Tracker(workspace)
        tracker.log_runs(RECORDS)
        assert tracker.failed
        assert "No result is lost" in caplog.text
        return caplog.text + "".join(capsys.readouterr())

    return log_and_get_warning


def test_deleted_experiment_names_the_restore_command(workspace, get_warning):
    client = open_client(workspace.root)
    experiment_id = client.create_experiment("langscout")
    client.delete_experiment(experiment_id)
    warning = get_warning()
    assert "'langscout' is deleted" in warning
    assert f"mlflow experiments restore --experiment-id {experiment_id}" in warning


def test_outdated_schema_names_the_upgrade_command(workspace, get_warning):
    with closing(sqlite3.connect(workspace.root / "mlflow.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '451aebb31d03'")
    assert f"mlflow db upgrade sqlite:///{workspace.root}/mlflow.db" in get_warning()


@pytest.mark.parametrize(
    ("uri", "expected"),
    [("file://{}/runs", "selects MLflow's file store"), ("unknown://{}", "does not support")],
)
def test_unusable_uri_is_named(tmp_path, monkeypatch, get_warning, uri, expected):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri.format(tmp_path))
    warning = get_warning()
    assert f"MLFLOW_TRACKING_URI={uri.format(tmp_path)}" in warning
    assert expected in warning


@pytest.mark.parametrize(
    ("status", "expected"), [(401, "denied access"), (403, "denied access"), (404, "404")]
)
def test_http_error_is_named_without_credentials(monkeypatch, get_warning, status, expected):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv(
            "MLFLOW_TRACKING_URI", f"http://me:s3cret@127.0.0.1:{server.server_port}"
        )
        warning = get_warning()
        server.shutdown()
    assert expected in warning
    assert "s3cret" not in warning


@pytest.mark.pipeline
def test_unreachable_server_is_filled_once_it_runs(workspace, monkeypatch, get_warning):
    port = find_free_port()
    uri = f"http://me:s3cret@127.0.0.1:{port}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    warning = get_warning()
    assert f"not answering at http://127.0.0.1:{port}" in warning
    assert "s3cret" not in warning

    command = f"mlflow server --port {port} --workers 1 --backend-store-uri sqlite:///mlflow.db"
    process = subprocess.Popen(
        [sys.executable, "-m", *command.split()], cwd=workspace.root, start_new_session=True
    )
    with kill_on_exit(process):
        wait_until(lambda: is_listening(port))
        tracker, client = Tracker(workspace), MlflowClient(uri)
        for _ in range(2):
            tracker.log_runs(RECORDS)
            tracker.log_report(write_report_files(workspace.root), "demo")
        runs = list_runs(client)
        assert sorted(run.data.tags["kind"] for run in runs) == ["finetune", "report", "transfer"]
        assert "s3cret" not in str([run.data for run in runs])
        [report] = (run for run in runs if run.data.tags["kind"] == "report")
        assert "index.html" in [file.path for file in client.list_artifacts(report.info.run_id)]
