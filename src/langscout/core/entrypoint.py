"""Logging, signals and exit statuses, shared by the command line and the stages."""

import atexit
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from safetensors import SafetensorError

from langscout.errors import UserError

# Importing torch and transformers allocates millions of long-lived objects. At Python's default
# threshold, the garbage collector takes 10% to 20% of that time.
GC_THRESHOLD = 100_000


class Terminated(BaseException):
    """Raised on SIGTERM. Like `KeyboardInterrupt`, it passes through `except Exception`."""


def run_command(command: Callable[[], None]) -> int:
    """Call `command` with logging to standard error, and convert its outcome to an exit status.

    Args:
        command: The body of a command or a stage.

    Returns:
        0 on success; 2 after a user error or an I/O error, which is printed without a traceback;
        130 after SIGINT; 143 after SIGTERM.
    """
    logger, handler = logging.getLogger("langscout"), logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # libraries add their handlers to the root logger
    gc_thresholds = gc.get_threshold()
    gc.set_threshold(GC_THRESHOLD)
    try:
        with _raise_on_sigterm():
            command()
    except (UserError, OSError, SafetensorError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted. Finished work is kept.", file=sys.stderr)
        return 128 + signal.SIGINT
    except Terminated:
        print("Terminated. Finished work is kept.", file=sys.stderr)
        return 128 + signal.SIGTERM
    finally:
        gc.set_threshold(*gc_thresholds)
        logger.removeHandler(handler)
        logger.propagate = True
    return 0


def run_process(main: Callable[[], int]) -> NoReturn:
    """Call `main`, and exit with its status.

    Threads are joined and later `atexit` handlers run, but modules are not torn down, which takes
    about a second with torch loaded.
    """
    statuses: list[int] = []

    @atexit.register  # before those of the libraries, so it runs after them
    def exit_without_teardown() -> None:
        if statuses:  # empty if `main` raised
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(statuses[0])

    statuses.append(main())
    sys.exit(statuses[0])


@contextmanager
def _raise_on_sigterm() -> Iterator[None]:
    """SIGTERM's default action ends the process without running `finally` blocks."""
    if threading.current_thread() is not threading.main_thread():  # only it can set a handler
        yield
        return

    def raise_terminated(*_: object) -> NoReturn:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a repeated signal must not abort a cleanup
        raise Terminated

    previous_handler = signal.signal(signal.SIGTERM, raise_terminated)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
