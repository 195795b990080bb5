"""The Python API: from a target language to a ranking of sources, a model and its labels.

Each name is imported on first use, so that `rank` does not load what `train` needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from langscout.advice.answer import Candidate, Ranking
    from langscout.advice.corpora import list_corpora
    from langscout.advice.labelled import rank_by_labels
    from langscout.advice.predicting import Labeller, predict
    from langscout.advice.ranking import rank
    from langscout.advice.training import train
    from langscout.advice.training_runs import Trained
    from langscout.data.options import ReadOptions

_MODULES = {
    "Candidate": "advice.answer",
    "Labeller": "advice.predicting",
    "Ranking": "advice.answer",
    "ReadOptions": "data.options",
    "Trained": "advice.training_runs",
    "list_corpora": "advice.corpora",
    "predict": "advice.predicting",
    "rank": "advice.ranking",
    "rank_by_labels": "advice.labelled",
    "train": "advice.training",
}
__all__ = [
    "Candidate", "Labeller", "Ranking", "ReadOptions", "Trained", "list_corpora", "predict",
    "rank", "rank_by_labels", "train",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"langscout.{_MODULES[name]}"), name)
