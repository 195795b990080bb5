"""The arguments of a predictor function."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from langscout.core.types import EncoderSpec, Precision
from langscout.data.sampling import sample_items
from langscout.execution.store import Entry, Job, Store

type SourceValues = Mapping[str, float | None]  # one predictor's values, by source name
type ValueTable = dict[str, dict[str, float]]  # by source name, then by predictor name
type TextJobFactory = Callable[[LanguageData, EncoderContext], Job]


@dataclass(frozen=True, eq=False)
class LanguageData:
    """The unlabelled view of a target or of a source corpus. Text is loaded on first use.

    Attributes:
        language: The ISO 639-3 code, or the user's name for the language.
        load_text: Returns the raw text, one sentence for each item: a source's train split.
        load_parallel: Returns the parallel text, aligned with that of the other languages, or
            an empty sequence.
        corpus: The name of a source's corpus in the catalogue, otherwise an empty string.
        max_lines: Caps `lines`, like `limits.source_text`.
        seed: The seed of every sample of the text, like `limits.seed`.
        text_key: Identifies a text of the built-in catalogue, whose profile is precomputed.
        train_size: Replaces `len(lines)` as a source's number of training sentences.
    """

    language: str
    load_text: Callable[[], Sequence[str]]
    load_parallel: Callable[[], Sequence[str]] = tuple
    corpus: str = ""
    max_lines: int | None = None
    seed: int = 0
    text_key: str = ""
    train_size: int | None = None

    @cached_property
    def _all_lines(self) -> Sequence[str]:
        return self.load_text()

    @cached_property
    def lines(self) -> list[str]:
        """The raw text, capped at `max_lines`."""
        return sample_items(self._all_lines, self.max_lines, self.seed)

    @cached_property
    def parallel(self) -> list[str]:
        """The parallel text. Empty if the language has none."""
        return list(self.load_parallel())

    def get_train_size(self) -> int:
        """Return the number of sentences that a fine-tune on this source would use."""
        return self.train_size or len(self.lines)

    def sample_lines(self, count: int) -> list[str]:
        """Return at most `count` of `lines`."""
        return sample_items(self._all_lines, min(count, self.max_lines or count), self.seed)


class EncoderContext:
    """The encoder and the store of the predictors that declare the input `encoder`.

    Attributes:
        encoder: The pinned encoder.
        precision: The precision of its forward passes.
        nn_rank_lines: How many lines of each language NN-Rank encodes, like `limits.nn_rank`.
        used_keys: The keys of all store entries that were read or built through this context.
    """

    def __init__(
        self, store: Store, encoder: EncoderSpec, precision: Precision, nn_rank_lines: int
    ) -> None:
        self.encoder = encoder
        self.precision: Precision = precision
        self.nn_rank_lines = nn_rank_lines
        self._store = store
        self._entries: dict[str, Entry] = {}
        self._text_entries: dict[tuple[TextJobFactory, LanguageData], Entry] = {}

    @property
    def used_keys(self) -> list[str]:
        return list(self._entries)

    def get_entry(self, job: Job) -> Entry:
        """Return the store entry of `job`. Its files are verified once for each context."""
        key = job.key
        if key not in self._entries:
            self._entries[key], _ = self._store.get_or_build_entry(job)
        return self._entries[key]

    def get_text_entry(self, create_job: TextJobFactory, data: LanguageData) -> Entry:
        """Return the entry of `create_job(data, self)`, hashing the text only on the first call."""
        if (create_job, data) not in self._text_entries:
            self._text_entries[create_job, data] = self.get_entry(create_job(data, self))
        return self._text_entries[create_job, data]
