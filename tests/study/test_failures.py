"""How the stages fail."""

import json
import resource

import pytest

from langscout.errors import UserError
from langscout.study.runner import main


@pytest.mark.parametrize(("learning_rate", "flag"), [(1e30, "nan_loss"), (3, "collapsed")])
def test_failed_finetune_is_flagged(pos_study, learning_rate, flag):
    pos_study.set_params(training={"learning_rate": learning_rate})
    pos_study.run_stages("report")
    assert flag in set(pos_study.read_table("reports/scores.csv").flag)
    assert f"(seed 0, {flag})" in (pos_study.path / "reports/index.html").read_text()


@pytest.mark.parametrize("corrupt", [lambda path: path.unlink(), lambda path: path.write_text("x")])
def test_other_encoders_train_when_one_cannot_be_loaded(pos_study, encoder_directory, corrupt):
    encoders = {"broken": encoder_directory("bert"), "valid": encoder_directory("distilbert")}
    pos_study.use_encoders(encoders)
    corrupt(pos_study.path / "inputs/broken/model.safetensors")
    pos_study.run_stages("prepare")
    with pytest.raises(UserError, match="broken: "):
        pos_study.run_stages("finetune", since="finetune")
    assert len(pos_study.get_finetune_times()) == 3


def test_custom_code_of_an_encoder_is_not_executed(pos_study):
    directory, marker = pos_study.path / "inputs/tiny", pos_study.path / "executed"
    (directory / "custom.py").write_text(f"open({str(marker)!r}, 'w')")
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}}
    (directory / "config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match="Cannot load the encoder inputs/tiny"):
        pos_study.run_stages("embed")
    assert not marker.exists()


def test_unavailable_encoder_is_named_without_the_token(pos_study):
    pos_study.set_params(model="serengeti")
    pos_study.environment = {"HF_TOKEN": "hf_s3cret", "HF_HOME": str(pos_study.path / "hf")}
    pos_study.run_stages("plan")
    output = pos_study.run_command("python", "stages/run.py", "fetch", fails=True)
    assert "UBC-NLP/serengeti" in output
    assert "s3cret" not in output


def test_full_disk_is_one_message_and_the_next_run_recovers(pos_study):
    pos_study.run_stages("prepare")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    command = "python", "stages/run.py", "finetune"
    process = pos_study.start_process(*command, preexec_fn=limit_file_size)
    output = process.communicate()[0]
    assert (process.returncode, "Traceback" in output) == (2, False)
    assert "File too large" in output
    assert not list(pos_study.path.glob(".store/**/*.safetensors"))
    pos_study.run_stages("finetune", since="finetune")
    assert len(pos_study.get_finetune_times()) == 3


def test_unavailable_device_stops_the_stage(pos_study, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    pos_study.set_params(device="cuda")
    with pytest.raises(UserError, match="device is cuda"):
        pos_study.run_stages("embed")


def test_spec_of_another_release_names_the_remedy(frozen, capsys):
    assert main("finetune") == 2
    assert "dvc repro --single-item --force plan" in capsys.readouterr().err


def test_unknown_stage_lists_the_choices(capsys):
    assert main("finetuen") == 2
    assert "Did you mean finetune?" in capsys.readouterr().err
