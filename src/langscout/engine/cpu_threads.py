"""Parallelize over independent work items instead of within each torch operation."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import torch


def map_on_cpu_threads[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Return `function(item)` for each item, computed on `torch.get_num_threads()` threads.

    Each thread runs torch single-threaded. Code that alternates between torch and ONNX Runtime
    needs this: the idle threads of torch's pool would spin while ONNX Runtime computes.
    """
    thread_count = torch.get_num_threads()
    pool = ThreadPoolExecutor(thread_count, initializer=torch.set_num_threads, initargs=(1,))
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(thread_count)
