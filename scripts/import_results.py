"""Rebuild the tables of results/ from the records that benchmarks/gpu.py appends to a file.

    python scripts/import_results.py FILE...

It writes results/recipes.csv and results/full/scores.csv. Then run scripts/update_results.py
and scripts/precompute.py evidence.
"""

import csv
import json
from argparse import ArgumentParser, RawTextHelpFormatter
from pathlib import Path

from langscout.core.columns import SCORE_COLUMNS
from langscout.core.defaults import DEFAULT_MODEL
from langscout.core.files import prepare_output_path

RECIPE_COLUMNS = ["task", "recipe", "target", "seed", "steps", "dev", "test", "flag", "machine"]


def write_table(path: Path, columns: list[str], rows: list[list[object]]) -> None:
    if not rows:
        return
    with prepare_output_path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([columns, *sorted(rows)])
    print(f"{path}: {len(rows)} rows")


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, default=Path("results"))
    options = parser.parse_args()
    records = [json.loads(line) for path in options.files for line in path.read_text().splitlines()]
    recipe_rows = [[x[name] for name in RECIPE_COLUMNS] for x in records if x["kind"] == "recipe"]
    score_rows = [
        [DEFAULT_MODEL, x["task"], x["source"], target, x["seed"], score, x["flag"]]
        for x in records
        if x["kind"] == "transfer"
        for target, score in x["scores"].items()
    ]
    write_table(options.out / "recipes.csv", RECIPE_COLUMNS, recipe_rows)
    write_table(options.out / "full" / "scores.csv", SCORE_COLUMNS, score_rows)


if __name__ == "__main__":
    main()
