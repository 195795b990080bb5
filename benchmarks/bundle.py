"""The real corpora and the recipes' inputs in one file, for a host without langscout's libraries.

    python benchmarks/bundle.py BUNDLE.json.xz [--words WORDS.txt]

Writing a bundle needs a full installation, and uses the functions of `langscout train`. Reading
one needs only the standard library. A bundle contains the corpora, so their licences apply to it.
"""

import json
import lzma
import sys
from argparse import ArgumentParser, RawTextHelpFormatter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

from langscout.core.recipes import RecipeData, RecipeSource
from langscout.core.types import Example, Task, parse_task

PAPER_LANGUAGES = ["bam", "hau", "ibo", "kin", "lug", "luo", "swa", "wol", "xho", "yor", "zul"]
OTHER_LANGUAGES = ["bbj", "ewe", "fon", "mos", "nya", "pcm", "sna", "tsn", "twi"]
SENTIMENT_LANGUAGES = ["amh", "hau", "ibo", "kin", "swa", "yor"]
NUSAX_LANGUAGES = [
    "ace",
    "ban",
    "bbc",
    "bjn",
    "bug",
    "eng",
    "ind",
    "jav",
    "mad",
    "min",
    "nij",
    "sun",
]
RECIPE_TARGETS = {
    "ner": PAPER_LANGUAGES + OTHER_LANGUAGES,
    "pos": PAPER_LANGUAGES + OTHER_LANGUAGES,
    "sentiment": SENTIMENT_LANGUAGES,
}
TRANSFER_LANGUAGES = {
    "ner": ["amh", *PAPER_LANGUAGES, *OTHER_LANGUAGES],
    "pos": PAPER_LANGUAGES + OTHER_LANGUAGES,
    "sentiment": [*SENTIMENT_LANGUAGES, "arq", "ary", "pcm", "por", "tso", "twi", *NUSAX_LANGUAGES],
    "topic": ["amh", *PAPER_LANGUAGES],
}
SPLITS = "train", "dev", "test"


class Bundle:
    """Tables of sentences, each stored once, and the tasks' references to them."""

    def __init__(self, content: Mapping[str, Any]) -> None:
        self.content = content
        self._get_table = cache(self._decode_table)

    def get_task(self, task: str) -> Task:
        return parse_task(self.content["tasks"][task])

    def list_languages(self, task: str) -> list[str]:
        return list(self.content["tasks"].get(task, {}).get("splits", ()))

    def list_targets(self, task: str, recipe: str) -> list[str]:
        return list(self.content["tasks"].get(task, {}).get("recipes", {}).get(recipe, ()))

    def get_split(self, task: str, language: str, split: str) -> list[Example]:
        return self._get_table(self.content["tasks"][task]["splits"][language][split])

    def get_recipe_data(self, task: str, target: str, recipe: str) -> RecipeData:
        entry = self.content["tasks"][task]["recipes"][recipe][target]
        sources = [
            RecipeSource(
                self._get_table(source["train"]),
                self._get_table(source["dev"]),
                source["share"],
                tuple(source["labels"]),
                self._get_table(source["parallel"]),
            )
            for source in entry["sources"].values()
        ]
        return RecipeData(sources, *(self._get_table(entry[x]) for x in ("text", "parallel")))

    def _decode_table(self, index: int) -> list[Any]:
        rows = [
            [tuple(x.split("\n")) if x else () for x in row]
            for row in self.content["tables"][index]
        ]
        return [Example(row[0] or ("",), row[1]) if len(row) == 2 else row[0] for row in rows]


def read_bundle(path: Path) -> Bundle:
    return Bundle(json.loads(lzma.decompress(path.read_bytes())))


def write_bundle(bundle: Bundle, path: Path) -> None:
    text = json.dumps(bundle.content, ensure_ascii=False)
    path.write_bytes(lzma.compress(text.encode(), preset=2))


def build_bundle(
    recipes: Sequence[str],
    recipe_targets: Mapping[str, Sequence[str]],
    transfer_languages: Mapping[str, Sequence[str]],
    model: str,
) -> Bundle:
    """Read the catalogue's corpora, and prepare `recipes` for each target as `train` does."""
    from langscout.advice.ranking import rank_request
    from langscout.advice.request import build_request
    from langscout.advice.training_data import read_training_inputs
    from langscout.advice.training_runs import get_gains
    from langscout.config.recipes import get_recipe
    from langscout.config.workspace import open_command_workspace
    from langscout.core.recipes import compute_recipe_shares
    from langscout.data.catalogue import list_datasets
    from langscout.predictors.registry import SCOUT
    from langscout.training.recipe_data import build_recipe_data

    workspace = open_command_workspace()
    tables: dict[tuple[Any, ...], int] = {}

    def add_table(rows: Iterable[Any]) -> int:
        columns = (row if isinstance(row, Example) else [row] for row in rows)
        encoded = (
            ["\n".join(x.replace("\n", " ") for x in cells) for cells in row] for row in columns
        )
        return tables.setdefault(tuple(map(tuple, encoded)), len(tables))

    def export_task(name: str) -> dict[str, Any]:
        task, datasets = workspace.params.get_task(name), list_datasets(workspace, name)
        read_split = cache(lambda source, split: datasets[source].read(task, split))
        targets = recipe_targets.get(name, ())
        splits = {
            language: {split: add_table(read_split(language, split)) for split in SPLITS}
            for language in dict.fromkeys([*targets, *transfer_languages.get(name, ())])
        }
        prepared: dict[str, dict[str, Any]] = {recipe: {} for recipe in recipes}
        for target in targets:
            request = build_request(workspace, name, target)
            gains = get_gains(rank_request(request, None, model, SCOUT))
            inputs = read_training_inputs(request, None, {}, (), False, request.read_options)
            reader = inputs.reader._replace(read_split=read_split)
            for recipe_name in recipes:
                recipe = get_recipe(workspace.params.recipes, recipe_name)
                shares = compute_recipe_shares(recipe, gains, task.kind)
                data = build_recipe_data(recipe, task, shares, reader, inputs.target)
                sources = {
                    name: {"share": source.share, "labels": source.labels}
                    | {x: add_table(getattr(source, x)) for x in ("train", "dev", "parallel")}
                    for name, source in zip(shares, data.sources, strict=True)
                }
                texts = {"text": add_table(data.text), "parallel": add_table(data.parallel)}
                prepared[recipe_name][target] = {"sources": sources, **texts}
        return {"task": asdict(task), "splits": splits, "recipes": prepared}

    tasks = {name: export_task(name) for name in {**recipe_targets, **transfer_languages}}
    return Bundle({"tasks": tasks, "tables": list(tables)})


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=RawTextHelpFormatter)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--words", type=Path, help="also write the distinct words, one a line")
    options = parser.parse_args()
    bundle = build_bundle(["quick", "full"], RECIPE_TARGETS, TRANSFER_LANGUAGES, "xlmr")
    write_bundle(bundle, options.bundle)
    if options.words:
        tables = bundle.content["tables"]
        words = {word for table in tables for row in table for word in row[0].split()}
        options.words.write_text("\n".join(sorted(words)), "utf-8")


if __name__ == "__main__":
    main()
