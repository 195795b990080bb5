import json
import os
import shutil
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

USER_VARIABLES = (
    "LANGSCOUT_DEVICE",
    "LANGSCOUT_MIRROR",
    "LANGSCOUT_STORE",
    "MLFLOW_EXPERIMENT_NAME",
    "MLFLOW_TRACKING_URI",
)
SLOWEST_FILES = "test_pipeline.py", "test_install.py"
INITIAL_ENVIRONMENT = dict(os.environ)

if not shutil.which("nvidia-smi"):  # Triton reads this when it is imported
    os.environ["TRITON_INTERPRET"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Start the slowest files first, so that the two test processes finish together."""
    items.sort(key=lambda item: item.path.name not in SLOWEST_FILES)


@pytest.fixture(scope="session", autouse=True)
def _remove_user_variables():
    """No test or fixture reaches the developer's tracker, store or mirror."""
    with pytest.MonkeyPatch.context() as patch:
        for name in USER_VARIABLES:
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True)
def _isolate_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("LANGSCOUT_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def encoder_directory(tmp_path_factory):
    """Return a function from a model type, or the NAME of a `save_NAME`, to a tiny encoder."""
    root = tmp_path_factory.mktemp("encoders")

    @cache
    def get_directory(name):
        from tests.support import encoders

        if save := getattr(encoders, f"save_{name}", None):
            return save(root / name)
        return encoders.save_encoder(root / name, name)

    return get_directory


def _get_directory_or_skip(variable):
    if not (value := INITIAL_ENVIRONMENT.get(variable)) or not Path(value).is_dir():
        pytest.skip(f"{variable} does not name a directory")
    return Path(value)


@pytest.fixture(scope="session")
def mirror():
    return _get_directory_or_skip("LANGSCOUT_MIRROR")


@pytest.fixture(scope="session")
def reference():
    return _get_directory_or_skip("LANGSCOUT_REFERENCE")


class CommandRunner:
    """Runs `langscout` in this process. A call asserts success, and returns standard output."""

    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, *arguments):
        status, stdout, stderr = self._run_main(arguments)
        assert status == 0, stderr
        return stdout

    def run_json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def run_failing(self, *arguments):
        """Assert that the command reports one user error, and return standard error."""
        status, stdout, stderr = self._run_main(arguments)
        assert (status, stdout) == (2, "")
        assert stderr.count("error:") == 1
        return stderr

    def _run_main(self, arguments):
        from langscout.cli import main

        self.capsys.readouterr()
        return main(list(map(str, arguments))), *self.capsys.readouterr()


@pytest.fixture
def langscout(capsys):
    return CommandRunner(capsys)


@pytest.fixture
def study(tmp_path, encoder_directory):
    """A study from `langscout init` that has not run, with one tiny encoder."""
    from tests.support.studies import Study

    return Study.create(tmp_path / "study", {"tiny": encoder_directory("bert")})


@pytest.fixture
def catalogue(study, monkeypatch):
    """Change to a study whose only corpora are the sample's, not marked as synthetic."""
    from langscout.config.builtin import load_catalogue

    with study.edit_params() as params:
        tasks = load_catalogue()["tasks"]
        params["catalogue"] = False
        params["tasks"] = {name: tasks[name] for name in ("ner", "pos", "sentiment")}
        for section in params["corpora"], params["parallel"]:
            for name in list(section):
                if not section[name].pop("synthetic", False):
                    del section[name]
    monkeypatch.chdir(study.path)
    return study.path
