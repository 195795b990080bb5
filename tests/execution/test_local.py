import threading
from functools import partial

import pytest
import torch

from langscout.errors import UserError
from langscout.execution.local import run_jobs_locally
from langscout.execution.store import Job, Store


def run_jobs(store_directory, build, concurrency, job_count=9):
    """Return `(tag, the result's index, was_built)` for each job, sorted."""
    jobs = ((i, Job({"kind": "test", "index": i}, partial(build, i))) for i in range(job_count))
    results = run_jobs_locally(Store(store_directory), jobs, lambda: concurrency)
    return sorted((tag, entry.result["index"], was_built) for tag, entry, was_built in results)


def test_jobs_run_concurrently(tmp_path):
    barrier = threading.Barrier(3, timeout=60)

    def build(index, _):
        barrier.wait()
        return {"index": index}

    assert run_jobs(tmp_path, build, 3) == [(i, i, True) for i in range(9)]


def test_stored_jobs_need_no_concurrency_setting(tmp_path):
    run_jobs(tmp_path, lambda index, _: {"index": index}, 1)
    assert run_jobs(tmp_path, pytest.fail, None) == [(i, i, False) for i in range(9)]


@pytest.mark.parametrize("capacity", [0, 1, 2])
def test_out_of_memory_lowers_concurrency(tmp_path, caplog, capacity):
    first_calls, barrier = iter(range(3)), threading.Barrier(3, timeout=60)

    def build(index, _):
        if (call_index := next(first_calls, None)) is not None:
            barrier.wait()
            if call_index >= capacity:
                raise torch.OutOfMemoryError
        return {"index": index}

    assert [row[:2] for row in run_jobs(tmp_path, build, 3)] == [(i, i) for i in range(9)]
    assert caplog.text.count("out of memory") == 3 - capacity


def test_out_of_memory_with_one_job_is_user_error(tmp_path):
    def build(*_):
        raise torch.OutOfMemoryError

    with pytest.raises(UserError, match="batch_size"):
        run_jobs(tmp_path, build, 3)


def test_worker_error_is_raised_and_finished_entries_are_kept(tmp_path):
    def build(index, _):
        if index == 4:
            raise UserError("broken")
        return {"index": index}

    with pytest.raises(UserError, match="broken"):
        run_jobs(tmp_path, build, 2)
    assert run_jobs(tmp_path, build, 2, job_count=4) == [(i, i, False) for i in range(4)]
