"""Measure the ranking on held-out targets, and print the tables of docs/predictors.md.

python scripts/evaluate_scout.py matrices        refit by nested cross-validation, and evaluate
python scripts/evaluate_scout.py file SCORES [PREDICTORS]
                                                 evaluate `rank` on another study's tables
python scripts/evaluate_scout.py labels          `rank --labels` without checkpoints
python scripts/evaluate_scout.py language-check  the warning about text in another language

Cells are the mean within-target Spearman rho, and the mean regret in points.
"""

import sys
from argparse import ArgumentParser, Namespace, RawTextHelpFormatter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tabulate import tabulate

from langscout.advice.ranking import rank
from langscout.advice.request import list_catalogued_languages
from langscout.analysis import evidence
from langscout.analysis.ranking import compute_average_source_scores
from langscout.analysis.stats import compute_column_spearman
from langscout.config.workspace import Workspace, open_command_workspace
from langscout.core.entrypoint import run_command
from langscout.core.languages import are_related_varieties
from langscout.core.metrics import compute_score
from langscout.core.numeric import compute_nan_mean
from langscout.core.regret import compute_regret
from langscout.data.catalogue import list_datasets
from langscout.data.sampling import sample_items
from langscout.predictors.inputs import LanguageData
from langscout.predictors.language_check import detect_other_language
from langscout.predictors.linear_transfer import get_linear_weight, predict_with_linear_model
from langscout.predictors.matrices import compute_held_out_values, compute_scout_matrix
from langscout.predictors.ranker import ANY_LANGUAGE, FittedScout, load_scout
from langscout.predictors.registry import GEOGRAPHIC, HEADLINE, PREDICTORS, TRIGRAMS, VOTES
from langscout.predictors.scout import Scout
from langscout.predictors.scout_fit import Matrix

RESULTS = Path("results")
LABELLED_SENTENCES = 50

type Row = dict[str, str]


def format_metrics(values: np.ndarray, scores: np.ndarray) -> str:
    rho = compute_nan_mean(compute_column_spearman(values, scores))
    return (
        f"{np.nan_to_num(rho):.2f} / {100 * compute_nan_mean(compute_regret(values, scores)):.1f}"
    )


def describe_matrix(matrix: Matrix, scores: np.ndarray) -> Row:
    mask = np.isfinite(scores)
    size = f"{mask.any(axis=1).sum()} x {mask.any(axis=0).sum()}"
    return {"evidence": matrix.name, "cell": f"{matrix.model} {matrix.task}", "size": size}


def compare_methods(matrix: Matrix, scores: np.ndarray, scout: Mapping[str, np.ndarray]) -> Row:
    """Return the metrics of the values in `scout`, and those of the baselines."""
    methods = {
        **scout,
        "best on other targets": compute_average_source_scores(scores),
        **{
            name: PREDICTORS[name].direction * matrix.values[name]
            for name in (GEOGRAPHIC, TRIGRAMS, VOTES, HEADLINE)
            if name in matrix.values
        },
        "random": np.zeros_like(scores),
    }
    metrics = {name: format_metrics(values, scores) for name, values in methods.items()}
    return describe_matrix(matrix, scores) | metrics


def print_table(title: str, rows: Sequence[Row]) -> None:
    print(f"{title}\n\n{tabulate(rows, 'keys', 'github', missingval='-')}\n", flush=True)


def remove_source_terms(scout: Scout) -> Scout:
    zeros = np.zeros_like(scout.strengths)
    return replace(scout, strengths=zeros, neighbour_terms=zeros)


def keep_largest_corpora(matrix: Matrix) -> np.ndarray:
    """Return the scores of each language's largest corpus, and NaN for the others."""
    largest = {run.language: run for run in sorted(matrix.runs, key=lambda run: run.size)}
    is_largest = np.array([largest[run.language] == run for run in matrix.runs])
    return np.where(is_largest[:, None], matrix.scores, np.nan)


