"""Summarize the outputs of the store's jobs, for tests/execution/test_golden.py.

After you increment a job's version or add a kind of job, record its outputs:

    python -m tests.support.golden

This rewrites only the records of that kind and of the kinds that read its outputs.
"""

import json
import shutil
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from safetensors.numpy import load_file

from langscout.config import paths
from langscout.config.schema import load_params
from langscout.core.devices import use_device
from langscout.core.recipes import Recipe, Stage
from langscout.data.prepared import read_columns, read_split
from langscout.execution.encoders import pin_encoder
from langscout.execution.keys import VERSION_1_CODE_HASHES
from langscout.execution.local import run_jobs_locally
from langscout.execution.store import Store, read_entry
from langscout.training.recipe_data import SourceReader, TargetText, build_recipe_data
from langscout.training.recipes import plan_recipe, train_recipes
from tests.support.encoders import save_masked_lm
from tests.support.release import unpack_release
from tests.support.studies import ROOT

GOLDEN_FILE = ROOT / "tests/fixtures/golden.json"
VOLATILE_FIELDS = {"started", "seconds", "commit", "versions", "device"}
STAGE_NAMES = "adapt", "source", "project", "self_train", "few_shot"
DOWNSTREAM_KINDS = {
    "embedding": ["similarity"],
    "finetune": ["evaluation"],
    "vectors": ["votes", "finetune", "evaluation"],  # the votes weight the mixes
    "votes": ["finetune", "evaluation"],
}


def run_all_jobs(directory):
    """Rebuild each entry of the frozen study, run a recipe, and return the summaries."""
    study = unpack_release(directory)
    study.set_params(device="cpu")
    study.run_stages("plan")
    shutil.rmtree(study.path / ".store")
    with patch("langscout.tracking.tracker.Tracker.log_runs"):
        study.run_stages("mix", since="embed")
    with use_device("cpu"):
        run_recipe_stages(study, save_masked_lm(directory / "masked_lm"))
    return summarize_store(study.path / ".store")


def run_recipe_stages(study, encoder_directory):
    """Run a recipe. The shares are fixed, so that refitting scout has no effect."""
    task = load_params(study.path / "params.yaml").get_task("pos")

    def read_examples(language, split):
        return read_split(study.path / paths.get_labelled_path("pos", language), split)

    def read_parallel(language):
        return dict(enumerate(read_columns(study.path / paths.get_parallel_path(language))["text"]))

    recipe = Recipe(tuple(Stage(name, 5, 0.003, 256) for name in STAGE_NAMES), layers=1)
    reader = SourceReader(read_examples, lambda _: task.labels, read_parallel)
    text = TargetText([x.words for x in read_examples("zul", "train")], read_parallel("zul"))
    data = build_recipe_data(recipe, task, {"xho": 0.7, "swa": 0.3}, reader, text)
    data = replace(data, labelled=read_examples("zul", "dev"))
    plan = plan_recipe(recipe, pin_encoder(str(encoder_directory)), task, data, seed=0)
    # Recipes use bf16 on CPUs that support it.
    with patch("langscout.engine.hardware.cpu_supports_bf16", return_value=False):
        train_recipes({"zul": plan}, partial(run_jobs_locally, Store(study.path / ".store")))


def summarize_store(store_directory):
    """Return each kind's version, and its statistics summed over its entries.

    The sum is independent of the keys, some of which hash floating-point outputs.
    """
    summaries = defaultdict(lambda: {"version": None, "statistics": defaultdict(float)})
    for path in sorted(store_directory.glob("*-*")):
        entry = read_entry(path)
        kind = entry.inputs["kind"]
        is_version_1 = entry.inputs.get("code", "") == VERSION_1_CODE_HASHES.get(kind)
        summaries[kind]["version"] = 1 if is_version_1 else entry.inputs["version"]
        for name, values in _read_arrays(entry):
            values = np.asarray(values, float).ravel()
            # The weights make the statistic depend on the order of the values.
            weights = 1.5 + np.cos(np.arange(len(values)))
            summaries[kind]["statistics"][name] += float(np.abs(values) @ weights)
    return dict(summaries)


def _read_arrays(entry):
    for field, value in entry.result.items():
        if field not in VOLATILE_FIELDS:
            yield from _group_numbers(field, value).items()
    for name in entry.files:
        if name.endswith(".npy"):
            yield name, np.load(entry.path / name)
        elif name.endswith(".safetensors"):
            tensors = sorted(load_file(entry.path / name).items())
            yield name, np.concatenate([x.ravel() for _, x in tensors if x.dtype.kind == "f"])
        elif name != "result.json":
            yield from _group_numbers(name, json.loads((entry.path / name).read_bytes())).items()


def _group_numbers(name, value):
    """Return the leaves of a JSON value by their innermost key. A string becomes its byte sum."""
    if not isinstance(value, dict | list):
        return {name: [sum(value.encode()) if isinstance(value, str) else value or 0]}
    groups = defaultdict(list)
    for key, item in value.items() if isinstance(value, dict) else ((name, x) for x in value):
        for group, numbers in _group_numbers(key, item).items():
            groups[group] += numbers
    return groups


def record_new_versions(summaries):
    golden = json.loads(GOLDEN_FILE.read_bytes()) if GOLDEN_FILE.exists() else {}
    changed = [
        k for k, x in summaries.items() if x["version"] > golden.get(k, {}).get("version", 0)
    ]
    for kind in {*changed, *(x for k in changed for x in DOWNSTREAM_KINDS.get(k, ()))}:
        statistics = {name: float(f"{x:.7g}") for name, x in summaries[kind]["statistics"].items()}
        golden[kind] = {**summaries[kind], "statistics": statistics}
        print(f"Recorded version {golden[kind]['version']} of {kind}.")
    current = {kind: golden[kind] for kind in summaries}
    GOLDEN_FILE.write_text(json.dumps(current, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary_directory:
        record_new_versions(run_all_jobs(Path(temporary_directory)))
