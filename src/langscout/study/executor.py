"""Run a stage's jobs locally or on Ray, as the runtime spec says."""

from collections.abc import Iterable, Iterator
from functools import partial

from langscout.config.workspace import Workspace
from langscout.core.types import EncoderSpec
from langscout.execution.cluster import Cluster
from langscout.execution.local import run_jobs_locally
from langscout.execution.model_cache import get_concurrency
from langscout.execution.store import Entry, Job, open_study_store
from langscout.study.specs import RuntimeSpec


class Executor:
    """Takes `(tag, job)` pairs, and yields `(tag, entry, was_built)` in order of completion."""

    def __init__(self, workspace: Workspace) -> None:
        runtime = RuntimeSpec.read(workspace.root, "runtime")
        self.store = open_study_store(workspace)
        self._cluster = Cluster(runtime.ray) if runtime.ray else None
        self._max_concurrency = runtime.lanes

    def run_training_jobs[T](
        self, encoder: EncoderSpec, jobs: Iterable[tuple[T, Job]]
    ) -> Iterator[tuple[T, Entry, bool]]:
        """Run fine-tunes of `encoder`, several at once on a GPU."""
        concurrency = partial(get_concurrency, encoder, self._max_concurrency)
        if self._cluster:
            return self._cluster.run_jobs(self.store, jobs, concurrency, self._max_concurrency)
        return run_jobs_locally(self.store, jobs, concurrency)

    def run_evaluation_jobs[T](
        self, jobs: Iterable[tuple[T, Job]]
    ) -> Iterator[tuple[T, Entry, bool]]:
        """Run evaluations. Those of one checkpoint must be adjacent, so that it is loaded once."""
        if self._cluster:
            return self._cluster.run_jobs(self.store, jobs)
        return run_jobs_locally(self.store, jobs)