def measure_coverage(fitted: FittedScout, index: int, matrix: Matrix) -> Row:
    """Return how often the intervals of the matrix at `index` hold the true values."""
    values = np.where(np.isnan(matrix.scores), np.nan, compute_scout_matrix(matrix, fitted.scouts))
    errors = (matrix.scores - values) - compute_nan_mean(matrix.scores - values, axis=0)
    hits, widths, gain_hits = [], [], []
    for column, target in enumerate(matrix.targets):
        calibration = fitted.evidence[fitted.folds[target]][index].calibration
        residuals = errors[np.isfinite(errors[:, column]), column]
        gain_hits += list(np.abs(residuals) <= 1.96 * calibration.slopes["scout"].error)
        if calibration.score_model:
            first = np.nanargmax(values[:, column])
            expected = calibration.score_model.predict(values[first, column], target)
            hits.append(expected.low <= matrix.scores[first, column] <= expected.high)
            widths.append(expected.high - expected.low)
    return describe_matrix(matrix, matrix.scores) | {
        "expected score covered": f"{sum(hits)} of {len(hits)}",
        "mean width": f"{100 * np.mean(widths):.0f}" if widths else "-",
        "points covered": f"{np.mean(gain_hits):.0%}",
    }


def measure_carry_over(fitted: FittedScout, matrices: Sequence[Matrix]) -> list[Row]:
    """Regress a fine-tune's held-out terms on those of another fine-tune in the same language."""
    runs = fitted.scouts[ANY_LANGUAGE].runs
    targets = {run: matrix.targets for matrix in matrices for run in matrix.runs}
    terms = {x: scout.strengths + scout.neighbour_terms for x, scout in fitted.scouts.items()}
    pairs: dict[str, list[tuple[float, float]]] = {}
    for i, first in enumerate(runs):
        for j, second in enumerate(runs):
            is_same_corpus = first.corpus == second.corpus
            if first[:2] == second[:2] and is_same_corpus != (first.model == second.model):
                kind = "another encoder" if is_same_corpus else "another corpus"
                shared = {*targets[first]} & {*targets[second]} - {first.language}
                pairs.setdefault(f"{first.task}, {kind}", []).extend(
                    (terms[target][i], terms[target][j]) for target in shared
                )
    return [
        {"to": name, "slope": f"{np.polyfit(*np.transpose(x), 1)[0]:.2f}"}
        for name, x in sorted(pairs.items())
        if x
    ]


def evaluate_matrices(workspace: Workspace) -> None:
    matrices = evidence.load_all_matrices(workspace, RESULTS)
    languages = sorted(list_catalogued_languages(workspace))
    distances = evidence.compute_target_distances(workspace, languages)
    fitted = evidence.fit_packaged_scout(matrices, distances)
    features_only = {x: remove_source_terms(scout) for x, scout in fitted.scouts.items()}
    without_mbert = evidence.fit_packaged_scout(
        [x for x in matrices if x.model != "mbert"], distances
    )
    rows = []
    for matrix in matrices:
        values = {
            "scout": compute_scout_matrix(matrix, fitted.scouts),
            "features only": compute_scout_matrix(matrix, features_only),
        }
        if matrix.model == "mbert":
            values["fitted without mBERT"] = compute_scout_matrix(matrix, without_mbert.scouts)
        rows.append(compare_methods(matrix, matrix.scores, values))
        if matrix.corpus_prefix:
            rows.append(compare_methods(matrix, keep_largest_corpora(matrix), values))
    print_table("Held-out targets", rows)
    print_table("95% intervals", [measure_coverage(fitted, *x) for x in enumerate(matrices)])
    print_table("Carry-over of a source's terms", measure_carry_over(fitted, matrices))


def evaluate_file(workspace: Workspace, scores: Path, predictors: Path) -> None:
    rows = []
    for matrix in evidence.load_result_matrices(workspace, scores, predictors):
        sources = [run.language for run in matrix.runs]
        values, hits = np.full(matrix.scores.shape, np.nan), []
        for column, target in enumerate(matrix.targets):
            ranking = rank(matrix.task, target, sources=sources, model=matrix.model)
            indices = [sources.index(candidate.source) for candidate in ranking.ranking]
            values[indices, column] = [candidate.value for candidate in ranking.ranking]
            if expected := ranking.expected_score:
                hits.append(expected.low <= matrix.scores[indices[0], column] <= expected.high)
        scout = {"rank": values, "updated by the file": compute_held_out_values([matrix])[0]}
        coverage = {"expected score covered": f"{sum(hits)} of {len(hits)}"}
        rows.append(
            compare_methods(replace(matrix, name=scores.name), matrix.scores, scout) | coverage
        )
    print_table("Held-out targets", rows)


