"""The code of a registered MLflow model. MLflow copies this file and executes it on load."""

from pathlib import Path
from threading import Lock
from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

from langscout.advice.predicting import Labeller
from langscout.advice.predictions import PredictionRecord
from langscout.training.export import CONFIG_FILE


class LabellerModel(PythonModel):
    """Maps a list of texts to the records of `langscout predict --json`."""

    def load_context(self, context: Any) -> None:
        self._labeller = Labeller(Path(context.artifacts[CONFIG_FILE]).parent)
        self._lock = Lock()  # the server handles requests in threads, and the engine has state

    def predict(self, model_input: list[str], params: Any = None) -> list[PredictionRecord]:
        with self._lock:
            return self._labeller.label_texts(model_input)


set_model(LabellerModel())
