"""Result records, and queries of an MLflow tracking store."""

import json

from mlflow import MlflowClient


def create_run_record(source, scores, seed=0, **fields):
    """Return a `RunRecord` with the score of each target in `scores`."""
    targets = {
        target: {
            "key": target,
            "score": score,
            "sentences": 9,
            "one_label": False,
            "predictors": {},
        }
        for target, score in scores.items()
    }
    return {
        "key": f"finetune-{source}-{seed}",
        "model": "tiny",
        "task": "pos",
        "source": source,
        "seed": seed,
        "encoder": {"id": "tiny", "revision": "1"},
        "training": {"epochs": 2},
        "data_sha256": "data",
        "checkpoint": "checkpoint.safetensors",
        "checkpoint_sha256": "weights",
        "flag": "",
        "train_sentences": 10,
        "best_epoch": 2,
        "dev_scores": [0.3, 0.4],
        "losses": [2.0, None, 1.0],
        "started": 1e9,
        "seconds": 3.0,
        "device": "cpu",
        "bf16": False,
        "commit": None,
        "versions": {},
        "targets": targets,
        **fields,
    }


def write_report_files(root, page="page"):
    directory = root / "reports"
    directory.mkdir(exist_ok=True)
    (directory / "index.html").write_text(page)
    (directory / "metrics.json").write_text(json.dumps({"mean": {"score": 0.5}, "format": 1}))
    return directory


def open_client(root):
    return MlflowClient(f"sqlite:///{root / 'mlflow.db'}")


def list_runs(client):
    return client.search_runs([client.get_experiment_by_name("langscout").experiment_id])


def index_runs_by_name(client):
    return {run.info.run_name: run for run in list_runs(client)}


def get_curve(client, run, name):
    """Return a metric's (step, value) pairs in order."""
    return sorted((x.step, x.value) for x in client.get_metric_history(run.info.run_id, name))
