"""Time `langscout analyze` on synthetic results: python benchmarks/report.py --languages 120

The input has the paper's shape: three models, three tasks, five metrics, five distances (one with
missing values) and the training-set size. Every task has all languages.
"""

import json
import resource
import subprocess
import sys
import time
from argparse import ArgumentParser
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from langscout.analysis.predictor_info import PAPER_METRICS, is_uriel_distance
from langscout.predictors.registry import PREDICTORS, SIZE

MODELS = ("afriberta", "afroxlmr", "serengeti")
TASKS = ("ner", "pos", "sentiment")


def write_inputs(directory: Path, language_count: int) -> None:
    """Write `scores.csv` and `predictors.csv` to `directory`."""
    rng = np.random.default_rng(0)
    languages = np.array([f"l{index:02}" for index in range(language_count)])
    sources, targets = (~np.eye(language_count, dtype=bool)).nonzero()
    affinity = rng.normal(size=len(sources))
    distance_names = list(filter(is_uriel_distance, PREDICTORS))

    def sample_noisy_affinity() -> np.ndarray:
        effects = rng.normal(size=(2, language_count))
        return affinity + effects[0, sources] + effects[1, targets] + rng.normal(size=len(sources))

    score_tables, predictor_tables = [], []
    for (index, model), task in product(enumerate(MODELS), TASKS):
        pairs = pd.DataFrame(
            {
                "model": model,
                "task": task,
                "source": languages[sources],
                "target": languages[targets],
            }
        )
        logits = 0.6 * (index - 1) + 0.2 * sample_noisy_affinity()
        score_tables.append(pairs.assign(score=1 / (1 + np.exp(-logits))))
        values = {name: (sample_noisy_affinity() + 30 - 8 * index) / 1000 for name in PAPER_METRICS}
        values |= {name: (0.5 - sample_noisy_affinity() / 20).round(2) for name in distance_names}
        values[distance_names[2]][(sources < 3) | (targets < 3)] = np.nan
        values[SIZE] = rng.integers(700, 8000, language_count)[sources]
        predictor_tables += [pairs.assign(predictor=name, value=x) for name, x in values.items()]
    pd.concat(score_tables).to_csv(directory / "scores.csv", index=False)
    pd.concat(predictor_tables).to_csv(directory / "predictors.csv", index=False)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--languages", type=int, default=12)
    parser.add_argument("--out", type=Path, help="keep the report in this directory")
    options = parser.parse_args()
    with TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        write_inputs(directory, options.languages)
        command = [Path(sys.executable).with_name("langscout"), "analyze"]
        command += [f"--{name}={directory / name}.csv" for name in ("scores", "predictors")]
        command += ["--out", options.out or directory / "out"]
        start_time = time.perf_counter()
        subprocess.run(command, check=True, stdout=sys.stderr)
        seconds = round(time.perf_counter() - start_time, 1)
    peak_mb = round(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)  # KB on Linux
    print(json.dumps({"languages": options.languages, "seconds": seconds, "peak_mb": peak_mb}))


if __name__ == "__main__":
    main()
