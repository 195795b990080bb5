"""Rebuild the numbers that `langscout rank` ships with. Run it in the repository's root.

python scripts/precompute.py profiles               after a change to the built-in catalogue
python scripts/precompute.py evidence [RESULTS]     refit scout, after `profiles` or a new result
python scripts/precompute.py values [PREDICTOR...]  recompute the predictors that need XLM-R
"""

import sys
from argparse import ArgumentParser, Namespace, RawTextHelpFormatter
from pathlib import Path

from langscout.advice.precompute import rebuild_evidence, rebuild_profiles, rebuild_values
from langscout.config.workspace import open_command_workspace
from langscout.core.entrypoint import run_command


def rebuild(options: Namespace) -> None:
    workspace = open_command_workspace()
    if options.command == "profiles":
        rebuild_profiles(workspace)
    elif options.command == "evidence":
        rebuild_evidence(workspace, options.results)
    else:
        rebuild_values(workspace, options.predictors)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__, formatter_class=RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("profiles")
    commands.add_parser("evidence").add_argument("results", nargs="?", type=Path, default="results")
    commands.add_parser("values").add_argument("predictors", nargs="*")
    options = parser.parse_args()
    sys.exit(run_command(lambda: rebuild(options)))
