"""Direction, description and order of predictor names, including names outside the registry."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from langscout.predictors.registry import BASELINES, HEADLINE, PREDICTORS

PAPER_METRICS = tuple(name for name, predictor in PREDICTORS.items() if predictor.in_paper)
DISTANCE_PREFIX = "uriel_"

RANDOM, LARGEST_SOURCE, AVERAGE_SOURCE = BASELINES
_BASELINE_DESCRIPTIONS = {
    RANDOM: "baseline: a source drawn uniformly",
    LARGEST_SOURCE: "baseline: the source with the most training sentences",
    AVERAGE_SOURCE: "baseline: the source with the highest mean score on the other targets",
}


@dataclass(frozen=True)
class PredictorInfo:
    """What the analysis needs to know about a predictor.

    Attributes:
        direction: 1 if a higher value predicts better transfer, otherwise -1.
        description: A noun phrase that defines the value.
    """

    direction: int
    description: str = ""


type DeclaredPredictors = Mapping[str, PredictorInfo]


def get_predictor_info(name: str, declared: DeclaredPredictors) -> PredictorInfo:
    """Look `name` up in `declared`, then in the registry.

    Any other name has direction 1, or -1 if it starts with `DISTANCE_PREFIX`.
    """
    if name in declared:
        return declared[name]
    if predictor := PREDICTORS.get(name):
        return PredictorInfo(predictor.direction, predictor.description)
    return PredictorInfo(-1 if is_uriel_distance(name) else 1, _BASELINE_DESCRIPTIONS.get(name, ""))


def get_directions(names: Iterable[str], declared: DeclaredPredictors) -> list[int]:
    """Return the direction of each predictor in `names`."""
    return [get_predictor_info(name, declared).direction for name in names]


def is_uriel_distance(name: str) -> bool:
    """Return whether `name` is the name of a typological distance."""
    return name.startswith(DISTANCE_PREFIX)


def sort_predictors(names: Iterable[str]) -> list[str]:
    """Return the distinct `names`: the paper's metrics, other predictors, then URIEL distances."""
    index = {name: position for position, name in enumerate(PAPER_METRICS)}
    return sorted(
        set(names), key=lambda name: (index.get(name, len(index)), is_uriel_distance(name), name)
    )


def select_headline_predictor(names: Iterable[str]) -> str | None:
    """Return the predictor that figures show and that others are compared with.

    This is `HEADLINE` if it is in `names`, and otherwise the first in sorted order.
    """
    ordered = sort_predictors(names)
    return HEADLINE if HEADLINE in ordered else next(iter(ordered), None)
