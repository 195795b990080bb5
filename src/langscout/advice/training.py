"""Train a model for a target on the ranked sources, and write a transformers directory."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from langscout.advice.answer import Ranking
from langscout.advice.card import CardFacts, render_model_card
from langscout.advice.ranking import rank_request, require_no_target_corpus
from langscout.advice.request import Request, build_request
from langscout.advice.similarity import find_encoder
from langscout.advice.training_data import (
    read_target_labels,
    read_training_inputs,
    read_user_parallel_text,
)
from langscout.advice.training_options import TrainingOptions
from langscout.advice.training_runs import (
    Trained,
    TrainingRun,
    get_gains,
    run_recipe,
    run_source_recipe,
)
from langscout.config.schema import Mix
from langscout.config.workspace import open_command_workspace
from langscout.core.default_recipes import SOURCE_RECIPE
from langscout.core.defaults import DEFAULT_MODEL
from langscout.core.devices import Device, use_device
from langscout.core.recipes import Recipe, RecipeData, compute_recipe_shares
from langscout.core.types import Task
from langscout.data.options import DEFAULT_OPTIONS, ReadOptions
from langscout.errors import UserError
from langscout.execution.store import Entry, Store
from langscout.predictors.registry import SCOUT, list_predictors
from langscout.tracking.content import StageRecord
from langscout.tracking.training import log_training_run
from langscout.training.baseline import compute_baseline_score
from langscout.training.export import export_checkpoint, require_writable_destination
from langscout.training.recipe_data import ParallelText, build_recipe_data
from langscout.training.recipes import RecipePlan, plan_recipe

log = logging.getLogger(__name__)


def train(
    task: str,
    target: str,
    out: str | Path,
    *,
    text: str | Path | None = None,
    model: str = DEFAULT_MODEL,
    sources: Sequence[str] | None = None,
    corpora: Mapping[str, str | Path] | None = None,
    method: str = SCOUT,
    commercial: bool = False,
    recipe: str | None = None,
    parallel: Mapping[str, str | Path] | None = None,
    labels: str | Path | None = None,
    mix: Mix | None = None,
    steps: int | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    device: Device = "auto",
    read_options: ReadOptions = DEFAULT_OPTIONS,
) -> Trained:
    """Train a model for `target`. No target label is used unless `labels` is given.

    Args:
        task: The task's name.
        target: A language's name or code.
        out: A new or empty directory for the model and its card.
        text: Raw target text, for the ranking and for the stages `adapt` and `self_train`.
        model: The encoder: a name, a Hub id or a directory.
        sources: As in `rank`.
        corpora: As in `rank`.
        method: The predictor whose ranking decides the mix.
        commercial: Use only corpora whose licence allows commercial use.
        recipe: `quick`, `full`, `source`, or a recipe in params.yaml. The default is `source` if
            `mix` or `steps` is given, and otherwise `full` on a GPU and `quick` on a CPU.
        parallel: Line-aligned files by language: the target's, and one for each source.
        labels: A file of labelled target sentences, to train on last.
        mix: The kind of mix of the recipe `source`; by default `affinity`.
        steps: The total number of steps of the label-free stages.
        learning_rate: The peak rate of every stage. Setting it disables retries.
        seed: Seeds the head, the data order and dropout.
        device: Where to train.
        read_options: How to read `text`, `corpora`, `parallel` and `labels`.

    Returns:
        A summary of the run.

    Raises:
        UserError: If an argument or a file is invalid, or training diverges.
    """
    options = TrainingOptions(recipe, mix, steps, learning_rate, seed)
    require_writable_destination(Path(out))
    workspace = open_command_workspace()
    request = build_request(
        workspace,
        task,
        target,
        sources=sources,
        corpora=corpora,
        commercial=commercial,
        read_options=read_options,
    )
    require_no_target_corpus(request)
    if read_options != DEFAULT_OPTIONS and not (text or corpora or labels or parallel):
        raise UserError(
            "The options for reading files need --text, --corpus, --labels or --parallel."
        )
    labelled = read_target_labels(request, Path(labels), read_options) if labels else []
    parallel_files = {name: Path(path) for name, path in (parallel or {}).items()}
    parallel_texts = read_user_parallel_text(request, parallel_files, read_options)
    text_file = None if text is None else Path(text)

    with use_device(device):
        name = options.get_recipe_name()
        settings = options.build_recipe(workspace.params, name, request.task, bool(labelled))
        ranking_text = _get_ranking_text(request, text_file, settings, method)
        ranking = rank_request(request, ranking_text, model, method)
        for warning in ranking.warnings:
            log.warning("warning: %s", warning)
        encoder, store = find_encoder(workspace, model), Store(workspace.store_directory)
        can_retry, origins = learning_rate is None, {"labels": Path(labels or "").name}
        shares = _select_shares(request, settings, name, ranking, parallel_texts)
        if name == SOURCE_RECIPE:
            data = RecipeData((), labelled=labelled)
            plan = RecipePlan(encoder, request.task, settings.stages, None, data, seed, can_retry)
            run = run_source_recipe(store, request, ranking, options, plan)
        else:
            file_names = [path.name for path in parallel_files.values()]
            inputs = read_training_inputs(
                request, text_file, parallel_texts, file_names, commercial, read_options
            )
            origins |= {"text": inputs.text_origin, "parallel": inputs.parallel_origin}
            data = build_recipe_data(settings, request.task, shares, inputs.reader, inputs.target)
            plan = plan_recipe(
                settings, encoder, request.task, replace(data, labelled=labelled), seed
            )
            run = run_recipe(store, name, shares, replace(plan, can_retry=can_retry))

        trained = _summarize_run(str(out), name, request.task, run, ranking.warnings)
        facts = CardFacts(request, encoder, plan.layer_count, seed, run, ranking, origins)
        _export_model(run.entries[-1], Path(out), render_model_card(facts, trained))
    _report_result(request, model, seed, run, trained)
    return trained


def _get_ranking_text(
    request: Request, text: Path | None, recipe: Recipe, method: str
) -> Path | None:
    """Return `text`, unless only the recipe reads it. The ranking rejects text that it ignores."""
    predictor = list_predictors(request.params).get(method)
    is_trained_on = any(stage.name in ("adapt", "self_train") for stage in recipe.stages)
    return None if predictor and "raw_text" not in predictor.inputs and is_trained_on else text


def _select_shares(
    request: Request,
    recipe: Recipe,
    name: str,
    ranking: Ranking,
    parallel: Mapping[str, ParallelText],
) -> dict[str, float]:
    """Return the recipe's shares, and reject `--parallel` if the recipe cannot use it."""
    shares = compute_recipe_shares(recipe, get_gains(ranking), request.task.kind)
    if parallel and all(stage.name != "project" for stage in recipe.stages):
        raise UserError(
            f"--parallel is for the stage project, which the recipe {name} does not run for "
            f"{request.task.name}. Remove --parallel, or pass the target's file with --text."
        )
    languages = {request.target, *(request.sources[source].language for source in shares)}
    if unused := sorted(parallel.keys() - languages):
        raise UserError(
            f"--parallel names {', '.join(unused)}, which the ranking leaves out of the mix "
            f"({', '.join(shares)}). Select the sources with --sources."
        )
    return shares


