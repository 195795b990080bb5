"""The recipes that benchmarks/recipes.py compares: the defaults, their ablations and baselines."""

import random
from dataclasses import replace

from bundle import Bundle

from langscout.core.default_recipes import DEFAULT_RECIPES, FEW_SHOT_STAGE
from langscout.core.recipes import Recipe, RecipeData, RecipeSource, Stage, select_stages
from langscout.core.types import Task

LABELLED_SENTENCE_COUNT = 100
OMISSIONS = frozenset({"adapt", "source", "project", "self_train", "text", "offset"})

QUICK, FULL = DEFAULT_RECIPES["quick"], DEFAULT_RECIPES["full"]
SELF_TRAIN_STAGE = Stage("self_train", 100, 3e-5, 512, noise=0.1)
RECIPES = DEFAULT_RECIPES | {
    "long": replace(
        QUICK, stages=(Stage("adapt", 450, 2e-4, 512), *QUICK.stages, SELF_TRAIN_STAGE)
    ),
    "deep": Recipe((Stage("source", 550, 3e-5, 512), SELF_TRAIN_STAGE)),
    "full_adapted": replace(FULL, stages=(Stage("adapt", 600, 2e-4, 2048), *FULL.stages)),
    "labels": replace(QUICK, stages=(Stage("source", 200, 1e-4, 512),)),
}


def parse_variant(variant: str) -> tuple[str, list[str]]:
    """Return the name of the recipe of `variant`, and the parts that it omits."""
    name, *omitted = variant.removesuffix("+labels").split("-")
    return name, omitted


def is_variant(variant: str) -> bool:
    name, omitted = parse_variant(variant)
    return name in RECIPES and OMISSIONS.issuperset(omitted)


def get_base_recipe(variant: str) -> str:
    """Return the default recipe whose sources and text `variant` uses."""
    return "full" if variant.startswith("full") else "quick"


def build_variant(
    bundle: Bundle, variant: str, task: Task, target: str, seed: int
) -> tuple[Recipe, RecipeData]:
    """Return the recipe of `variant`, with only the stages that run, and its input."""
    name, omitted = parse_variant(variant)
    data = bundle.get_recipe_data(task.name, target, get_base_recipe(variant))
    if "text" in omitted:
        data = replace(data, text=())
    stages = [x for x in select_stages(RECIPES[name], task, data)[0] if x.name not in omitted]
    if "offset" in omitted:
        stages = [replace(x, outside_offset=0.0) for x in stages]
    if variant.endswith("labels"):
        train = bundle.get_split(task.name, target, "train")
        labelled = random.Random(seed).sample(train, min(LABELLED_SENTENCE_COUNT, len(train)))
        if name == "labels":
            data = RecipeData([RecipeSource(labelled, labelled[::5], 1.0, task.labels)])
        else:
            data, stages = replace(data, labelled=labelled), [*stages, FEW_SHOT_STAGE]
    return replace(RECIPES[name], stages=tuple(stages)), data
