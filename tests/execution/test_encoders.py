"""Pinning and loading encoders, from directories and from a mock Hub on loopback."""

import json
import shutil
import threading
import time

import huggingface_hub
import pytest
import torch
import transformers
from huggingface_hub import constants

from langscout.core.types import EncoderSpec
from langscout.engine.encoder import Encoder
from langscout.errors import UserError
from langscout.execution.encoders import pin_encoder
from langscout.execution.keys import compute_key, serialize_inputs
from tests.support.encoders import save_byte_level_encoder
from tests.support.hub import MockHub

HUB_ID, COMMIT = "owner/name", "a" * 40
DISCONNECT = 0


@pytest.fixture
def cache_directory(tmp_path):
    return tmp_path / "hub_cache"


@pytest.fixture(autouse=True)
def hub(monkeypatch, cache_directory, encoder_directory):
    """Route every Hub request to a mock. The libraries read HF_ENDPOINT only when imported."""
    server = MockHub(encoder_directory("bert"), COMMIT)
    url_template = server.endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", server.endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url_template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache_directory))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", server.endpoint)
    monkeypatch.setattr(transformers.utils.hub, "_hf_api", None, raising=False)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)  # the delays between retries
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def directory(encoder_directory, tmp_path):
    return shutil.copytree(encoder_directory("bert"), tmp_path / "encoder")


def load_ids_and_weights(name=HUB_ID, revision=COMMIT):
    encoder = Encoder(pin_encoder(str(name), revision), torch.device("cpu"))
    model, _ = encoder.load(transformers.AutoModel)
    return encoder.tokenizer("Bada kimo").input_ids, model.get_input_embeddings().weight.tolist()


def get_load_error(name=HUB_ID, revision=COMMIT):
    with pytest.raises(UserError) as error:
        load_ids_and_weights(name, revision)
    return str(error.value)


def get_modification_times(directory):
    return {path: path.lstat().st_mtime_ns for path in directory.rglob("*")}


def update_json(path, **values):
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


@pytest.mark.parametrize("name", ["bert", "afriberta", "serengeti", "modernbert"])
def test_cached_commit_loads_without_requests_or_writes(
    hub, cache_directory, encoder_directory, name
):
    hub.directory = encoder_directory(name)
    expected = load_ids_and_weights()
    hub.status, hub.requests = DISCONNECT, []
    modification_times = get_modification_times(cache_directory)
    assert load_ids_and_weights() == expected == load_ids_and_weights(hub.directory)
    assert hub.requests == []
    assert get_modification_times(cache_directory) == modification_times


def test_cache_without_records_of_absent_files_loads_without_requests(hub):
    for path in hub.directory.iterdir():  # as `hf download` does
        huggingface_hub.hf_hub_download(HUB_ID, path.name, revision=COMMIT)
    hub.status, hub.requests = DISCONNECT, []
    assert load_ids_and_weights() == load_ids_and_weights(hub.directory)
    assert hub.requests == []


@pytest.mark.parametrize(
    "filename", ["tokenizer.json", "tokenizer_config.json", "model.safetensors"]
)
def test_partial_cache_is_completed_from_the_hub(hub, cache_directory, filename):
    expected = load_ids_and_weights()
    next(cache_directory.glob(f"*/snapshots/{COMMIT}/{filename}")).unlink()
    assert load_ids_and_weights() == expected


def test_branch_is_pinned_to_its_current_commit(hub):
    assert pin_encoder(HUB_ID) == EncoderSpec(HUB_ID, COMMIT)
    hub.commit = "b" * 40
    assert pin_encoder(HUB_ID).revision == "b" * 40


def test_branch_is_pinned_from_the_cache_if_the_hub_is_unreachable(hub):
    expected = load_ids_and_weights(revision="main")
    hub.status, hub.requests = DISCONNECT, []
    assert load_ids_and_weights(revision="main") == expected
    assert len(hub.requests) == 1


