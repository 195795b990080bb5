"""The evidence behind a ranking: the packaged matrices, and the results of the user's study."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from langscout.advice.request import is_study
from langscout.config import paths
from langscout.config.schema import Limits
from langscout.config.workspace import Workspace
from langscout.core.defaults import DEFAULT_MODEL
from langscout.core.files import read_json
from langscout.data.catalogue import Dataset, list_datasets
from langscout.errors import UserError
from langscout.predictors.calibration import Evidence, Slope, summarize_matrix
from langscout.predictors.matrices import (
    PREDICTORS_FILE,
    SCORES_FILE,
    build_preferences,
    compute_held_out_values,
    read_matrices,
    update_scout,
)
from langscout.predictors.ranker import load_evidence, load_scout
from langscout.predictors.registry import list_predictors
from langscout.predictors.scout import MAX_SIZE_RATIO, Run, Scout
from langscout.predictors.texts import DEFAULT_LIMITS

STUDY_NAME = "this study"


@dataclass(frozen=True)
class Knowledge:
    """What is known about a task without the target's scores.

    Attributes:
        scout: The packaged scout, updated by the study if there is one.
        study_limits: The limits of the study, if there is one.
        study: A summary of each of the study's encoders.
        packaged: A summary of each packaged matrix.
    """

    scout: Scout
    study_limits: Limits
    study: Sequence[Evidence]
    packaged: Sequence[Evidence]

    def get_limits(self, model: str) -> Limits:
        """Return the limits to compute predictors under: the study's, if it has run `model`."""
        return self.study_limits if any(x.model == model for x in self.study) else DEFAULT_LIMITS

    def find_evidence(self, source: Run, target: str) -> list[Evidence]:
        """Return the evidence that resembles a fine-tune on `source` for `target`, closest first.

        The same encoder comes first, then the user's study, then the default encoder, then a
        similar training size, and then the most targets.
        """

        def get_sort_key(evidence: Evidence) -> tuple[bool, bool, bool, float, int]:
            return (
                evidence.model != source.model,
                evidence not in self.study,
                evidence.model != DEFAULT_MODEL,
                max(abs(math.log(evidence.size / source.size)), math.log(MAX_SIZE_RATIO)),
                -len(evidence.targets),
            )

        similar = (x for x in (*self.study, *self.packaged) if x.resembles(source, target))
        return sorted(similar, key=get_sort_key)

    def find_slope(self, method: str, similar: Sequence[Evidence]) -> Slope | None:
        """Return the slope of `method` in the first of `similar`, or else its mean slope."""
        for group in *([x] for x in similar), [*self.study, *self.packaged]:
            slopes = [x.calibration.slopes[method] for x in group if method in x.calibration.slopes]
            if slopes:
                return Slope(*map(fmean, zip(*slopes, strict=True)))
        return None


def load_knowledge(workspace: Workspace, task: str, target: str) -> Knowledge:
    """Combine the packaged evidence with the workspace's results, if it is a finished study.

    Raises:
        UserError: The study's result files are damaged.
    """
    packaged, results = load_evidence(target), workspace.root / paths.RESULTS
    matrices = []
    if is_study(workspace) and (workspace.root / paths.ABOUT).is_file():
        try:
            about = read_json(workspace.root / paths.ABOUT)
            limits = Limits(**about["limits"])
            corpora = about.get("corpora", {}).get(task)
            if datasets := _find_study_datasets(workspace, task, corpora, about["preset"]):
                files = results / SCORES_FILE, results / PREDICTORS_FILE
                matrices = read_matrices(workspace, *files, task, datasets, limits, STUDY_NAME)
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(
                f"Cannot read the results in {results} ({type(error).__name__}: {error}). "
                "Run `dvc repro` or `dvc pull`."
            ) from error
    if not matrices:
        return Knowledge(load_scout(target), DEFAULT_LIMITS, [], packaged)

    predictors = list_predictors(workspace.params)
    study = [
        summarize_matrix(x, x.mask_languages([target]), build_preferences(x, values, predictors))
        for x, values in zip(matrices, compute_held_out_values(matrices, [target]), strict=True)
    ]
    return Knowledge(update_scout(matrices, target), limits, study, packaged)


def _find_study_datasets(
    workspace: Workspace, task: str, corpora: Mapping[str, str] | None, preset: str
) -> dict[str, Dataset]:
    """Return the study's real datasets by language. Release 0.2.0 recorded only the preset."""
    presets = workspace.params.presets
    preset_corpora = presets[preset].corpora if preset in presets else []
    return {
        x.language: x
        for x in list_datasets(workspace, task).values()
        if (x.corpus == corpora.get(x.language) if corpora else x.corpus in preset_corpora)
    }