def compute_linear_matrix(workspace: Workspace, matrix: Matrix) -> np.ndarray:
    """Return each catalogued source's linear score on dev sentences of each catalogued target."""
    task, corpora = workspace.params.get_task(matrix.task), {run.corpus for run in matrix.runs}
    datasets = [x for x in list_datasets(workspace, task.name).values() if x.is_trainable]
    labelled = {
        x.language: sample_items(x.read(task, "dev"), LABELLED_SENTENCES, 0)
        for x in datasets
        if x.language in matrix.targets
        and (x.corpus in corpora or x.corpus.startswith(matrix.corpus_prefix or "\0"))
    }
    sentences = [example.words for examples in labelled.values() for example in examples]
    scores = np.full(matrix.scores.shape, np.nan)
    for row, run in zip(scores, matrix.runs, strict=True):
        for source in (x for x in datasets if (x.corpus, x.language) == (run.corpus, run.language)):
            predicted = iter(predict_with_linear_model(task, source.read(task, "train"), sentences))
            for target, examples in labelled.items():
                pairs = [(example.labels, next(predicted)) for example in examples]
                row[matrix.targets.index(target)] = compute_score(task, *zip(*pairs, strict=True))
    return scores


def evaluate_labels(workspace: Workspace) -> None:
    rows = []
    for matrix in evidence.load_all_matrices(workspace, RESULTS):
        if (
            matrix.model == "xlmr"
            and np.isfinite(linear := compute_linear_matrix(workspace, matrix)).any()
        ):
            scores = np.where(np.isnan(linear), np.nan, matrix.scores)
            scout = compute_scout_matrix(matrix, {x: load_scout(x) for x in matrix.targets})
            combined = scout + linear * [get_linear_weight(x) for x in matrix.targets]
            methods = {"scout": scout, "linear models": linear, "both": combined}
            metrics = {name: format_metrics(values, scores) for name, values in methods.items()}
            rows.append(describe_matrix(matrix, scores) | metrics)
    print_table(f"With {LABELLED_SENTENCES} labelled sentences", rows)


def evaluate_language_check(workspace: Workspace) -> None:
    """Claim each corpus's test split for its own language, and for five random others."""
    datasets = [
        x for task in ("ner", "pos", "sentiment") for x in list_datasets(workspace, task).values()
    ]
    languages, rng = sorted({x.language for x in datasets}), np.random.default_rng(0)
    texts = [(x.language, x.read_lines("test")) for x in datasets if x.is_trainable]
    rows = []
    for line_count in 20, 200:
        false_alarms, detections = [], []
        for language, lines in texts:
            others = [x for x in languages if not are_related_varieties(x, language)]
            for claimed in language, *rng.choice(others, 5).tolist():
                text = LanguageData(claimed, lines.copy, max_lines=line_count)
                outcomes = false_alarms if claimed == language else detections
                outcomes.append(detect_other_language(text) is not None)
        rows.append(
            {
                "lines": str(line_count),
                "false alarms": f"{sum(false_alarms)} of {len(false_alarms)}",
                "detected": f"{sum(detections)} of {len(detections)}",
            }
        )
    print_table("Text in another language", rows)


def evaluate(options: Namespace) -> None:
    workspace = open_command_workspace()
    if options.command == "file":
        evaluate_file(workspace, options.scores, options.predictors)
    else:
        options.function(workspace)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__, formatter_class=RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("matrices").set_defaults(function=evaluate_matrices)
    commands.add_parser("labels").set_defaults(function=evaluate_labels)
    commands.add_parser("language-check").set_defaults(function=evaluate_language_check)
    file_parser = commands.add_parser("file")
    file_parser.add_argument("scores", type=Path)
    file_parser.add_argument("predictors", type=Path, nargs="?", default=Path())
    options = parser.parse_args()
    sys.exit(run_command(lambda: evaluate(options)))
