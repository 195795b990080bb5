"""The registry of predictors. No other module lists their names.

A predictor is a function `(target, sources) -> {source name: value}` over the records in
`langscout.predictors.inputs`. It receives an `EncoderContext` as a third argument if its `inputs`
contain `encoder`. Functions are imported on use, so importing this module is cheap.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from langscout.config.schema import Params, PredictorInput
from langscout.errors import UserError

# `embedding` and `uriel` predictors are computed for all pairs at once by the stages `similarity`
# and `uriel`. `text` predictors are computed for each target by the stage `affinity`.
type Family = Literal["embedding", "text", "fitted", "uriel"]


@dataclass(frozen=True)
class Predictor:
    """A registry entry.

    Attributes:
        name: The name in tables, in MLflow and in `rank --method`.
        function: `MODULE:FUNCTION` within `langscout.predictors`, or `inputs/FILE.py:FUNCTION`.
        description: A noun phrase that defines the value.
        inputs: What the function reads.
        family: Selects the stage that computes the predictor.
        direction: 1 if a higher value predicts better transfer, -1 for a distance.
        version: Incremented whenever the function's values change.
        in_paper: Whether this is one of the paper's five embedding metrics.
    """

    name: str
    function: str
    description: str
    inputs: tuple[PredictorInput, ...] = ("raw_text",)
    family: Family = "text"
    direction: int = 1
    version: int = 1
    in_paper: bool = False

    @property
    def is_custom(self) -> bool:
        """Whether the function is in a file of the user's."""
        return self.function.rpartition(":")[0].endswith(".py")


def _define_embedding_metric(name: str, description: str, in_paper: bool = True) -> Predictor:
    function = "embedding:compute_embedding_metrics"
    inputs: tuple[PredictorInput, ...] = ("parallel_text", "encoder")
    return Predictor(name, function, description, inputs, "embedding", in_paper=in_paper)


def _define_distance(kind: str) -> Predictor:
    function, description = "distances:compute_uriel_distances", f"URIEL's {kind} distance"
    return Predictor(f"uriel_{kind}", function, description, ("language_code",), "uriel", -1)


# Predictors that other modules use for a particular purpose.
SCOUT = "scout"  # the default of `rank`
HEADLINE = "cosine_gap"  # the paper's recommendation
RETRIEVAL = "p_at_1"  # shows whether the encoder aligns two languages at all
VOTES = "nn_rank"  # its values are shares, which weight a mix
SIZE = "train_size"
GENETIC = "uriel_genetic"
CKA = "cka"
TRIGRAMS = "trigram_similarity"
SYNTACTIC = "uriel_syntactic"
GEOGRAPHIC = "uriel_geographic"
OVERLAP = "subword_overlap"
BIGRAMS = "bigram_overlap"
BASELINES = ("random", "largest_source", "average_source")  # the report's; reserved names

_ENCODED: tuple[PredictorInput, ...] = ("raw_text", "encoder")
_BUILT_IN = (
    _define_embedding_metric("cosine_mean", "mean cosine of translations"),
    _define_embedding_metric(HEADLINE, "mean cosine of translations minus that of all pairs"),
    _define_embedding_metric(RETRIEVAL, "share of sentences nearest to their translation"),
    _define_embedding_metric("csls", "mean CSLS of translations"),
    _define_embedding_metric(CKA, "linear CKA of the two languages' embeddings"),
    _define_embedding_metric("mexa", "share of mutually nearest translations", in_paper=False),
    Predictor(VOTES, "nn_rank:compute_nn_rank", "share of the nearest subword vectors", _ENCODED),
    Predictor(
        OVERLAP, "overlap:compute_subword_overlap", "share of the target's subwords", _ENCODED
    ),
    Predictor(
        BIGRAMS, "overlap:compute_bigram_overlap", "share of the target's subword pairs", _ENCODED
    ),
    Predictor(
        TRIGRAMS, "trigrams:compute_trigram_similarity", "affinity of character trigram frequencies"
    ),
    Predictor(SIZE, "overlap:get_train_sizes", "number of training sentences", ()),
    Predictor(
        SCOUT, "", "fitted gain over the mean source", ("raw_text", "language_code"), "fitted"
    ),
    *map(_define_distance, ("genetic", "syntactic", "phonological", "inventory", "geographic")),
)
PREDICTORS: Mapping[str, Predictor] = {predictor.name: predictor for predictor in _BUILT_IN}


def list_predictors(params: Params) -> dict[str, Predictor]:
    """Return the built-in predictors, followed by those under `predictors` in `params`, by name.

    Raises:
        UserError: A key of `params.predictors` is the name of a built-in predictor.
    """
    predictors = dict(PREDICTORS)
    for name, entry in params.predictors.items():
        if name in PREDICTORS or name in BASELINES:
            raise UserError(f"params.yaml: predictors.{name} is a built-in name. Rename it.")
        predictors[name] = Predictor(
            name,
            entry.function,
            entry.description or f"value of {entry.function}",
            tuple(entry.inputs),
            direction=1 if entry.direction == "higher" else -1,
        )
    return predictors
