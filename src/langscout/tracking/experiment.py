"""Identify the DVC experiment that a stage runs in, and the settings that it changes."""

import json
import os
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ruamel.yaml import YAML, YAMLError

from langscout.config.schema import PARAMS_FILE
from langscout.config.workspace import Workspace
from langscout.tracking.failures import redact_uri

# These sections of params.yaml define what can be selected. They are logged only where changed.
_DEFINITION_SECTIONS = {
    "corpora",
    "encoders",
    "format",
    "parallel",
    "predictors",
    "presets",
    "recipes",
    "tasks",
}


@dataclass(frozen=True)
class Experiment:
    """A DVC experiment, or a plain `dvc repro`.

    Attributes:
        name: The experiment's name; empty outside `dvc exp run`.
        baseline_commit: The git commit that the experiment is based on; empty if there is none.
        settings: The settings of `params.yaml`, by dotted key.
        changed_settings: The values that differ from those in `baseline_commit`, by dotted key.
    """

    name: str
    baseline_commit: str
    settings: dict[str, str]
    changed_settings: dict[str, str]


def read_experiment(workspace: Workspace) -> Experiment:
    """Compare `params.yaml` with the baseline commit's, as `dvc exp show` does."""
    revision = os.environ.get("DVC_EXP_BASELINE_REV") or "HEAD"
    current = _parse_settings((workspace.root / PARAMS_FILE).read_bytes())
    commit = _run_git(workspace, "rev-parse", "--verify", revision).decode().strip()
    try:
        baseline = _parse_settings(_run_git(workspace, "show", f"{revision}:./{PARAMS_FILE}"))
    except YAMLError:
        baseline = {}
    changed = {
        key: value
        for key in (current | baseline if baseline else ())
        if (value := current.get(key, "null")) != baseline.get(key, "null")
    }
    settings = {k: v for k, v in current.items() if k.partition(".")[0] not in _DEFINITION_SECTIONS}
    return Experiment(os.environ.get("DVC_EXP_NAME", ""), commit, settings, changed)


def flatten_mapping(values: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yield the leaves of nested mappings with dotted keys."""
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from flatten_mapping(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _parse_settings(content: bytes) -> dict[str, str]:
    return {
        key: redact_uri(value if isinstance(value, str) else json.dumps(value, default=str))
        for key, value in flatten_mapping(YAML(typ="safe").load(content) or {})
    }


def _run_git(workspace: Workspace, *arguments: str) -> bytes:
    """Return git's standard output in the checkout, or nothing if the command fails."""
    command = ["git", *arguments]
    process = subprocess.run(command, cwd=workspace.checkout, capture_output=True, check=False)
    return process.stdout if process.returncode == 0 else b""
