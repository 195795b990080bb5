"""The result of `rank`. The field names are its JSON keys."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypedDict

from langscout.predictors.calibration import ExpectedScore, Regret

LABELS_METHOD = "labels"  # `Ranking.method` with --labels
Z_95 = 1.96
Z_TIE = 0.253  # a lead of fewer standard errors is real with a probability under 60%


class TextSummary(TypedDict, total=False):
    """The text that represented the target. Empty if none was used."""

    origin: str
    lines: int
    unknown_rate: float  # the share of the text that the encoder's tokenizer cannot represent
    subwords_per_word: float


@dataclass(frozen=True)
class Candidate:
    """A ranked source.

    Attributes:
        source: The name that `--sources` accepts.
        value: The method's value. None if it has none for this source.
        rank: Starts at 1. Tied sources share it.
        expected: The expected score above the mean of the candidates, or the score on `--labels`.
        low: The lower limit of a 95% interval around `expected`.
        high: The upper limit.
        because: Explains `value` in words.
        parts: Scout's terms, which sum to `value`.
        predictors: Every predictor value that is known for this source and the target.
        language: The source's language code.
        corpus: Its corpus's name in the catalogue, or the name of the user's file.
        licence: That corpus's licence.
    """

    source: str
    value: float | None
    rank: int
    expected: float | None
    low: float | None
    high: float | None
    because: str
    parts: dict[str, float] = field(default_factory=dict)
    predictors: dict[str, float] = field(default_factory=dict)
    language: str = field(kw_only=True)
    corpus: str = field(kw_only=True)
    licence: str = field(kw_only=True)


@dataclass(frozen=True)
class Ranking:
    """The sources for one target, best first.

    `regret` and `expected_score` are None if no evidence resembles the request. The latter is the
    target's score after one fine-tune on the first source.
    """

    task: str
    target: str
    model: str
    method: str
    ranking: list[Candidate]
    text: TextSummary
    regret: Regret | None
    warnings: list[str]
    expected_score: ExpectedScore | None = None


def assign_ranks(order: Sequence[str], is_tied: Callable[[str, str], bool]) -> dict[str, int]:
    """Return each name's rank. A name shares the rank of its group's first if it ties with it."""
    ranks: dict[str, int] = {}
    group_rank = 0
    for position, name in enumerate(order, start=1):
        if not group_rank or not is_tied(order[group_rank - 1], name):
            group_rank = position
        ranks[name] = group_rank
    return ranks
