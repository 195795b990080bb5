"""A recipe with CUDA graphs against eager steps. Without a GPU, a fake stream replays them."""

from functools import partial

import pytest
import torch

from langscout.core.recipes import RecipeData, RecipeSource, Stage
from langscout.core.types import TrainConfig
from langscout.engine.recipes import batches
from langscout.engine.recipes.stages import run_stage
from langscout.engine.recipes.trainer import StageContext
from tests.engine.test_graphs import create_classifier  # noqa: F401
from tests.support.encoders import TASKS, generate_examples


@pytest.mark.parametrize("kind", TASKS)
def test_recipe_with_graphs_matches_eager_steps(create_classifier, monkeypatch, kind):  # noqa: F811
    monkeypatch.setattr(
        batches, "TrainConfig", partial(TrainConfig, dropout=0, precision="float32")
    )
    task = TASKS[kind]
    examples = generate_examples(task, 40, 0)
    data = RecipeData(
        [RecipeSource(examples, examples[:3], 1.0, task.labels)], [e.words for e in examples]
    )
    losses, weights = [], []
    for use_graphs in True, False:
        classifier = create_classifier(use_graphs, "masked_lm", task)
        classifier.reset([], 0)
        context = StageContext(classifier, data, 0, can_retry=False)
        stages = (Stage(name, 5, 1e-3, 128) for name in ("source", "adapt", "source"))
        losses.append([loss for stage in stages for loss in run_stage(context, stage).losses])
        weights.append(classifier.get_full_weights())
    assert losses[0] == pytest.approx(losses[1], abs=1e-4)
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)
