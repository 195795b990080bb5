"""The packaged scout: its parameters for each target, and the evidence behind them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from langscout.core.files import read_json, write_json
from langscout.core.languages import get_base_language
from langscout.predictors.calibration import Calibration, Evidence, Regret, ScoreModel, Slope
from langscout.predictors.compute import compute_predictors
from langscout.predictors.inputs import LanguageData, ValueTable
from langscout.predictors.registry import PREDICTORS
from langscout.predictors.scout import FEATURES, Run, Scout, center_values

PARAMETERS_FILE = Path(__file__).parent / "assets" / "scout.npz"
EVIDENCE_FILE = PARAMETERS_FILE.with_name("evidence.json")
ANY_LANGUAGE = ""  # the key of the fit for a target outside the catalogue


@dataclass(frozen=True)
class FittedScout:
    """The content of the two files.

    Attributes:
        scouts: By target, and for `ANY_LANGUAGE`.
        folds: The cross-validation fold of each language that occurs in the evidence.
        evidence: For each fold, and last for all other languages, a summary of each matrix whose
            calibration has not seen that fold.
    """

    scouts: Mapping[str, Scout]
    folds: Mapping[str, int]
    evidence: Sequence[Sequence[Evidence]]


def predict_gains(
    task: str, model: str, target: LanguageData, sources: Mapping[str, LanguageData]
) -> dict[str, float]:
    """Rank sources by the packaged scout. No label and no encoder is read.

    Args:
        task: The task's name.
        model: The encoder's name in params.yaml.
        target: The target's unlabelled data.
        sources: The candidates' unlabelled data, by name.

    Returns:
        Each source's expected score above the mean of `sources`, best first.
    """
    table = compute_predictors([PREDICTORS[x] for x in FEATURES], target, sources, None, Path())
    runs = describe_runs(task, model, sources)
    terms = load_scout(target.language).compute_terms(runs, stack_values(table, FEATURES))
    gains = center_values(np.sum(list(terms.values()), axis=0)).tolist()
    return dict(sorted(zip(sources, gains, strict=True), key=lambda x: (-x[1], x[0])))


def describe_runs(task: str, model: str, sources: Mapping[str, LanguageData]) -> list[Run]:
    """Return the fine-tune that each of `sources` stands for."""
    return [Run(task, x.language, x.corpus, model, x.get_train_size()) for x in sources.values()]


def stack_values(table: ValueTable, predictors: Sequence[str]) -> dict[str, np.ndarray]:
    """Return an array over the sources of `table` for each predictor, with NaN where missing."""
    return {x: np.array([row.get(x, np.nan) for row in table.values()], float) for x in predictors}


def load_scout(target: str) -> Scout:
    """Return the packaged parameters that were fitted without any score of `target`.

    A matrix's strengths and neighbour terms count only if its targets resemble this one.
    """
    arrays, document = _load_files(PARAMETERS_FILE, EVIDENCE_FILE)
    languages = arrays["languages"].tolist()
    key = next(x for x in (target, get_base_language(target), ANY_LANGUAGE) if x in languages)
    index = languages.index(key)
    evidence = load_evidence(target)
    is_covered = [x.covers(target) for x in evidence]
    run_mask = np.repeat(is_covered, [x.run_count for x in evidence])
    strengths, neighbour_terms = arrays["terms"][index].astype(float) * run_mask
    corpus_terms: dict[str, list[float]] = defaultdict(list)
    for x in compress(evidence, is_covered):
        if (term := x.calibration.corpus_term) is not None:
            for corpus in x.corpora:
                corpus_terms[corpus].append(term)
    return Scout(
        dict(zip(document["tasks"], arrays["weights"][index].astype(float), strict=True)),
        tuple(Run(*run) for run in document["runs"]),
        strengths,
        neighbour_terms,
        float(arrays["fade_powers"][index]),
        {corpus: float(np.mean(terms)) for corpus, terms in corpus_terms.items()},
    )


def load_evidence(target: str) -> list[Evidence]:
    """Return the packaged evidence, calibrated without any score of `target`."""
    _, document = _load_files(PARAMETERS_FILE, EVIDENCE_FILE)
    calibrations = document["calibrations"][document["folds"].get(get_base_language(target), -1)]
    evidence = []
    for fields, (slopes, score_model, corpus_term) in zip(
        document["evidence"], calibrations, strict=True
    ):
        regrets = {name: Regret(**regret) for name, regret in fields["regrets"].items()}
        calibration = Calibration(
            {name: Slope(*slope) for name, slope in slopes.items()},
            ScoreModel(*score_model) if score_model else None,
            corpus_term,
        )
        evidence.append(Evidence(**fields | {"regrets": regrets, "calibration": calibration}))
    return evidence


def save_fitted_scout(fitted: FittedScout) -> None:
    """Replace the packaged parameters and evidence."""
    scouts, general = fitted.scouts.values(), fitted.scouts[ANY_LANGUAGE]
    np.savez_compressed(
        PARAMETERS_FILE,
        languages=list(fitted.scouts),
        weights=np.array([list(x.weights.values()) for x in scouts], np.float16),
        terms=np.array([(x.strengths, x.neighbour_terms) for x in scouts], np.float16),
        fade_powers=[x.fade_power for x in scouts],
    )
    document = {
        "tasks": list(general.weights),
        "runs": general.runs,
        "folds": fitted.folds,
        "evidence": [vars(x) | {"calibration": None} for x in fitted.evidence[-1]],
        "calibrations": [[x.calibration for x in fold] for fold in fitted.evidence],
    }
    write_json(EVIDENCE_FILE, document, indent=None)
    _load_files.cache_clear()


@cache
def _load_files(parameters: Path, evidence: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    with np.load(parameters) as arrays:
        return dict(arrays), read_json(evidence)
