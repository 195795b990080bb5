from unittest.mock import patch

import pytest

from tests.support.release import unpack_release


@pytest.fixture(scope="module", autouse=True)
def _disable_tracking():
    """Stages that run in the test process do not create an MLflow database, which is slow."""
    with patch("langscout.tracking.tracker.Tracker.log_runs"):
        yield


@pytest.fixture
def pos_study(study):
    """A study of one task that has not run."""
    study.set_params(task="pos")
    return study


@pytest.fixture
def frozen(tmp_path, monkeypatch):
    """A finished study of release 0.2.0, as the working directory."""
    study = unpack_release(tmp_path)
    monkeypatch.chdir(study.path)
    return study
