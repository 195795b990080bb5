"""Convert text into windows of subword ids that fit the encoder."""

import threading
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, islice, pairwise
from typing import Any, NamedTuple

MAX_CACHE_SIZE = 2_000_000  # characters


class Window(NamedTuple):
    ids: list[int]
    label_indices: list[int]  # each word's first subword, or [0] for a sentence label


def split_labels(windows: Iterable[Window], labels: Iterable[int]) -> list[list[int]]:
    """Return, for each of `windows`, the next of `labels` for each of its `label_indices`."""
    iterator = iter(labels)
    return [list(islice(iterator, len(window.label_indices))) for window in windows]


class WindowBuilder:
    """Applies NFC, tokenizes each distinct text once, and adds the special tokens.

    Attributes:
        limit: The maximum window length that the encoder supports.
    """

    def __init__(self, tokenizer: Any, limit: int) -> None:
        self.tokenizer = tokenizer
        self.limit = limit
        self._cache: dict[str, list[int]] = {}
        self._cache_size = 0
        self._lock = threading.Lock()  # concurrent fine-tunes share one builder
        probe = tokenizer("a", return_special_tokens_mask=True)
        ids, is_special = probe["input_ids"], probe["special_tokens_mask"]
        self._prefix: list[int] = ids[: is_special.index(0)]
        self._suffix: list[int] = ids[len(ids) - is_special[::-1].index(0) :]

    def tokenize_texts(self, texts: Iterable[str]) -> list[list[int]]:
        """Return each text's subword ids. A text without subwords gets the unknown token."""
        texts = list(texts)
        with self._lock:
            if self._cache_size > MAX_CACHE_SIZE:
                self._cache, self._cache_size = {}, 0
            if uncached := list(set(texts).difference(self._cache)):
                self._cache_size += sum(map(len, uncached))
                normalized = [unicodedata.normalize("NFC", text) for text in uncached]
                encoded = self.tokenizer(normalized, add_special_tokens=False, verbose=False)
                unknown = [self.tokenizer.unk_token_id]
                token_ids = (ids or unknown for ids in encoded.input_ids)
                self._cache.update(zip(uncached, token_ids, strict=True))
            return [self._cache[text] for text in texts]

    def get_content_indices(self, window: Window) -> range:
        """Return the indices of the window's tokens, without the special tokens."""
        return range(len(self._prefix), len(window.ids) - len(self._suffix))

    def build_sentence_windows(self, texts: Iterable[str], max_length: int) -> list[Window]:
        """Return one window for each text, truncated to `max_length`."""
        budget = self._get_token_budget(max_length)
        return [self._build_window(ids[:budget], [0]) for ids in self.tokenize_texts(texts)]

    def split_texts(self, texts: Iterable[str], max_length: int) -> list[list[Window]]:
        """Return, for each text, the fewest windows of near-equal length that cover all of it."""
        budget = self._get_token_budget(max_length)
        windows = []
        for ids in self.tokenize_texts(texts):
            window_count = -(-len(ids) // budget)
            size = -(-len(ids) // window_count)
            starts = range(0, len(ids), size)
            windows.append([self._build_window(ids[start : start + size], [0]) for start in starts])
        return windows

    def build_word_windows(
        self, sentences: Sequence[Sequence[str]], max_length: int
    ) -> list[Window]:
        """Return windows split at word boundaries, with one label index for each word, in order."""
        budget = self._get_token_budget(max_length)
        word_ids = self.tokenize_texts(chain.from_iterable(sentences))
        ids = list(chain.from_iterable(word_ids))
        offsets = list(accumulate(map(len, word_ids), initial=0))  # of each word in `ids`
        windows = []
        for start, end in pairwise(accumulate(map(len, sentences), initial=0)):
            while start < end:
                first, limit = offsets[start], offsets[start] + budget
                # A word that exceeds the budget is truncated, in a window of its own.
                stop = bisect_right(offsets, limit, start + 2, end + 1) - 1
                shift = len(self._prefix) - first
                label_indices = [offset + shift for offset in offsets[start:stop]]
                content = ids[first : min(offsets[stop], limit)]
                windows.append(self._build_window(content, label_indices))
                start = stop
        return windows

    def _build_window(self, ids: list[int], label_indices: list[int]) -> Window:
        return Window(self._prefix + ids + self._suffix, label_indices)

    def _get_token_budget(self, max_length: int) -> int:
        return min(max_length, self.limit) - len(self._prefix) - len(self._suffix)
