"""A populated store or cache works without write permission."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.release import unpack_release

RUN_STAGES = (
    "import sys; from langscout.study.runner import main; sys.exit(any(map(main, sys.argv[1:])))"
)


@contextmanager
def make_read_only(directory):
    """Yield a command prefix under which `directory` cannot be written, also for root."""
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if prefix and (not shutil.which("setpriv") or subprocess.run([*prefix, "true"]).returncode):
        pytest.skip("root needs setpriv to be denied a write")
    subprocess.run(["chmod", "-R", "a-w", directory], check=True)
    try:
        yield prefix
    finally:
        subprocess.run(["chmod", "-R", "u+w", directory], check=True)


@pytest.fixture
def frozen(tmp_path):
    return unpack_release(tmp_path)


def test_stages_reuse_a_read_only_store(frozen):
    frozen.run_stages("affinity")
    stages = ["plan", "fetch", "embed", "similarity", "affinity", "finetune", "evaluate", "mix"]
    with make_read_only(frozen.path / ".store") as prefix:
        output = frozen.run_command(*prefix, "python", "-c", RUN_STAGES, *stages)
    assert "Fine-tunes: 0 trained, 9 reused." in output


def test_missing_entry_in_read_only_store_names_the_remedy(frozen):
    frozen.run_stages("plan")
    shutil.rmtree(next(frozen.path.glob(".store/embedding-*")))
    with make_read_only(frozen.path / ".store") as prefix:
        output = frozen.run_command(*prefix, "python", "stages/run.py", "embed", fails=True)
    assert f"{frozen.path / '.store'} is read-only" in output
    assert "LANGSCOUT_STORE" in output


def test_command_reuses_a_read_only_cache(frozen, langscout, monkeypatch, tmp_path):
    monkeypatch.chdir(frozen.path)
    files = [f"inputs/sample/parallel/{language}.txt" for language in ("xho", "zul")]
    arguments = ["similarity", *files, "--model", "tiny", "--json"]
    expected = langscout(*arguments)
    frozen.environment = {"LANGSCOUT_CACHE": str(tmp_path / "cache")}
    with make_read_only(tmp_path / "cache") as prefix:
        assert expected in frozen.run_command(*prefix, "langscout", *arguments)
