"""The GPU script's tables, on the CPU with a tiny encoder and the synthetic sample."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.studies import ROOT

pytestmark = pytest.mark.pipeline


def run_script(path, *arguments):
    command = [sys.executable, ROOT / path, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_gpu_script_resumes_and_rebuilds_results(catalogue, encoder_directory, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from bundle import build_bundle, write_bundle

    bundle = build_bundle(["full"], {"pos": ["xho"]}, {"pos": ["xho", "zul"]}, "tiny")
    write_bundle(bundle, Path("bundle.json.xz"))
    options = ["--bundle=bundle.json.xz", f"--encoder={encoder_directory('masked_lm')}"]
    options += ["--results=runs.jsonl", "--workers=1", "--scale=0.002"]

    stopped = run_script("benchmarks/gpu.py", *options, "--parts", "full", "--seconds=0")
    assert stopped.returncode == 1 and "Repeat the command" in stopped.stdout
    finished = run_script("benchmarks/gpu.py", *options, "--parts", "transfer", "full", "full")
    assert "All parts are finished" in finished.stdout, finished.stderr

    assert run_script("scripts/import_results.py", "runs.jsonl").returncode == 0
    pairs = [(row["source"], row["target"]) for row in read_rows("results/full/scores.csv")]
    assert pairs == [("xho", "xho"), ("xho", "zul"), ("zul", "xho"), ("zul", "zul")]
    [recipe] = read_rows("results/recipes.csv")  # the repeated part added no row
    assert (recipe["recipe"], recipe["target"]) == ("full", "xho")


def test_checkpoints_do_not_change_scores(catalogue, encoder_directory, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from bundle import build_bundle, write_bundle

    write_bundle(build_bundle(["quick"], {"pos": ["xho"]}, {}, "tiny"), Path("bundle.json.xz"))
    options = ["--bundle=bundle.json.xz", f"--encoder={encoder_directory('masked_lm')}", "--json"]
    options += ["--scale=0.03", "--recipes", "quick", "quick+labels", "long-adapt", "labels"]

    def get_scores(*arguments):
        process = run_script("benchmarks/recipes.py", *options, *arguments)
        assert process.returncode == 0, process.stderr
        return [(x["stages"], x["steps"], x["test"]) for x in json.loads(process.stdout)]

    assert get_scores("--checkpoints=checkpoints") == get_scores()
    # quick's two stages are shared, and each other variant adds one.
    assert len(list(Path("checkpoints").iterdir())) == 5
