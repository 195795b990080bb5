"""Progress on standard error: a bar on a terminal, and whole lines elsewhere."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from langscout.core.types import ProgressCallback

BAR_INTERVAL_SECONDS = 0.2
LINE_INTERVAL_SECONDS = 30.0


@contextmanager
def show_progress(label: str, unit: str) -> Iterator[ProgressCallback]:
    """Report an operation's progress and remaining time. A short operation prints nothing.

    Args:
        label: The name of the operation.
        unit: The name of one item, or "B" for bytes.

    Yields:
        A callback that takes the completed count and the total count.
    """
    if not sys.stderr.isatty():
        yield _create_line_reporter(label, unit)
        return

    from tqdm import tqdm

    with tqdm(
        desc=label,
        unit=unit,
        unit_scale=unit == "B",
        leave=False,
        mininterval=BAR_INTERVAL_SECONDS,
        delay=BAR_INTERVAL_SECONDS,
    ) as bar:

        def update_bar(completed: int, total: int) -> None:
            bar.total = total
            bar.update(completed - bar.n)

        yield update_bar


def _create_line_reporter(label: str, unit: str) -> ProgressCallback:
    start_time = last_report_time = monotonic()

    def report_line(completed: int, total: int) -> None:
        nonlocal last_report_time
        now = monotonic()
        if now - last_report_time < LINE_INTERVAL_SECONDS:
            return
        from tqdm import tqdm

        last_report_time = now
        line = tqdm.format_meter(
            completed, total, now - start_time, 0, label, unit=unit, unit_scale=unit == "B"
        )
        sys.stderr.write(line + "\n")  # one write, so that concurrent jobs do not interleave
        sys.stderr.flush()

    return report_line
