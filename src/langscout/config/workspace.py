"""The directories and settings that a command or a stage works with.

Entry points open a `Workspace` and pass it down. No other code reads the working directory.
"""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from platformdirs import user_cache_path

from langscout.config.schema import PARAMS_FILE, Params, load_params
from langscout.config.template import find_study_root


@dataclass(frozen=True)
class Workspace:
    """A study's root directory, its `params.yaml` and a store.

    Attributes:
        root: Contains `params.yaml`, `inputs/` and the stage outputs.
        store_directory: The root of the store.
        checkout: The user's checkout. It differs from `root` under `dvc exp run --temp`.
    """

    root: Path
    store_directory: Path
    checkout: Path

    @cached_property
    def params(self) -> Params:
        return load_params(self.root / PARAMS_FILE)

    @property
    def download_directory(self) -> Path:
        return self.store_directory / "downloads"


def open_study_workspace() -> Workspace:
    """Return the workspace of the study in the working directory, with the study's store."""
    # DVC sets DVC_ROOT to the user's checkout, also in the copy that --temp and --queue run in.
    checkout = Path(os.environ.get("DVC_ROOT", ".")).resolve()
    store_directory = checkout / Path(os.environ.get("LANGSCOUT_STORE") or ".store").expanduser()
    return Workspace(Path(), store_directory, checkout)


def open_command_workspace() -> Workspace:
    """Return the workspace of a command, with the user's cache directory as its store.

    The root is the working directory if that is a study, and otherwise the packaged template.
    """
    root = find_study_root()
    return Workspace(root, get_cache_directory(), root.resolve())


def get_cache_directory() -> Path:
    """Return `LANGSCOUT_CACHE`, or the platform's cache directory for langscout."""
    override = os.environ.get("LANGSCOUT_CACHE")
    return Path(override).expanduser() if override else user_cache_path("langscout")
