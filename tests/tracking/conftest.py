import shutil

import pytest
from mlflow import MlflowClient

from langscout.config.workspace import Workspace


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Creating MLflow's schema takes seconds, so tests copy this file."""
    path = tmp_path_factory.mktemp("mlflow") / "mlflow.db"
    MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


@pytest.fixture
def workspace(tmp_path, empty_database, monkeypatch):
    """A directory with an empty MLflow database and a minimal params.yaml."""
    for name in ("DVC_EXP_NAME", "DVC_EXP_BASELINE_REV", "MLFLOW_ALLOW_FILE_STORE"):
        monkeypatch.delenv(name, raising=False)
    root = tmp_path / "original"
    root.mkdir()
    shutil.copy(empty_database, root)
    (root / "params.yaml").write_text("preset: demo\ntask: all\ntraining: {epochs: null}\n")
    return Workspace(root, root / ".store", root)
