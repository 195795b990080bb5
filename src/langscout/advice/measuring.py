"""The predictor values for a request: computed by the registry, or precomputed for XLM-R.

Readers and encoders are imported on use, since the default request needs neither.
"""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TypedDict, cast

from langscout.advice.answer import TextSummary
from langscout.advice.request import Request
from langscout.config.schema import Limits
from langscout.core.defaults import DEFAULT_MODEL
from langscout.core.files import read_json
from langscout.core.languages import get_language_name
from langscout.errors import UserError
from langscout.execution.store import Store
from langscout.predictors.compute import compute_predictors
from langscout.predictors.inputs import EncoderContext, LanguageData, ValueTable
from langscout.predictors.registry import GENETIC, PREDICTORS, Predictor
from langscout.predictors.texts import DEFAULT_LIMITS, TargetText, describe_source, describe_target
from langscout.predictors.trigrams import SAMPLE_SIZE, get_profile, load_profiles

PRECOMPUTED_FILE = Path(__file__).parent / "assets" / f"{DEFAULT_MODEL}.json"
MAX_TEXT_LINES = 20_000  # a longer --text is sampled


class PrecomputedTarget(TypedDict):
    text_key: str
    text: TextSummary
    sources: dict[str, list[float | None]]  # a value for each column, by the source's text key


class PrecomputedTable(TypedDict):
    """The content of `PRECOMPUTED_FILE`."""

    encoder: dict[str, str]  # id and revision
    columns: list[str]  # the predictors that need the encoder
    tasks: dict[str, dict[str, PrecomputedTarget]]  # by task, then by target
    alphabet: str  # the characters that the tokenizer can represent
    unknown_rates: dict[str, float]  # by text key, where not 0


@dataclass(frozen=True)
class Measurements:
    target: LanguageData
    sources: dict[str, LanguageData]
    values: ValueTable
    text: TextSummary


def read_target_text(request: Request, path: Path) -> TargetText:
    """Read the file of `--text`, in any supported format."""
    from langscout.data.unlabelled import read_sentences

    lines = [" ".join(line.split()) for line in read_sentences(path, request.read_options)]
    if not any(map(str.isalpha, "".join(lines))):
        raise UserError(f"--text {path} has no letters. Give sentences in the target language.")
    data = LanguageData(request.target, lambda: lines, max_lines=MAX_TEXT_LINES)
    return TargetText(data, path.name)


def measure_sources(
    request: Request, text: TargetText | None, model: str, method: Predictor, limits: Limits
) -> Measurements:
    """Compute `method`, and every built-in predictor that is cheap or precomputed.

    Args:
        request: The target and the candidates.
        text: Replaces the catalogue's text of the target.
        model: The encoder. It is loaded only if `method` needs it and nothing is precomputed.
        method: The predictor that must be present.
        limits: Caps the texts.

    Raises:
        UserError: `method` needs text, and the target has none.
    """
    workspace = request.workspace
    target, origin = _describe_target(request, text, method, limits)
    sources = {x: describe_source(y, limits, request.target) for x, y in request.sources.items()}
    predictors = [
        x
        for x in PREDICTORS.values()
        if x.family != "fitted" and {*x.inputs} <= {"language_code", "raw_text" if origin else ""}
    ]
    summary = TextSummary(origin=origin, lines=get_profile(target).line_count) if origin else {}
    precomputed: ValueTable = {}
    if is_default_encoder := _is_precomputed_encoder(request, model):
        summary |= {"unknown_rate": _get_unknown_rate(target)} if origin else {}
        row = load_precomputed_table()["tasks"].get(request.task.name, {}).get(request.target)
        if row and row["text_key"] == target.text_key and _has_default_samples(limits):
            precomputed, summary = _select_precomputed_values(row, sources), row["text"]

    # Built-in sources without precomputed values are left without, unless the user named them.
    is_precomputed = (
        method.name in load_precomputed_table()["columns"]
        and bool(precomputed)
        and all(
            name in precomputed or (data.text_key and not request.has_named_sources)
            for name, data in sources.items()
        )
    )
    context = None
    needs_encoder = "encoder" in method.inputs and not is_precomputed
    if needs_encoder or (text and not is_default_encoder):
        context = _create_encoder_context(request, model, limits)
        if origin and "raw_text" in method.inputs:
            summary |= _measure_tokenization(target, context)
    if method.family != "fitted" and method not in predictors and not is_precomputed:
        # One function can compute several predictors.
        predictors += [x for x in PREDICTORS.values() if x.function == method.function] or [method]
        if "parallel_text" in method.inputs:
            _require_equal_lengths([target, *sources.values()])
    values = compute_predictors(predictors, target, sources, context, workspace.root)
    values = {name: precomputed.get(name, {}) | row for name, row in values.items()}
    return Measurements(target, sources, values, summary)


