"""Download files into a cache, and verify each against its SHA-256."""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname
from uuid import uuid4

from langscout.core.files import link_file, verify_checksum
from langscout.core.hashing import hash_file
from langscout.core.progress import show_progress
from langscout.core.text_files import MAX_FILE_BYTES
from langscout.errors import UserError

MAX_ATTEMPTS = 4
FIRST_RETRY_DELAY_SECONDS = 1  # tripled after each attempt
TIMEOUT_SECONDS = 30
THREAD_COUNT = 4


@dataclass(frozen=True)
class Download:
    url: str
    path: str  # relative to a mirror, and to the output directory
    sha256: str


class _TransferError(Exception):
    """A failed attempt. The message never contains the URL, which may hold a token."""

    def __init__(self, message: str, is_retryable: bool = True) -> None:
        super().__init__(message)
        self.is_retryable = is_retryable


def download_all(
    downloads: Sequence[Download], cache_directory: Path, output_directory: Path
) -> None:
    """Link each file into `output_directory`, from `LANGSCOUT_MIRROR` or from its URL.

    Args:
        downloads: The files.
        cache_directory: Keeps verified files under their SHA-256.
        output_directory: The root of each `Download.path`.

    Raises:
        UserError: A file cannot be fetched, or its checksum differs.
    """
    cache_directory.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(THREAD_COUNT) as pool, show_progress("Downloading", "file") as progress:
        files = pool.map(lambda download: _get_cached_file(download, cache_directory), downloads)
        for count, (download, file) in enumerate(zip(downloads, files, strict=True), start=1):
            link_file(file, output_directory / download.path)
            progress(count, len(downloads))


def _get_cached_file(download: Download, cache_directory: Path) -> Path:
    cached_file = cache_directory / download.sha256
    if cached_file.is_file() and verify_checksum(cached_file, download.sha256):
        return cached_file
    partial_file = cache_directory / f"{uuid4().hex}.part"
    mirror = os.environ.get("LANGSCOUT_MIRROR", "")
    try:
        if mirror and urlsplit(mirror).scheme not in ("http", "https"):
            _copy_from_mirror(mirror, download, partial_file)
        else:
            url = f"{mirror.rstrip('/')}/{quote(download.path)}" if mirror else download.url
            _fetch_with_retries(url, download, partial_file)
        return partial_file.replace(cached_file)
    finally:
        partial_file.unlink(missing_ok=True)


def _copy_from_mirror(mirror: str, download: Download, destination: Path) -> None:
    parts = urlsplit(mirror)
    directory = Path(url2pathname(parts.path) if parts.scheme == "file" else mirror).expanduser()
    file = Path(os.environ.get("DVC_ROOT", ""), directory, download.path)
    if not file.is_file():
        raise UserError(f"LANGSCOUT_MIRROR lacks {download.path}: there is no {file}.")
    shutil.copyfile(file, destination)
    try:
        _require_checksum(destination, download)
    except _TransferError as error:
        raise UserError(f"{file}: {error}.") from error


def _fetch_with_retries(url: str, download: Download, destination: Path) -> None:
    from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

    retrying = Retrying(
        retry=retry_if_exception(lambda e: isinstance(e, _TransferError) and e.is_retryable),
        stop=stop_after_attempt(MAX_ATTEMPTS),
        wait=wait_exponential(multiplier=FIRST_RETRY_DELAY_SECONDS, exp_base=3),
        reraise=True,
    )
    try:
        retrying(_fetch_file, url, download, destination)
    except _TransferError as error:
        raise UserError(
            f"Cannot download {download.path} from {urlsplit(url).hostname}: {error}. Check the "
            "network, or set LANGSCOUT_MIRROR to a directory or a URL that holds the file."
        ) from None


def _fetch_file(url: str, download: Download, destination: Path) -> None:
    import requests

    try:
        with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
            if (status := response.status_code) >= 400:
                raise _TransferError(f"HTTP status {status}", status >= 500 or status in (408, 429))
            with destination.open("wb") as file, show_progress(download.path, "B") as progress:
                for chunk in response.iter_content(2**18):
                    file.write(chunk)
                    progress(file.tell(), int(response.headers.get("Content-Length", 0)))
                    if file.tell() > MAX_FILE_BYTES:
                        raise UserError(f"{download.path} is over {MAX_FILE_BYTES:,} bytes.")
    except requests.RequestException as error:
        raise _TransferError(type(error).__name__) from None
    _require_checksum(destination, download)


def _require_checksum(file: Path, download: Download) -> None:
    if (actual := hash_file(file)) != download.sha256:
        raise _TransferError(
            f"the file is truncated or altered (its SHA-256 is {actual}, not {download.sha256})"
        )
