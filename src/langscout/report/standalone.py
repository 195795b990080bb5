"""The report for a user's own transfer matrix and predictor values: `langscout analyze`."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from langscout.analysis.cells import FAILURE_FLAGS, format_name_list
from langscout.analysis.inputs import read_mixes, read_predictors, read_scores
from langscout.analysis.predictor_info import PredictorInfo, get_predictor_info
from langscout.analysis.results import StudyContext
from langscout.config.schema import Params
from langscout.core.choices import format_unknown_choice
from langscout.core.columns import PAIR_COLUMNS
from langscout.core.files import prepare_output_path, read_json, write_json
from langscout.errors import UserError
from langscout.predictors.registry import PREDICTORS, list_predictors
from langscout.report.build import OUTPUT_NAMES, write_report
from langscout.report.metrics import FORMAT
from langscout.report.page import Provenance

MANIFEST_FILE = ".langscout-report.json"  # lists the files that a later report may replace


def analyze_files(
    params: Params,
    scores_path: Path,
    predictors_path: Path,
    output_directory: Path,
    mixes_path: Path | None = None,
    lower_is_better: Sequence[str] = (),
) -> Path:
    """Write the report for tables in files. Only the files of an earlier report are replaced.

    Args:
        params: Supplies pretraining coverage, task domains and custom predictors, by name.
        scores_path: The transfer scores.
        predictors_path: The predictor values.
        output_directory: The report's directory.
        mixes_path: The scores of recipes and mixes.
        lower_is_better: The predictors whose lower values predict better transfer.

    Returns:
        The path of the page.

    Raises:
        UserError: An input is invalid or leaves nothing to analyse, or the report would overwrite
            other files.
    """
    input_paths = [path for path in (scores_path, predictors_path, mixes_path) if path]
    previous_files = _find_replaceable_files(output_directory, input_paths)
    scores, predictors = read_scores(scores_path), read_predictors(predictors_path)
    _require_usable_rows(scores, predictors, scores_path, predictors_path)
    context = StudyContext(
        pretraining_coverage={name: entry.coverage for name, entry in params.encoders.items()},
        domains={name: entry.domain for name, entry in params.tasks.items()},
        mixes=read_mixes(mixes_path, scores) if mixes_path else None,
        predictors=_declare_predictors(params, lower_is_better, predictors.predictor.unique()),
    )
    input_names = " and ".join(path.name for path in input_paths)
    provenance = Provenance({"Input": [f"langscout analyze, on {input_names}"]})
    with TemporaryDirectory() as staging_directory:
        write_report(scores, predictors, context, provenance, Path(staging_directory))
        new_files = _list_report_files(Path(staging_directory))
        # Until the copy is complete, the manifest lists both, so an interrupted run can be redone.
        _write_manifest(output_directory, [*new_files, *previous_files])
        for path in previous_files.values():
            path.unlink()
        for name, path in new_files.items():
            shutil.copyfile(path, prepare_output_path(output_directory / name))
        _write_manifest(output_directory, list(new_files))
    return output_directory / "index.html"


def _require_usable_rows(
    scores: pd.DataFrame, predictors: pd.DataFrame, scores_path: Path, predictors_path: Path
) -> None:
    transfers = scores[scores.score.notna() & (scores.source != scores.target)]
    if (transfers.flag != "").all():
        flags = format_name_list(map(repr, sorted(transfers.flag.unique())))
        raise UserError(
            f"Nothing to analyse: every transfer score in {scores_path} has a flag ({flags}). "
            "Leave the flag column empty for runs that succeeded."
        )
    counted = transfers[transfers.flag.isin(["", *FAILURE_FLAGS])]
    values = predictors.dropna(subset="value")
    pairs = pd.MultiIndex.from_frame(values[PAIR_COLUMNS])
    if len(predictors) and not pairs.isin(pd.MultiIndex.from_frame(counted[PAIR_COLUMNS])).any():
        score_key, value_key = (", ".join(x[PAIR_COLUMNS].iloc[0]) for x in (counted, predictors))
        raise UserError(
            f"Nothing to analyse: no value in {predictors_path} has the model, task, source and "
            f"target of a score in {scores_path}. Their first rows have ({value_key}) and "
            f"({score_key}). Use the same names in both files."
        )


def _declare_predictors(
    params: Params, lower_is_better: Sequence[str], available_names: Sequence[str]
) -> dict[str, PredictorInfo]:
    declared = {
        name: PredictorInfo(predictor.direction, predictor.description)
        for name, predictor in list_predictors(params).items()
    }
    for name in lower_is_better:
        if name not in available_names:
            choices = format_unknown_choice("predictor", name, available_names)
            raise UserError(f"--lower-is-better: {choices}")
        if name in PREDICTORS and PREDICTORS[name].direction > 0:
            raise UserError(
                f"--lower-is-better: {name} is a built-in predictor for which higher is better. "
                "If your values have another meaning, rename them."
            )
        declared[name] = PredictorInfo(-1, get_predictor_info(name, declared).description)
    return declared


def _find_replaceable_files(directory: Path, input_paths: Sequence[Path]) -> dict[str, Path]:
    """Return the files of the earlier report in `directory`, and refuse any other overwrite."""
    if directory.exists() and not directory.is_dir():
        raise UserError(f"--out {directory} is a file. Specify a directory.")
    manifest_path = directory / MANIFEST_FILE
    listed = set(read_json(manifest_path)["files"]) if manifest_path.exists() else set()
    if not listed and (conflicts := [x for x in OUTPUT_NAMES if (directory / x).exists()]):
        raise UserError(
            f"The report would replace {directory / conflicts[0]}. Specify another --out."
        )
    files = {name: path for name, path in _list_report_files(directory).items() if name in listed}
    if {path.resolve() for path in input_paths} & {path.resolve() for path in files.values()}:
        raise UserError(
            f"The report would replace its own input in {directory}. Specify another --out."
        )
    return files


def _list_report_files(directory: Path) -> dict[str, Path]:
    paths = (p for name in OUTPUT_NAMES for p in (directory / name, *(directory / name).glob("*")))
    return {path.relative_to(directory).as_posix(): path for path in paths if path.is_file()}


def _write_manifest(directory: Path, names: Sequence[str]) -> None:
    write_json(directory / MANIFEST_FILE, {"format": FORMAT, "files": sorted(set(names))})
