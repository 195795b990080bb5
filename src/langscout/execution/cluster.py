"""Run jobs on a Ray cluster, whose nodes need no shared file system.

A worker receives this package, the jobs and the files that they read. It runs the jobs in a
temporary store, and returns the entries' files.
"""

import atexit
import json
import logging
import os
import secrets
import shutil
import site
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import chdir
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, NamedTuple

from langscout.core.devices import Device, get_requested_device, use_device
from langscout.core.files import prepare_output_path
from langscout.core.hashing import PACKAGE_DIRECTORY
from langscout.errors import UserError
from langscout.execution.local import run_jobs_locally
from langscout.execution.store import RESULT_FILE, Entry, Job, Store

MAX_WORKER_CORES = 4  # for a worker without a GPU
MAX_RETRIES = 5  # after a worker or a node dies
log = logging.getLogger(__name__)

type EntryFiles = dict[str, bytes]


class Capacity(NamedTuple):
    """How many workers a cluster can run now, and the resources of each."""

    worker_count: int
    resources: dict[str, int]  # options of `ray.remote`


@dataclass(frozen=True)
class WorkerSettings:
    """The driver's settings that a worker needs.

    They are an argument of the task, because Ray logs a runtime environment's variables.
    """

    device: Device
    hub_token: str | None = field(repr=False)


