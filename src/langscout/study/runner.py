"""The entry point of the DVC stages."""

from importlib import import_module

from langscout.config.workspace import Workspace, open_study_workspace
from langscout.core.choices import format_unknown_choice
from langscout.core.devices import use_device
from langscout.core.entrypoint import run_command
from langscout.errors import UserError
from langscout.study.specs import SPEC_TYPES, RuntimeSpec

STAGES = ("plan", *SPEC_TYPES)


def main(stage: str) -> int:
    """Run `stage` in the study in the working directory, and return the exit status."""
    return run_command(lambda: run_stage(stage, open_study_workspace()))


def run_stage(stage: str, workspace: Workspace) -> None:
    """Call `run_stage` of the module `langscout.study.stages.STAGE`, with the stage's spec."""
    if stage not in STAGES:
        raise UserError(format_unknown_choice("stage", stage, STAGES))
    module = import_module(f"langscout.study.stages.{stage}")
    if stage == "plan":
        module.run_stage(workspace)
        return
    spec = SPEC_TYPES[stage].read(workspace.root, stage)
    with use_device(RuntimeSpec.read(workspace.root, "runtime").device):
        module.run_stage(workspace, spec)
