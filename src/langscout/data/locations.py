"""Map a corpus's splits to local paths, and fetch the files that are not local."""

from dataclasses import dataclass, field
from pathlib import Path

from langscout.config import paths
from langscout.config.builtin import CHECKSUMS_FILE
from langscout.config.schema import Origin
from langscout.core.hashing import hash_value
from langscout.core.text_files import read_lines
from langscout.data.download import Download, download_all
from langscout.data.hosted import HostedSplit, save_split
from langscout.data.parallel import extract_members
from langscout.errors import UserError


@dataclass(frozen=True)
class FetchPlan:
    """What `fetch_files` must do. Paths are relative to the raw directory."""

    downloads: list[Download] = field(default_factory=list)
    archives: dict[str, list[str]] = field(default_factory=dict)  # the members to extract
    datasets: dict[str, HostedSplit] = field(default_factory=dict)  # by output path


class FileLocator:
    """Resolves splits to paths, and records in `plan` what must be fetched to create them.

    Args:
        root: The study's root directory, which contains `inputs/`.
        raw_directory: Where `fetch_files` will put the files.
    """

    def __init__(self, root: Path = Path(), raw_directory: Path = paths.RAW) -> None:
        self._root, self._raw_directory = root, raw_directory
        self._checksums = _read_checksums(CHECKSUMS_FILE) | _read_checksums(root / paths.CHECKSUMS)
        self.plan = FetchPlan()

    def locate(self, origin: Origin, language: str, split: str) -> str:
        """Return the path of the file of `language` whose `{split}` is `split`."""
        code = origin.languages[language]
        if origin.dataset:
            dataset = resolve_hub_id_or_path(origin.dataset, self._root)
            hosted = HostedSplit(dataset, origin.revision, code, split)
            path = f"datasets/{language}-{hash_value(hosted)[:8]}.parquet"
            self.plan.datasets[path] = hosted
            return (self._raw_directory / path).as_posix()

        name = origin.files.replace("{language}", code).replace("{split}", split)
        if not origin.url:
            return require_input_path(name, self._root)
        remote_name = origin.archive or name
        path = f"{origin.folder}/{remote_name}"
        sha256 = self._checksums.get(path, "")
        if len(sha256) != 64 or not sha256.isalnum():
            raise UserError(f"{paths.CHECKSUMS} needs a line with the SHA-256 of {path}.")
        if all(download.path != path for download in self.plan.downloads):
            url = f"{origin.url.rstrip('/')}/{remote_name}"
            self.plan.downloads.append(Download(url, path, sha256))
        if origin.archive:
            self.plan.archives.setdefault(path, []).append(name)
        return (self._raw_directory / f"{origin.folder}/{name}").as_posix()


def _read_checksums(file: Path) -> dict[str, str]:
    """Parse the output of `sha256sum` into digests by path."""
    fields = (line.strip().partition(" ") for line in (read_lines(file) if file.exists() else ()))
    return {path.lstrip(" *"): sha256.lower() for sha256, _, path in fields}


def resolve_hub_id_or_path(name: str, root: Path = Path()) -> str:
    """Return a Hub id unchanged, and a path as `require_input_path` does."""
    is_path = (root / name).exists() or name.startswith(("/", ".", "~", f"{paths.INPUTS}/"))
    return require_input_path(name, root) if is_path else name


def require_input_path(name: str, root: Path = Path()) -> str:
    """Return `root / name`.

    Raises:
        UserError: The file does not exist, or DVC would not detect a change to it.
    """
    path = Path(name)
    if path.parts[:1] != paths.INPUTS.parts or ".." in path.parts:
        raise UserError(
            f"{name} must be under {paths.INPUTS}/, where DVC sees it change. Copy or link its "
            "files there, and give the path from the study's directory."
        )
    if not (root / path).exists():
        raise UserError(f"{name}: no such file.")
    for parent in path, *path.parents[:-2]:
        if (root / parent).is_symlink() and (root / parent).is_dir():
            raise UserError(
                f"DVC does not follow the directory link {parent}. Link its files instead."
            )
    return (root / path).as_posix()


def fetch_files(plan: FetchPlan, cache_directory: Path, raw_directory: Path) -> None:
    """Download, extract and save the files of `plan` under `raw_directory`."""
    download_all(plan.downloads, cache_directory, raw_directory)
    for archive, members in plan.archives.items():
        extract_members(raw_directory / archive, members, raw_directory / Path(archive).parent)
    for path, split in plan.datasets.items():
        save_split(split, raw_directory / path)
