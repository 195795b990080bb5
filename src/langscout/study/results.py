"""The JSON files of `data/results/`, which are all that the report and MLflow need."""

from pathlib import Path
from typing import Any, TypedDict, cast

from pydantic import ConfigDict

from langscout.config import paths
from langscout.core.files import read_json
from langscout.core.results import EvaluationResult, FinetuneResult, RunRecord, TargetRecord
from langscout.core.types import EncoderSpec
from langscout.errors import UserError
from langscout.execution.store import Entry
from langscout.study.runs import Run
from langscout.study.specs import StudyMetadata
from langscout.training.jobs import CHECKPOINT_FILE

FORMAT = 1


class RunsFile(TypedDict):
    """The content of `runs.json`."""

    format: int
    runs: list[RunRecord]
    mixes: list[RunRecord]


class AboutFile(StudyMetadata):
    """The content of `about.json`."""

    model_config = ConfigDict(extra="ignore")

    format: int = FORMAT
    encoders: dict[str, EncoderSpec]
    warnings: list[str]
    readability: list[dict[str, str | int | float]]  # a table row for each encoder and language
    commits: list[str]
    versions: list[str]
    hardware: list[str]


def read_runs_file(root: Path) -> RunsFile:
    """Read `runs.json` of the study in `root`."""
    return cast(RunsFile, {"mixes": [], **_read_versioned_json(root / paths.RUNS)})


def read_about_file(root: Path) -> AboutFile:
    """Read `about.json` of the study in `root`."""
    return AboutFile.model_validate(_read_versioned_json(root / paths.ABOUT))


def build_run_record(run: Run, entry: Entry, output_directory: Path) -> RunRecord:
    """Describe a fine-tune.

    Args:
        run: The fine-tune.
        entry: Its store entry.
        output_directory: Where the entry is linked, relative to the study's root.

    Returns:
        A record without evaluations.
    """
    return {
        "key": entry.key,
        "model": run.model,
        "task": run.task.name,
        "source": run.source,
        "seed": run.seed,
        "encoder": entry.inputs["encoder"],
        "training": entry.inputs["config"],
        "data_sha256": entry.inputs["data"],
        "checkpoint": (output_directory / CHECKPOINT_FILE).as_posix(),
        "checkpoint_sha256": entry.files[CHECKPOINT_FILE],
        **cast(FinetuneResult, entry.result),
        "targets": {},
    }


def build_target_record(evaluation: Entry, predictors: dict[str, float]) -> TargetRecord:
    """Return the result of the entry `evaluation`, with the `predictors` of its pair."""
    result = cast(EvaluationResult, evaluation.result)
    return {"key": evaluation.key, **result, "predictors": predictors}


def _read_versioned_json(path: Path) -> dict[str, Any]:
    content = dict(read_json(path))
    if content["format"] > FORMAT:
        raise UserError(
            f"{path} has format {content['format']}, and this version reads format {FORMAT}. "
            "Upgrade langscout."
        )
    return content
