"""Create a study outside the project's checkout."""

import logging
import shutil
import subprocess
from pathlib import Path

from langscout.config.template import get_template_root
from langscout.core.files import require_empty_directory
from langscout.errors import UserError

TEMPLATE_FILES = (
    ".dvc/config",
    ".dvc/.gitignore",
    ".dvcignore",
    ".gitattributes",
    ".gitignore",
    "dvc.yaml",
    "params.yaml",
    "stages/run.py",
    "inputs/checksums.txt",
)
# Such a study has no src/ for DVC to depend on, so `plan` always runs and hashes the package.
_CHECKOUT_DEPENDENCY = "      - src/langscout\n"
_ALWAYS_CHANGED = "    always_changed: true\n"
log = logging.getLogger(__name__)


def create_study(directory: Path) -> None:
    """Copy the study template into `directory`, and commit it, as `dvc exp run` requires.

    Raises:
        UserError: `directory` is not empty, or git is missing or fails.
    """
    require_empty_directory(directory)
    if not shutil.which("git"):
        raise UserError("A study needs git, which is not installed.")
    template = get_template_root()
    for name in TEMPLATE_FILES:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        text = (template / name).read_text("utf-8").replace(_CHECKOUT_DEPENDENCY, _ALWAYS_CHANGED)
        (directory / name).write_bytes(text.encode())
    sample = "inputs/sample"
    shutil.copytree(template / sample, directory / sample, copy_function=shutil.copyfile)
    for command in ["init"], ["add", "."], ["commit", "--message", "Start a langscout study"]:
        process = subprocess.run(["git", *command], cwd=directory, capture_output=True, text=True)
        if process.returncode and command[0] != "commit":
            raise UserError(f"git {command[0]} failed in {directory}: {process.stderr.strip()}")
    if process.returncode:
        log.warning("git could not commit. Set its user.name and user.email, and commit the files.")
