"""Validate the settings, print what will run, and write a spec for each later stage."""

import logging
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from langscout.config import paths
from langscout.config.workspace import Workspace
from langscout.core.files import link_file
from langscout.core.hashing import hash_code, hash_file, hash_value
from langscout.data.catalogue import get_corpus_options
from langscout.data.locations import FetchPlan, FileLocator, resolve_hub_id_or_path
from langscout.errors import UserError
from langscout.execution.store import open_study_store
from langscout.predictors.compute import get_fingerprint
from langscout.predictors.registry import PREDICTORS, list_predictors
from langscout.predictors.scout import FEATURES
from langscout.study import specs
from langscout.study.design import StudyDesign, TaskDesign, build_design
from langscout.study.estimate import format_estimate
from langscout.study.results import read_runs_file

URL_CREDENTIALS_AND_QUERY = re.compile(r"(?<=//)[^/]*@|\?.*")
log = logging.getLogger(__name__)


def run_stage(workspace: Workspace) -> None:
    """Write `data/plan/`, and import pulled outputs into the store."""
    root, params = workspace.root, workspace.params
    design = build_design(params)
    if params.ray and not find_spec("ray"):
        raise UserError(
            f"params.yaml sets ray: {params.ray}, and Ray is not installed. Run `pip install ray`."
        )
    locator = FileLocator(root, root / paths.RAW)
    stage_specs = _build_specs(workspace, design, locator)
    graph = (root / paths.GRAPH).read_text("utf-8")
    if missing := [stage for stage in stage_specs if f"run.py {stage}" not in graph]:
        raise UserError(
            f"{paths.GRAPH} lacks these stages: {', '.join(missing)}. Run `langscout init` on a "
            f"new directory, and copy its {paths.GRAPH} here."
        )
    for stage, spec in stage_specs.items():
        code = hash_code(f"langscout.study.stages.{stage}")
        spec.model_copy(update={"code": code}).write(root, stage)
    runtime = specs.RuntimeSpec(device=params.device, ray=params.ray, lanes=params.lanes)
    runtime.write(root, "runtime")
    log.info(_describe_design(params.preset, design))
    log.info(format_estimate(design, root, params.device))
    _import_pulled_outputs(workspace, locator.plan)


def _import_pulled_outputs(workspace: Workspace, fetch_plan: FetchPlan) -> None:
    """DVC deletes a stage's outputs before it runs, so pulled work must reach the store first."""
    root, store = workspace.root, open_study_store(workspace)
    if import_count := sum(store.import_entries(root / x) for x in paths.ENTRY_OUTPUTS.values()):
        log.info("Imported %d pulled results into the store.", import_count)
    for download in fetch_plan.downloads:
        pulled, cached = (
            root / paths.RAW / download.path,
            workspace.download_directory / download.sha256,
        )
        if pulled.is_file() and not cached.exists():
            link_file(pulled, cached)  # `fetch` verifies it
    runs = read_runs_file(root)["runs"] if (root / paths.RUNS).is_file() else []
    if missing_count := sum(not store.contains_key(run["key"]) for run in runs):
        log.warning(
            "The results here come from %d fine-tunes whose checkpoints are not here, so a plain "
            "`dvc repro` trains them again. To avoid that, press Ctrl-C and run `dvc pull`, or "
            "`dvc repro --single-item plan report track` for the report and MLflow alone.",
            missing_count,
        )


def _describe_design(preset: str, design: StudyDesign) -> str:
    lines = [
        f"Preset {preset}: {design.finetune_count} fine-tunes and {design.transfer_count} transfer "
        "results. Those already in the store are reused.",
        f"  encoders: {', '.join(design.encoders)}",
        f"  seeds: {', '.join(map(str, design.seeds))}",
        *(f"  {task.task.name}: {', '.join(task.targets)}" for task in design.tasks),
    ]
    if languages := [x for x in design.languages if x not in design.parallel]:
        lines.append(f"  no parallel text, and so no embedding metrics: {', '.join(languages)}")
    run_count = len(design.seeds) * sum(
        design.count_mix_targets(model, task) for model in design.encoders for task in design.tasks
    )
    for noun, names in ("mixes", design.mixes.kinds), ("recipe runs", design.mixes.recipes):
        if names and run_count:
            lines.append(f"  and {run_count * len(names)} {noun}: {', '.join(names)}")
    return "\n".join(lines)


