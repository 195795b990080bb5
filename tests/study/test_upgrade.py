"""The current code opens what release 0.2.0 stored, and recomputes none of it."""

import json
import shutil
from collections import Counter
from itertools import pairwise

import pytest

from langscout.execution.store import Job, Store, read_entry

EXPENSIVE_KINDS = ("finetune", "evaluation", "embedding", "vectors")
MLFLOW_RUN_COUNTS = {"finetune": 9 + 3, "transfer": 18 + 3, "in_language": 9}


def read_manifests(study):
    """Return the manifests of the entries that need an encoder to build, by key."""
    paths = (
        x for kind in EXPENSIVE_KINDS for x in study.path.glob(f".store/{kind}-*/manifest.json")
    )
    return {path.parent.name: path.read_bytes() for path in paths}


def read_predictions(path):
    """Return the fields that release 0.2.0 wrote."""
    records = map(json.loads, path.read_text("utf-8").splitlines())
    return [(x["words"], x["labels"]) if "words" in x else (x["text"], x["label"]) for x in records]


def is_valid_iob2(tags):
    return all(old[2:] == new[2:] for old, new in pairwise(["O", *tags]) if new.startswith("I-"))


def list_model_runs(study):
    return [run for run in study.search_mlflow_runs()[1] if run.data.tags["kind"] != "report"]


@pytest.mark.pipeline
def test_repro_trains_nothing_and_lists_each_mlflow_run_once(frozen):
    manifests, run_ids = (
        read_manifests(frozen),
        {x.info.run_id for x in list_model_runs(frozen)},
    )
    results = [frozen.path / f"data/results/{name}.csv" for name in ("scores", "mixes")]
    expected_results = [path.read_bytes() for path in results]

    output = frozen.run_dvc("repro")

    assert "Fine-tunes: 0 trained, 9 reused." in output
    assert "Running stage 'mix'" in output
    assert read_manifests(frozen) == manifests
    assert [path.read_bytes() for path in results] == expected_results
    runs = list_model_runs(frozen)
    assert Counter(run.data.tags["kind"] for run in runs) == MLFLOW_RUN_COUNTS
    assert {run.info.run_id for run in runs} == run_ids
    assert (frozen.path / "reports/index.html").is_file()


def test_pulled_outputs_restore_the_store(frozen):
    start_times = frozen.get_finetune_times()
    shutil.rmtree(frozen.path / ".store")
    frozen.run_stages("mix")
    assert frozen.get_finetune_times() == start_times


def test_predictor_values_are_unchanged(frozen):
    index = ["model", "task", "source", "target", "predictor"]
    expected = frozen.read_table("data/results/predictors.csv").set_index(index).value
    frozen.run_stages("collect")
    actual = frozen.read_table("data/results/predictors.csv").set_index(index).value
    assert actual[expected.index].tolist() == pytest.approx(expected.tolist(), abs=1e-3)


def test_report_builds_from_results_alone(frozen):
    frozen.run_stages("plan")
    frozen.run_stages("report", since="report")
    assert len(frozen.read_table("reports/scores.csv")) == 27


def test_entry_from_other_code_is_not_reused(frozen):
    entry = read_entry(frozen.path / "models/tiny/ner/swa/seed0")
    inputs = {name: value for name, value in entry.inputs.items() if name != "code"}
    store = Store(frozen.path / ".store")
    assert Job(inputs | {"version": 1}, dict).key == entry.key
    assert not store.contains_key(Job(inputs | {"version": 2}, dict).key)
    assert Job(inputs | {"code": "0" * 64}, dict).key != entry.key


@pytest.mark.parametrize(("task", "suffix"), [("ner", "txt"), ("sentiment", "tsv")])
def test_checkpoint_exports_and_predicts_as_before(frozen, langscout, tmp_path, task, suffix):
    model, output = tmp_path / "model", tmp_path / "output.jsonl"
    langscout("export", f"models/tiny/{task}/swa/seed0", "--out", model)
    langscout("predict", model, f"inputs/sample/{task}/swa/test.{suffix}", "--out", output)
    expected = read_predictions(tmp_path / f"expected/{task}.jsonl")
    # `predict` now decodes under IOB2 constraints, which changes only the invalid sequences.
    pairs = zip(read_predictions(output), expected, strict=True)
    compared = [(new, old) for new, old in pairs if task != "ner" or is_valid_iob2(old[1])]
    assert len(compared) > 0.8 * len(expected)
    assert [new for new, _ in compared] == [old for _, old in compared]


def test_trained_directory_predicts_as_before(frozen, langscout, tmp_path):
    output = tmp_path / "output.jsonl"
    langscout("predict", tmp_path / "trained", "inputs/sample/pos/zul/test.txt", "--out", output)
    assert read_predictions(output) == read_predictions(tmp_path / "expected/trained.jsonl")


def test_prune_finds_nothing_unused(frozen, langscout):
    assert "Not in use: 0 items" in langscout("prune")
