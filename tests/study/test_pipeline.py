"""What DVC reruns, and when. The study has 2 encoders, 3 tasks and 3 languages."""

import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from functools import partial

import pytest

from tests.support.studies import Study, find_free_port, is_listening, kill_on_exit, wait_until

pytestmark = pytest.mark.pipeline
MLFLOW_RUN_COUNTS = {"finetune": 18, "transfer": 36, "in_language": 18, "report": 1}
REPORT_EDIT = "report/sections.py", "Pooling the models", "Edited title"


@pytest.fixture(scope="module")
def original(tmp_path_factory, encoder_directory):
    encoders = {"one": encoder_directory("xlm-roberta"), "two": encoder_directory("distilbert")}
    study = Study.create(tmp_path_factory.mktemp("original") / "study", encoders, copy_source=True)
    assert study.count_new_finetunes("repro") == 18
    study.commit_all()
    return study


@pytest.fixture
def finished(original, tmp_path):
    """A copy of `original` that a test may change."""
    return original.copy(tmp_path / "study")


def list_executed_stages(output):
    return re.findall(r"Running stage '(\w+)'", output)


def count_mlflow_runs(study):
    return Counter(run.data.tags["kind"] for run in study.search_mlflow_runs()[1])


def edit_source(study, name, old, new):
    path = study.path / "src/langscout" / name
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_second_repro_runs_nothing(original):
    assert list_executed_stages(original.run_dvc("repro")) == []
    assert original.run_dvc("status", "--json").strip() == "{}"
    assert original.run_command("git", "status", "--porcelain") == ""


def test_report_describes_the_synthetic_study(original):
    page = (original.path / "reports/index.html").read_text()
    assert "These numbers mean nothing" in page
    assert "Metrics by layer: one on pos" in page
    assert original.read_json("data/encoders.json")["one"]["revision"] in page
    assert len(original.read_table("reports/scores.csv")) == 54


def test_dvc_shows_metrics_and_plots(finished):
    assert "tasks.pos.one.cosine_gap_rho" in finished.run_dvc("metrics", "show")
    assert "tasks.pos.one.score" in finished.run_dvc("exp", "show", "--csv")
    finished.run_dvc("plots", "show")
    assert '"predictor": "cosine_gap"' in (finished.path / "dvc_plots/index.html").read_text()


def test_mlflow_has_a_parent_run_for_each_finetune(original):
    client, runs = original.search_mlflow_runs()
    assert count_mlflow_runs(original) == MLFLOW_RUN_COUNTS
    assert {run.info.status for run in runs} == {"FINISHED"}
    [parent] = (run for run in runs if run.info.run_name == "one pos swa seed 0")
    commit = original.run_command("git", "rev-parse", "HEAD~").strip()
    assert parent.data.tags["mlflow.source.git.commit"] == commit
    assert parent.data.params["learning_rate"] == "0.01"
    assert (original.path / parent.data.params["checkpoint"]).is_file()
    assert len(client.get_metric_history(parent.info.run_id, "loss")) == 18
    assert len(client.get_metric_history(parent.info.run_id, "dev_score")) == 3


def test_mlflow_has_a_child_run_for_each_target(original):
    runs = {run.info.run_name: run for run in original.search_mlflow_runs()[1]}
    parent, child = runs["one pos swa seed 0"], runs["one pos swa to zul"]
    assert child.data.tags["mlflow.parentRunId"] == parent.info.run_id
    index = ["model", "task", "source", "target"]
    scores = original.read_table("reports/scores.csv").set_index(index).score
    assert child.data.metrics["score"] == pytest.approx(scores["one", "pos", "swa", "zul"])
    assert {"cosine_gap", "cka", "uriel_genetic"} < set(child.data.metrics)


def test_mlflow_has_the_report_as_artifacts(original):
    client, runs = original.search_mlflow_runs()
    [report] = (run for run in runs if run.data.tags["kind"] == "report")
    assert "index.html" in [file.path for file in client.list_artifacts(report.info.run_id)]


