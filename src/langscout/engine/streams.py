"""The CUDA stream, graph memory pool and random generator of one fine-tune."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from weakref import WeakSet

import torch

# A capture replaces the default generator's state, so only one thread may capture at a time.
_CAPTURE_LOCK = threading.Lock()
_LIVE_CONTEXTS: "WeakSet[CudaStreamContext]" = WeakSet()


class CudaStreamContext:
    """A dedicated CUDA stream. Different threads can use different contexts concurrently."""

    def __init__(self, device: torch.device) -> None:
        with _CAPTURE_LOCK:
            # torch.cuda.Stream allocates round-robin from a fixed pool; skip streams in use.
            candidates = (torch.cuda.Stream(device, priority=-1) for _ in count())
            self._stream: torch.cuda.Stream = next(
                stream
                for stream in candidates
                if all(stream != context._stream for context in _LIVE_CONTEXTS)
            )
            _LIVE_CONTEXTS.add(self)
        self._pool = torch.cuda.graph_pool_handle()  # shared by graphs that never run concurrently
        self._default_generator = torch.cuda.default_generators[self._stream.device.index]
        self._generator = torch.Generator(self._stream.device)

    def set_seed(self, seed: int) -> None:
        """Seed the generator that this context's graphs use."""
        self._generator.manual_seed(seed)

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Make this stream current, and synchronize it on exit."""
        self._stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(self._stream):
                yield
        finally:
            self._stream.synchronize()

    def run_and_capture(self, function: Callable[[], None]) -> Callable[[], None]:
        """Run `function` once, which initializes the CUDA libraries, then capture it.

        This stream must be active, because cuBLAS keeps one workspace for each stream.

        Returns:
            A function that replays the captured kernels.
        """
        graph = torch.cuda.CUDAGraph()
        with _CAPTURE_LOCK:
            saved_state = self._default_generator.graphsafe_get_state()
            self._default_generator.graphsafe_set_state(self._generator)
            try:
                function()
                # torch.cuda.graph would also synchronize the device, and so stall other streams.
                graph.capture_begin(self._pool, capture_error_mode="thread_local")
                try:
                    function()
                finally:
                    graph.capture_end()
            finally:
                self._default_generator.graphsafe_set_state(saved_state)
        return graph.replay
