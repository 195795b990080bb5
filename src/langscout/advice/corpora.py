"""List the corpora that `rank` and `train` choose among."""

from dataclasses import dataclass

from langscout.advice.request import get_task
from langscout.config.workspace import open_command_workspace
from langscout.data.catalogue import list_datasets


@dataclass(frozen=True)
class CorpusRow:
    """A candidate source. The field names are the JSON keys of `langscout corpora`."""

    source: str
    language: str
    corpus: str
    task: str
    sentences: int  # for training
    licence: str


def list_corpora(task: str | None = None, *, commercial: bool = False) -> list[CorpusRow]:
    """List the built-in sources, and in a study's directory also the study's own.

    Args:
        task: Restricts the list to this task.
        commercial: Restricts it to licences that allow commercial use.

    Returns:
        One row for each corpus and language that has training data, by task and source.
    """
    workspace = open_command_workspace()
    tasks = sorted(workspace.params.tasks) if task is None else [get_task(workspace, task).name]
    return [
        CorpusRow(x.name, x.language, x.corpus, name, x.train_size, x.licence)
        for name in tasks
        for x in list_datasets(workspace, name).values()
        if x.is_trainable and (x.is_commercial or not commercial)
    ]
