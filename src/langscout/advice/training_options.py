"""Validate the training options of `train`, and select its recipe."""

from dataclasses import dataclass, replace
from typing import get_args

from langscout.config.recipes import get_recipe
from langscout.config.schema import Mix, Params
from langscout.core.choices import format_unknown_choice
from langscout.core.default_recipes import FEW_SHOT_STAGE, SOURCE_RECIPE
from langscout.core.recipes import Recipe, Stage
from langscout.core.types import Task
from langscout.errors import UserError

MIN_STEPS = 3


@dataclass(frozen=True)
class TrainingOptions:
    """The options of `train` of the same names. None selects the recipe's own value."""

    recipe: str | None
    mix: Mix | None
    steps: int | None
    learning_rate: float | None
    seed: int

    def __post_init__(self) -> None:
        if self.mix is not None and self.mix not in get_args(Mix):
            raise UserError(format_unknown_choice("mix", self.mix, get_args(Mix)))
        if self.mix is not None and self.recipe not in (None, SOURCE_RECIPE):
            raise UserError(
                f"--mix applies to --recipe {SOURCE_RECIPE} only; got --recipe {self.recipe}. "
                "Use --sources to restrict another recipe's sources."
            )
        if self.steps is not None and self.steps < MIN_STEPS:
            raise UserError(f"--steps must be at least {MIN_STEPS}; got {self.steps}.")
        if self.learning_rate is not None and not 0 < self.learning_rate < 1:
            raise UserError(f"--learning-rate must be between 0 and 1; got {self.learning_rate}.")
        if not 0 <= self.seed < 2**32:
            raise UserError(f"--seed must be from 0 to {2**32 - 1}; got {self.seed}.")

    def get_recipe_name(self) -> str:
        """Return `recipe`; else `source` with `mix` or `steps`; else the device's default."""
        if self.recipe is not None:
            return self.recipe
        if self.mix is not None or self.steps is not None:
            return SOURCE_RECIPE

        from langscout.engine.hardware import select_device

        return "full" if select_device().type == "cuda" else "quick"

    def build_recipe(self, params: Params, name: str, task: Task, has_labels: bool) -> Recipe:
        """Return the stages of the recipe `name` for `task`, with the options applied.

        `steps` scales the label-free stages to that total. With labels, `few_shot` is appended
        unless the recipe has it. The recipe `source` has no other stage: it is one fine-tune.
        """
        recipe = Recipe(()) if name == SOURCE_RECIPE else get_recipe(params.recipes, name)
        stages = [stage for stage in recipe.stages if task.kind in stage.kinds]
        if has_labels and all(stage.name != "few_shot" for stage in stages):
            stages.append(FEW_SHOT_STAGE)
        step_count = sum(stage.steps for stage in stages if stage.name != "few_shot")

        def apply_options(stage: Stage) -> Stage:
            steps = stage.steps
            if self.steps and stage.name != "few_shot":
                steps = max(round(steps * self.steps / step_count), 1)
            learning_rate = self.learning_rate or stage.learning_rate
            return replace(stage, steps=steps, learning_rate=learning_rate)

        return replace(recipe, stages=tuple(map(apply_options, stages)))