def _build_specs(
    workspace: Workspace, design: StudyDesign, locator: FileLocator
) -> dict[str, specs.Spec]:
    corpora = specs.CorporaSpec(
        labelled=[_locate_task_files(task, locator) for task in design.tasks],
        parallel={
            language: specs.ParallelFiles(
                files=list(dict.fromkeys(locator.locate(x, language, s) for s in x.splits)),
                indexed=x.indexed,
            )
            for language, x in design.parallel.items()
        },
    )
    encoders = {
        name: specs.EncoderReference(
            id=resolve_hub_id_or_path(entry.id, workspace.root), revision=entry.revision
        )
        for name, entry in design.encoders.items()
    }
    tasks = [
        specs.TaskLanguages(
            task=task.task,
            sources=task.sources,
            targets=task.targets,
            corpora=task.corpus_names,
            labels={language: x.get_labels(task.task) for language, x in task.corpora.items()},
            translated=[language for language, x in task.corpora.items() if x.translated],
        )
        for task in design.tasks
    ]
    models, parallel_languages = list(design.encoders), list(design.parallel)
    limits, precision = design.limits, design.training.precision
    grid: dict[str, Any] = {"models": models, "tasks": tasks, "limits": limits}
    training: dict[str, Any] = {"training": design.training, "task_training": design.task_training}
    predictors = [x for x in list_predictors(workspace.params).values() if x.family == "text"]
    return {
        "fetch": specs.FetchSpec(files=locator.plan, encoders=encoders),
        "prepare": corpora,
        "validate": corpora,
        "uriel": specs.UrielSpec(languages=design.languages),
        "embed": specs.EmbedSpec(
            models=models, languages=parallel_languages, limits=limits, precision=precision
        ),
        "similarity": specs.SimilaritySpec(models=models, languages=parallel_languages),
        "affinity": specs.AffinitySpec(
            **grid,
            parallel_languages=parallel_languages,
            precision=precision,
            predictors=predictors,
            fingerprints=[get_fingerprint(x, workspace.root) for x in predictors],
        ),
        "finetune": specs.FinetuneSpec(**grid, **training, seeds=design.seeds),
        "evaluate": specs.GridSpec(**grid, seeds=design.seeds),
        "mix": specs.MixSpec(
            **grid,
            **training,
            seeds=design.seeds,
            mixes=design.mixes,
            recipes=design.recipes,
            parallel_languages=parallel_languages,
            fingerprints=_fingerprint_mix_inputs(workspace, corpora, locator.plan),
        ),
        "collect": specs.CollectSpec(
            **grid,
            seeds=design.seeds,
            parallel_languages=parallel_languages,
            metadata=_build_metadata(workspace, design),
        ),
        "report": specs.Spec(),
        "track": specs.Spec(),
    }


def _fingerprint_mix_inputs(
    workspace: Workspace, corpora: specs.CorporaSpec, fetch_plan: FetchPlan
) -> list[str]:
    files = [Path(file) for corpus in corpora.parallel.values() for file in corpus.files]
    inputs = workspace.root / paths.INPUTS
    local_digests = [hash_file(file) for file in files if file.is_relative_to(inputs)]
    fingerprints = [get_fingerprint(PREDICTORS[name], workspace.root) for name in FEATURES]
    return [*fingerprints, hash_value([list(map(str, files)), local_digests, fetch_plan])]


def _locate_task_files(task: TaskDesign, locator: FileLocator) -> specs.TaskFiles:
    corpora = {
        language: specs.LabelledFiles(
            files={
                split: locator.locate(corpus, language, corpus.get_split_name(split))
                for split in task.get_splits(language)
            },
            options=get_corpus_options(corpus),
            holdout=corpus.holdout,
        )
        for language, corpus in task.corpora.items()
    }
    return specs.TaskFiles(task=task.task, corpora=corpora)


def _build_metadata(workspace: Workspace, design: StudyDesign) -> specs.StudyMetadata:
    params = workspace.params
    origins = [
        *(x for task in design.tasks for x in task.corpora.values()),
        *design.parallel.values(),
    ]
    return specs.StudyMetadata(
        preset=params.preset,
        seeds=design.seeds,
        training=design.training,
        task_training=design.task_training,
        limits=design.limits,
        synthetic=any(origin.synthetic for origin in origins),
        credits=list(dict.fromkeys(origin.credit for origin in origins if origin.credit)),
        urls=sorted({URL_CREDENTIALS_AND_QUERY.sub("", x.url) for x in origins if x.url}),
        seen={name: entry.coverage for name, entry in design.encoders.items()},
        domains={task.task.name: params.tasks[task.task.name].domain for task in design.tasks},
        corpora={task.task.name: task.corpus_names for task in design.tasks},
        predictors={
            name: specs.PredictorSummary(direction=x.direction, description=x.description)
            for name, x in list_predictors(params).items()
        },
    )
