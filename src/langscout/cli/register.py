"""The `register` command."""

import shlex
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from langscout.cli.options import Subparsers, add_command
from langscout.cli.output import print_result


def add_commands(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "register", run_register)
    parser.add_argument("model", type=Path, metavar="DIR", help="from `train` or `export`")
    parser.add_argument("--name", required=True, help="the name in MLflow's model registry")


def run_register(options: Namespace) -> None:
    """Add a model to MLflow's registry, for `mlflow models serve`."""
    from langscout.advice.register import register
    from langscout.tracking.connection import get_configured_uri

    model = register(options.model, options.name)
    command = f"mlflow models serve --model-uri {shlex.quote(model.model_uri)} --env-manager local"
    if not get_configured_uri():
        command = f"MLFLOW_TRACKING_URI={shlex.quote(model.tracking_uri)} {command}"
    summary = f"Registered version {model.version} of {model.name} in {model.tracking_uri}."
    print_result(options, asdict(model), f"{summary} To serve it:\n{command}")
