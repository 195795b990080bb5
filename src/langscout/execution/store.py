"""A content-addressed store of job results.

An entry is a directory of files with a manifest of their checksums. It is published by one rename,
so it is complete or absent, and it is verified against the manifest on every use. Reading takes no
lock, so a populated store can be read-only.
"""

import errno
import logging
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langscout.core.files import link_file, read_json, verify_checksum, write_json
from langscout.core.hashing import hash_file
from langscout.errors import UserError
from langscout.execution.keys import KEY_PATTERN, compute_key, serialize_inputs
from langscout.execution.references import References

if TYPE_CHECKING:
    from langscout.config.workspace import Workspace

FORMAT = 1
MANIFEST_FILE = "manifest.json"
RESULT_FILE = "result.json"
STAGING_DIRECTORY = "drafts"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """A computation whose result is stored.

    Attributes:
        inputs: Everything that determines the result, including the job's `kind` and the
            `version` of its algorithm.
        build: Writes files into the given directory, and returns the content of `result.json`.
        reads: The files that `build` opens. A Ray worker gets copies at the same relative paths.
    """

    inputs: dict[str, Any]
    build: Callable[[Path], Mapping[str, Any]]
    reads: tuple[Path, ...] = ()

    @cached_property
    def key(self) -> str:
        return compute_key(serialize_inputs(self.inputs))


@dataclass(frozen=True)
class Entry:
    """A job's stored result.

    Attributes:
        path: The entry's directory, in a store or in a stage's output.
        key: The job's key.
        inputs: The job's inputs, as JSON values.
        files: The SHA-256 of each file, by name.
    """

    path: Path
    key: str
    inputs: dict[str, Any]
    files: dict[str, str]

    @property
    def result(self) -> dict[str, Any]:
        return dict(read_json(self.path / RESULT_FILE))

    def link_into(self, directory: Path) -> None:
        """Hard-link the entry's files and manifest into `directory`."""
        for name in [*self.files, MANIFEST_FILE]:
            link_file(self.path / name, directory / name)


def read_entry(directory: Path, verify: bool = True) -> Entry | None:
    """Read an entry from a store or from a stage's output.

    Args:
        directory: The entry's directory.
        verify: Whether to compare the files with their checksums.

    Returns:
        The entry, or None if it is missing or corrupt.

    Raises:
        UserError: The entry has a later format than this version reads.
    """
    try:
        manifest = read_json(directory / MANIFEST_FILE)
        if manifest["format"] > FORMAT:
            raise UserError(
                f"{directory} has store format {manifest['format']}, and this version reads "
                f"format {FORMAT}. Upgrade langscout."
            )
        entry = Entry(directory, manifest["key"], manifest["inputs"], manifest["files"])
        is_valid = (
            entry.key == compute_key(entry.inputs)
            and KEY_PATTERN.fullmatch(entry.key)
            and RESULT_FILE in entry.files
            and all(
                Path(name).name == name and (not verify or verify_checksum(directory / name, sha))
                for name, sha in entry.files.items()
            )
        )
    except FileNotFoundError, ValueError, KeyError, TypeError:
        return None
    return entry if is_valid else None


