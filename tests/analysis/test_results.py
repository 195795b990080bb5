"""The tables of `run_analyses`, against plain pandas and scipy."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from langscout.analysis.inputs import read_predictors, read_scores
from langscout.analysis.predictor_info import PredictorInfo
from langscout.analysis.results import StudyContext, run_analyses
from langscout.core.columns import PAIR_COLUMNS
from langscout.report.findings import build_findings
from tests.support.tables import analyze_tables, create_tables

SCORES, PREDICTORS = create_tables()
PAIRS = SCORES.merge(
    PREDICTORS.pivot(index=PAIR_COLUMNS, columns="predictor", values="value").reset_index()
)
FIRST_MODEL = PAIRS[PAIRS.model == "afriberta"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    layers = PREDICTORS.query("predictor == 'cka'").assign(layer=3)
    coverage = {"afriberta": {"a": True, "b": True, "c": False, "d": False, "e": False}}
    in_language = pd.DataFrame([("afriberta", "ner", "a", "a", 0.99)], columns=SCORES.columns)
    context = StudyContext(coverage, layers=layers)
    directory = tmp_path_factory.mktemp("tables")
    return analyze_tables(directory, pd.concat([SCORES, in_language]), PREDICTORS, context)


def compute_rho(rows, first="cosine_gap", second="score"):
    return spearmanr(rows[first], rows[second]).statistic


def get_row(results, table, query):
    return next(results.tables[table].query(query).itertuples())


def get_warnings(results):
    return [finding for finding in build_findings(results) if finding.is_warning]


def test_distance_keeps_its_sign_except_in_the_uriel_table(results):
    row = get_row(results, "correlations", "predictor == 'uriel_genetic'")
    assert (row.n, row.rho) == (30, pytest.approx(compute_rho(FIRST_MODEL, "uriel_genetic")))
    assert row.rho_low < row.rho < row.rho_high < 0
    assert get_row(results, "uriel", "model == 'afriberta'").uriel_genetic == -row.rho


def test_rho_within_is_the_mean_over_targets(results):
    expected = np.mean([compute_rho(rows, "cka") for _, rows in FIRST_MODEL.groupby("target")])
    actual = get_row(results, "correlations", "predictor == 'cka'").rho_within
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize(
    ("table", "query", "expected"),
    [
        ("layers", "layer == 3", compute_rho(FIRST_MODEL, "cka")),
        ("pooled", "predictor == 'cosine_gap'", compute_rho(PAIRS)),
        ("intercorrelations", "model == '(pooled)'", compute_rho(PAIRS, second="cka")),
        ("paper", "predictor == 'cosine_gap'", compute_rho(FIRST_MODEL)),
    ],
)
def test_rho_matches_scipy(results, table, query, expected):
    assert get_row(results, table, query).rho == pytest.approx(expected)


def test_pretraining_table_groups_by_target_and_by_source(results):
    row = get_row(results, "pretraining", "role == 'target' and not seen")
    unseen = FIRST_MODEL[FIRST_MODEL.target.isin(list("cde"))]
    expected = 15, unseen.score.mean(), compute_rho(unseen)
    assert (row.n, row.mean_score, row.rho) == pytest.approx(expected)
    row = get_row(results, "pretraining", "role == 'source' and seen")
    assert row.mean_score == pytest.approx(FIRST_MODEL[FIRST_MODEL.source < "c"].score.mean())


def test_difference_of_correlations_has_an_interval(results):
    query = "predictor == 'cka' and against == 'cosine_gap' and measure == 'rho'"
    row = get_row(results, "differences", query)
    expected = compute_rho(FIRST_MODEL, "cka") - compute_rho(FIRST_MODEL)
    assert row.difference == pytest.approx(expected)
    assert row.low < row.difference < row.high < 0


def test_paper_table_has_the_published_values(results):
    row = get_row(results, "paper", "predictor == 'cosine_gap'")
    assert (row.rho_paper, row.top3_paper) == (0.60, 0.83)


def test_in_language_scores_are_reported_separately(results):
    row = get_row(results, "transfer", "model == 'afriberta'")
    assert (row.in_language, row.mean_score) == pytest.approx((0.99, FIRST_MODEL.score.mean()))


def test_significant_sign_flip_gives_a_warning(results):
    [warning] = get_warnings(results)
    assert "cosine_gap on ner" in warning.text


def test_consistent_sign_gives_no_warning(tmp_path):
    same_scale = PREDICTORS.query("predictor == 'cosine_gap'").assign(value=lambda t: t.value % 1)
    assert get_warnings(analyze_tables(tmp_path, SCORES, same_scale)) == []


def test_sign_flips_of_random_predictors_rarely_give_a_warning(tmp_path):
    rng, pairs = np.random.default_rng(0), SCORES[PAIR_COLUMNS]
    noise = [pairs.assign(predictor=f"x{i}", value=rng.random(len(pairs))) for i in range(10)]
    results = analyze_tables(tmp_path, SCORES, pd.concat(noise))
    assert results.tables["pooled"].sign_flips.any()
    assert get_warnings(results) == []


@pytest.mark.parametrize("flag", ["collapsed", "nan_loss"])
def test_failed_run_counts_as_it_scored(tmp_path, flag):
    scores, _ = create_tables("abc", ["m"])
    is_failed = scores.source == "c"
    scores = scores.assign(score=np.where(is_failed, 0.1, 0.4), flag=np.where(is_failed, flag, ""))
    prefers_failed = scores[PAIR_COLUMNS].assign(predictor="scout", value=is_failed * 1.0)
    results = analyze_tables(tmp_path, scores, prefers_failed)
    regret = get_row(results, "selection", "predictor == 'scout'").regret
    assert regret == pytest.approx((0.3 + 0.3 + 0) / 3)
    row = get_row(results, "recommendations", "target == 'a'")
    assert (row.label_free_source, row.label_free_flag, row.best_flag) == ("c", flag, "")
    [warning] = get_warnings(results)
    assert f"c (seed 0, {flag}) for m on ner" in warning.text


def test_other_flags_exclude_their_rows(tmp_path):
    scores, predictors = create_tables(models=["m"])
    scores["flag"] = np.where(scores.source == "f", "leaked", "")
    results = analyze_tables(tmp_path, scores, predictors)
    assert set(results.tables["correlations"].n) == {25}
    assert "excluded: f (seed 0, leaked)" in " ".join(results.omissions)


def test_missing_scores_and_values_are_counted_in_the_omissions(tmp_path):
    scores, predictors = create_tables(models=["m"])
    is_missing = (predictors.predictor == "uriel_genetic") & (predictors.target == "e")
    predictors.loc[is_missing, "value"] = np.nan
    results = analyze_tables(tmp_path, scores[2:], predictors)
    pair_counts = results.tables["correlations"].set_index("predictor").n.to_dict()
    assert pair_counts == {"cosine_gap": 28, "cka": 28, "uriel_genetic": 23}
    assert get_row(results, "selection", "predictor == 'uriel_genetic'").targets == 5
    for expected in ("2 of 30 pairs have no score", "only 23 of 28", "no largest_source"):
        assert expected in " ".join(results.omissions)


def test_constant_predictor_equals_the_random_baseline(tmp_path):
    scores, predictors = create_tables(models=["m"])
    predictors.loc[predictors.predictor == "cka", "value"] = 0.5
    results = analyze_tables(tmp_path, scores, predictors)
    row = results.tables["correlations"].set_index("predictor").loc["cka"]
    assert row[["rho", "p", "p_permutation", "rho_low", "rho_within"]].isna().all()
    selection = results.tables["selection"].set_index("predictor")
    assert selection.loc["cka"].equals(selection.loc["random"])
    assert "cka is constant" in " ".join(results.omissions)


def test_declared_direction_applies_to_a_custom_predictor(tmp_path):
    custom = SCORES[PAIR_COLUMNS].assign(predictor="error_rate", value=1 - SCORES.score)
    context = StudyContext(predictors={"error_rate": PredictorInfo(-1, "share of errors")})
    results = analyze_tables(tmp_path, SCORES, pd.concat([PREDICTORS, custom]), context)
    query = "predictor == 'error_rate'"
    assert get_row(results, "selection", query).regret == 0
    assert get_row(results, "overall", query).rho_within == pytest.approx(1)
    assert get_row(results, "definitions", query)[2:] == ("lower", "share of errors")
    [finding] = [x for x in build_findings(results) if x.heading == "Custom predictor error_rate."]
    assert "With lower values ranked first, its regret is 0.0 points" in finding.text


def test_reference_results_match_their_known_statistics(reference):
    scores = read_scores(reference / "xlmr_scores.csv")
    predictors = read_predictors(reference / "xlmr_predictors.csv")
    tables = run_analyses(scores, predictors, StudyContext()).tables
    merged = tables["correlations"].merge(tables["selection"], on=["task", "predictor"])
    means = merged.groupby("predictor")[["rho", "rho_within", "top1", "regret"]].mean()
    np.testing.assert_allclose(means.loc["cosine_gap"], [0.39, 0.34, 0.31, 0.032], atol=0.007)
    np.testing.assert_allclose(means.loc["nn_rank"], [0.19, 0.41, 0.40, 0.029], atol=0.007)
    assert tables["seeds"].top1_ceiling.mean() == pytest.approx(0.49, abs=0.005)
