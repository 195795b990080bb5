"""Present a study's prepared corpora to the predictors, without their labels."""

from collections.abc import Sequence
from functools import partial

from langscout.config import paths
from langscout.config.schema import Limits
from langscout.config.workspace import Workspace
from langscout.data.prepared import count_split_rows
from langscout.data.sampling import sample_items
from langscout.predictors.inputs import LanguageData
from langscout.study.outputs import load_parallel_text, load_split
from langscout.study.specs import TaskLanguages


class LanguageDataLoader:
    """Creates each `LanguageData` once, since it caches its text.

    Args:
        workspace: The study.
        limits: The caps on the text.
        parallel_languages: The languages that have parallel text.
    """

    def __init__(
        self, workspace: Workspace, limits: Limits, parallel_languages: Sequence[str]
    ) -> None:
        self._workspace, self._limits = workspace, limits
        self._parallel_languages = parallel_languages
        self._cache: dict[tuple[str, str, str], LanguageData] = {}

    def get_sources(self, entry: TaskLanguages, target: str) -> dict[str, LanguageData]:
        """Return the train split of each of the task's sources other than `target`."""
        return {
            language: self._get_data(entry.task.name, language, "train", entry.corpora[language])
            for language in entry.sources
            if language != target
        }

    def get_target(self, entry: TaskLanguages, language: str) -> LanguageData:
        """Return the parallel text of `language`, or else the words of its test split.

        The parallel text is not used for a translated corpus: it can be the sources' training
        text in translation.
        """
        if language in self._parallel_languages and language not in entry.translated:
            return self._get_data("", language, "parallel")
        return self._get_data(entry.task.name, language, "test")

    def _get_data(self, task: str, language: str, split: str, corpus: str = "") -> LanguageData:
        if (task, language, split) not in self._cache:
            max_lines, train_size = getattr(self._limits, split), None
            if split == "train":
                max_lines = self._limits.max_source_lines
                path = self._workspace.root / paths.get_labelled_path(task, language)
                row_count = count_split_rows(path, split)
                train_size = min(row_count, self._limits.train or row_count)
            self._cache[task, language, split] = LanguageData(
                language,
                load_text=partial(self._load_lines, task, language, split),
                load_parallel=partial(self._load_parallel_sample, language),
                corpus=corpus,
                max_lines=max_lines,
                seed=self._limits.seed,
                train_size=train_size,
            )
        return self._cache[task, language, split]

    def _load_lines(self, task: str, language: str, split: str) -> list[str]:
        if split == "parallel":
            return list(load_parallel_text(self._workspace, language).values())
        return [" ".join(x.words) for x in load_split(self._workspace, None, task, language, split)]

    def _load_parallel_sample(self, language: str) -> list[str]:
        if language not in self._parallel_languages:
            return []
        lines = self._load_lines("", language, "parallel")
        return sample_items(lines, self._limits.parallel, self._limits.seed)
