"""Announce and run the training of `train`: a recipe of stages, or the recipe `source`."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from langscout.advice.answer import Ranking
from langscout.advice.request import Request
from langscout.advice.training_options import TrainingOptions
from langscout.core.defaults import SENTENCE_RECIPE, WORD_RECIPE
from langscout.core.recipes import RETRY_RATE_FACTOR, RecipeData, RecipeSource, Stage
from langscout.core.types import EncoderSpec, Example, TrainConfig
from langscout.data.sampling import sample_items
from langscout.execution.estimate import estimate_duration
from langscout.execution.local import run_jobs_locally
from langscout.execution.model_cache import load_encoder
from langscout.execution.store import Entry, Store
from langscout.predictors.registry import VOTES
from langscout.training.jobs import create_finetune_job
from langscout.training.mixing import build_mixed_sources, compute_shares, set_step_count
from langscout.training.recipes import HeldOutScore, RecipePlan, train_recipes

EPOCH_COUNT = 3  # of the recipe `source`
MAX_DEV_SENTENCES = 200
SUBWORDS_PER_SENTENCE = 55  # for the time estimate
OVERHEAD_FACTOR = 1.3  # of a whole run, over its training steps' matrix products
UNCALIBRATED_RANK_GAP = 0.01
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingRun:
    """A finished run. `stages` and `entries` correspond, and the last entry is the model.

    Attributes:
        dev: The sources' dev examples that the stages were scored on.
    """

    shares: dict[str, float]
    stages: list[Stage]
    entries: list[Entry]
    dev: list[Example]
    data: RecipeData


@dataclass(frozen=True)
class Trained:
    """The result of `train`. The field names are the keys of `langscout train --json`.

    Attributes:
        out: The model directory.
        shares: Each source's share of the source data, best first.
        steps: The number of optimizer steps in all stages.
        dev_score: The score on the sources' own dev data.
        stages: The names of the stages that ran.
        held_out_score: With `labels`, the score on held-out target sentences.
    """

    out: str
    shares: dict[str, float]
    steps: int
    dev_score: float
    warnings: list[str]
    recipe: str
    stages: list[str]
    held_out_score: HeldOutScore | None


def run_recipe(store: Store, name: str, shares: dict[str, float], plan: RecipePlan) -> TrainingRun:
    """Announce `plan`, the recipe `name` on the sources `shares`, and run it in `store`."""
    _announce_plan(name, plan.encoder, plan.layer_count, shares, plan.stages)
    entries = train_recipes({name: plan}, partial(run_jobs_locally, store))[name]
    dev = [example for source in plan.data.sources for example in source.dev]
    return TrainingRun(shares, list(plan.stages), entries, dev, plan.data)


def run_source_recipe(
    store: Store, request: Request, ranking: Ranking, options: TrainingOptions, plan: RecipePlan
) -> TrainingRun:
    """Fine-tune once on a mix of the ranked sources, and then run the stages of `plan`.

    A fine-tune that collapses or diverges is repeated once at a lower rate, unless `options` sets
    the rate.
    """
    task, are_votes = request.task, ranking.method == VOTES
    default_steps, default_rate = SENTENCE_RECIPE if task.kind == "sentence" else WORD_RECIPE
    steps, rate = options.steps or default_steps, options.learning_rate or default_rate
    values = (
        {x.source: x.value or 0.0 for x in ranking.ranking} if are_votes else get_gains(ranking)
    )
    sizes = {name: request.sources[name].train_size for name in values}
    shares = compute_shares(options.mix or "affinity", values, sizes, are_votes)
    config = set_step_count(TrainConfig(rate, epochs=EPOCH_COUNT), steps, sizes)

    def read_split(name: str, split: str) -> list[Example]:
        draw_count = math.ceil(shares[name] * (steps + EPOCH_COUNT) * config.batch_size)
        limit = draw_count if split == "train" else MAX_DEV_SENTENCES
        return sample_items(request.sources[name].read(task, split), limit, options.seed)

    sources = build_mixed_sources(shares, read_split)
    stage = Stage("source", steps, rate, config.batch_size * SUBWORDS_PER_SENTENCE)
    _announce_plan("source", plan.encoder, None, shares, [stage, *plan.stages])

    def run_finetune(config: TrainConfig) -> Entry:
        job = create_finetune_job(
            plan.encoder, task, sources, config, options.seed, "source", log.info
        )
        [(_, entry, _)] = run_jobs_locally(store, [(None, job)])
        return entry

    entry = run_finetune(config)
    if entry.result["flag"] and options.learning_rate is None:
        stage = replace(stage, learning_rate=rate * RETRY_RATE_FACTOR)
        log.info(
            f"source: {entry.result['flag']}; "
            f"restarting at a learning rate of {stage.learning_rate:.2g}"
        )
        entry = run_finetune(replace(config, learning_rate=stage.learning_rate))
    dev = [example for source in sources for example in source.dev]
    monitor = RecipeSource((), dev, 1.0, task.labels)
    plan = replace(plan, parent=entry, data=replace(plan.data, sources=[monitor]))
    entries = train_recipes({None: plan}, partial(run_jobs_locally, store))[None]
    return TrainingRun(shares, [stage, *plan.stages], [entry, *entries], dev, plan.data)


def get_gains(ranking: Ranking) -> dict[str, float]:
    """Return the expected gain of each candidate that has a value, strictly decreasing with rank.

    A method that has no calibration gets `UNCALIBRATED_RANK_GAP` between consecutive ranks.
    """
    return {
        x.source: (-UNCALIBRATED_RANK_GAP * x.rank if x.expected is None else x.expected)
        - 1e-9 * index
        for index, x in enumerate(ranking.ranking)
        if x.value is not None
    }


def _announce_plan(
    name: str,
    spec: EncoderSpec,
    layer_count: int | None,
    shares: Mapping[str, float],
    stages: Sequence[Stage],
) -> None:
    encoder = load_encoder(spec)
    total_layers = encoder.config.num_hidden_layers
    layer_count = min(layer_count or total_layers, total_layers)
    weight_count = 12 * layer_count * encoder.config.hidden_size**2
    flop_count = 6 * weight_count * _count_subwords(stages) * OVERHEAD_FACTOR
    lines = [
        f"Recipe {name}, with {layer_count} of the {total_layers} layers of {spec.id}.",
        "  sources: " + ", ".join(f"{source} {share:.0%}" for source, share in shares.items()),
        *(
            f"  {x.name}: {'at most ' * (x.name == 'few_shot')}{x.steps} steps at a learning rate "
            f"of {x.learning_rate:g}"
            for x in stages
        ),
        f"Expect {estimate_duration(flop_count, encoder.device.type == 'cuda')}. "
        "If the run is stopped, the same command resumes after its last finished stage.",
    ]
    log.info("\n".join(lines))


def _count_subwords(stages: Iterable[Stage]) -> int:
    return sum(stage.steps * stage.batch_tokens for stage in stages)
