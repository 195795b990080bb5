"""Everything that needs a GPU, in order: CUDA tests, benchmarks, transfer matrices, recipe tables.

    python benchmarks/gpu.py --bundle BUNDLE.json.xz --encoder DIR --results FILE

It starts no work after --seconds. Repeat the command until it prints that all parts are finished:
each result is appended to FILE, from which scripts/import_results.py rebuilds results/.
"""

import json
import os
import subprocess
import sys
import time
from argparse import ArgumentParser, RawTextHelpFormatter
from pathlib import Path

from bundle import PAPER_LANGUAGES, SENTIMENT_LANGUAGES
from runs import add_run_options

ROOT = Path(__file__).resolve().parents[1]
PAPER_TARGETS = ["--targets", *dict.fromkeys(PAPER_LANGUAGES + SENTIMENT_LANGUAGES)]
LABEL_TASKS = ["--tasks", "ner", "pos", "--targets", *PAPER_LANGUAGES]
CUDA_TESTS = [
    *(f"tests/engine/test_{x}.py" for x in ("fused", "graphs", "hardware", "packing", "training")),
    "tests/predictors/test_embedding_metrics.py",
]
# Parts that run whole, and whose output is recorded.
COMMANDS = {
    "tests": ["-m", "pytest", "-q", "-p", "no:cacheprovider", *CUDA_TESTS],
    "step": ["benchmarks/finetune.py", "--json"],
    "embedding": ["benchmarks/embed.py", "--json"],
}
# Parts that append their own records, and resume.
TABLES = {
    "transfer": ["benchmarks/transfer.py"],
    "quick": ["benchmarks/recipes.py", "--recipes", "quick"],
    "full": ["benchmarks/recipes.py", "--recipes", "full", *PAPER_TARGETS],
    "labels": ["benchmarks/recipes.py", "--recipes", "quick+labels", "labels", *LABEL_TASKS],
}


def main() -> int:
    parser = ArgumentParser(description=__doc__, formatter_class=RawTextHelpFormatter)
    parser.add_argument(
        "--parts", nargs="+", default=[*COMMANDS, *TABLES], choices=[*COMMANDS, *TABLES]
    )
    parser.add_argument("--scale", type=float, default=1.0, help="of the recipes' step counts")
    add_run_options(parser)
    parser.set_defaults(workers=4, seconds=420.0)
    options = parser.parse_args()
    if not options.results:
        parser.error("--results is required")
    results, deadline = options.results.resolve(), time.time() + options.seconds
    results.touch()
    recorded = {json.loads(line).get("part") for line in results.read_text().splitlines()}
    encoder = Path(options.encoder).resolve() if Path(options.encoder).is_dir() else options.encoder
    shared = [f"--encoder={encoder}", f"--results={results}", f"--seed={options.seed}"]
    shared += [f"--workers={options.workers}"]
    shared += [f"--bundle={options.bundle.resolve()}"] if options.bundle else []
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "src")}

    for part in (part for part in options.parts if part not in recorded):
        if (seconds := deadline - time.time()) <= 0:
            print(f"The time is up before the part {part}. Repeat the command.")
            return 1
        arguments = COMMANDS.get(part) or [*TABLES[part], *shared, f"--seconds={seconds}"]
        if "--recipes" in arguments:
            arguments.append(f"--scale={options.scale}")
        process = subprocess.run(
            [sys.executable, *arguments],
            cwd=ROOT,
            env=environment,
            stdout=subprocess.PIPE,
            text=True,
        )
        print(f"== {part}\n{process.stdout}", flush=True)
        if process.returncode:
            print(f"The part {part} is not finished.")
            return 1
        if part in COMMANDS:
            record = {"kind": "output", "part": part, "output": process.stdout.splitlines()[-1]}
            with results.open("a") as file:
                file.write(json.dumps(record) + "\n")
    print("All parts are finished.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
