"""The warnings of a ranking."""

from collections.abc import Iterator, Sequence

from langscout.advice.answer import Z_TIE, Candidate, TextSummary
from langscout.config.schema import Params
from langscout.core.defaults import DEFAULT_MODEL
from langscout.core.languages import get_language_name
from langscout.predictors.calibration import Evidence, Slope
from langscout.predictors.inputs import LanguageData
from langscout.predictors.language_check import detect_other_language
from langscout.predictors.pretraining import XLMR_LANGUAGES
from langscout.predictors.registry import RETRIEVAL, Predictor

MIN_LINES = 50
MIN_USABLE_SOURCES = 5
MAX_UNKNOWN_RATE = 0.05
MIN_RETRIEVAL = 0.01


def check_text_language(target: LanguageData, origin: str) -> Iterator[str]:
    """Yield a warning if the user's text, from the file `origin`, is in another language."""
    if other := detect_other_language(target):
        yield (
            f"{origin} looks like {get_language_name(other)} ({other}), not "
            f"{get_language_name(target.language)}. Check the file and --target."
        )


def check_target(params: Params, model: str, target: str, text: TextSummary) -> Iterator[str]:
    """Yield warnings about the target's text, and about the encoder's coverage of it."""
    if (rate := text.get("unknown_rate", 0)) >= MAX_UNKNOWN_RATE:
        yield f"{model} cannot read {rate:.0%} of the target's text. Try another encoder."
    coverage = params.encoders[model].coverage if model in params.encoders else {}
    if not coverage.get(target, model != DEFAULT_MODEL or target in XLMR_LANGUAGES):
        yield f"{model} did not see this language in pretraining, so expect lower scores."
    if (line_count := text.get("lines", MIN_LINES)) < MIN_LINES:
        yield f"The text has only {line_count} lines. A few hundred give a steadier ranking."


def check_signal(
    candidates: Sequence[Candidate],
    method: Predictor,
    model: str,
    evidence: Evidence | None,
    slope: Slope | None,
) -> Iterator[str]:
    """Yield warnings about how far the ranking can be trusted.

    Args:
        candidates: The ranking.
        method: The predictor that ranked them.
        model: The encoder.
        evidence: The source of the quoted regret, if there is one.
        slope: The calibration of `method`, if there is one.
    """
    if missing_count := sum(candidate.value is None for candidate in candidates):
        remedy = " To compute it, name the sources with --sources." * ("encoder" in method.inputs)
        yield f"{missing_count} of the {len(candidates)} sources have no {method.name}.{remedy}"
    regret = evidence.regrets[method.name] if evidence else None
    if evidence and evidence.usable_count < MIN_USABLE_SOURCES:
        yield (
            f"The evidence is thin: only {evidence.usable_count} sources gave a usable model for "
            f"{evidence.task}, so the points and the regret are unreliable."
        )
    retrievals = [x.predictors[RETRIEVAL] for x in candidates if RETRIEVAL in x.predictors]
    if regret and regret.high >= regret.random:
        yield (
            f"The signal may be near chance: with {regret.model}, {method.name} was not clearly "
            "better than a random choice."
        )
    elif slope and candidates[1:] and (candidates[0].expected or 0) < Z_TIE * slope.error * 2**0.5:
        yield "The signal is near chance: no source stands out from the average."
    elif method.family == "embedding" and max(retrievals) < MIN_RETRIEVAL:
        yield f"The signal is near chance: {model} finds under 1% of the translations."
