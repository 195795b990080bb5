"""Register a model directory in MLflow's model registry."""

from pathlib import Path
from typing import get_type_hints

from langscout.advice.predicting import Labeller
from langscout.advice.predictions import PredictionRecord
from langscout.errors import UserError
from langscout.tracking.connection import DATABASE_FILE
from langscout.tracking.registry import ModelPackage, RegisteredModel, register_package

CARD_FILE = "README.md"
EXAMPLE_TEXTS = ("Rais wa Kenya alitembelea Kampala jana.", "Ina son zuwa Kano.")


def register(model: str | Path, name: str) -> RegisteredModel:
    """Log a model as an MLflow model, and register it as the next version of `name`.

    The registry is at `MLFLOW_TRACKING_URI`, or else in `mlflow.db` in the working directory.

    Args:
        model: A model directory from `train` or `export`.
        name: The name of the registered model. It is created if it does not exist.

    Returns:
        The registered version, with the URI that `mlflow models serve` takes.

    Raises:
        UserError: `model` cannot be loaded, `name` is invalid, or MLflow failed.
    """
    if not name.strip() or {"/", ":", "@"} & set(name):  # they delimit the parts of a model URI
        raise UserError(f"--name must be non-empty and contain no '/', ':' or '@'; got {name!r}.")
    directory = Path(model)
    labeller = Labeller(directory)
    example_record = labeller.label_texts(EXAMPLE_TEXTS)[0]
    field_types = get_type_hints(PredictionRecord)
    card = directory / CARD_FILE
    package = ModelPackage(
        code_file=Path(__file__).with_name("serving.py"),
        files=[
            path
            for path in sorted(directory.resolve().iterdir())
            if path.is_file() and not path.name.startswith((".", DATABASE_FILE))
        ],
        input_example=list(EXAMPLE_TEXTS),
        output_fields={field: field_types[field] for field in example_record},
        params={"task_kind": labeller.task.kind, "labels": ", ".join(labeller.task.labels)},
        card=card.read_text("utf-8-sig", errors="replace") if card.is_file() else "",
    )
    return register_package(package, name, Path.cwd())
