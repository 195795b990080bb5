"""Open the MLflow tracking store and langscout's experiment in it."""

import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langscout.errors import UserError

DATABASE_FILE = "mlflow.db"
ARTIFACT_DIRECTORY = "mlruns"
DEFAULT_EXPERIMENT = "langscout"
_SQLITE_PREFIX = "sqlite:///"
_ENVIRONMENT_DEFAULTS = {
    # With MLflow's defaults, a request to an unreachable server retries for minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
# The columns of MLflow's schema that contain an absolute artifact URI.
_ARTIFACT_URI_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
)


@dataclass(frozen=True)
class Connection:
    """An `mlflow.MlflowClient` and the id of the experiment that runs are written to."""

    client: Any
    experiment_id: str


def get_configured_uri() -> str | None:
    """Return `MLFLOW_TRACKING_URI`, or None if it is unset or empty."""
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def get_tracking_uri(directory: Path) -> str:
    """Return `MLFLOW_TRACKING_URI`, or else the URI of the SQLite database in `directory`."""
    return get_configured_uri() or _SQLITE_PREFIX + (directory / DATABASE_FILE).resolve().as_posix()


def connect(uri: str, directory: Path | None = None) -> Connection:
    """Open a tracking store, and create the experiment if it does not exist.

    Args:
        uri: The tracking URI.
        directory: The study's checkout, if there is one. If `uri` names its database and the
            checkout was copied or moved, the stored artifact URIs are updated.

    Returns:
        The client and the experiment's id.

    Raises:
        UserError: The experiment is deleted. MLflow's exceptions pass through.
    """
    for variable, value in _ENVIRONMENT_DEFAULTS.items():
        os.environ.setdefault(variable, value)
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or DEFAULT_EXPERIMENT
    experiment = client.get_experiment_by_name(name)  # also verifies the database's schema
    database = _get_sqlite_path(uri)
    if database and directory and database == (directory / DATABASE_FILE).resolve():
        _relocate_artifact_uris(database)
    if experiment is None:
        # A server assigns the artifact location. For a database, MLflow's default is under the
        # working directory, which is temporary in `dvc exp run --temp`.
        parent = database.parent if database else directory
        is_server = uri.startswith(("http", "databricks"))
        location = None if is_server or not parent else _get_artifact_uri(parent)
        tags = {"mlflow.experimentKind": "custom_model_development"}
        return Connection(client, client.create_experiment(name, location, tags))
    if experiment.lifecycle_stage == "deleted":
        prefix = "" if get_configured_uri() else f"MLFLOW_TRACKING_URI={uri} "
        raise UserError(
            f"The MLflow experiment {name!r} is deleted. Restore it with `{prefix}mlflow "
            f"experiments restore --experiment-id {experiment.experiment_id}`, or set "
            "MLFLOW_EXPERIMENT_NAME to another name."
        )
    return Connection(client, experiment.experiment_id)


def _get_sqlite_path(uri: str) -> Path | None:
    is_sqlite = uri.startswith(_SQLITE_PREFIX)
    return Path(uri.removeprefix(_SQLITE_PREFIX).partition("?")[0]).resolve() if is_sqlite else None


def _get_artifact_uri(directory: Path) -> str:
    return (directory.resolve() / ARTIFACT_DIRECTORY).as_uri()


def _relocate_artifact_uris(database: Path) -> None:
    """Point URIs under another directory's `mlruns` at the `mlruns` beside `database`.

    MLflow stores absolute URIs and has no API to change them, so this uses SQL.
    """
    current = _get_artifact_uri(database.parent)
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        outdated = connection.execute(
            "SELECT DISTINCT artifact_location FROM experiments "
            "WHERE artifact_location GLOB ? AND artifact_location != ?",
            (f"file://*/{ARTIFACT_DIRECTORY}", current),
        ).fetchall()
        for (previous,) in outdated:
            for table, column in _ARTIFACT_URI_COLUMNS:
                connection.execute(
                    f"UPDATE {table} SET {column} = :current || substr({column}, :length + 1) "
                    f"WHERE substr({column} || '/', 1, :length + 1) = :previous || '/'",
                    {"current": current, "previous": previous, "length": len(previous)},
                )