def compute_unknown_rate(lines: Iterable[str], alphabet: str) -> float:
    """Return the share of the printable characters of `lines` that are not in `alphabet`."""
    text = unicodedata.normalize("NFKC", "".join(lines))
    characters, known = [x for x in text if x.isprintable() and x != " "], set(alphabet)
    return sum(x not in known for x in characters) / max(len(characters), 1)


@cache
def load_precomputed_table() -> PrecomputedTable:
    return cast(PrecomputedTable, read_json(PRECOMPUTED_FILE))


def _describe_target(
    request: Request, text: TargetText | None, method: Predictor, limits: Limits
) -> TargetText:
    """Return the target's data, with an empty origin if it has no text."""
    catalogued = describe_target(request.workspace, request.task.name, request.target, limits)
    data = catalogued.data if catalogued else LanguageData(request.target, tuple)
    if text is not None:
        return TargetText(replace(text.data, load_parallel=data.load_parallel), text.origin)
    if catalogued is None and "raw_text" in method.inputs:
        raise UserError(
            f"The catalogue has no text in {get_language_name(request.target)}. Give some with "
            f"--text FILE, or rank by language family with --method {GENETIC}."
        )
    return catalogued or TargetText(data, "")


def _is_precomputed_encoder(request: Request, model: str) -> bool:
    entry = request.params.encoders.get(model)
    identity = {"id": entry.id, "revision": entry.revision} if entry else None
    return identity == load_precomputed_table()["encoder"]


def _has_default_samples(limits: Limits) -> bool:
    fields = "train", "parallel", "nn_rank", "seed"
    return all(getattr(limits, field) == getattr(DEFAULT_LIMITS, field) for field in fields)


def _get_unknown_rate(target: LanguageData) -> float:
    table = load_precomputed_table()
    if target.text_key in load_profiles():
        return table["unknown_rates"].get(target.text_key, 0.0)
    return compute_unknown_rate(target.sample_lines(SAMPLE_SIZE), table["alphabet"])


def _select_precomputed_values(
    row: PrecomputedTarget, sources: Mapping[str, LanguageData]
) -> ValueTable:
    columns = load_precomputed_table()["columns"]
    return {
        name: {column: x for column, x in zip(columns, values, strict=True) if x is not None}
        for name, data in sources.items()
        if (values := row["sources"].get(data.text_key))
    }


def _create_encoder_context(request: Request, model: str, limits: Limits) -> EncoderContext:
    from langscout.advice.similarity import find_encoder

    store = Store(request.workspace.store_directory)
    return EncoderContext(store, find_encoder(request.workspace, model), "auto", limits.nn_rank)


def _measure_tokenization(target: LanguageData, context: EncoderContext) -> TextSummary:
    from langscout.predictors.overlap import create_subwords_job

    return cast(TextSummary, context.get_text_entry(create_subwords_job, target).result)


def _require_equal_lengths(texts: Sequence[LanguageData]) -> None:
    from langscout.data.parallel import require_aligned

    if corpus := {x.language: dict(enumerate(x.parallel)) for x in texts if x.parallel}:
        require_aligned(corpus)
