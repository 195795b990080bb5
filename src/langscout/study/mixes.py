"""Select and train a study's mixes and recipes, each for a target and without its labels."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import cache, partial
from itertools import product
from typing import NamedTuple

from langscout.config import paths
from langscout.config.workspace import Workspace
from langscout.core.files import read_json
from langscout.core.recipes import compute_recipe_shares
from langscout.core.results import RunRecord
from langscout.core.types import EncoderSpec, Example
from langscout.execution.store import Entry, Job
from langscout.predictors.ranker import predict_gains
from langscout.predictors.registry import SIZE, VOTES
from langscout.study.executor import Executor
from langscout.study.language_data import LanguageDataLoader
from langscout.study.outputs import load_parallel_text, load_split, read_output_entry
from langscout.study.results import build_run_record
from langscout.study.runs import Run
from langscout.study.specs import MixSpec, TaskLanguages
from langscout.training.jobs import create_finetune_job
from langscout.training.mixing import build_mixed_sources, compute_shares, set_step_count
from langscout.training.recipe_data import SourceReader, TargetText, build_recipe_data
from langscout.training.recipes import RecipePlan, plan_recipe, train_recipes

MODEL_DIRECTORY = "model"  # the final checkpoint, under a run's directory
log = logging.getLogger(__name__)


class MixRun(NamedTuple):
    run: Run  # its source is "NAME-for-TARGET", and TARGET is its only target
    name: str  # the kind of mix, or the recipe
    shares: dict[str, float]


class TrainedMix(NamedTuple):
    run: Run
    record: RunRecord  # without its evaluation
    entry: Entry  # in the stage's output; it contains the final checkpoint


class MixTrainer:
    """Trains the mixes and recipes of one encoder and task, and links them into `data/mixes/`.

    Args:
        workspace: The study.
        spec: The stage's spec.
        executor: Runs the jobs.
        model: The encoder's name.
        encoder: The pinned encoder.
        languages: The task, with its sources and targets.
    """

    def __init__(
        self,
        workspace: Workspace,
        spec: MixSpec,
        executor: Executor,
        model: str,
        encoder: EncoderSpec,
        languages: TaskLanguages,
    ) -> None:
        self._workspace, self._spec, self._model, self._encoder = workspace, spec, model, encoder
        self._languages, self._task = languages, languages.task
        self._executor = executor
        self._loader = LanguageDataLoader(workspace, spec.limits, spec.parallel_languages)
        self._load_split = cache(partial(load_split, workspace, spec.limits, self._task.name))

    def train_mixes(self) -> Iterator[TrainedMix]:
        """Run a fine-tune for each of `mixes.kinds`, each target with several sources, and seed."""
        jobs = self._create_mix_jobs()
        for mix, entry, was_built in self._executor.run_training_jobs(self._encoder, jobs):
            if was_built:
                log.info("trained %s in %.0f s", mix.run, entry.result["seconds"])
            yield _describe_mix(mix, self._link_entry(entry, mix.run, MODEL_DIRECTORY))

    def train_recipes(self) -> Iterator[TrainedMix]:
        """Run the stages of each of `mixes.recipes`, for each target and seed."""
        planned = dict(enumerate(self._plan_recipes()))
        stage_counts: Counter[int] = Counter()

        def run_jobs(jobs: Iterable[tuple[int, Job]]) -> Iterator[tuple[int, Entry, bool]]:
            # Every stage is an output, so that a pulled study retrains none of them.
            for index, entry, was_built in self._executor.run_training_jobs(self._encoder, jobs):
                mix, plan = planned[index]
                stage_counts[index] += 1
                is_last = stage_counts[index] == len(plan.stages)
                name = MODEL_DIRECTORY if is_last else f"stage{stage_counts[index]}"
                yield index, self._link_entry(entry, mix.run, name), was_built

        plans = {index: plan for index, (_, plan) in planned.items()}
        for index, entries in train_recipes(plans, run_jobs).items():
            trained = _describe_mix(planned[index][0], entries[-1])
            _add_stages(trained.record, plans[index], entries)
            yield trained

    def _create_mix_jobs(self) -> Iterator[tuple[MixRun, Job]]:
        settings, task = self._spec.mixes, self._task
        affinities = read_json(self._workspace.root / paths.AFFINITIES)["values"]
        for target, table in affinities[self._model].get(task.name, {}).items():
            if len(table) < 2 or not settings.kinds:
                continue
            votes, sizes = ({x: table[x][name] for x in table} for name in (VOTES, SIZE))
            uses_votes = settings.method == VOTES
            values = votes if uses_votes else self._predict_gains(target)
            config = set_step_count(self._spec.get_train_config(task), settings.steps, sizes)
            for kind, seed in product(settings.kinds, self._spec.seeds):
                shares = compute_shares(kind, values, sizes, uses_votes)
                run = self._create_run(kind, target, seed)
                sources = build_mixed_sources(shares, self._load_split)
                job = create_finetune_job(self._encoder, task, sources, config, seed, str(run))
                yield MixRun(run, kind, shares), job

    def _plan_recipes(self) -> Iterator[tuple[MixRun, RecipePlan]]:
        spec, task = self._spec, self._task
        reader = SourceReader(
            self._load_split, self._languages.labels.__getitem__, self._load_parallel_text
        )
        for target in self._languages.targets if spec.recipes else ():
            if self._languages.sources == [target]:
                continue
            gains, text = self._predict_gains(target), self._load_target_text(target)
            for name, recipe in spec.recipes.items():
                shares = compute_recipe_shares(recipe, gains, task.kind)
                data = build_recipe_data(recipe, task, shares, reader, text)
                for seed in spec.seeds:
                    run = self._create_run(name, target, seed)
                    plan = plan_recipe(recipe, self._encoder, task, data, seed, f"{run}: ")
                    yield MixRun(run, name, shares), plan

    def _predict_gains(self, target: str) -> dict[str, float]:
        target_data = self._loader.get_target(self._languages, target)
        sources = self._loader.get_sources(self._languages, target)
        return predict_gains(self._task.name, self._model, target_data, sources)

    def _load_parallel_text(self, language: str) -> dict[int, str]:
        has_text = language in self._spec.parallel_languages
        return load_parallel_text(self._workspace, language) if has_text else {}

    def _load_target_text(self, target: str) -> TargetText:
        """Return the words of the target's splits. A split that it lacks is empty."""
        load_whole_split = partial(load_split, self._workspace, None, self._task.name, target)
        train: Sequence[Example] = self._load_split(target, "train")
        held_out = [example.words for x in ("dev", "test") for example in load_whole_split(x)]
        return TargetText([x.words for x in train], self._load_parallel_text(target), held_out)

    def _create_run(self, name: str, target: str, seed: int) -> Run:
        return Run(self._model, self._task, f"{name}-for-{target}", seed, [target])

    def _link_entry(self, entry: Entry, run: Run, name: str) -> Entry:
        """Return `entry` as an output. A Ray worker can read it there, but not in the store."""
        directory = paths.MIXES / run.directory / name
        entry.link_into(self._workspace.root / directory)
        return read_output_entry(self._workspace, directory)


