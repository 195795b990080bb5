"""The score and the time of each recipe on each target, on the real corpora.

    python benchmarks/recipes.py --recipes quick --tasks ner --targets wol
    python benchmarks/recipes.py --bundle BUNDLE.json.xz --encoder DIR --results FILE --workers 4

variants.py adds recipes that test `adapt` and `self_train`: `long` and `deep` for a CPU, and
`full_adapted`. A variant is a recipe with changes: `long-adapt` omits a stage, `long-text` omits
the raw text other than the parallel text, `quick-offset` omits `outside_offset`, `full+labels` adds
100 labelled sentences of the target's train split, and `labels` trains on those alone.
"""

import json
from argparse import ArgumentParser, RawTextHelpFormatter
from collections import defaultdict
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from statistics import fmean

import torch
from bundle import RECIPE_TARGETS, Bundle, build_bundle, read_bundle
from runs import Record, add_run_options, load_classifier, require_finished, run_pending
from variants import build_variant, get_base_recipe, is_variant

from langscout.core.default_recipes import DEFAULT_RECIPES
from langscout.core.metrics import compute_score
from langscout.engine.recipes.stages import run_stage
from langscout.engine.recipes.trainer import StageContext, predict_labels


def measure_recipe(
    bundle: Bundle, encoder: str, run: Record, checkpoint_directory: Path | None = None
) -> Record:
    """Train `run["recipe"]` for `run["target"]`, and score it on the dev and test splits.

    With a `checkpoint_directory`, variants that begin with the same stages train them once.
    """
    target, task = run["target"], bundle.get_task(run["task"])
    recipe, data = build_variant(bundle, run["recipe"], task, target, run["seed"])
    classifier = load_classifier(encoder, task, recipe.layers)
    classifier.reset([], run["seed"])
    context = StageContext(classifier, data, run["seed"])

    def score_split(split: str) -> float:
        words, gold = zip(*bundle.get_split(task.name, target, split), strict=True)
        return compute_score(task, gold, predict_labels(classifier, words))

    record: Record = {"stages": [], "steps": 0}
    key = encoder, task, recipe.layers, run["seed"], replace(data, labelled=())
    digest = sha256(repr(key).encode())
    for stage in recipe.stages:
        stage = replace(stage, steps=max(round(stage.steps * run["scale"]), 1))
        digest.update(repr(stage).encode())
        path = checkpoint_directory and checkpoint_directory / f"{digest.hexdigest()}.pt"
        if path and path.exists():
            weights, record = torch.load(path)
            classifier.load_state(weights)
            continue
        result = run_stage(context, stage)
        record |= {"steps": record["steps"] + len(result.losses), "flag": result.flag}
        if stage.name != "adapt":
            record["stages"].append([stage.name, score_split("dev")])
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary_path = path.with_suffix(f".{run['recipe']}")
            torch.save((classifier.get_state(), record), temporary_path)
            temporary_path.replace(path)
    return {"dev": record["stages"][-1][1], "test": score_split("test"), **record}


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=RawTextHelpFormatter)
    parser.add_argument("--recipes", nargs="+", default=list(DEFAULT_RECIPES), help="or variants")
    parser.add_argument("--tasks", nargs="+", default=list(RECIPE_TARGETS), choices=RECIPE_TARGETS)
    parser.add_argument("--targets", nargs="+", help="(default: all of the task's)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies all step counts")
    parser.add_argument(
        "--checkpoints", type=Path, help="reuse stages through this directory; valid for one commit"
    )
    parser.add_argument("--json", action="store_true")
    add_run_options(parser)
    options = parser.parse_args()
    for variant in options.recipes:
        if not is_variant(variant):
            parser.error(f"--recipes: {variant} is not a recipe or a variant of one")
    targets = {
        task: [x for x in RECIPE_TARGETS[task] if not options.targets or x in options.targets]
        for task in options.tasks
    }
    if unknown := set(options.targets or ()).difference(*targets.values()):
        parser.error(f"--targets: {', '.join(sorted(unknown))} is in none of {options.tasks}")
    if options.bundle:
        bundle = read_bundle(options.bundle)
    else:
        bundle = build_bundle(sorted({*map(get_base_recipe, options.recipes)}), targets, {}, "xlmr")
    runs = [
        {
            "kind": "recipe",
            "recipe": recipe,
            "task": task,
            "target": target,
            "seed": options.seed,
            "scale": options.scale,
        }
        for recipe in options.recipes
        for task in targets
        for target in bundle.list_targets(task, get_base_recipe(recipe))
        if target in targets[task]
    ]
    records = run_pending(
        options, runs, lambda run: measure_recipe(bundle, options.encoder, run, options.checkpoints)
    )
    if options.json:
        print(json.dumps(records))
        require_finished(records, runs)
        return
    groups = defaultdict(list)
    for record in sorted(records, key=lambda record: record["target"]):
        groups[record["recipe"], record["task"]].append(record)
    for (recipe, task), group in sorted(groups.items()):
        dev, test, seconds = (fmean(x[key] for x in group) for key in ("dev", "test", "seconds"))
        print(f"{recipe} {task}: dev {100 * dev:.1f}, test {100 * test:.1f}, {seconds:.0f} s a run")
        print("  " + ", ".join(f"{x['target']} {100 * x['test']:.1f}" for x in group))
    require_finished(records, runs)


if __name__ == "__main__":
    main()
