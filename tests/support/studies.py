"""Studies with tiny encoders, run through DVC or stage by stage in the test process."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

from ruamel.yaml import YAML

from langscout.config.workspace import open_study_workspace
from langscout.execution import model_cache
from langscout.study.create import create_study
from langscout.study.runner import STAGES, run_stage

ROOT = Path(__file__).parents[2]
GIT_IDENTITY = {
    f"GIT_{role}_{field}": "test" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")
}


def _represent_null(representer, _):
    return representer.represent_scalar("tag:yaml.org,2002:null", "null")


class Study:
    """A study's directory. Its subprocesses get `environment`, and `bin_directory` on PATH."""

    def __init__(self, path, bin_directory=None):
        self.path = path
        self.bin_directory = bin_directory or Path(sys.executable).parent
        self.environment = {}

    @classmethod
    def create(cls, path, encoders, copy_source=False):
        """Create a study whose demo preset uses `encoders`, a mapping of names to directories.

        With `copy_source`, it is laid out as a checkout of the project: DVC depends on its `src/`.
        """
        create_study(path)
        if copy_source:
            shutil.copy(ROOT / "dvc.yaml", path)
            shutil.copytree(ROOT / "src", path / "src")
        study = cls(path)
        study.use_encoders(encoders)
        study.commit_all()
        return study

    def use_encoders(self, encoders):
        with self.edit_params() as params:
            for name, directory in encoders.items():
                shutil.copytree(directory, self.path / "inputs" / name)
                params["encoders"].setdefault(name, {})["id"] = f"inputs/{name}"
            demo = params["presets"]["demo"]
            demo["encoders"], demo["languages"] = list(encoders), ["swa", "xho", "zul"]
            demo["training"] = {"learning_rate": 0.01, "batch_size": 12, "epochs": 3}

    def copy(self, path):
        return Study(shutil.copytree(self.path, path))

    def clone(self, path):
        self.run_command("git", "clone", ".", path)
        return Study(path)

    @contextmanager
    def edit_params(self):
        yaml = YAML()
        yaml.representer.add_representer(type(None), _represent_null)
        params = yaml.load(self.path / "params.yaml")
        yield params
        yaml.dump(params, self.path / "params.yaml")

    def set_params(self, **values):
        with self.edit_params() as params:
            params.update(values)

    def start_process(self, *command, **options):
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("LANGSCOUT", "MLFLOW_T", "MLFLOW_E"))
        }
        environment = {
            **inherited,
            **GIT_IDENTITY,
            "PATH": f"{self.bin_directory}{os.pathsep}{inherited['PATH']}",
            "OMP_NUM_THREADS": "1",
            "HF_HUB_OFFLINE": "1",
            "DVC_SITE_CACHE_DIR": str(self.path.parent / "dvc_site"),
            **self.environment,
        }
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, **options}
        return subprocess.Popen(
            list(map(str, command)),
            cwd=self.path,
            env=environment,
            start_new_session=True,
            **options,
        )

    def run_command(self, *command, fails=False):
        """Return the command's standard output and standard error, also kept as `output`."""
        with kill_on_exit(self.start_process(*command)) as process:
            self.output = process.communicate(timeout=900)[0]
        assert (process.returncode != 0) == fails, self.output
        assert "Traceback" not in self.output, self.output
        return self.output

    def run_dvc(self, *arguments, fails=False):
        return self.run_command("python", "-m", "dvc", *arguments, fails=fails)

    def commit_all(self):
        self.run_command("git", "add", ".")
        self.run_command("git", "commit", "--allow-empty", "-m", "Save")

    def run_stages(self, until, since="plan"):
        """Run a range of stages in this process, which avoids their start-up time."""
        with chdir(self.path):
            for stage in STAGES[STAGES.index(since) : STAGES.index(until) + 1]:
                model_cache.release_model()
                model_cache._create_encoder.cache_clear()
                run_stage(stage, open_study_workspace())

    def get_finetune_times(self):
        """Return the start time of each fine-tune in the store. Retraining changes the time."""
        results = (self.path / ".store").glob("finetune-*/result.json")
        return {json.loads(path.read_bytes())["started"] for path in results}

    def count_new_finetunes(self, *arguments):
        """Run a DVC command, and return how many fine-tunes it trained."""
        before = self.get_finetune_times()
        self.run_dvc(*arguments)
        return len(self.get_finetune_times() - before)

    def read_json(self, name):
        return json.loads((self.path / name).read_bytes())

    def read_table(self, name):
        import pandas as pd

        return pd.read_csv(self.path / name, keep_default_na=False)

    def search_mlflow_runs(self, uri=None):
        """Return an MLflow client, and the runs of the study's experiment."""
        from mlflow import MlflowClient

        client = MlflowClient(uri or f"sqlite:///{self.path / 'mlflow.db'}")
        experiment = client.get_experiment_by_name("langscout")
        return client, client.search_runs([experiment.experiment_id])


@contextmanager
def kill_on_exit(process):
    """Kill the process group of `process` when the block exits."""
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_until(condition, timeout_seconds=300):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"timed out after {timeout_seconds} s"
        time.sleep(0.02)


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