class Cluster:
    """A Ray cluster, which is contacted only if a job has to run.

    Args:
        address: `HOST:PORT`, or `local` to start a cluster on this machine.
    """

    def __init__(self, address: str) -> None:
        self.address = address

    def run_jobs[T](
        self,
        store: Store,
        jobs: Iterable[tuple[T, Job]],
        get_concurrency: Callable[[], int] = lambda: 1,
        max_gpu_batch_size: int | None = None,
    ) -> Iterator[tuple[T, Entry, bool]]:
        """Get or build the entry of each job. Adjacent jobs with the same `reads` form a batch.

        Args:
            store: The store.
            jobs: Pairs of a caller-defined tag and a job.
            get_concurrency: Called on a worker; returns how many jobs it runs at once.
            max_gpu_batch_size: If set, a GPU worker gets at most this many jobs, a CPU worker one.

        Yields:
            Each job's tag, its entry, and whether this call built it, in order of completion.
        """
        running: dict[Any, list[tuple[T, Job]]] = {}  # by the task's object reference
        file_references: dict[Path, Any] = {}

        def wait_for_batch() -> Iterator[tuple[T, Entry, bool]]:
            [task], _ = self._ray.wait(list(running))
            for (tag, job), files in zip(running.pop(task), self._get_result(task), strict=True):
                yield (
                    tag,
                    *store.get_or_build_entry(replace(job, build=partial(_write_files, files))),
                )

        def submit_batch(batch: list[tuple[T, Job]]) -> Iterator[tuple[T, Entry, bool]]:
            nonlocal file_references
            # A worker on this machine would overwrite the original of an absolute path.
            if absolute_paths := [path for path in batch[0][1].reads if path.is_absolute()]:
                raise ValueError(f"Job.reads must be relative on Ray; got {absolute_paths[0]}.")
            worker_count, resources = self._get_capacity()
            while len(running) > worker_count:  # one task stays pending, for the autoscaler to see
                yield from wait_for_batch()
            file_references = {
                path: file_references.get(path) or self._ray.put(path.read_bytes())
                for path in batch[0][1].reads
            }
            remote = self._ray.remote(max_calls=0, max_retries=MAX_RETRIES, **resources)(_run_batch)
            batch_jobs = [job for _, job in batch]
            task = remote.remote(batch_jobs, get_concurrency, file_references, self._settings)
            running[task] = batch

        for _, group in groupby(jobs, lambda item: item[1].reads):
            batch: list[tuple[T, Job]] = []
            for tag, job in group:
                if store.contains_key(job.key):
                    yield tag, *store.get_or_build_entry(job)
                    continue
                batch.append((tag, job))
                if max_gpu_batch_size and (
                    len(batch) == max_gpu_batch_size or "num_cpus" in self._get_capacity().resources
                ):
                    yield from submit_batch(batch)
                    batch = []
            if batch:
                yield from submit_batch(batch)
        while running:
            yield from wait_for_batch()

    def _get_capacity(self) -> Capacity:
        nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        gpu_count = int(sum(node.get("GPU", 0) for node in nodes))
        if self._settings.device != "cpu" and (gpu_count or self._waits_for_gpus):
            return Capacity(gpu_count, {"num_gpus": 1})
        core_counts = [int(node["CPU"]) for node in nodes if node.get("CPU")] or [1]
        worker_cores = min(MAX_WORKER_CORES, *core_counts)
        return Capacity(sum(x // worker_cores for x in core_counts), {"num_cpus": worker_cores})

    @cached_property
    def _waits_for_gpus(self) -> bool:
        """Whether to request GPUs from a cluster that has none now."""
        if self._settings.device == "cuda" and self.address == "local":
            raise UserError(
                "device is cuda, and Ray finds no GPU on this machine. Set device: auto."
            )
        # Ray has no public API for the autoscaler's node types. Ray Train makes the same call.
        limits = self._ray._private.state.state.get_max_resources_from_cluster_config() or {}
        if waits := self._settings.device == "cuda" or limits.get("GPU", 0) > 0:
            log.info("Ray: waiting for a GPU node. To use the CPUs instead, set device: cpu.")
        return bool(waits)

    def _get_result(self, task: Any) -> list[EntryFiles]:
        try:
            return list(self._ray.get(task))
        except self._ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, UserError | OSError):
                raise UserError(f"On a Ray worker: {error.cause}") from error
            raise
        except self._ray.exceptions.RayError as error:
            raise UserError(
                f"A Ray task failed permanently ({type(error).__name__}). Finished work is kept."
            ) from error

    @cached_property
    def _settings(self) -> WorkerSettings:
        from huggingface_hub import get_token

        return WorkerSettings(get_requested_device(), get_token())

    @cached_property
    def _ray(self) -> Any:
        ray = _connect_to_ray(self.address)
        resources = ray.cluster_resources()
        log.info("Ray: %d GPUs and %d cores.", resources.get("GPU", 0), resources.get("CPU", 0))
        return ray


@cache
def _connect_to_ray(address: str) -> Any:
    if address == "local":  # listen on loopback only, and exclude this machine's other users
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex())
    import ray

    options = {"log_to_driver": False, "logging_level": logging.ERROR}
    runtime_env = {"py_modules": [str(PACKAGE_DIRECTORY)]}
    if address != "local":
        try:
            ray.init(address, runtime_env=runtime_env, **options)
        except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            raise UserError(f"Cannot join the Ray cluster at {address}: {error}") from error
        return ray
    # Even with usage statistics off, a new cluster queries the cloud metadata addresses unless the
    # home directory contains this file.
    user_home, temporary_home = str(Path.home()), Path(mkdtemp())
    atexit.register(shutil.rmtree, temporary_home, ignore_errors=True)
    (temporary_home / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(PYTHONUSERBASE=site.getuserbase(), HOME=str(temporary_home))
    try:
        worker_env = {**runtime_env, "env_vars": {"HOME": user_home}}
        ray.init("local", include_dashboard=False, runtime_env=worker_env, **options)
    finally:
        os.environ["HOME"] = user_home
    return ray


def _run_batch(
    jobs: Sequence[Job],
    get_concurrency: Callable[[], int],
    file_references: dict[Path, Any],
    settings: WorkerSettings,
) -> list[EntryFiles]:
    """Run `jobs` on a worker, and return the files of each entry."""
    import ray

    if settings.hub_token:  # a worker process serves only one driver
        os.environ["HF_TOKEN"] = settings.hub_token
    with TemporaryDirectory() as directory, chdir(directory), use_device(settings.device):
        for path, reference in file_references.items():
            prepare_output_path(path).write_bytes(ray.get(reference))
        results = run_jobs_locally(Store(Path("store")), enumerate(jobs), get_concurrency)
        entries = [entry for _, entry, _ in sorted(results, key=lambda result: result[0])]
        return [{name: (x.path / name).read_bytes() for name in x.files} for x in entries]


def _write_files(files: EntryFiles, directory: Path) -> dict[str, Any]:
    for name in files.keys() - {RESULT_FILE}:
        (directory / Path(name).name).write_bytes(files[name])
    return dict(json.loads(files[RESULT_FILE]))