def _summarize_run(
    out: str, recipe: str, task: Task, run: TrainingRun, ranking_warnings: Sequence[str]
) -> Trained:
    pairs = [
        (stage.name, entry.result)
        for stage, entry in zip(run.stages, run.entries, strict=True)
        if entry.result["flag"] != "skipped"
    ]
    for name, result in pairs:
        if result["flag"] == "nan_loss":
            raise UserError(f"The stage {name} diverged. Lower --learning-rate.")
    last = next(result for _, result in reversed(pairs) if result["dev_scores"])
    warnings, score = list(ranking_warnings), last["dev_scores"][last["best_epoch"] - 1]
    held_out_score = pairs[-1][1].get("held_out_score")
    baseline = compute_baseline_score(task, run.dev)
    if last["flag"] or (score <= baseline and not held_out_score):
        symptom = (
            "it predicts one label for everything"
            if last["flag"]
            else f"it scores {score:.2f} on the sources, and guessing scores {baseline:.2f}"
        )
        warnings.append(f"The model has not learnt the task: {symptom}. Raise --steps.")
        log.warning("warning: %s", warnings[-1])
    step_count = sum(len(result["losses"]) for _, result in pairs)
    names: list[str] = [name for name, _ in pairs]
    return Trained(out, run.shares, step_count, score, warnings, recipe, names, held_out_score)


def _export_model(entry: Entry, out: Path, card: str) -> None:
    try:
        export_checkpoint(entry.path, out, card)
    except BaseException:
        log.warning(
            "The trained model is kept in %s. Repeat the command, with any --out, to export it "
            "without training again.",
            entry.path,
        )
        raise


def _report_result(
    request: Request, model: str, seed: int, run: TrainingRun, trained: Trained
) -> None:
    metrics = {"dev_score": trained.dev_score}
    log.info("Trained %d steps. Dev score on the sources: %.3f.", trained.steps, trained.dev_score)
    if held_out := trained.held_out_score:
        metrics["held_out_score"] = held_out["value"]
        log.info(
            "Score on {sentences} held-out target sentences: {value:.3f} "
            "(95% interval {low:.3f} to {high:.3f}).".format(**held_out)
        )
    params = {"task": request.task.name, "target": request.target, "model": model, "seed": seed}
    params |= {"recipe": trained.recipe, "shares": trained.shares}
    stages = [
        StageRecord(stage.name, result["losses"], result["dev_scores"], result["seconds"])
        for stage, result in zip(run.stages, (entry.result for entry in run.entries), strict=True)
    ]
    name = f"train {request.task.name} {request.target} {trained.recipe}"
    log_training_run(name, params, stages, Path(trained.out, "README.md"), metrics)
