"""Rank sources with a few labelled sentences of the target."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from langscout.advice import diagnostics
from langscout.advice.answer import Ranking, TextSummary
from langscout.advice.checkpoints import list_checkpoint_models, rank_checkpoints
from langscout.advice.ranking import rank_request, require_no_target_corpus
from langscout.advice.request import Request, build_request, get_task, is_study
from langscout.config.workspace import open_command_workspace
from langscout.core.defaults import DEFAULT_MODEL
from langscout.core.devices import Device, use_device
from langscout.core.metrics import compute_score
from langscout.core.progress import show_progress
from langscout.core.types import Example
from langscout.data.options import DEFAULT_OPTIONS, ReadOptions
from langscout.data.readers import read_labelled
from langscout.errors import UserError
from langscout.predictors.inputs import LanguageData
from langscout.predictors.linear_transfer import predict_with_linear_model
from langscout.predictors.registry import SCOUT
from langscout.predictors.texts import DEFAULT_LIMITS, TargetText, describe_target

MIN_STEADY_SENTENCES = 24


def rank_by_labels(
    task: str,
    target: str,
    labels: str | Path,
    *,
    model: str | None = None,
    sources: Sequence[str] | None = None,
    text: str | Path | None = None,
    corpora: Mapping[str, str | Path] | None = None,
    commercial: bool = False,
    read_options: ReadOptions = DEFAULT_OPTIONS,
    device: Device = "auto",
) -> Ranking:
    """Rank sources by how well their models label the file `labels`.

    In a study with checkpoints for `task`, those are scored. Elsewhere a linear model is trained
    on each source, and its score is added to scout's value.

    Args:
        task: A task's name.
        target: A language's name or code.
        labels: A file with at least two labelled target sentences.
        model: The encoder. In a study, it may be omitted if only one has checkpoints.
        sources: Restricts the candidates to these.
        text: As in `rank`. Not with checkpoints.
        corpora: As in `rank`. Not with checkpoints.
        commercial: Restricts the candidates to licences that allow commercial use.
        read_options: How to read the files.
        device: Where checkpoints run.

    Returns:
        The ranking, best first.

    Raises:
        UserError: An argument is invalid, or a file cannot be read.
    """
    workspace, path = open_command_workspace(), Path(labels)
    definition = get_task(workspace, task)
    label_map = workspace.params.get_label_map(definition.name, path)
    data = read_labelled(path, definition, label_map, options=read_options)
    if len(data.examples) < 2:
        raise UserError(f"--labels {path} needs at least 2 sentences; got {len(data.examples)}.")

    if is_study(workspace) and list_checkpoint_models(workspace, definition.name):
        if text is not None or corpora:
            raise UserError(
                "In a finished study, --labels scores the checkpoints, and cannot be combined "
                "with --text or --corpus. Omit them, or leave the study's directory."
            )
        with use_device(device):
            ranking = rank_checkpoints(
                workspace, definition.name, target, data.examples, model, sources, commercial
            )
    else:
        request = build_request(
            workspace,
            task,
            target,
            sources=sources,
            corpora=corpora,
            read_options=read_options,
            commercial=commercial,
        )
        require_no_target_corpus(request)
        ranking = _rank_with_linear_models(request, data.examples, path, text, model)

    warnings = [*(f"{path}: {warning}" for warning in data.warnings), *ranking.warnings]
    if len(data.examples) < MIN_STEADY_SENTENCES:
        warnings.append(
            f"There are only {len(data.examples)} sentences. A few dozen give a steadier ranking."
        )
    summary = TextSummary(origin=path.name, lines=len(data.examples))
    return replace(ranking, text=summary, warnings=warnings)


def compute_linear_scores(request: Request, examples: Sequence[Example]) -> dict[str, float]:
    """Return, for each source, the score on `examples` of a linear model trained on it."""
    task, scores = request.task, {}
    sentences, gold = zip(*examples, strict=True)
    with show_progress("Training linear models", "source") as progress:
        for name, dataset in request.sources.items():
            predicted = predict_with_linear_model(task, dataset.read(task, "train"), sentences)
            scores[name] = compute_score(task, gold, predicted)
            progress(len(scores), len(request.sources))
    return scores


def _rank_with_linear_models(
    request: Request,
    examples: Sequence[Example],
    path: Path,
    text: str | Path | None,
    model: str | None,
) -> Ranking:
    """Without any other text of the target, the labelled sentences are its text."""
    words = LanguageData(request.target, lambda: [" ".join(x.words) for x in examples])
    has_text = text or describe_target(
        request.workspace, request.task.name, request.target, DEFAULT_LIMITS
    )
    ranking = rank_request(
        request,
        text if has_text else TargetText(words, path.name),
        model or DEFAULT_MODEL,
        SCOUT,
        lambda: compute_linear_scores(request, examples),
    )
    mismatch = diagnostics.check_text_language(words, path.name) if has_text else ()
    return replace(ranking, warnings=[*mismatch, *ranking.warnings])
