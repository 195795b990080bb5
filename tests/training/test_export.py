"""The destinations of an export, and what a failed one leaves behind."""

import errno
import os
from pathlib import Path

import pytest

from langscout.core.entrypoint import Terminated
from langscout.errors import UserError
from langscout.training.export import export_checkpoint, require_writable_destination
from tests.support.inputs import POS
from tests.support.models import save_random_checkpoint

FILES = {"README.md", "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"}


@pytest.fixture(scope="module")
def checkpoint(encoder_directory, tmp_path_factory):
    path = tmp_path_factory.mktemp("run") / "checkpoint.safetensors"
    return save_random_checkpoint(encoder_directory("bert"), POS, path)


def list_names(directory):
    return {path.name for path in directory.iterdir()}


def test_export_creates_missing_directories(checkpoint, tmp_path):
    export_checkpoint(checkpoint, tmp_path / "a" / "model", "card")
    assert list_names(tmp_path / "a") == {"model"}
    assert list_names(tmp_path / "a" / "model") == FILES


def test_export_into_the_working_directory(checkpoint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    export_checkpoint(checkpoint, Path(), "card")
    assert list_names(Path()) == FILES


@pytest.mark.parametrize("target_exists", [True, False])
def test_export_follows_a_symbolic_link(checkpoint, tmp_path, target_exists):
    if target_exists:
        (tmp_path / "target").mkdir()
    (tmp_path / "link").symlink_to("target")
    export_checkpoint(checkpoint, tmp_path / "link", "card")
    assert (tmp_path / "link").is_symlink()
    assert list_names(tmp_path / "target") == FILES


def test_export_never_renames_across_a_mount_point(checkpoint, tmp_path, monkeypatch):
    (mount_point := tmp_path / "mount").mkdir()
    replace = os.replace

    def replace_within_one_file_system(source, destination):
        if (mount_point in Path(source).parents) != (mount_point in Path(destination).parents):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        if Path(destination) == mount_point:
            raise OSError(errno.EBUSY, "Device or resource busy")
        replace(source, destination)

    monkeypatch.setattr(os, "replace", replace_within_one_file_system)
    export_checkpoint(checkpoint, mount_point, "card")
    assert list_names(mount_point) == FILES


def test_export_applies_the_umask_to_every_file(checkpoint, tmp_path):
    previous_umask = os.umask(0o027)
    try:
        export_checkpoint(checkpoint, tmp_path / "model", "card")
    finally:
        os.umask(previous_umask)
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "model").iterdir()} == {0o640}
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), Terminated()])
@pytest.mark.parametrize("name", [".", "model"])
def test_failed_export_leaves_nothing(checkpoint, tmp_path, monkeypatch, error, name):
    replace = os.replace

    def fail_at_the_last_rename(source, destination):
        if Path(destination).name in ("config.json", "model"):
            raise error
        replace(source, destination)

    monkeypatch.setattr(os, "replace", fail_at_the_last_rename)
    with pytest.raises(type(error)):
        export_checkpoint(checkpoint, tmp_path / name)
    assert list_names(tmp_path) == set()


def test_destination_check_creates_nothing(tmp_path):
    require_writable_destination(tmp_path / "a" / "b")
    assert list_names(tmp_path) == set()


@pytest.mark.parametrize(
    ("name", "expected"),
    [(".", "already exists"), ("file/model", "Cannot write"), ("x" * 300, "Cannot write")],
    ids=["not empty", "below a file", "name too long"],
)
def test_destination_check_rejects_unusable_paths(tmp_path, name, expected):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match=expected):
        require_writable_destination(tmp_path / name)
    assert list_names(tmp_path) == {"file"}
