import os
import signal
import subprocess
import sys
import time

import pytest

from langscout.core.entrypoint import run_command
from langscout.errors import UserError


@pytest.mark.parametrize(
    ("error", "status"), [(UserError("bad"), 2), (OSError("bad"), 2), (KeyboardInterrupt(), 130)]
)
def test_error_becomes_one_line_and_a_status(capsys, error, status):
    def raise_error():
        raise error

    assert run_command(raise_error) == status
    assert capsys.readouterr().err.count("\n") == 1


def test_sigterm_runs_cleanups_even_if_repeated(capsys):
    events, handler = [], signal.getsignal(signal.SIGTERM)

    def command():
        try:
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(10)
        except Exception:
            events.append("caught as an ordinary error")
        finally:
            os.kill(os.getpid(), signal.SIGTERM)
            events.append("cleaned up")

    assert run_command(command) == 143
    assert events == ["cleaned up"]
    assert "Terminated" in capsys.readouterr().err
    assert signal.getsignal(signal.SIGTERM) == handler


@pytest.mark.parametrize(("expression", "status"), [("7", 7), ("1 / 0", 1)])
def test_run_process_flushes_output_and_runs_exit_handlers(expression, status):
    script = f"""
import atexit
from langscout.core.entrypoint import run_process

def main():
    atexit.register(print, "handler")
    print("main")
    return {expression}

run_process(main)
"""
    environment = {**os.environ, "PYTHONUNBUFFERED": ""}
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    assert (process.returncode, process.stdout) == (status, b"main\nhandler\n")
