"""Rebuild the numbers that the package contains. scripts/precompute.py runs these."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from langscout.advice.answer import TextSummary
from langscout.advice.measuring import (
    PRECOMPUTED_FILE,
    PrecomputedTable,
    PrecomputedTarget,
    compute_unknown_rate,
    load_precomputed_table,
)
from langscout.advice.request import list_catalogued_languages
from langscout.advice.similarity import find_encoder
from langscout.analysis.evidence import (
    compute_target_distances,
    fit_packaged_scout,
    load_all_matrices,
)
from langscout.config.workspace import Workspace
from langscout.core.defaults import DEFAULT_MODEL
from langscout.core.files import write_json
from langscout.data.catalogue import list_datasets
from langscout.execution.model_cache import load_encoder
from langscout.execution.store import Store
from langscout.predictors.compute import compute_predictors
from langscout.predictors.distances import save_distances
from langscout.predictors.inputs import EncoderContext, LanguageData
from langscout.predictors.overlap import create_subwords_job
from langscout.predictors.ranker import save_fitted_scout
from langscout.predictors.registry import PREDICTORS
from langscout.predictors.texts import DEFAULT_LIMITS, describe_source, describe_target
from langscout.predictors.trigrams import SAMPLE_SIZE, build_profile, save_profiles

log = logging.getLogger(__name__)


def rebuild_profiles(workspace: Workspace) -> None:
    """Rebuild what depends on the catalogue alone: profiles, distances and unknown rates."""
    save_distances(sorted(list_catalogued_languages(workspace)))
    vocabulary = load_encoder(find_encoder(workspace, DEFAULT_MODEL)).tokenizer.get_vocab()
    alphabet = "".join(sorted(token for token in vocabulary if len(token) == 1))
    profiles, unknown_rates = {}, {}
    for data in _iterate_texts(workspace):
        if data.text_key not in profiles:
            profiles[data.text_key] = build_profile(data)
            if rate := round(compute_unknown_rate(data.sample_lines(SAMPLE_SIZE), alphabet), 4):
                unknown_rates[data.text_key] = rate
    save_profiles(profiles)
    _save_table(load_precomputed_table() | {"alphabet": alphabet, "unknown_rates": unknown_rates})


def rebuild_values(workspace: Workspace, names: list[str] | None = None) -> None:
    """Recompute XLM-R's predictors for the pairs that the packaged table has.

    Args:
        workspace: Its store keeps the encoder's outputs, so an interrupted run resumes.
        names: The predictors to recompute. By default, all that need the encoder.
    """
    table = load_precomputed_table()
    predictors = [PREDICTORS[name] for name in names or table["columns"]]
    encoder, store = find_encoder(workspace, DEFAULT_MODEL), Store(workspace.store_directory)
    context = EncoderContext(store, encoder, "auto", DEFAULT_LIMITS.nn_rank)
    for task, targets in table["tasks"].items():
        datasets = (x for x in list_datasets(workspace, task).values() if x.is_trainable)
        texts = {x.text_key: x for x in (describe_source(x, DEFAULT_LIMITS) for x in datasets)}
        for language, row in targets.items():
            log.info("%s for %s", task, language)
            text = describe_target(workspace, task, language, DEFAULT_LIMITS)
            assert text is not None
            sources = {key: texts[key] for key in row["sources"]}
            values = compute_predictors(predictors, text.data, sources, context, workspace.root)
            for key, columns in row["sources"].items():
                for predictor in predictors:
                    value = _round(values[key].get(predictor.name))
                    columns[table["columns"].index(predictor.name)] = value
            result = context.get_text_entry(create_subwords_job, text.data).result
            summary = {"origin": text.origin} | {name: _round(x) for name, x in result.items()}
            targets[language] = PrecomputedTarget(
                text_key=text.data.text_key, text=cast(TextSummary, summary), sources=row["sources"]
            )
    _save_table(table)


def rebuild_evidence(workspace: Workspace, results_directory: Path) -> None:
    """Refit scout on the published matrices and on each `scores.csv` under `results_directory`."""
    matrices = load_all_matrices(workspace, results_directory)
    for matrix in matrices:
        log.info(
            "%s, %s on %s: %d x %d", matrix.name, matrix.model, matrix.task, *matrix.scores.shape
        )
    distances = compute_target_distances(workspace, sorted(list_catalogued_languages(workspace)))
    save_fitted_scout(fit_packaged_scout(matrices, distances))


def _iterate_texts(workspace: Workspace) -> Iterator[LanguageData]:
    """Yield the text of every source, and of every language as a target, for every task."""
    languages = sorted(list_catalogued_languages(workspace))
    for task in workspace.params.tasks:
        for dataset in list_datasets(workspace, task).values():
            if dataset.is_trainable:
                yield describe_source(dataset, DEFAULT_LIMITS)
        texts = (describe_target(workspace, task, x, DEFAULT_LIMITS) for x in languages)
        yield from (text.data for text in texts if text)


def _round(value: float | None) -> float | None:
    return float(f"{value:.6g}") if isinstance(value, float) else value


def _save_table(table: PrecomputedTable) -> None:
    write_json(PRECOMPUTED_FILE, table, indent=None)
    load_precomputed_table.cache_clear()
