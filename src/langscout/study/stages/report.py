"""Build the report from `data/results/`."""

import logging
from collections.abc import Mapping
from dataclasses import asdict

import pandas as pd

from langscout.analysis.inputs import read_mixes, read_predictors, read_scores
from langscout.analysis.predictor_info import PredictorInfo
from langscout.analysis.results import StudyContext
from langscout.config import paths
from langscout.config.workspace import Workspace
from langscout.report.build import write_report
from langscout.report.page import Provenance
from langscout.study.results import AboutFile, read_about_file
from langscout.study.specs import Spec

log = logging.getLogger(__name__)


def run_stage(workspace: Workspace, _: Spec) -> None:
    """Write `reports/`."""
    about, directory = read_about_file(workspace.root), workspace.root / paths.RESULTS
    name_types = dict.fromkeys(["model", "source", "target", "predictor"], str)
    layers = pd.read_csv(directory / "layers.csv", dtype=name_types, keep_default_na=False)
    scores, mixes_path = read_scores(directory / "scores.csv"), directory / "mixes.csv"
    mixes = read_mixes(mixes_path, scores) if mixes_path.exists() else None
    predictors = {k: PredictorInfo(x.direction, x.description) for k, x in about.predictors.items()}
    write_report(
        scores,
        read_predictors(directory / "predictors.csv"),
        StudyContext(about.seen, about.domains, layers, mixes, about.readability, predictors),
        Provenance(_list_facts(about), about.synthetic, about.warnings),
        workspace.root / paths.REPORTS,
    )
    caveat = " Its data is synthetic, so its numbers mean nothing." if about.synthetic else ""
    log.info("The report is %s.%s", paths.REPORTS / "index.html", caveat)


def _list_facts(about: AboutFile) -> dict[str, list[str]]:
    """Return the provenance section of the report, by heading."""
    return {
        "Preset": [about.preset],
        "Encoders": [f"{name}: {x.id} at {x.revision}" for name, x in about.encoders.items()],
        "Data": [
            *about.credits,
            "Distances recomputed from URIEL (Littell et al., 2017), CC BY-SA 4.0",
        ],
        "Corpus revisions": about.urls,
        "Sentences a language, at most": [_format_settings(dict(about.limits))],
        "Training": [
            _format_settings(asdict(about.training)),
            *(f"{task}: {_format_settings(asdict(x))}" for task, x in about.task_training.items()),
            "; ".join(about.hardware),
            ", ".join(about.versions),
        ],
        "Git commits": about.commits,
    }


def _format_settings(settings: Mapping[str, object]) -> str:
    return ", ".join(f"{name} {'all' if x is None else x}" for name, x in settings.items())