class Store:
    """Runs each job at most once, across threads, processes and studies.

    Args:
        root: The store's directory. It is created on the first write.
        study_root: The checkout of the study that uses the store, if any. Its use of each entry
            is recorded, so that another study's `prune` keeps the entry.

    Attributes:
        used_keys: The keys that were requested through this object.
    """

    def __init__(self, root: Path, study_root: Path | None = None) -> None:
        self.root = root
        self.used_keys: set[str] = set()
        self._references = References(root, study_root) if study_root else None

    def contains_key(self, key: str) -> bool:
        """Return whether `key` exists, without verifying checksums."""
        return (self.root / key).is_dir()

    def record_use(self, key: str) -> None:
        """Add `key` to `used_keys` and to the study's references."""
        self.used_keys.add(key)
        if self._references:
            self._references.add_key(key)

    def get_or_build_entry(self, job: Job, wait: bool = True) -> tuple[Entry, bool]:
        """Return the job's entry, and build it first if it is missing or corrupt.

        Args:
            job: The job.
            wait: Whether to wait for another process that is building the entry.

        Returns:
            The entry, and whether this call built it.

        Raises:
            TimeoutError: `wait` is false, and another process is building the entry.
        """
        directory = self.root / job.key
        self.record_use(job.key)
        if entry := read_entry(directory):
            return entry, False
        with self._lock_key(job.key, wait):
            if entry := read_entry(directory):
                return entry, False
            if directory.exists():
                log.warning("warning: %s is corrupt, and is being rebuilt.", directory)
            with self._stage_entry(job.key) as staging_directory:
                write_json(staging_directory / RESULT_FILE, job.build(staging_directory))
                files = {path.name: hash_file(path) for path in sorted(staging_directory.iterdir())}
                inputs = serialize_inputs(job.inputs)
                manifest = {"format": FORMAT, "key": job.key, "inputs": inputs, "files": files}
                write_json(staging_directory / MANIFEST_FILE, manifest)
        return Entry(directory, job.key, inputs, files), True

    def get_or_build_entries[T](
        self, jobs: Iterable[tuple[T, Job]]
    ) -> Iterator[tuple[T, Entry, bool]]:
        """Call `get_or_build_entry` for each job. Those locked by another process come last.

        Args:
            jobs: Pairs of a caller-defined tag and a job.

        Yields:
            Each job's tag, its entry, and whether this call built it.
        """
        from filelock import Timeout

        deferred = []
        for tag, job in jobs:
            try:
                yield tag, *self.get_or_build_entry(job, wait=False)
            except Timeout:
                deferred.append((tag, job))
        for tag, job in deferred:
            yield tag, *self.get_or_build_entry(job)

    def import_entries(self, output_directory: Path) -> int:
        """Link the valid entries under a stage's output into the store, as after `dvc pull`.

        Args:
            output_directory: The directory to search.

        Returns:
            The number of entries that the store lacked.
        """
        import_count = 0
        for manifest in sorted(output_directory.rglob(MANIFEST_FILE)):
            unverified = read_entry(manifest.parent, verify=False)
            if unverified and self.contains_key(unverified.key):
                self.record_use(unverified.key)
            elif entry := read_entry(manifest.parent):
                self.record_use(entry.key)
                with self._lock_key(entry.key), self._stage_entry(entry.key) as staging_directory:
                    entry.link_into(staging_directory)
                import_count += 1
            else:
                log.warning("warning: %s fails its checksums, and is ignored.", manifest.parent)
        return import_count

    def remove_directory(self, directory: Path) -> bool:
        """Delete an entry or a staging directory. Return False if another process has locked it."""
        from filelock import Timeout

        try:
            with self._lock_key(directory.name, wait=False):
                shutil.rmtree(directory)
        except Timeout:
            return False
        return True

    @contextmanager
    def _lock_key(self, key: str, wait: bool = True) -> Iterator[None]:
        from filelock import FileLock  # imports asyncio, which a read does not need

        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(self.root / "locks" / key, timeout=-1 if wait else 0))
            except OSError as error:
                if error.errno not in (errno.EACCES, errno.EROFS):
                    raise
                raise UserError(
                    f"Cannot write the entry {key}: {self.root} is read-only. Make it writable, or "
                    "set LANGSCOUT_STORE (for a study) or LANGSCOUT_CACHE (for a command) to a "
                    "writable directory."
                ) from error
            yield

    @contextmanager
    def _stage_entry(self, key: str) -> Iterator[Path]:
        """Yield an empty directory, and rename it to `key` if the block succeeds."""
        staging_directory = self.root / STAGING_DIRECTORY / key
        shutil.rmtree(staging_directory, ignore_errors=True)  # left by a killed process
        staging_directory.mkdir(parents=True)
        try:
            yield staging_directory
            shutil.rmtree(self.root / key, ignore_errors=True)
            staging_directory.rename(self.root / key)
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)


def open_study_store(workspace: Workspace) -> Store:
    """Return the store of a study's `workspace`, which records the entries that the study uses."""
    return Store(workspace.store_directory, workspace.checkout)
