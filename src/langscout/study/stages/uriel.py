"""Compute the five URIEL distances for each pair of languages."""

from langscout.config import paths
from langscout.config.workspace import Workspace
from langscout.core.files import write_json
from langscout.predictors.uriel import compute_distances
from langscout.study.specs import UrielSpec


def run_stage(workspace: Workspace, spec: UrielSpec) -> None:
    """Write `data/uriel.json`."""
    write_json(workspace.root / paths.URIEL, compute_distances(spec.languages))
