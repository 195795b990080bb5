"""The similarity of two texts' character trigram frequencies. It needs no tokenizer.

The package contains the profile of every text in the built-in catalogue, so comparing a text with
them needs no download.
"""

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from langscout.predictors.inputs import LanguageData, SourceValues

PROFILES_FILE = Path(__file__).parent / "assets" / "profiles.npz"
SAMPLE_SIZE = 750  # lines of each text, so that similarity does not grow with corpus size
PROFILE_SIZE = 1000  # the most frequent trigrams that are kept
BUCKET_COUNT = 2**16


@dataclass(frozen=True, eq=False)
class Profile:
    """The `PROFILE_SIZE` most frequent trigrams of a text. A short text has some zero counts."""

    language: str
    line_count: int  # of the whole text
    buckets: np.ndarray  # hashed trigrams, ascending
    counts: np.ndarray


def compute_trigram_similarity(
    target: LanguageData, sources: Mapping[str, LanguageData]
) -> SourceValues:
    """Return the Hellinger affinity of each source's profile with the target's, from 0 to 1."""
    affinities = compute_affinities(get_profile(target), list(map(get_profile, sources.values())))
    return dict(zip(sources, affinities.round(6).tolist(), strict=True))


def compute_affinities(profile: Profile, others: Sequence[Profile]) -> np.ndarray:
    """Return, for each of `others`, the sum over trigrams of the root of the two frequencies."""
    frequencies = np.bincount(profile.buckets, profile.counts, BUCKET_COUNT)
    frequencies /= max(frequencies.sum(), 1)
    buckets, counts = np.stack([x.buckets for x in others]), np.stack([x.counts for x in others])
    totals = counts.sum(axis=1, keepdims=True).clip(1)
    return np.asarray(np.sqrt(frequencies[buckets] * counts / totals).sum(axis=1))


@lru_cache(maxsize=1024)
def get_profile(data: LanguageData) -> Profile:
    """Return the packaged profile of `data` if it is of the same sample, and else build one."""
    has_same_sample = data.seed == 0 and (data.max_lines or SAMPLE_SIZE) >= SAMPLE_SIZE
    packaged = load_profiles().get(data.text_key) if data.text_key and has_same_sample else None
    return packaged or build_profile(data)


def build_profile(data: LanguageData) -> Profile:
    """Count the trigrams of lower-cased runs of letters, each padded with a space on both sides.

    Digits and punctuation are dropped, so a tokenized corpus matches raw text.
    """
    import regex

    text = " ".join(data.sample_lines(SAMPLE_SIZE)).lower()
    trigram_counts: Counter[str] = Counter()
    for word, count in Counter(regex.findall(r"[\p{L}\p{M}]+", text)).items():
        padded = f" {word} "
        for start in range(len(word)):
            trigram_counts[padded[start : start + 3]] += count
    hashes = np.array([zlib.crc32(x.encode()) % BUCKET_COUNT for x in trigram_counts], np.int64)
    counts = np.bincount(hashes, list(trigram_counts.values()), BUCKET_COUNT).astype(np.uint32)
    buckets = np.sort(np.argsort(-counts.astype(np.int64), kind="stable")[:PROFILE_SIZE])
    return Profile(data.language, len(data.lines), buckets.astype(np.uint16), counts[buckets])


@cache
def load_profiles() -> dict[str, Profile]:
    """Return the packaged profiles, by `LanguageData.text_key`."""
    with np.load(PROFILES_FILE) as arrays:
        buckets = arrays["bucket_steps"].cumsum(axis=1, dtype=np.uint16)
        columns = arrays["languages"].tolist(), arrays["line_counts"].tolist(), buckets
        profiles = map(Profile, *columns, arrays["counts"], strict=True)
        return dict(zip(arrays["keys"].tolist(), profiles, strict=True))


def save_profiles(profiles: Mapping[str, Profile]) -> None:
    """Replace the packaged profiles. Buckets are delta-encoded, which compresses better."""
    buckets = np.stack([x.buckets for x in profiles.values()])
    np.savez_compressed(
        PROFILES_FILE,
        keys=list(profiles),
        languages=[x.language for x in profiles.values()],
        line_counts=[x.line_count for x in profiles.values()],
        bucket_steps=np.diff(buckets, prepend=0).astype(np.uint16),
        counts=np.stack([x.counts for x in profiles.values()]).astype(
            np.uint16, casting="same_value"
        ),
    )
    load_profiles.cache_clear()
