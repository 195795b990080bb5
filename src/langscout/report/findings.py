"""The sentences at the top of the page, computed from the tables."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from langscout.analysis.cells import format_name_list, format_runs
from langscout.analysis.predictor_info import (
    AVERAGE_SOURCE,
    PAPER_METRICS,
    RANDOM,
    DeclaredPredictors,
    get_directions,
    is_uriel_distance,
    select_headline_predictor,
)
from langscout.analysis.results import Results
from langscout.predictors.registry import GENETIC
from langscout.report.drawing import FAILURE_MARK
from langscout.report.tables import format_number, format_points


class Finding(NamedTuple):
    heading: str
    text: str
    is_warning: bool = False


def build_findings(results: Results) -> list[Finding]:
    """Return the findings that `results` has data for, in display order."""
    tables = results.tables
    return [
        *_describe_failed_runs(tables["failed_runs"]),
        *_describe_selection(tables["selection"], tables["recommendations"]),
        *_describe_mixes(tables["mixes"]),
        *_describe_custom_predictors(results),
        *_describe_correlation(tables["metric_summary"], results.declared),
        *_describe_typology(tables["correlations"]),
        *_describe_sign_flips(tables["pooled"]),
        *_describe_pretraining(tables["pretraining"]),
        *_describe_seed_noise(tables["seeds"]),
    ]


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _describe_failed_runs(table: pd.DataFrame) -> Iterator[Finding]:
    if len(table):
        by_cell = "; ".join(
            f"{format_runs(rows)} for {model} on {task}"
            for (task, model), rows in table.groupby(["task", "model"])
        )
        yield Finding(
            f"Warning: {_format_count(len(table), 'fine-tune')} failed.",
            f"They are {by_cell}. A user could choose such a source, so each counts as it scored, "
            f"and is marked with {FAILURE_MARK}.",
            is_warning=True,
        )


def _describe_selection(
    selection: pd.DataFrame, recommendations: pd.DataFrame
) -> Iterator[Finding]:
    for task, rows in selection.groupby("task"):
        # Predictors are comparable only if they cover every target of every model.
        target_counts = rows.groupby("predictor").targets.sum()
        regrets = rows.groupby("predictor").regret.mean()[target_counts == target_counts[RANDOM]]
        random_regret, regrets = regrets[RANDOM], regrets.drop(RANDOM)
        text = f"A random source scores {format_points(random_regret)} points below the best one"
        model_count = rows.model.nunique()
        text += f", on average over {model_count} models." if model_count > 1 else "."
        if len(regrets) and regrets.min() < random_regret - 1e-9:
            best_names = list(regrets.index[regrets <= regrets.min() + 1e-12])
            text += f" In hindsight, {' or '.join(best_names[:3])} has the lowest regret, "
            text += format_points(regrets.min())
            headline = select_headline_predictor(x for x in regrets.index if x in PAPER_METRICS)
            for name in (headline, AVERAGE_SOURCE):
                if name in regrets and name not in best_names:
                    text += f"; {name} has {format_points(regrets[name])}"
            text += "."
            choices = recommendations[recommendations.task == task].dropna(subset="predictor")
            if len(regrets) > 1 and len(choices) == target_counts[RANDOM]:
                regret = compute_label_free_regret(choices)
                text += f" The label-free choices below have {format_points(regret)}."
        elif len(regrets):
            text += " No predictor has a lower regret."
        yield Finding(f"Choosing a source for {task}.", text)


def compute_label_free_regret(recommendations: pd.DataFrame) -> float:
    """Return the regret of the label-free choices, averaged over targets and then over cells."""
    regrets = recommendations.best_score - recommendations.label_free_score
    return float(regrets.groupby([recommendations.model, recommendations.task]).mean().mean())


def _describe_mixes(table: pd.DataFrame) -> Iterator[Finding]:
    for (task, model), rows in table.groupby(["task", "model"]):
        parts = [
            f"{row.mix} scores {format_points(row.score)} ({format_points(row.gain, signed=True)}; "
            f"higher on {row.wins} of {_format_count(row.targets, 'target')})"
            for row in rows.sort_values("gain", ascending=False).itertuples()
        ]
        text = f"Relative to the best single source in hindsight, {', '.join(parts)}."
        yield Finding(f"Recipes and mixes for {model} on {task}.", text)


def _describe_custom_predictors(results: Results) -> Iterator[Finding]:
    selection, correlations = results.tables["selection"], results.tables["correlations"]
    for name, info in results.custom_predictors.items():
        cells = selection[selection.predictor == name][["model", "task"]]
        if cells.empty:
            continue
        regrets = selection.merge(cells).groupby("predictor").regret.mean()
        references = [x for x in (regrets.idxmin(), RANDOM) if x != name]
        comparison = " and ".join(
            f"{format_points(regrets[x])} for {x}" for x in dict.fromkeys(references)
        )
        text = (
            f"With {'higher' if info.direction > 0 else 'lower'} values ranked first, its regret "
            f"is {format_points(regrets[name])} points"
        )
        text += f", against {comparison}." if comparison else "."
        rho = info.direction * correlations[correlations.predictor == name].rho_within.mean()
        if pd.notna(rho):
            text += f" Within a target, that order has a Spearman rho of {format_number(rho)}."
        yield Finding(f"Custom predictor {name}.", text)


def _describe_correlation(summary: pd.DataFrame, declared: DeclaredPredictors) -> Iterator[Finding]:
    if not (name := select_headline_predictor(summary.predictor)):
        return
    row = next(summary[summary.predictor == name].itertuples())
    text = f"Over all pairs, its Spearman rho with transfer is {format_number(row.mean_rho)}"
    if row.conditions > 1:
        text += f" on average (from {format_number(row.min)} to {format_number(row.max)})"
    if pd.notna(row.mean_rho_within):
        text += f"; among the sources of one target it is {format_number(row.mean_rho_within)}"
    text += (
        f". It is significant in {row.significant} of "
        f"{_format_count(row.conditions, 'model-task cell')} if pairs count as independent, in "
        f"{row.significant_permutation} when languages are permuted, and in "
        f"{row.significant_holm} after Holm's correction."
    )
    signed_rho = summary.mean_rho_within * get_directions(summary.predictor, declared)
    signed_rho = signed_rho[summary.conditions == summary.conditions.max()].dropna()
    if len(signed_rho) and (best_name := summary.predictor[signed_rho.idxmax()]) != name:
        best_rho = format_number(signed_rho.max())
        text += f" Within a target, {best_name} ranks the sources best ({best_rho})."
    yield Finding(f"How well {name} predicts transfer.", text)


def _describe_typology(correlations: pd.DataFrame) -> Iterator[Finding]:
    wide = correlations.pivot(index=["model", "task"], columns="predictor", values="rho")
    metric = select_headline_predictor(name for name in wide if name in PAPER_METRICS)
    distances = [name for name in wide if is_uriel_distance(name)]
    if not metric or not distances:
        return
    distance = GENETIC if GENETIC in distances else distances[0]
    if len(rho := wide[[metric, distance]].dropna()):
        yield Finding(
            "Embeddings against typology.",
            f"{metric} correlates with transfer more strongly than {distance} in "
            f"{(rho[metric] > -rho[distance]).sum()} of {_format_count(len(rho), 'cell')}: rho "
            f"{format_number(rho[metric].mean())} against {format_number(-rho[distance].mean())} "
            "on average, with the distance negated.",
        )


def _describe_sign_flips(pooled: pd.DataFrame) -> Iterator[Finding]:
    significant = pooled[pooled.flip_significant.astype(bool)]
    parts = [
        f"{name} on {task} ({format_number(rows.rho.iloc[0])} pooled, "
        f"{format_number(rows.rho.iloc[1:].mean())} within a model)"
        for (task, name), rows in significant.groupby(["task", "predictor"])
    ]
    if parts:
        yield Finding(
            "Warning: pooling the models flips the sign.",
            f"This is Simpson's paradox, and it affects {format_name_list(parts, 100)}. The 95% "
            "intervals of both correlations exclude 0. Read them one model at a time.",
            is_warning=True,
        )


def _describe_pretraining(table: pd.DataFrame) -> Iterator[Finding]:
    rows = table[table.role == "target"]
    scores = rows.pivot(index=["task", "model"], columns="seen", values="mean_score")
    if len(scores.columns) < 2:
        return
    gaps = (scores[True] - scores[False]).dropna().groupby("task").mean()
    parts = [
        f"{format_points(abs(gap))} points {'higher' if gap >= 0 else 'lower'} on {task}"
        for task, gap in gaps.items()
    ]
    if parts:
        yield Finding("Pretraining.", f"Targets seen in pretraining score {', '.join(parts)}.")


def _describe_seed_noise(seeds: pd.DataFrame) -> Iterator[Finding]:
    if seeds.empty:
        text = "Each score comes from one seed, so a small margin between sources may be noise."
    else:
        deviation = format_points(seeds.mean_sd.mean())
        text = f"A score's standard deviation over seeds is {deviation} points."
        if seeds.top1_ceiling.notna().any():
            text += (
                " One seed's scores select the other seeds' best source "
                f"{seeds.top1_ceiling.mean():.0%} of the time, at a regret of "
                f"{format_points(seeds.regret_floor.mean())} points. That approximates the limit "
                "for any predictor."
            )
    yield Finding("Seed noise.", text)
