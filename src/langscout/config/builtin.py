"""The built-in catalogue of tasks and corpora, and how params.yaml overrides it."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

CATALOGUE_FILE = Path(__file__).parent / "assets" / "catalogue.toml"
CHECKSUMS_FILE = CATALOGUE_FILE.with_name("checksums.txt")
SECTIONS = ("tasks", "corpora", "parallel")
_LOCATION_KEYS = ("url", "files", "dataset", "splits", "text_column", "label_column", "sheet")
# What these keys say about a corpus is no longer known once its location is overridden.
_CONTENT_KEYS = ("train_sizes", "holdout", "translated", "labels", "licence", "commercial")

type Entries = dict[str, Any]  # unvalidated, by name


@cache
def load_catalogue() -> dict[str, Entries]:
    """Return the unvalidated entries of `CATALOGUE_FILE`, by section."""
    catalogue = tomllib.loads(CATALOGUE_FILE.read_text("utf-8"))
    for entry in *catalogue["corpora"].values(), *catalogue["parallel"].values():
        if isinstance(entry["languages"], str):
            entry["languages"] = catalogue[entry["languages"]]
    return catalogue


def merge_catalogue(document: dict[str, Any]) -> dict[str, Any]:
    """Add the built-in tasks and corpora to a parsed params.yaml.

    An entry with a built-in name replaces that entry if it is complete, and otherwise overrides
    it key by key; `null` removes it. A built-in corpus is dropped if its task was redefined
    without the corpus's labels.

    Args:
        document: The content of params.yaml, not yet validated.

    Returns:
        The document with the merged sections, or unchanged if it sets `catalogue: false`.
    """
    overrides = {section: document.get(section) or {} for section in SECTIONS}
    if document.get("catalogue") is False or not all(
        isinstance(x, dict) for x in overrides.values()
    ):
        return document
    catalogue = load_catalogue()
    merged = {
        section: _merge_section(catalogue[section], overrides[section]) for section in SECTIONS
    }
    merged["corpora"] = {
        name: corpus
        for name, corpus in merged["corpora"].items()
        if name in overrides["corpora"] or _fits_task(corpus, merged["tasks"].get(corpus["task"]))
    }
    return document | merged


def _merge_section(built_in: Entries, overrides: Entries) -> Entries:
    """Complete overrides come first, because a language's first corpus gets its name."""
    merged = (
        dict.fromkeys(name for name, entry in overrides.items() if _is_complete(entry)) | built_in
    )
    for name, entry in overrides.items():
        merged[name] = _merge_entry(built_in.get(name, {}), entry)
    return {name: entry for name, entry in merged.items() if entry is not None}


def _is_complete(entry: Any) -> bool:
    """Return whether `entry` defines a task or a corpus without a built-in entry's keys."""
    keys = entry.keys() if isinstance(entry, dict) else set()
    return {"kind", "labels"} <= keys or bool("languages" in keys and keys & {"files", "dataset"})


def _merge_entry(built_in: Entries, overrides: Any) -> Any:
    if not isinstance(overrides, dict):
        return overrides
    content = {key: value for key, value in built_in.items() if key in _CONTENT_KEYS}
    inherited = (
        {} if _is_complete(overrides) else {k: built_in[k] for k in built_in.keys() - content}
    )
    merged = inherited | overrides
    is_same_data = all(merged.get(key) == built_in.get(key) for key in _LOCATION_KEYS)
    return content | merged if is_same_data else merged


def _fits_task(corpus: Entries, task: Any) -> bool:
    original = load_catalogue()["tasks"][corpus["task"]]
    return (
        isinstance(task, dict)
        and task.get("kind") == original["kind"]
        and isinstance(task.get("labels"), list)
        and all(label in task["labels"] for label in corpus.get("labels", original["labels"]))
    )
