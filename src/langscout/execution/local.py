"""Run jobs on this machine: concurrently on a GPU, with less concurrency when out of memory."""

import gc
import logging
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain
from queue import SimpleQueue

from langscout.errors import UserError
from langscout.execution.model_cache import release_model
from langscout.execution.store import Entry, Job, Store

# cuBLAS and the driver allocate outside torch, and raise plain RuntimeErrors.
OUT_OF_MEMORY_MESSAGES = ("CUDA error: out of memory", "CUBLAS_STATUS_ALLOC_FAILED")
log = logging.getLogger(__name__)


def run_jobs_locally[T](
    store: Store, jobs: Iterable[tuple[T, Job]], get_concurrency: Callable[[], int] = lambda: 1
) -> Iterator[tuple[T, Entry, bool]]:
    """Get or build the entry of each job.

    Args:
        store: The store.
        jobs: Pairs of a caller-defined tag and a job.
        get_concurrency: Returns the number of threads. It is called only if a job has to run.

    Yields:
        Each job's tag, its entry, and whether this call built it, in order of completion.

    Raises:
        UserError: The GPU is out of memory with a single job.
    """
    pending = iter(jobs)
    for tag, job in pending:
        if not store.contains_key(job.key):
            pending = chain([(tag, job)], pending)
            break
        yield tag, *store.get_or_build_entry(job)
    else:
        return
    thread_count = get_concurrency()
    while thread_count > 1:
        unfinished, failed_count = yield from _run_jobs_concurrently(store, pending, thread_count)
        if not failed_count:
            return
        pending, thread_count = chain(unfinished, pending), thread_count - failed_count
        gc.collect()
    try:
        yield from store.get_or_build_entries(pending)
    except RuntimeError as error:
        if _is_out_of_memory(error):
            raise UserError(
                "The GPU is out of memory with a single job. Lower training.batch_size or "
                "training.max_length, or use a smaller encoder. Finished work is kept."
            ) from error
        raise


def _run_jobs_concurrently[T](
    store: Store, pending: Iterator[tuple[T, Job]], thread_count: int
) -> Generator[tuple[T, Entry, bool], None, tuple[list[tuple[T, Job]], int]]:
    """Return the jobs of the threads that ran out of memory, and the number of those threads."""
    result_queue: SimpleQueue[tuple[T, Entry, bool] | None] = SimpleQueue()
    pending_lock = threading.Lock()
    unfinished: dict[int, tuple[T, Job]] = {}
    out_of_memory_threads: list[threading.Thread] = []
    errors: list[Exception] = []

    def claim_jobs() -> Iterator[tuple[tuple[T, Job], Job]]:
        while not errors:
            with pending_lock:
                if (item := next(pending, None)) is None:
                    return
                unfinished[id(item)] = item
            yield item, item[1]

    def run_worker() -> None:
        try:
            for item, entry, was_built in store.get_or_build_entries(claim_jobs()):
                del unfinished[id(item)]
                result_queue.put((item[0], entry, was_built))
        except Exception as error:
            if _is_out_of_memory(error):
                out_of_memory_threads.append(threading.current_thread())
                log.warning("The GPU is out of memory. Fewer fine-tunes will run at once.")
            else:
                errors.append(error)
        finally:
            release_model()
            result_queue.put(None)

    release_model()
    for _ in range(thread_count):
        threading.Thread(target=run_worker, daemon=True).start()  # Ctrl-C must not wait for it
    for _ in range(thread_count):
        yield from iter(result_queue.get, None)
    if errors:
        raise errors[0]
    return list(unfinished.values()), len(out_of_memory_threads)


def _is_out_of_memory(error: Exception) -> bool:
    if (torch := sys.modules.get("torch")) and isinstance(error, torch.OutOfMemoryError):
        return True
    return any(message in str(error) for message in OUT_OF_MEMORY_MESSAGES)
