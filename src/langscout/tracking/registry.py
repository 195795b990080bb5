"""Package a model as code, without pickles, and add it to MLflow's model registry."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import requires, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args, get_origin, get_type_hints, is_typeddict

from langscout.errors import UserError
from langscout.tracking.connection import Connection, connect, get_tracking_uri
from langscout.tracking.failures import describe_failure, redact_uri

MAX_TEXT_LENGTH = 5000  # MLflow's limit for a description
_STUDY_DEPENDENCIES = {"dvc", "great-expectations"}
_SCALAR_TYPES = {str: "string", int: "long", float: "double"}
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n+", re.DOTALL)


@dataclass(frozen=True)
class ModelPackage:
    """The content of an MLflow pyfunc model.

    Attributes:
        code_file: A module that calls `mlflow.models.set_model`.
        files: The model's artifacts, which are stored in one directory and keyed by file name.
        output_fields: The Python type of each field of an output record.
        card: The model card in Markdown, or "".
    """

    code_file: Path
    files: Sequence[Path]
    input_example: list[str]
    output_fields: Mapping[str, Any]
    params: Mapping[str, str]
    card: str


@dataclass(frozen=True)
class RegisteredModel:
    """A version in the model registry. `tracking_uri` contains no credentials."""

    name: str
    version: int
    model_uri: str
    tracking_uri: str


def register_package(package: ModelPackage, name: str, directory: Path) -> RegisteredModel:
    """Log `package` and register it as the next version of the model `name`.

    Args:
        package: The model.
        name: The registered model's name.
        directory: Contains the database, unless `MLFLOW_TRACKING_URI` is set.

    Returns:
        The new version.

    Raises:
        UserError: MLflow failed. The message names the cause.
    """
    uri = get_tracking_uri(directory)
    try:
        connection = connect(uri, directory)
        _create_registered_model(connection, name)
        model_id = _log_model(connection, package, name)
        description = _FRONT_MATTER.sub("", package.card)[:MAX_TEXT_LENGTH]
        model_version = connection.client.create_model_version(
            name, f"models:/{model_id}", description=description or None, model_id=model_id
        )
    except Exception as error:
        raise UserError(f"{name} was not registered. {describe_failure(error, uri)}") from error
    number = int(model_version.version)
    return RegisteredModel(name, number, f"models:/{name}/{number}", redact_uri(uri))


def _create_registered_model(connection: Connection, name: str) -> None:
    from mlflow import MlflowException

    try:
        connection.client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


def _log_model(connection: Connection, package: ModelPackage, name: str) -> str:
    """Upload `package` as a logged model of the experiment, and return its id."""
    client = connection.client
    with TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory, "model")
        _save_model(package, directory)
        model_id = client.create_logged_model(
            connection.experiment_id,
            re.sub(r"[.%\"']", "_", name),  # valid in registered names, but not in logged ones
            params={key: value[:MAX_TEXT_LENGTH] for key, value in package.params.items()},
        ).model_id
        client.log_model_artifacts(model_id, str(directory))
    client.finalize_logged_model(model_id, "READY")
    return str(model_id)


def _save_model(package: ModelPackage, directory: Path) -> None:
    from mlflow.models import Model
    from mlflow.pyfunc import save_model
    from mlflow.types import ColSpec, Schema

    model = Model()
    save_model(
        str(directory),
        mlflow_model=model,
        python_model=package.code_file,
        # langscout is bundled instead of required, because it is not on a package index.
        code_paths=[str(Path(__file__).parents[1])],
        pip_requirements=_list_requirements(),
        artifacts={path.name: str(path) for path in package.files},
        input_example=package.input_example,
    )
    # MLflow derives the input schema from the type hint, but supports no TypedDict output.
    model.signature.outputs = Schema(
        [ColSpec(_convert_type(hint), name) for name, hint in package.output_fields.items()]
    )
    model.save(directory / "MLmodel")


def _convert_type(hint: Any) -> Any:
    """Return the MLflow schema type of a scalar type, a list or a TypedDict."""
    from mlflow.types.schema import Array, Object, Property

    if get_origin(hint) is list:
        return Array(_convert_type(get_args(hint)[0]))
    if is_typeddict(hint):
        return Object([Property(k, _convert_type(v)) for k, v in get_type_hints(hint).items()])
    return _SCALAR_TYPES[hint]


def _list_requirements() -> list[str]:
    """Return langscout's runtime dependencies, pinned to their installed public versions."""
    matches = (
        re.match(r"([\w.-]+)(\[.*?\])?", x) for x in requires("langscout") or () if ";" not in x
    )
    return [
        f"{match[0]}=={version(match[1]).partition('+')[0]}"
        for match in matches
        if match and match[1] not in _STUDY_DEPENDENCIES
    ]