def test_selecting_a_subset_and_reverting_trains_nothing(finished):
    assert (
        finished.count_new_finetunes("exp", "run", "-S", "task=sentiment", "-S", "model=two") == 0
    )
    scores = finished.read_table("reports/scores.csv")
    assert (set(scores.task), set(scores.model)) == ({"sentiment"}, {"two"})
    assert finished.count_new_finetunes("exp", "run", "-S", "task=all", "-S", "model=all") == 0
    assert len(finished.read_table("reports/scores.csv")) == 54
    assert count_mlflow_runs(finished) == MLFLOW_RUN_COUNTS | {"report": 3}  # one per experiment


def test_misspelled_setting_stops_at_plan(finished):
    output = finished.run_dvc("exp", "run", "-S", "task=sentimnet", fails=True)
    assert list_executed_stages(output) == ["plan"]
    assert "Did you mean sentiment? The choices are ner, pos, sentiment." in output


def test_added_language_trains_one_model_for_each_encoder(finished):
    finished.set_params(task="pos", languages=["kin", "swa", "xho", "zul"])
    assert finished.count_new_finetunes("repro", "evaluate") == 2
    assert "Evaluations: 14 made, 18 reused." in finished.output


def test_code_edit_reruns_only_the_stages_that_import_it(finished):
    edit_source(finished, *REPORT_EDIT)
    edit_source(finished, "engine/finetune.py", "\ndef finetune(", "\n# A comment.\ndef finetune(")
    assert list_executed_stages(finished.run_dvc("repro")) == ["plan", "report", "track"]
    assert "Edited title" in (finished.path / "reports/index.html").read_text()


def test_only_a_new_job_version_retrains_after_a_code_edit(finished):
    edit_source(finished, "engine/finetune.py", "best_weights", "renamed_weights")
    assert finished.count_new_finetunes("repro", "finetune") == 0
    assert "0 trained, 18 reused" in finished.output

    edit_source(finished, "training/jobs.py", "FINETUNE_VERSION = ", "FINETUNE_VERSION = 1 + ")
    finished.set_params(task="pos", model="one")
    assert finished.count_new_finetunes("repro", "--single-item", "plan", "finetune") == 3


def test_new_learning_rate_retrains_and_reverting_does_not(finished):
    command = "exp", "run", "finetune", "-S"
    assert finished.count_new_finetunes(*command, "training.learning_rate=5e-3") == 18
    assert finished.count_new_finetunes(*command, "training.learning_rate=null") == 0
    manifest = finished.read_json("models/one/pos/swa/seed0/manifest.json")
    assert manifest["inputs"]["config"]["learning_rate"] == 0.01


def test_changed_training_file_retrains_only_that_source(finished):
    with (finished.path / "inputs/sample/pos/zul/train.txt").open("a") as file:
        file.write("Sawubona INTJ\n")
    assert finished.count_new_finetunes("repro", "finetune") == 2
    assert set(re.findall(r"trained \w+ (\w+ \w+) seed", finished.output)) == {"pos zul"}


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_after_a_signal_only_unfinished_finetunes_run(finished, signal_number):
    with finished.edit_params() as params:
        params["training"].update(epochs=4, patience=4)
    old_times = finished.get_finetune_times()
    enable_sigint = partial(
        signal.signal, signal.SIGINT, signal.SIG_DFL
    )  # background jobs ignore it
    process = finished.start_process("dvc", "repro", "finetune", preexec_fn=enable_sigint)
    with kill_on_exit(process):
        wait_until(lambda: len(finished.get_finetune_times() - old_times) >= 4)
        os.killpg(process.pid, signal_number)
        output = process.communicate()[0]
    completed_count = len(finished.get_finetune_times() - old_times)
    assert 4 <= completed_count < 18
    assert "Traceback" not in output
    # Each run is logged when it finishes.
    assert 18 + 3 <= count_mlflow_runs(finished)["finetune"] <= 18 + completed_count
    assert finished.count_new_finetunes("repro", "finetune") == 18 - completed_count
    assert len(list(finished.path.glob("models/*/*/*/*/checkpoint.safetensors"))) == 18
    assert not list(finished.path.glob(".store/drafts/*"))


