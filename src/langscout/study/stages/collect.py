"""Join the fine-tunes, scores and predictor values into the files that the report reads."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from langscout.config import paths
from langscout.config.workspace import Workspace
from langscout.core.columns import MIX_COLUMNS, PREDICTOR_COLUMNS, SCORE_COLUMNS
from langscout.core.files import prepare_output_path, read_json, write_json
from langscout.core.results import RunRecord
from langscout.predictors.embedding import Pairs, compute_parallel_predictors, index_by_pair
from langscout.study.outputs import read_output_entry
from langscout.study.results import (
    FORMAT,
    AboutFile,
    RunsFile,
    build_run_record,
    build_target_record,
)
from langscout.study.specs import CollectSpec

LAYER_COLUMNS = ["model", "layer", "source", "target", "predictor", "value"]

type Row = tuple[str | float, ...]


def run_stage(workspace: Workspace, spec: CollectSpec) -> None:
    """Write `data/results/`."""
    root, directory = workspace.root, workspace.root / paths.RESULTS
    layers = {
        model: list(map(index_by_pair, rows))
        for model, rows in read_json(root / paths.SIMILARITIES).items()
    }
    runs, mixes = list(_build_records(workspace, spec, layers)), read_json(root / paths.MIX_RUNS)
    write_json(root / paths.RUNS, RunsFile(format=FORMAT, runs=runs, mixes=mixes), indent=None)
    write_json(root / paths.ABOUT, _build_about_file(workspace, spec, runs).model_dump(mode="json"))
    _write_csv(directory / "scores.csv", SCORE_COLUMNS, _build_score_rows(runs))
    first_seed_runs = [run for run in runs if run["seed"] == spec.seeds[0]]
    _write_csv(
        directory / "predictors.csv", PREDICTOR_COLUMNS, _build_predictor_rows(first_seed_runs)
    )
    _write_csv(directory / "layers.csv", LAYER_COLUMNS, _build_layer_rows(layers))
    if mixes:
        _write_csv(directory / "mixes.csv", MIX_COLUMNS, _build_mix_rows(mixes))
    else:
        (directory / "mixes.csv").unlink(missing_ok=True)


def _build_records(
    workspace: Workspace, spec: CollectSpec, layers: dict[str, list[Pairs]]
) -> Iterator[RunRecord]:
    distances = index_by_pair(read_json(workspace.root / paths.URIEL), prefix="uriel_")
    affinities = read_json(workspace.root / paths.AFFINITIES)["values"]
    for model in spec.models:
        metrics = compute_parallel_predictors(layers.get(model, []))
        for run in spec.iterate_runs(model):
            directory = paths.MODELS / run.directory
            record = build_run_record(run, read_output_entry(workspace, directory), directory)
            for target in run.targets:
                pair = run.source, target
                predictors = metrics.get(pair, {}) | distances.get(pair, {})
                if target != run.source:
                    predictors |= affinities[model][run.task.name][target][run.source]
                directory = paths.PREDICTIONS / run.directory / target
                evaluation = read_output_entry(workspace, directory, verify=True)
                record["targets"][target] = build_target_record(evaluation, predictors)
            yield record


def _build_about_file(
    workspace: Workspace, spec: CollectSpec, runs: Sequence[RunRecord]
) -> AboutFile:
    return AboutFile(
        **dict(spec.metadata),
        encoders=read_json(workspace.root / paths.ENCODERS),
        warnings=read_json(workspace.root / paths.VALIDATED)["warnings"],
        readability=[
            {"model": model, "language": language}
            | read_output_entry(workspace, paths.EMBEDDINGS / model / language).result
            for model in spec.models
            for language in spec.parallel_languages
        ],
        commits=sorted({run["commit"] for run in runs if run["commit"]}),
        versions=sorted({" ".join(item) for run in runs for item in run["versions"].items()}),
        hardware=sorted({f"{x['device']}, {'bf16' if x['bf16'] else 'float32'}" for x in runs}),
    )


def _build_score_rows(runs: Sequence[RunRecord]) -> Iterator[Row]:
    for run in runs:
        names = run["model"], run["task"], run["source"]
        for target, result in run["targets"].items():
            yield *names, target, run["seed"], result["score"], run["flag"]


def _build_mix_rows(runs: Sequence[RunRecord]) -> Iterator[Row]:
    for run in runs:
        names = run["model"], run["task"], run["mix"]
        for target, result in run["targets"].items():
            yield *names, target, run["seed"], len(run["losses"]), result["score"]


def _build_predictor_rows(runs: Sequence[RunRecord]) -> Iterator[Row]:
    for run in runs:
        for target, result in run["targets"].items():
            for name, value in result["predictors"].items():
                yield run["model"], run["task"], run["source"], target, name, value


def _build_layer_rows(layers: dict[str, list[Pairs]]) -> Iterator[Row]:
    for model, model_layers in layers.items():
        for layer, pairs in enumerate(model_layers):
            for pair, metrics in pairs.items():
                yield from ((model, layer, *pair, *metric) for metric in metrics.items())


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Row]) -> None:
    with prepare_output_path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)
