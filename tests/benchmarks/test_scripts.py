import json
import subprocess
import sys
from pathlib import Path

import pytest

from langscout.engine.torch_internals import cpu_supports_avx2

pytestmark = pytest.mark.pipeline
BENCHMARK_DIRECTORY = Path(__file__).parents[2] / "benchmarks"


def run_benchmark(script, *arguments):
    command = [sys.executable, BENCHMARK_DIRECTORY / script, *arguments]
    return json.loads(subprocess.check_output(command))


def test_finetune_benchmark_reports_speedups_as_json():
    report = run_benchmark("finetune.py", "--json", "--shape=tiny", "--steps=2", "--no-compile")
    assert report["trainer_best"] == min(report["trainer_default"], report["trainer_tuned"]) > 0
    for peer in "default", "best":
        expected = report[f"trainer_{peer}"] / report["langscout"]
        assert report[f"times_{peer}"] == pytest.approx(expected, rel=0.01)


@pytest.mark.skipif(not cpu_supports_avx2(), reason="oneDNN's kernel cache is limited only on x86")
def test_peak_memory_is_constant_across_finetunes():
    peaks_mb = run_benchmark("memory.py", "--sources=5", "--steps=20")["peak_mb"]
    assert peaks_mb[-1] < 1.08 * peaks_mb[1]