def test_checkpoint_corrupted_in_place_is_detected_and_rebuilt(pos_study):
    pos_study.run_dvc("repro", "finetune")
    path = pos_study.path / "models/tiny/pos/swa/seed0/checkpoint.safetensors"
    assert path.stat().st_nlink == 3  # the output, the store and DVC's cache share one inode
    content, mode = path.read_bytes(), path.stat().st_mode
    path.chmod(0o644)
    path.write_bytes(content[:-4] + b"oops")
    path.chmod(mode)
    remedy = re.search(r"Run `dvc (.*?)`", pos_study.run_dvc("repro", "evaluate", fails=True))[1]
    assert pos_study.count_new_finetunes(*remedy.split()) == 1
    assert path.read_bytes() == content
    assert "Evaluations: " in pos_study.run_dvc("repro", "evaluate")


@pytest.fixture(scope="module")
def pushed(original, tmp_path_factory):
    directory = tmp_path_factory.mktemp("pushed")
    study = original.copy(directory / "study")
    study.run_dvc("remote", "add", "--default", "shared", directory / "remote")
    study.commit_all()
    study.run_dvc("push")
    return study


def test_clone_with_all_outputs_trains_nothing(pushed, tmp_path):
    clone = pushed.clone(tmp_path / "clone")
    clone.run_dvc("pull")
    assert list_executed_stages(clone.run_dvc("repro")) == ["plan", "track"]
    assert count_mlflow_runs(clone) == MLFLOW_RUN_COUNTS
    assert clone.get_finetune_times() == pushed.get_finetune_times()
    clone.set_params(task="ner")
    assert clone.count_new_finetunes("repro", "evaluate") == 0
    assert "Evaluations: 0 made" in clone.output


def test_clone_with_only_results_rebuilds_the_report_and_mlflow(pushed, tmp_path):
    clone = pushed.clone(tmp_path / "clone")
    clone.run_dvc("pull", "collect")
    output = clone.run_dvc("repro", "--single-item", "plan", "report", "track")
    assert "18 fine-tunes whose checkpoints are not here" in output
    assert not (clone.path / "models").exists()
    assert clone.read_json("reports/metrics.json") == pushed.read_json("reports/metrics.json")
    assert count_mlflow_runs(clone) == MLFLOW_RUN_COUNTS

    edit_source(clone, *REPORT_EDIT)
    output = clone.run_dvc("repro", "--allow-missing", "report")
    assert list_executed_stages(output) == ["plan", "report"]


def test_temp_experiment_uses_the_checkouts_store(finished):
    assert finished.count_new_finetunes("exp", "run", "--temp", "finetune", "-S", "task=ner") == 0
    assert "0 trained, 6 reused" in finished.output


def test_queued_experiment_uses_its_snapshot_of_the_code(finished):
    settings = ["-S", "task=pos", "-S", "model=one", "-S", "seeds=[1]"]
    finished.run_dvc("exp", "run", "--queue", "finetune", *settings)
    (finished.path / "src/langscout/study/stages/plan.py").write_text("raise SystemExit('edited')")
    assert finished.count_new_finetunes("exp", "run", "--run-all") == 3
    assert count_mlflow_runs(finished)["finetune"] == 21


def test_push_and_pull_through_s3(finished, tmp_path):
    probe = ["rclone", "serve", "s3", "-h"]
    if not shutil.which("rclone") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs rclone 1.65 or later")
    (tmp_path / "s3/bucket").mkdir(parents=True)
    port = find_free_port()
    command = ["rclone", "serve", "s3", tmp_path / "s3", "--addr", f"127.0.0.1:{port}"]
    command += ["--auth-key", "test-id,test-secret"]
    credentials = {
        "AWS_ACCESS_KEY_ID": "test-id",
        "AWS_SECRET_ACCESS_KEY": "test-secret",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with kill_on_exit(finished.start_process(*command, stdout=subprocess.DEVNULL)):
        wait_until(lambda: is_listening(port))
        finished.run_dvc("remote", "add", "--default", "team", "s3://bucket/study")
        finished.run_dvc("remote", "modify", "team", "endpointurl", f"http://127.0.0.1:{port}")
        finished.commit_all()
        clone = finished.clone(tmp_path / "clone")
        finished.environment = clone.environment = credentials
        finished.run_dvc("push")
        clone.run_dvc("pull")
    assert list_executed_stages(clone.run_dvc("repro", "collect")) == ["plan"]
    assert clone.get_finetune_times() == finished.get_finetune_times()
