"""The `recipes` section of params.yaml."""

import pytest
from pydantic import ValidationError

from langscout.config.recipes import RecipeEntry
from langscout.core.recipes import Recipe, Stage

SOURCE_STAGE = {"name": "source", "steps": 10, "learning_rate": 1e-4}


def test_stage_settings_reach_the_recipe():
    entry = RecipeEntry(stages=[SOURCE_STAGE | {"kinds": ["span"], "outside_offset": 1.5}])
    expected = Stage("source", 10, 1e-4, kinds=("span",), outside_offset=1.5)
    assert entry.to_recipe().stages == (expected,)


def test_recipe_settings_reach_the_recipe():
    settings = {"layers": 2, "temperature": 0.1, "max_sources": 3, "span_temperature": 0.05}
    recipe = RecipeEntry(stages=[SOURCE_STAGE], **settings).to_recipe()
    assert recipe == Recipe((Stage("source", 10, 1e-4),), **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"source_share": 0.5}, "remove source_share"),
        ({"outside_offset": 1.0}, "outside_offset needs kinds"),
        ({"outside_offset": 1.0, "kinds": ["span"], "name": "adapt"}, "other than adapt"),
    ],
)
def test_setting_without_effect_is_rejected(settings, message):
    with pytest.raises(ValidationError, match=message):
        RecipeEntry(stages=[SOURCE_STAGE | settings])
