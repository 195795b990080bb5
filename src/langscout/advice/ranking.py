"""Rank the sources for a target that has no labels."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from langscout.advice import diagnostics
from langscout.advice.answer import LABELS_METHOD, Z_95, Z_TIE, Candidate, Ranking, assign_ranks
from langscout.advice.evidence import load_knowledge
from langscout.advice.measuring import measure_sources, read_target_text
from langscout.advice.request import Request, build_request
from langscout.config.workspace import open_command_workspace
from langscout.core.choices import format_unknown_choice
from langscout.core.defaults import DEFAULT_MODEL
from langscout.core.devices import Device, use_device
from langscout.core.languages import get_language_name
from langscout.data.options import DEFAULT_OPTIONS, ReadOptions
from langscout.errors import UserError
from langscout.predictors import registry
from langscout.predictors.calibration import Slope, standardize_values
from langscout.predictors.inputs import ValueTable
from langscout.predictors.ranker import describe_runs, stack_values
from langscout.predictors.registry import SCOUT, Predictor, list_predictors
from langscout.predictors.scout import (
    CORPUS,
    FEATURES,
    NEIGHBOURS,
    STRENGTH,
    center_values,
    sum_within_matrix,
)
from langscout.predictors.texts import TargetText

LINEAR_SCORE = "linear_score"  # the key in `parts` and in `predictors`
TERM_LABELS = {
    registry.TRIGRAMS: "similar text",
    registry.GENETIC: "family",
    registry.SYNTACTIC: "syntax",
    registry.GEOGRAPHIC: "location",
    registry.SIZE: "training size",
    STRENGTH: "strength",
    NEIGHBOURS: "similar targets",
    CORPUS: "regional corpus",
    LINEAR_SCORE: "your labels",
}
INPUT_LABELS = {"parallel_text": "parallel text", "language_code": "URIEL's data"}


def rank(
    task: str,
    target: str,
    *,
    text: str | Path | None = None,
    model: str = DEFAULT_MODEL,
    sources: Sequence[str] | None = None,
    corpora: Mapping[str, str | Path] | None = None,
    method: str = SCOUT,
    commercial: bool = False,
    read_options: ReadOptions = DEFAULT_OPTIONS,
    device: Device = "auto",
) -> Ranking:
    """Rank the labelled corpora to train on. In a study's directory, its results are evidence.

    Args:
        task: A task's name.
        target: A language's name or code.
        text: A file of raw target text, in place of the catalogue's.
        model: The encoder to be fine-tuned: a name in params.yaml, a Hub id or a directory.
        sources: Restricts the catalogue's candidates to these.
        corpora: Labelled files to add as candidates, by name.
        method: The name of a predictor.
        commercial: Restricts the catalogue's candidates to licences that allow commercial use.
        read_options: How to read `text` and `corpora`.
        device: Where the encoder runs, if `method` needs it.

    Returns:
        The ranking, best first.

    Raises:
        UserError: An argument is invalid, or a file cannot be read.
    """
    request = build_request(
        open_command_workspace(),
        task,
        target,
        sources=sources,
        corpora=corpora,
        read_options=read_options,
        commercial=commercial,
    )
    require_no_target_corpus(request)
    if not corpora and (read_options.label_map or read_options.label_column):
        raise UserError("--label-map and --label-column need --corpus or --labels.")
    if not corpora and text is None and read_options != DEFAULT_OPTIONS:
        raise UserError("--format, --text-column and --sheet need --text, --corpus or --labels.")
    with use_device(device):
        return rank_request(request, text, model, method)


def require_no_target_corpus(request: Request) -> None:
    """Raise `UserError` if one of the user's corpora is in the target's language."""
    for dataset in request.target_corpora.values():
        raise UserError(
            f"--corpus {dataset.origin} is in the target language, so it cannot be a source. "
            "To use its labels, give it with --labels."
        )


def rank_request(
    request: Request,
    text: str | Path | TargetText | None,
    model: str,
    method: str = SCOUT,
    compute_linear_scores: Callable[[], Mapping[str, float]] | None = None,
) -> Ranking:
    """Rank the candidates of `request`.

    Args:
        request: The target and the candidates.
        text: The target's raw text, in place of the catalogue's: a file, or text already read.
        model: The encoder to be fine-tuned.
        method: The name of a predictor.
        compute_linear_scores: Returns each source's linear model's score on target labels, which
            becomes a term of scout. It is called once the other arguments are validated.

    Returns:
        The ranking, best first.
    """
    predictor = _find_predictor(request, method, has_text=text is not None)
    model, task, target = resolve_model_name(request, model), request.task.name, request.target
    user_text = read_target_text(request, Path(text)) if isinstance(text, str | Path) else text
    knowledge = load_knowledge(request.workspace, task, target)
    measured = measure_sources(request, user_text, model, predictor, knowledge.get_limits(model))
    runs = describe_runs(task, model, measured.sources)
    arrays = stack_values(measured.values, [*FEATURES, method])
    terms = knowledge.scout.compute_terms(runs, arrays)
    matrix_values = sum_within_matrix(terms)
    if compute_linear_scores:
        from langscout.predictors.linear_transfer import get_linear_weight

        for name, score in compute_linear_scores().items():
            measured.values[name][LINEAR_SCORE] = score
        [scores] = stack_values(measured.values, [LINEAR_SCORE]).values()
        terms[LINEAR_SCORE] = get_linear_weight(target) * scores
    scout_values = np.sum(list(terms.values()), axis=0)

    values = center_values(scout_values) if method == SCOUT else arrays[method]
    if np.isnan(values).all():
        needs = next((INPUT_LABELS[x] for x in predictor.inputs if x in INPUT_LABELS), "a value")
        raise UserError(
            f"--method {method} needs {needs} for {get_language_name(target)} and for a source. "
            "Omit --method."
        )
    order = np.argsort(-predictor.direction * values, kind="stable")  # NaN sorts last
    similar = knowledge.find_evidence(runs[order[0]], target)
    slope = knowledge.find_slope(method, similar)
    parts = {name: center_values(x) for name, x in terms.items()} if method == SCOUT else {}
    candidates = _build_candidates(request, predictor, order, values, slope, parts, measured.values)

    evidence = next((x for x in similar if method in x.regrets and LINEAR_SCORE not in terms), None)
    score_models = (x.calibration.score_model for x in similar if x.model == model)
    score_model = next(filter(None, score_models), None) if measured.text else None
    warnings = [
        *(diagnostics.check_text_language(measured.target, user_text.origin) if user_text else ()),
        *diagnostics.check_target(request.params, model, target, measured.text),
        *diagnostics.check_signal(candidates, predictor, model, evidence, slope),
    ]
    return Ranking(
        task,
        target,
        model,
        LABELS_METHOD if LINEAR_SCORE in terms else method,
        candidates,
        measured.text,
        evidence.regrets[method] if evidence else None,
        warnings,
        score_model.predict(matrix_values[order[0]], target) if score_model else None,
    )


def resolve_model_name(request: Request, model: str) -> str:
    """Return the name of `model` in params.yaml, or else `model` once it is found to exist."""
    encoders = request.params.encoders
    if model in encoders:
        return model

    from langscout.advice.similarity import find_encoder

    names = (name for name, entry in encoders.items() if Path(entry.id) == Path(model))
    return next(names, None) or find_encoder(request.workspace, model).id


def _find_predictor(request: Request, method: str, has_text: bool) -> Predictor:
    predictors = list_predictors(request.params)
    if method not in predictors:
        raise UserError(format_unknown_choice("method", method, predictors))
    if has_text and "raw_text" not in predictors[method].inputs:
        raise UserError(f"--method {method} does not use raw text. Omit --text, or --method.")
    return predictors[method]


def _build_candidates(
    request: Request,
    predictor: Predictor,
    order: np.ndarray,
    values: np.ndarray,
    slope: Slope | None,
    parts: Mapping[str, np.ndarray],
    table: ValueTable,
) -> list[Candidate]:
    """Return the candidates in `order`. The arrays are indexed like `request.sources`."""
    indices = {name: index for index, name in enumerate(request.sources)}
    gains = values
    if slope and not parts:
        gains = slope.gain * standardize_values(predictor.direction * values)

    def is_tied(first: str, other: str) -> bool:
        pair = [indices[first], indices[other]]
        if (is_missing := np.isnan(values[pair])).any():
            return bool(is_missing.all())
        margin = Z_TIE * slope.error * 2**0.5 if slope else 0
        return bool(abs(gains[pair[0]] - gains[pair[1]]) <= margin)

    names, candidates = list(indices), []
    for name, position in assign_ranks([names[index] for index in order], is_tied).items():
        dataset, index = request.sources[name], indices[name]
        value = None if np.isnan(values[index]) else float(values[index])
        terms = {term: float(x[index]) for term, x in parts.items()}
        expected = low = high = None
        if slope and value is not None:
            expected = float(gains[index])
            low, high = expected - Z_95 * slope.error, expected + Z_95 * slope.error
        candidates.append(
            Candidate(
                name,
                value,
                position,
                expected,
                low,
                high,
                _explain_value(predictor, value, terms),
                terms,
                table[name],
                language=dataset.language,
                corpus=dataset.corpus_label,
                licence=dataset.licence,
            )
        )
    return candidates


def _explain_value(predictor: Predictor, value: float | None, terms: Mapping[str, float]) -> str:
    if value is None:
        return f"no {predictor.name}"
    if not terms:
        return f"{predictor.description}: {value:.5g}"
    largest = sorted(terms.items(), key=lambda term: -abs(term[1]))[:3]
    shown = [f"{TERM_LABELS[name]} {100 * x:+.1f}" for name, x in largest if abs(x) >= 0.0005]
    return ", ".join(shown) or "no term differs from the mean"
