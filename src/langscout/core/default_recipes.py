"""The built-in recipes. docs/training.md describes them, and docs/results.md their scores."""

from langscout.core.recipes import Recipe, Stage

SOURCE_RECIPE = "source"  # one fine-tune on a mix, with the paper's training loop
FEW_SHOT_STAGE = Stage("few_shot", 200, 5e-5, 512)

DEFAULT_RECIPES = {
    "quick": Recipe(
        layers=6,
        span_temperature=0.04,
        stages=(
            Stage("source", 450, 1e-4, 512, kinds=("span",), outside_offset=1.0),
            Stage("source", 450, 3e-5, 512, kinds=("sentence",)),
            Stage("source", 100, 1e-4, 512, kinds=("token",)),
            Stage("project", 300, 1e-4, 512, source_share=0.25, kinds=("token",)),
        ),
    ),
    "full": Recipe(
        span_temperature=0.04,
        stages=(
            Stage("source", 800, 5e-5, 2048, kinds=("span",), outside_offset=1.0),
            Stage("source", 800, 5e-5, 2048, kinds=("token",)),
            Stage("source", 1200, 2e-5, 2048, kinds=("sentence",)),
            Stage("project", 200, 5e-5, 2048, source_share=0.25, kinds=("token",)),
        ),
    ),
}
