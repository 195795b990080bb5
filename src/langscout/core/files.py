"""File operations that are safe with hard links into the store and into DVC's cache."""

import json
import shutil
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from langscout.core.hashing import hash_file
from langscout.errors import UserError


def read_json(path: Path) -> Any:
    """Return the parsed content of a JSON file."""
    return json.loads(path.read_bytes())


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    """Replace `path` with `value`, which consists of JSON values and dataclasses, in UTF-8."""
    text = json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False, default=asdict)
    prepare_output_path(path).write_bytes(text.encode() + b"\n")


def prepare_output_path(path: Path) -> Path:
    """Create the parent directories of `path`, unlink any existing file, and return `path`.

    An existing file can be a hard link into a cache, so it must not be written in place.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    return path


def require_empty_directory(path: Path) -> None:
    """Raise `UserError` if `path` exists and is not an empty directory."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UserError(f"{path} already exists. Name a new or an empty directory.")


def verify_checksum(path: Path, sha256: str) -> bool:
    """Return whether the file has the digest `sha256`.

    A corrupt file is made writable: it can be a hard link into DVC's cache, and DVC does not
    verify read-only files there.
    """
    is_valid = hash_file(path) == sha256
    if not is_valid:
        with suppress(OSError):
            path.chmod(0o644)
    return is_valid


def link_file(source: Path, destination: Path) -> None:
    """Replace `destination` with a hard link to `source`, or with a copy if linking fails."""
    try:
        prepare_output_path(destination).hardlink_to(source)
    except OSError:
        shutil.copyfile(source, destination)
