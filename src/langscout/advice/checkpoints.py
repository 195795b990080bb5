"""Rank a study's checkpoints by their scores on labelled sentences of the target."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from langscout.advice.answer import LABELS_METHOD, Z_95, Z_TIE, Candidate, Ranking, assign_ranks
from langscout.config import paths
from langscout.config.schema import Corpus, Params
from langscout.config.workspace import Workspace
from langscout.core.choices import format_unknown_choice
from langscout.core.files import read_json
from langscout.core.languages import identify_language
from langscout.core.metrics import compute_score
from langscout.core.progress import show_progress
from langscout.core.types import EncoderSpec, Example, parse_task
from langscout.errors import UserError
from langscout.execution.store import Store, read_entry
from langscout.predictors.calibration import ExpectedScore
from langscout.training.export import verify_encoder
from langscout.training.jobs import PREDICTIONS_FILE, create_evaluation_job

JACKKNIFE_GROUP_COUNT = 20


def list_checkpoint_models(workspace: Workspace, task: str) -> list[str]:
    """Return the encoders that the workspace has checkpoints of for `task`."""
    return sorted(x.name for x in (workspace.root / paths.MODELS).glob("*") if (x / task).is_dir())


def rank_checkpoints(
    workspace: Workspace,
    task: str,
    target: str,
    examples: Sequence[Example],
    model: str | None,
    sources: Sequence[str] | None,
    commercial: bool,
) -> Ranking:
    """Rank by the mean score over seeds on `examples`. Arguments are as in `rank_by_labels`."""
    models = list_checkpoint_models(workspace, task)
    if model is None and len(models) > 1:
        raise UserError(f"This study has several encoders. Give --model {' or '.join(models)}.")
    if (model := model or models[0]) not in models:
        raise UserError(f"In this study, {format_unknown_choice('model', model, models)}")
    directory = workspace.root / paths.MODELS / model / task
    available = sorted(x.name for x in directory.iterdir() if x.is_dir())
    code = identify_language(target, available)
    names = [identify_language(x, available) for x in sources or available]
    if unknown := [name for name in names if name not in available]:
        raise UserError(f"In this study, {format_unknown_choice('source', unknown[0], available)}")
    corpora = {x: _find_corpus(workspace.params, task, x) for x in names if x != code}
    if commercial:
        corpora = {x: pair for x, pair in corpora.items() if pair[1] and pair[1].commercial}
    if not (runs := [(x, run) for x in corpora for run in sorted((directory / x).glob("seed*"))]):
        condition = " that --commercial allows" if commercial else ""
        raise UserError(f"There is no source for {task}{condition} other than the target itself.")

    by_seed = defaultdict(list)
    with show_progress("Scoring", "checkpoint") as progress:
        for count, (source, run) in enumerate(runs, start=1):
            by_seed[source].append(_compute_jackknife_scores(workspace, run, examples))
            progress(count, len(runs))
    scores = {source: np.mean(rows, axis=0) for source, rows in by_seed.items()}

    def is_tied(first: str, other: str) -> bool:
        lead = scores[first] - scores[other]
        return bool(lead[0] <= Z_TIE * _compute_standard_error(lead))

    candidates = []
    order = sorted(scores, key=lambda source: (-scores[source][0], source))
    for source, rank in assign_ranks(order, is_tied).items():
        value, margin = float(scores[source][0]), Z_95 * _compute_standard_error(scores[source])
        corpus_name, corpus = corpora[source]
        candidates.append(
            Candidate(
                source,
                value,
                rank,
                value,
                max(value - margin, 0.0),
                min(value + margin, 1.0),
                f"scored on {len(examples)} sentences",
                language=source,
                corpus=corpus_name,
                licence=corpus.licence if corpus else "not stated",
            )
        )
    warnings = []
    if len(candidates) > 1 and candidates[-1].rank == 1:
        warnings.append("The signal is near chance: these sentences tell no source from another.")
    first = candidates[0]
    score = ExpectedScore(first.expected or 0, first.low or 0, first.high or 0)
    return Ranking(task, code, model, LABELS_METHOD, candidates, {}, None, warnings, score)


def _find_corpus(params: Params, task: str, language: str) -> tuple[str, Corpus | None]:
    """Return the name and the entry of the corpus that the current preset trains on."""
    preset = params.presets.get(params.preset)
    for name in preset.corpora if preset else ():
        corpus = params.corpora.get(name)
        if corpus and corpus.task == task and language in corpus.languages:
            return name, corpus
    return "an earlier preset's corpus", None


def _compute_jackknife_scores(
    workspace: Workspace, run_directory: Path, examples: Sequence[Example]
) -> list[float]:
    """Return a checkpoint's score on all of `examples`, and then without each group of them."""
    if (trained := read_entry(run_directory)) is None:
        raise UserError(f"{run_directory} is damaged. Run `dvc pull` or `dvc repro`.")
    encoder, task = EncoderSpec(**trained.inputs["encoder"]), parse_task(trained.inputs)
    verify_encoder(encoder)
    job = create_evaluation_job(encoder, task, trained, examples)
    entry, _ = Store(workspace.store_directory).get_or_build_entry(job)
    predicted = read_json(entry.path / PREDICTIONS_FILE)
    group_count = min(JACKKNIFE_GROUP_COUNT, len(examples))
    scores = []
    for excluded_group in range(-1, group_count):
        indices = [i for i in range(len(examples)) if i % group_count != excluded_group]
        gold = [examples[i].labels for i in indices]
        scores.append(compute_score(task, gold, [predicted[i] for i in indices]))
    return scores


def _compute_standard_error(jackknife_scores: np.ndarray) -> float:
    return float(jackknife_scores[1:].std() * (len(jackknife_scores) - 2) ** 0.5)
