"""The corpora of params.yaml and of the built-in catalogue, fetched and read without a study.

The readers are imported on use: listing the catalogue must stay fast, for `rank`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from langscout.config.builtin import load_catalogue
from langscout.config.schema import Corpus, Origin, Parallel
from langscout.config.workspace import Workspace
from langscout.core.types import Example, Task
from langscout.data.holdout import select_holdout_split
from langscout.data.options import DEFAULT_OPTIONS, ReadOptions
from langscout.errors import UserError

BUILT_IN_PARALLEL = "sib200"


@dataclass(frozen=True)
class Dataset:
    """One language's labelled data for a task: part of a corpus, or a file of the user's.

    Attributes:
        name: The source's name: `language`, or `LANGUAGE.CORPUS` where that is taken.
        language: The catalogue's code for the language, or the user's name for a file.
        corpus: The corpus's name in the catalogue. Empty for a file.
        origin: The catalogue entry, or the file.
        task: The task that the labels belong to.
        read_options: How to read a file of the user's.
    """

    name: str
    language: str
    corpus: str
    origin: Corpus | Path
    task: Task
    workspace: Workspace = field(repr=False)
    read_options: ReadOptions = DEFAULT_OPTIONS

    @property
    def is_user_file(self) -> bool:
        return isinstance(self.origin, Path)

    @property
    def corpus_label(self) -> str:
        """The corpus's name, or the file's."""
        return self.origin.name if isinstance(self.origin, Path) else self.corpus

    @property
    def credit(self) -> str:
        """The corpus's authors and licence."""
        if isinstance(self.origin, Path):
            return f"{self.origin.name}, licence not stated"
        return self.origin.credit or f"{self.corpus}, licence {self.origin.licence}"

    @property
    def licence(self) -> str:
        return "not stated" if isinstance(self.origin, Path) else self.origin.licence

    @property
    def is_commercial(self) -> bool:
        """Whether the licence is known to allow commercial use."""
        return not isinstance(self.origin, Path) and self.origin.commercial

    @property
    def is_trainable(self) -> bool:
        return isinstance(self.origin, Path) or self.language not in self.origin.targets_only

    @property
    def is_translated(self) -> bool:
        """Whether the corpus labels the sentences of a parallel corpus."""
        return not isinstance(self.origin, Path) and self.origin.translated

    @property
    def train_size(self) -> int:
        """The number of training sentences. Files are read only if the catalogue omits it."""
        declared = isinstance(self.origin, Corpus) and self.origin.get_train_size(self.language)
        return declared or len(self.read(self.task, "train"))

    def get_labels(self, task: Task) -> tuple[str, ...]:
        """Return the labels of `task` that the corpus annotates."""
        return task.labels if isinstance(self.origin, Path) else self.origin.get_labels(task)

    def read(self, task: Task, split: str) -> list[Example]:
        """Return the examples of `split`: train, dev or test.

        A file of the user's, and a corpus with `holdout`, give every tenth sentence to dev.

        Raises:
            UserError: The data cannot be fetched or parsed, or the split is empty.
        """
        from langscout.data.readers import read_labelled

        origin = self.origin
        if isinstance(origin, Path):
            examples = read_labelled(origin, task, options=self.read_options).examples
        else:
            examples = _read_fetched(
                self.workspace,
                origin,
                self.language,
                [origin.get_split_name(split)],
                lambda files: (
                    read_labelled(files[0], task, options=get_corpus_options(origin)).examples
                ),
            )
        if isinstance(origin, Path) or origin.holdout:
            examples = select_holdout_split(examples, split)
        if not examples:
            description = origin if isinstance(origin, Path) else self.name
            raise UserError(f"{description} has too few sentences: its {split} split is empty.")
        return examples

    def read_lines(self, split: str) -> list[str]:
        """Return the sentences of `split` without labels, with a space between words."""
        return [" ".join(example.words) for example in self.read(self.task, split)]


def get_corpus_options(corpus: Corpus) -> ReadOptions:
    """Return the options with which the files of `corpus` are read."""
    return ReadOptions(
        corpus.label_map, "auto", corpus.text_column, corpus.label_column, corpus.sheet
    )


def list_datasets(
    workspace: Workspace,
    task: str,
    user_files: Mapping[str, Path] | None = None,
    read_options: ReadOptions = DEFAULT_OPTIONS,
) -> dict[str, Dataset]:
    """List the datasets of a task, including those with only a test split.

    Args:
        workspace: Provides the catalogue. Synthetic corpora are left out.
        task: The task's name.
        user_files: Labelled files to add, by language code or by any other name.
        read_options: How to read the files in `user_files`.

    Returns:
        The datasets by name, sorted. A language's first trainable corpus has its code as name.
    """
    params = workspace.params
    entries: list[tuple[str, str, Corpus | Path]] = [
        (language, name, corpus)
        for name, corpus in params.corpora.items()
        if corpus.task == task and not corpus.synthetic
        for language in corpus.languages
    ]
    entries += [(language, "", path) for language, path in (user_files or {}).items()]
    entries.sort(key=lambda x: isinstance(x[2], Corpus) and x[0] in x[2].targets_only)
    datasets: dict[str, Dataset] = {}
    definition = params.get_task(task)
    for language, corpus, origin in entries:
        name = f"{language}.{corpus or 'own'}" if language in datasets else language
        datasets[name] = Dataset(
            name, language, corpus, origin, definition, workspace, read_options
        )
    return dict(sorted(datasets.items()))


def list_parallel_corpora(workspace: Workspace) -> list[Parallel]:
    """Return the parallel corpora that are not synthetic, in order of precedence."""
    params = workspace.params
    corpora = [corpus for corpus in params.parallel.values() if not corpus.synthetic]
    if params.catalogue and BUILT_IN_PARALLEL in params.parallel:
        # A study may list fewer of its languages, to fix the study's design.
        corpora.append(_load_built_in_parallel())
    return corpora


@cache
def _load_built_in_parallel() -> Parallel:
    return Parallel(**load_catalogue()["parallel"][BUILT_IN_PARALLEL])


def find_parallel_corpus(workspace: Workspace, language: str) -> Parallel | None:
    """Return the first parallel corpus that contains `language`."""
    return next((x for x in list_parallel_corpora(workspace) if language in x.languages), None)


def read_parallel_text(
    workspace: Workspace, language: str, like: str | None = None
) -> dict[int, str] | None:
    """Return the sentences of `language` by index, or None if it has no parallel text.

    Args:
        workspace: Provides the catalogue and the download cache.
        language: A code in the catalogue.
        like: Read from the corpus of this language, so that the two texts are aligned.
    """
    from langscout.data.parallel import read_parallel

    corpus = find_parallel_corpus(workspace, like or language)
    if corpus is None or language not in corpus.languages:
        return None
    return _read_fetched(
        workspace, corpus, language, corpus.splits, lambda x: read_parallel(x, corpus.indexed)
    )


def _read_fetched[T](
    workspace: Workspace,
    origin: Origin,
    language: str,
    splits: Sequence[str],
    read: Callable[[list[Path]], T],
) -> T:
    from tempfile import TemporaryDirectory

    from langscout.data.locations import FileLocator, fetch_files

    with TemporaryDirectory() as raw_directory:
        locator = FileLocator(workspace.root, Path(raw_directory))
        files = dict.fromkeys(locator.locate(origin, language, split) for split in splits)
        fetch_files(locator.plan, workspace.download_directory, Path(raw_directory))
        return read(list(map(Path, files)))
