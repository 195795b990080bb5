"""`langscout register`, and serving the registered model."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests
from mlflow.models import Model

from tests.support.studies import find_free_port, is_listening, kill_on_exit, wait_until
from tests.support.tracking import list_runs, open_client

TEXTS = ["Amina aliona gari, leo. Juma alifika Nairobi!", "O\u0323jo\u0301  \U0001f600 Kano", "12"]


@pytest.fixture
def model_directory(tmp_path, encoder_directory):
    """An untrained sentence classifier with a card."""
    import transformers

    encoder, directory = encoder_directory("bert"), tmp_path / "model"
    transformers.AutoModelForSequenceClassification.from_pretrained(
        encoder, id2label={0: "negative", 1: "positive"}
    ).save_pretrained(directory)
    transformers.AutoTokenizer.from_pretrained(encoder).save_pretrained(directory)
    (directory / "README.md").write_text("---\nlanguage: [xho]\n---\n\n# Card\n")
    return directory


@pytest.fixture
def register(workspace, model_directory, langscout, monkeypatch):
    monkeypatch.chdir(workspace.root)
    return lambda name="news.v1": langscout.run_json("register", model_directory, "--name", name)


def test_model_is_stored_as_code_with_a_signature_an_example_and_the_card(workspace, register):
    assert register()["model_uri"] == "models:/news.v1/1"
    assert open_client(workspace.root).get_model_version("news.v1", 1).description == "# Card\n"
    [directory] = workspace.root.glob("mlruns/models/*/artifacts")
    model = Model.load(directory)
    assert model.signature.inputs.to_dict() == [{"type": "string", "required": True}]
    outputs = {column["name"]: column["type"] for column in model.signature.outputs.to_dict()}
    assert outputs == {"text": "string", "label": "string", "score": "double"}
    assert len(model.load_input_example(directory)) == 2
    assert (directory / "artifacts/README.md").is_file()
    assert (directory / "code/langscout/advice/predicting.py").is_file()
    assert not list(directory.rglob("*.pkl"))
    requirements = (directory / "requirements.txt").read_text()
    assert "transformers==" in requirements
    assert "langscout" not in requirements


def test_registering_again_adds_a_version(register):
    assert [register()["version"] for _ in range(2)] == [1, 2]


def test_moved_registry_keeps_its_earlier_versions(workspace, register, tmp_path, monkeypatch):
    register()
    root = workspace.root.rename(tmp_path / "moved")
    monkeypatch.chdir(root)
    register()
    directory = Path.from_uri(open_client(root).get_model_version_download_uri("news.v1", 1))
    assert (directory / "MLmodel").is_file()


@pytest.mark.parametrize("name", ["", "a/b", "a@b"])
def test_register_rejects_invalid_names(langscout, name):
    assert f"got {name!r}" in langscout.run_failing("register", "model", "--name", name)


def test_register_rejects_a_directory_without_a_model(tmp_path, langscout, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "not a model directory" in langscout.run_failing("register", tmp_path, "--name", "model")
    assert not (tmp_path / "mlflow.db").exists()


def test_register_reports_the_cause_of_an_mlflow_failure(model_directory, langscout, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "unknown://store")
    assert "does not support" in langscout.run_failing(
        "register", model_directory, "--name", "model"
    )


@pytest.mark.pipeline
def test_served_model_returns_the_records_of_predict(catalogue, workspace, langscout, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{workspace.root}/mlflow.db")
    monkeypatch.setenv("LANGSCOUT_MIRROR", str(workspace.root))  # nothing may be downloaded
    options = "--task=ner --target=xho --model=tiny --steps=60 --learning-rate=0.01 --out=model"
    langscout("train", *options.split())
    [training_run] = list_runs(open_client(workspace.root))
    assert "source/loss" in training_run.data.metrics
    sample = Path("inputs/sample/parallel/swa.txt").read_text("utf-8").splitlines()[:20]
    texts = [*TEXTS, *sample]
    Path("texts.txt").write_text("\n".join(texts), "utf-8")
    expected = langscout.run_json("predict", "model", "texts.txt")
    assert any(record["entities"] for record in expected)
    model_uri = langscout.run_json("register", "model", "--name", "ner")["model_uri"]
    shutil.rmtree("model")

    port = find_free_port()
    command = f"mlflow models serve --model-uri {model_uri} --env-manager local --port {port}"
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    def post(inputs):
        return requests.post(f"http://127.0.0.1:{port}/invocations", json={"inputs": inputs})

    with kill_on_exit(subprocess.Popen(command.split(), start_new_session=True)) as process:
        wait_until(lambda: is_listening(port) or process.poll() is not None)
        with ThreadPoolExecutor(4) as pool:
            for response in pool.map(post, [texts] * 4):
                assert response.json() == {"predictions": expected}
        assert post([""]).json()["predictions"][0]["words"] == []
        assert post([{"text": "Kano"}]).status_code == 400
