"""One fine-tune of a study."""

from pathlib import Path
from typing import NamedTuple

from langscout.config import paths
from langscout.core.types import Task


class Run(NamedTuple):
    """A fine-tune, and the languages that it is evaluated on."""

    model: str
    task: Task
    source: str
    seed: int
    targets: list[str]

    @property
    def directory(self) -> Path:
        """The run's directory, relative to a stage's output."""
        return paths.get_run_directory(self.model, self.task.name, self.source, self.seed)

    def __str__(self) -> str:
        return f"{self.model} {self.task.name} {self.source} seed {self.seed}"
