"""Time the five metrics: the command, the function, and a NumPy loop over the pairs.

python benchmarks/similarity.py
python benchmarks/similarity.py --languages 120 --command-only --baseline PATH/TO/OTHER/src
"""

import json
import os
import subprocess
import sys
import time
from argparse import ArgumentParser
from itertools import islice, permutations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from workload import describe_machine

from langscout.predictors.embedding_metrics import compute_similarities

SOURCE_DIRECTORY = Path(__file__).resolve().parents[1] / "src"
RUN_COMMAND = "import sys; from langscout.cli import main; sys.exit(main(sys.argv[1:]))"
METRICS = ("cosine_mean", "cosine_gap", "p_at_1", "csls", "cka")
MAX_LOOP_PAIRS = 132  # at 1,012 sentences; the NumPy loop's time is extrapolated from these


def compute_pair_with_numpy(source: np.ndarray, target: np.ndarray) -> list[float]:
    """Return `METRICS` for one ordered pair, computed directly from their definitions."""
    source, target = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (source, target))
    cosines, n = source @ target.T, len(source)
    aligned = cosines.diagonal().mean()
    neighbours = sum(np.partition(m, -10, axis=1)[:, -10:].mean() for m in (cosines, cosines.T))
    grams = source @ source.T, target @ target.T
    for gram in grams:
        np.fill_diagonal(gram, 0)

    def compute_hsic(a: np.ndarray, b: np.ndarray) -> float:
        sums = a.sum() * b.sum() / ((n - 1) * (n - 2))
        return np.vdot(a, b) + sums - 2 / (n - 2) * a.sum(axis=0) @ b.sum(axis=0)

    return [
        aligned,
        aligned - cosines.mean(),
        (cosines.argmax(axis=1) == np.arange(n)).mean(),
        2 * aligned - neighbours,
        compute_hsic(*grams) / np.sqrt(np.prod([compute_hsic(gram, gram) for gram in grams])),
    ]


def measure_command(source_directory: Path, files: list[Path]) -> tuple[dict, np.ndarray]:
    """Run `langscout similarity` from `source_directory`; return its costs and its metrics."""
    command = [sys.executable, "-c", RUN_COMMAND, "similarity", *files, "--json"]
    environment = os.environ | {"PYTHONPATH": str(source_directory.resolve())}
    start_time = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"langscout similarity failed with the source in {source_directory}.")
    costs = {
        "seconds": round(time.perf_counter() - start_time, 2),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 2),
        "peak_gb": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, 2),
    }
    return costs, np.array([[row[name] for name in METRICS] for row in json.loads(output)])


def measure_functions(arrays: dict[str, np.ndarray]) -> dict[str, float]:
    """Return the seconds of `compute_similarities` and of the NumPy loop."""
    compute_similarities({name: x[:64] for name, x in islice(arrays.items(), 2)})  # starts CUDA
    start_time = time.perf_counter()
    compute_similarities(arrays)
    seconds = time.perf_counter() - start_time

    pairs = list(permutations(arrays.values(), 2))
    timed_pairs = pairs[: max(round(MAX_LOOP_PAIRS * (1012 / len(pairs[0][0])) ** 2), 1)]
    start_time = time.perf_counter()
    for pair in timed_pairs:
        compute_pair_with_numpy(*pair)
    loop_seconds = (time.perf_counter() - start_time) * len(pairs) / len(timed_pairs)
    return {
        "langscout": round(seconds, 2),
        "numpy_loop": round(loop_seconds, 2),
        "loop_pairs_timed": len(timed_pairs),
    }


def main() -> None:
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--json", action="store_true", help="the output is always JSON")
    parser.add_argument("--languages", type=int, default=12)
    parser.add_argument("--sentences", type=int, default=1012)
    parser.add_argument("--size", type=int, default=1024)
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("--command-only", action="store_true")
    scope.add_argument("--functions-only", action="store_true", help="needs only torch and NumPy")
    parser.add_argument(
        "--baseline", type=Path, metavar="SRC", help="also run the command of another checkout"
    )
    options = parser.parse_args()
    if options.baseline and (
        options.functions_only or not (options.baseline / "langscout").is_dir()
    ):
        parser.error("--baseline needs a checkout's src directory, and excludes --functions-only")

    def generate_array(index: int) -> np.ndarray:
        shape = options.sentences, options.size
        return np.random.default_rng(index).standard_normal(shape, np.float32)

    result = {"pairs": options.languages * (options.languages - 1)}
    if not options.functions_only:
        with TemporaryDirectory() as directory:
            files = [Path(directory, f"l{index}.npy") for index in range(options.languages)]
            for index, file in enumerate(files):
                np.save(file, generate_array(index))
            result["command"], metrics = measure_command(SOURCE_DIRECTORY, files)
            if options.baseline:
                result["baseline"], baseline_metrics = measure_command(options.baseline, files)
                result["max_difference"] = np.abs(metrics - baseline_metrics).max()
    if not options.command_only:
        result |= measure_functions({f"l{i}": generate_array(i) for i in range(options.languages)})
    print(json.dumps(result | describe_machine()))


if __name__ == "__main__":
    main()
