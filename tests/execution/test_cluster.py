"""Ray, always inside a network namespace that has only a loopback interface."""

import os
import secrets
import shutil
import signal
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest
import torch

from tests.support.studies import ROOT, Study, kill_on_exit, wait_until

pytestmark = pytest.mark.pipeline
HOST = "192.0.2.1"  # on the namespace's loopback interface
ADDRESS = f"{HOST}:6379"
OUTPUTS = "models", "data/predictions", "data/mixes"
RECIPE = {
    "stages": [{"name": x, "steps": 2, "learning_rate": 0.01} for x in ("source", "self_train")]
}
HUB_TOKEN = "hf_s3cretT0kenOfTheDriver"


@contextmanager
def create_namespace(study):
    """Yield the command prefix that enters a new namespace, and set Ray's variables in `study`."""
    pytest.importorskip("ray")
    if not all(map(shutil.which, ["unshare", "nsenter", "ip"])):
        pytest.skip("needs unshare, nsenter and ip")
    script = f"ip link set lo up && ip address add {HOST} dev lo && echo up && exec sleep 1800"
    with (
        kill_on_exit(study.start_process("unshare", "--net", "sh", "-c", script)) as process,
        TemporaryDirectory() as ray_directory,  # short, because it contains Unix sockets
    ):
        if process.stdout.readline() != "up\n":
            pytest.skip("cannot create a network namespace")
        study.environment |= {
            "RAY_TMPDIR": ray_directory,
            "RAY_USAGE_STATS_ENABLED": "0",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        yield ["nsenter", f"--net=/proc/{process.pid}/ns/net"]


@contextmanager
def start_node(study, prefix, home, *options):
    """Start a Ray node from which the study's directory is hidden."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # disables the metadata queries
    script = f'mount -t tmpfs none "{study.path}" && cd "{home}" && HOME="{home}" exec "$@"'
    command = [*prefix, "unshare", "--mount", "sh", "-c", script, "-", "ray", "start", "--block"]
    command += ["--num-cpus=1", "--object-store-memory=200000000", f"--node-ip-address={HOST}"]
    with kill_on_exit(study.start_process(*command, *options)) as node:
        output = ""
        while "Ray runtime started" not in output:
            line = node.stdout.readline()
            assert line, output
            output += line
        yield node


def find_busy_workers(node):
    children = psutil.Process(node.pid).children(recursive=True)
    return [x for x in children if x.is_running() and x.name().startswith("ray::_run_batch")]


def read_output_checksums(study):
    """Return the checksums of the checkpoints, the scores and the predictions."""
    checksums = {}
    for output in OUTPUTS:
        for path in (study.path / output).rglob("manifest.json"):
            files = study.read_json(path)["files"]
            checksums[path.relative_to(study.path)] = files.get("checkpoint.safetensors", files)
    return checksums


def run_locally(study):
    """Return the checksums of a local run, and delete its outputs."""
    study.run_stages("affinity")
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)  # as on the workers: rounding depends on it
    try:
        study.run_stages("mix", since="finetune")
    finally:
        torch.set_num_threads(thread_count)
    checksums = read_output_checksums(study)
    for name in ".store", *OUTPUTS:
        shutil.rmtree(study.path / name)
    return checksums


def test_two_nodes_reproduce_local_results_after_a_worker_is_killed(study, tmp_path):
    with ExitStack() as stack:
        prefix = stack.enter_context(create_namespace(study))
        study.set_params(task="pos", mixes={"recipes": ["short"]}, recipes={"short": RECIPE})
        expected = run_locally(study)
        study.set_params(ray=ADDRESS)
        study.run_stages("plan")
        study.environment |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
        nodes = [
            stack.enter_context(start_node(study, prefix, tmp_path, *options))
            for options in (["--head", "--include-dashboard=false"], [f"--address={ADDRESS}"])
        ]
        command = [*prefix, "python", "stages/run.py"]
        with kill_on_exit(study.start_process(*command, "finetune")) as stage:
            wait_until(lambda: all(map(find_busy_workers, nodes)) or stage.poll() is not None)
            assert stage.poll() is None, stage.stdout.read()
            os.kill(find_busy_workers(nodes[1])[0].pid, signal.SIGKILL)
            output = stage.communicate(timeout=600)[0]
        assert "Ray: 0 GPUs and 2 cores" in output
        assert "3 trained" in output, output
        study.run_command(*command, "evaluate")
        study.run_command(*command, "mix")
    assert len(expected) == 3 + 9 + 3 * 3
    assert read_output_checksums(study) == expected


@pytest.fixture(scope="module")
def observations(tmp_path_factory):
    """What tests/support/ray_driver.py observed on a `ray: local` cluster."""
    directory = Study(tmp_path_factory.mktemp("ray"))
    with create_namespace(directory) as prefix:
        token_file = directory.path / "token"
        token_file.write_text(HUB_TOKEN)
        directory.environment["HF_TOKEN"] = ""
        script = ROOT / "tests/support/ray_driver.py"
        output = directory.run_command(*prefix, sys.executable, script, token_file)
        ray_files = Path(directory.environment["RAY_TMPDIR"]).rglob("*")
        logs = b"".join(path.read_bytes() for path in ray_files if path.is_file())
    return directory.read_json("observations.json") | {"logs": output.encode() + logs}


def test_local_cluster_runs_jobs_in_another_process_with_the_users_home(observations):
    assert observations["worker"]["home"] == str(Path.home())
    assert observations["worker"]["pid"] != observations["driver_pid"]


def test_local_cluster_listens_only_on_loopback(observations):
    addresses = set(observations["listening_addresses"])
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_local_cluster_has_metadata_queries_disabled(observations):
    assert set(observations["heads_have_bootstrap_config"]) == {True}


def test_worker_error_is_user_error(observations):
    assert observations["worker_error"] == "On a Ray worker: no such encoder"


def test_worker_gets_hub_token_and_no_log_contains_it(observations):
    assert observations["worker"]["hub_token"] == HUB_TOKEN
    assert b"runtime env" in observations["logs"].lower()
    assert HUB_TOKEN.encode() not in observations["logs"]


def test_cuda_device_without_a_local_gpu_is_user_error(observations):
    assert "device is cuda" in observations["cuda_error"]


def test_autoscaling_cluster_is_asked_for_a_gpu_before_one_is_up(observations):
    assert [request.get("GPU") for request in observations["pending_resources"]] == [1]


def test_cpu_device_ignores_the_autoscalers_gpus(observations):
    assert observations["cpu_worker"]["device"] == "cpu"