def test_moved_branch_is_pinned_from_a_cache_that_cannot_be_written(hub, cache_directory):
    expected = load_ids_and_weights(revision="main")
    hub.commit = "b" * 40
    # Permissions do not stop root, so a file takes the path of the new snapshot directory.
    (next(cache_directory.glob("*/snapshots")) / hub.commit).touch()
    assert load_ids_and_weights(revision="main") == expected


def test_known_encoder_is_pinned_without_requests(hub):
    assert pin_encoder("FacebookAI/xlm-roberta-base", COMMIT).loader_version == 1
    assert hub.requests == []


@pytest.mark.parametrize(
    ("status", "expected"),
    [(401, "HTTP 401.*hf auth login"), (403, "HTTP 403.*hf auth login"), (404, "HTTP 404"),
     (500, "HTTP 500")],
)  # fmt: skip
@pytest.mark.parametrize("is_pinned", [False, True])
def test_http_error_is_not_blamed_on_the_network(hub, status, expected, is_pinned):
    hub.status = status
    with pytest.raises(UserError, match=expected) as error:
        Encoder(EncoderSpec(HUB_ID, COMMIT)) if is_pinned else pin_encoder(HUB_ID)
    assert "network" not in str(error.value)


def test_unreachable_hub_is_blamed_on_the_network(hub):
    hub.status = DISCONNECT
    assert f"{hub.endpoint} is unreachable. Check the network" in get_load_error()


def test_offline_mode_is_named(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "HF_HUB_OFFLINE is set" in get_load_error()


def test_missing_directory_is_not_blamed_on_the_network(hub, tmp_path):
    assert "neither a directory nor a valid Hub id" in get_load_error(tmp_path / "absent")
    assert hub.requests == []


@pytest.mark.parametrize(
    ("filename", "expected"),
    [("config.json", "config.json"), ("model.safetensors", "model.safetensors"),
     ("tokenizer.json", "no tokenizer vocabulary")],
)  # fmt: skip
def test_missing_local_file_is_named(directory, filename, expected):
    (directory / filename).unlink()
    message = get_load_error(directory)
    assert expected in message
    assert "network" not in message


@pytest.mark.parametrize("filename", ["config.json", "tokenizer_config.json", "tokenizer.json"])
@pytest.mark.parametrize("name", ["bert", "modernbert"])
def test_truncated_local_file_is_a_user_error(encoder_directory, tmp_path, name, filename):
    directory = shutil.copytree(encoder_directory(name), tmp_path / "encoder")
    (directory / filename).write_text("{")
    assert "missing or invalid" in get_load_error(directory)


def test_error_keeps_the_whole_message_of_transformers(directory):
    update_json(directory / "config.json", model_type="future-bert")
    with pytest.raises(ValueError, match="\n") as original:
        transformers.AutoConfig.from_pretrained(directory)
    assert str(original.value) in get_load_error(directory)


def test_encoder_with_its_own_code_is_refused(directory):
    auto_map = {"AutoConfig": "custom.Config"}
    update_json(directory / "config.json", model_type="custom", auto_map=auto_map)
    assert "own Python code, which langscout never runs" in get_load_error(directory)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("bert", 1), ("roberta", 1), ("xlm-roberta", 1), ("afriberta", 1), ("electra", 1),
     ("modernbert", 2), ("eurobert", 2)],
)  # fmt: skip
def test_loader_version_marks_the_encoders_that_were_loaded_incorrectly(
    hub, encoder_directory, name, expected
):
    hub.directory = encoder_directory(name)
    assert pin_encoder(str(hub.directory)).loader_version == expected
    assert pin_encoder(HUB_ID).loader_version == expected


def test_byte_level_tokenizer_changes_the_store_key_of_a_bert(tmp_path):
    spec = pin_encoder(str(save_byte_level_encoder(tmp_path / "encoder", "bert")))
    old_key, new_key = (
        compute_key(serialize_inputs({"kind": "finetune", "version": 1, "encoder": encoder}))
        for encoder in (EncoderSpec(spec.id, spec.revision), spec)
    )
    assert old_key != new_key