def _describe_mix(mix: MixRun, entry: Entry) -> TrainedMix:
    record = build_run_record(mix.run, entry, paths.MIXES / mix.run.directory / MODEL_DIRECTORY)
    record["mix"], record["shares"] = mix.name, mix.shares
    return TrainedMix(mix.run, record, entry)


def _add_stages(record: RunRecord, plan: RecipePlan, entries: Sequence[Entry]) -> None:
    """Extend the record of a recipe's last stage to all the stages that ran."""
    results = [
        (stage, result)
        for stage, entry in zip(plan.stages, entries, strict=True)
        if (result := entry.result)["flag"] != "skipped"
    ]
    record["stages"] = [
        {
            "name": stage.name,
            "losses": x["losses"],
            "dev_scores": x["dev_scores"],
            "seconds": x["seconds"],
        }
        for stage, x in results
    ]
    record["training"] = {"layers": plan.layer_count} | {
        f"stage{number}.{name}": value
        for number, (stage, _) in enumerate(results, start=1)
        for name, value in asdict(stage).items()
        if name != "kinds"
    }
    record["losses"] = [loss for stage in record["stages"] for loss in stage["losses"]]
    record["seconds"] = sum(stage["seconds"] for stage in record["stages"])
    record["started"], record["flag"] = results[0][1]["started"], results[-1][1]["flag"]
