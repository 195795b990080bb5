import math

import pytest

from langscout.core.recipes import (
    Recipe,
    RecipeData,
    RecipeSource,
    Stage,
    compute_recipe_shares,
    select_stages,
)
from langscout.core.types import Task

POS, TOPIC = Task("pos", "token", ("A", "B")), Task("topic", "sentence", ("A", "B"))
RECIPE = Recipe(
    (
        Stage("adapt", 10, 1e-4, 2000),
        Stage("source", 100, 1e-4, 1000),
        Stage("project", 30, 1e-4, 1000, kinds=("token",)),
        Stage("self_train", 5, 1e-4, 1000),
        Stage("few_shot", 5, 1e-4, 1000),
    )
)


def create_source(parallel=()):
    return RecipeSource([], [], 1.0, POS.labels, parallel)


def test_shares_are_a_softmax_of_gains():
    gains = {"a": 0.0, "b": 0.1 * math.log(3)}
    assert compute_recipe_shares(Recipe((), temperature=0.1), gains) == {"b": 0.75, "a": 0.25}


@pytest.mark.parametrize(("kind", "expected"), [("span", 0.9), ("token", 0.75), ("sentence", 0.75)])
def test_span_temperature_applies_to_span_tasks(kind, expected):
    recipe = Recipe((), temperature=0.1, span_temperature=0.05)
    assert compute_recipe_shares(recipe, {"a": 0.0, "b": 0.1 * math.log(3)}, kind)["b"] == expected


def test_shares_keep_only_the_top_sources():
    shares = compute_recipe_shares(Recipe((), max_sources=2), {"a": 0.0, "b": 0.1, "c": 0.1})
    assert shares == {"b": 0.5, "c": 0.5}


def test_shares_drop_negligible_sources():
    assert compute_recipe_shares(Recipe((), temperature=0.01), {"a": 0.0, "b": 0.5}) == {"b": 1.0}


def test_stages_with_inputs_all_run():
    data = RecipeData([create_source([("x",)])], parallel=[("y",)])
    assert select_stages(RECIPE, POS, data) == (list(RECIPE.stages[:4]), [])


def test_skipped_stages_give_their_subwords_to_source():
    stages, messages = select_stages(RECIPE, POS, RecipeData([create_source()]))
    assert [(stage.name, stage.steps) for stage in stages] == [("source", 100 + 20 + 30 + 5)]
    assert [message.split()[2] for message in messages] == ["adapt", "project", "self_train"]


@pytest.mark.parametrize(("text", "expected"), [((), False), ([("y",)], True)])
def test_sentence_task_self_trains_only_on_domain_text(text, expected):
    stages, _ = select_stages(RECIPE, TOPIC, RecipeData([create_source()], text, [("y",)]))
    assert ("self_train" in [stage.name for stage in stages]) == expected
