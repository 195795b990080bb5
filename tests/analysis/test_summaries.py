"""The summary tables, computed from the paper's correlations, against the paper's summaries."""

import numpy as np
import pandas as pd
import pytest

from langscout.analysis import summaries

CORRELATIONS = summaries.load_published_results().query("predictor != 'uriel_genetic'")


def assert_close(table, expected):
    np.testing.assert_allclose(table.to_numpy(float), expected, atol=0.015)


def test_predictor_summary_matches_table_5():
    table = summaries.summarize_predictors(CORRELATIONS)
    expected = [
        [0.34, 0.16, 0.10, 0.53],
        [0.41, 0.16, 0.16, 0.60],
        [0.40, 0.14, 0.20, 0.56],
        [0.40, 0.14, 0.23, 0.58],
        [0.10, 0.18, -0.13, 0.38],
    ]
    assert_close(table[["mean_rho", "sd", "min", "max"]], expected)
    assert list(table.significant) == [6, 6, 7, 6, 2]


def test_domain_summary_matches_table_15():
    domains = {"ner": "formal", "pos": "formal", "sentiment": "twitter"}
    table = summaries.summarize_domains(CORRELATIONS, domains)
    expected = [
        [0.38, 0.26, -0.12],
        [0.50, 0.22, -0.28],
        [0.46, 0.29, -0.17],
        [0.46, 0.26, -0.21],
        [0.13, 0.05, -0.07],
    ]
    assert_close(table[["formal", "twitter", "difference"]], expected)


def test_cka_rows_match_table_16():
    rows = summaries.select_predictor_rows(CORRELATIONS, "cka")
    table = rows.pivot(index="task", columns="model", values="rho")
    assert_close(table, [[0.03, -0.04, 0.38], [0.16, -0.13, 0.38], [0.00, 0.11, 0.05]])


def test_model_summary_matches_table_17():
    table = summaries.summarize_models(CORRELATIONS)
    assert list(table.model) == ["serengeti", "afriberta", "afroxlmr"]
    expected = [[0.39, 0.53, 0.05], [0.37, 0.60, 0.00], [0.22, 0.49, -0.13]]
    assert_close(table[["mean_rho", "best", "worst"]], expected)


@pytest.mark.parametrize("name", ["paper_correlations.csv", "paper_selection.csv"])
def test_packaged_results_match_the_reference_files(reference, name):
    expected = pd.read_csv(reference / name)
    assert len(expected.merge(summaries.load_published_results())) == len(expected)
