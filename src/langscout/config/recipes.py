"""The schema of the `recipes` section of params.yaml."""

from collections.abc import Mapping
from typing import Annotated, Self, get_args

from pydantic import Field, model_validator

from langscout.config.fields import Count, DistinctList, Section
from langscout.core.choices import format_unknown_choice
from langscout.core.default_recipes import DEFAULT_RECIPES, SOURCE_RECIPE
from langscout.core.recipes import Recipe, Stage, StageName
from langscout.core.types import TaskKind
from langscout.errors import UserError

Fraction = Annotated[float, Field(ge=0, lt=1)]


class StageEntry(Section):
    """The fields of `Stage`."""

    name: StageName
    steps: Count
    learning_rate: Annotated[float, Field(gt=0, lt=1)]
    batch_tokens: Annotated[int, Field(ge=128, le=32768)] = Stage.batch_tokens
    source_share: Fraction = Stage.source_share
    noise: Fraction = Stage.noise
    kinds: DistinctList[TaskKind] = Field(default_factory=lambda: list(get_args(TaskKind)))
    outside_offset: Annotated[float, Field(ge=-10, le=10)] = Stage.outside_offset

    @model_validator(mode="after")
    def _reject_unused_settings(self) -> Self:
        if self.name == "source" and self.source_share:
            raise ValueError("the stage source draws only from the sources; remove source_share.")
        if self.outside_offset and (self.name == "adapt" or self.kinds != ["span"]):
            raise ValueError("outside_offset needs kinds: [span], and a stage other than adapt.")
        return self


class RecipeEntry(Section):
    """The fields of `Recipe`."""

    stages: Annotated[list[StageEntry], Field(min_length=1)]
    layers: Count | None = None
    temperature: Annotated[float, Field(gt=0)] = Recipe.temperature
    max_sources: Count = Recipe.max_sources
    span_temperature: Annotated[float, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _validate_stage_order(self) -> Self:
        if any(stage.name == "few_shot" for stage in self.stages[:-1]):
            raise ValueError("few_shot must be the last stage.")
        return self

    def to_recipe(self) -> Recipe:
        """Return the equivalent `Recipe`."""
        stages = (Stage(**{**x.model_dump(), "kinds": tuple(x.kinds)}) for x in self.stages)
        return Recipe(tuple(stages), **self.model_dump(exclude={"stages"}))


def get_recipe(entries: Mapping[str, RecipeEntry], name: str) -> Recipe:
    """Return the recipe `name` from `entries`, the section of params.yaml, or else the built-in.

    Raises:
        UserError: If there is no such recipe.
    """
    if name in entries:
        return entries[name].to_recipe()
    if name not in DEFAULT_RECIPES:
        choices = dict.fromkeys([*DEFAULT_RECIPES, SOURCE_RECIPE, *entries])
        raise UserError(format_unknown_choice("recipe", name, choices))
    return DEFAULT_RECIPES[name]
