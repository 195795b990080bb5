"""Record which studies use which store entries, so that `prune` is safe on a shared store.

Each study has a directory under `references/` in the store. It contains the study's path, and an
empty file for each key that the study has used.
"""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from langscout.core.hashing import hash_value

STUDY_PATH_FILE = "study.txt"


class References:
    """The keys of a store that one study has used.

    Args:
        store_root: The store's directory.
        study_root: The study's checkout.
    """

    def __init__(self, store_root: Path, study_root: Path) -> None:
        self._store_root, study_root = store_root.resolve(), study_root.resolve()
        # A relative path stays valid when a study is moved or copied together with its store.
        self._study_path = (
            os.path.relpath(study_root, self._store_root)
            if self._store_root.is_relative_to(study_root)
            else str(study_root)
        )
        self._directory = self._store_root / "references" / hash_value(self._study_path)[:32]

    def add_key(self, key: str) -> None:
        """Record that the study uses `key`. A read-only store records nothing."""
        with suppress(OSError):
            if not (self._directory / STUDY_PATH_FILE).exists():
                self._directory.mkdir(parents=True, exist_ok=True)
                (self._directory / STUDY_PATH_FILE).write_text(self._study_path, "utf-8")
            (self._directory / key).touch()

    def remove_key(self, key: str) -> None:
        """Record that the study no longer uses `key`."""
        (self._directory / key).unlink(missing_ok=True)

    def contains_key(self, key: str) -> bool:
        """Return whether the study has used `key`."""
        return (self._directory / key).exists()

    def find_other_studies(self) -> dict[str, list[Path]]:
        """Return the paths of the other studies that have used each key."""
        studies = defaultdict(list)
        for path_file in sorted(self._directory.parent.glob(f"*/{STUDY_PATH_FILE}")):
            if path_file.parent != self._directory:
                study_root = (self._store_root / path_file.read_text("utf-8")).resolve()
                for marker in path_file.parent.glob("*-*"):
                    studies[marker.name].append(study_root)
        return dict(studies)
