"""`langscout analyze`, and the files that it writes."""

import csv
import json
import subprocess
import sys
from html.parser import HTMLParser
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from langscout.analysis.inputs import read_scores
from langscout.cli import main
from langscout.core.columns import PAIR_COLUMNS
from tests.support.tables import write_tables

SPECIAL_NAMES = ["<script>x</script>", "=1+1", "a_b%", "$\\bad{", "../up"]


class ParsedPage(HTMLParser):
    def __init__(self, directory):
        super().__init__()
        self.tags, self.urls, self.text = set(), [], ""
        self.feed((directory / "out/index.html").read_text("utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.urls += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def write_inputs(directory, languages, models=("m",), predictors=("cosine_gap",), **columns):
    """Write random tables, overriding `columns` of the scores, and return the command line."""
    rng = np.random.default_rng(0)
    pairs = [(model, "t", *pair) for model in models for pair in permutations(languages, 2)]
    scores = pd.DataFrame(pairs, columns=PAIR_COLUMNS).assign(score=rng.random(len(pairs)))
    values = pd.DataFrame(
        [(*pair, name, rng.random()) for pair in pairs for name in predictors],
        columns=[*PAIR_COLUMNS, "predictor", "value"],
    )
    paths = write_tables(directory, scores.assign(**columns), values)
    return ["analyze", f"--scores={paths[0]}", f"--predictors={paths[1]}", f"--out={directory}/out"]


def read_metrics(directory):
    return json.loads((directory / "out/metrics.json").read_text())


@pytest.fixture(scope="module")
def special_report(tmp_path_factory):
    directory = tmp_path_factory.mktemp("special")
    assert main(write_inputs(directory, SPECIAL_NAMES, SPECIAL_NAMES[:2], SPECIAL_NAMES[1:4])) == 0
    return directory


@pytest.fixture(scope="module")
def small_report(tmp_path_factory):
    """A report on three languages, from a process that fails if it imports torch."""
    directory = tmp_path_factory.mktemp("small")
    arguments = write_inputs(directory, "abc")
    code = (
        f"import sys, langscout.cli as c; sys.exit(c.main({arguments}) or 'torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-W", "error::RuntimeWarning", "-c", code], check=True)
    return directory


@pytest.fixture(scope="module")
def recipe_report(tmp_path_factory):
    """Source a scores 0.6, b scores 0.4 and c collapsed. `rank` is lowest for c, then for b."""
    directory = tmp_path_factory.mktemp("recipes")
    flags = ["NA"] * 4 + ["collapsed"] * 2
    arguments = write_inputs(directory, "abc", score=[0.6, 0.6, 0.4, 0.4, 0.1, 0.1], flag=flags)
    pairs = pd.read_csv(directory / "s.csv")[PAIR_COLUMNS]
    pairs.assign(predictor="rank", value=[3, 3, 2, 2, 1, 1]).to_csv(directory / "p.csv")
    (directory / "m.csv").write_text(
        "model;task;mix;target;steps;score\nm;t;quick;a;90;0,7\nm;t;quick;b;80;56%\n"
    )
    assert main([*arguments, f"--mixes={directory}/m.csv", "--lower-is-better=rank"]) == 0
    return directory


def test_page_escapes_names_and_loads_no_urls(special_report):
    page = ParsedPage(special_report)
    assert "script" not in page.tags
    assert all(name in page.text for name in SPECIAL_NAMES)
    assert all(url.startswith(("#", "data:image/png")) for url in page.urls)


def test_csv_escapes_formulas_reversibly(special_report):
    lines = [x for p in special_report.glob("out/**/*.csv") for x in p.read_text().splitlines()]
    values = {value for row in csv.reader(lines) for value in row}
    assert "'=1+1" in values
    assert not any(value.startswith("=") for value in values)
    expected = read_scores(special_report / "s.csv")
    assert read_scores(special_report / "out/scores.csv").equals(expected)


def test_latex_escapes_names(special_report):
    latex = (special_report / "out/tables/recommendations.tex").read_text()
    for expected in (r"\textless{}script\textgreater{}x", r"a\_b\%", r"\$\textbackslash{}bad\{"):
        assert expected in latex


def test_each_figure_is_saved_as_png_and_pdf(special_report):
    suffixes = [path.suffix for path in (special_report / "out/figures").iterdir()]
    assert suffixes.count(".png") == suffixes.count(".pdf") == 12


def test_tables_have_the_documented_columns(small_report):
    def read_header(name):
        return (small_report / f"out/tables/{name}.csv").read_text().splitlines()[0]

    assert read_header("correlations") == (
        "model,task,predictor,n,rho,p,p_permutation,rho_low,rho_high,rho_within,p_holm,stars,targets"
    )
    assert read_header("selection") == (
        "model,task,predictor,top1,top3,regret,ndcg3,regret_low,regret_high,targets"
    )


def test_three_languages_give_an_exact_test_and_no_intervals(small_report):
    assert "no intervals with fewer than 5 languages" in ParsedPage(small_report).text
    [p] = pd.read_csv(small_report / "out/tables/correlations.csv").p_permutation
    assert 6 * p == pytest.approx(round(6 * p))


def test_cell_metrics_match_the_tables(small_report):
    [rho] = pd.read_csv(small_report / "out/tables/correlations.csv").rho
    assert read_metrics(small_report)["tasks"]["t"]["m"]["cosine_gap_rho"] == round(rho, 4)


def test_mean_metrics_match_worked_example(recipe_report):
    expected = {
        "score": (0.6 + 0.4 + 0.1) / 3,
        "best": (0.4 + 0.6 + 0.6) / 3,
        "rho": -1,
        "mix": 0.63,
    }
    metrics = read_metrics(recipe_report)["mean"]
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_recipes_are_compared_with_the_best_source(recipe_report):
    [row] = pd.read_csv(recipe_report / "out/tables/mixes.csv").itertuples()
    assert (row.targets, row.steps, row.gain) == pytest.approx((2, 90, 0.13))
    assert read_metrics(recipe_report)["tasks"]["t"]["m"]["quick_gain"] == 0.13
    assert "quick scores 63.0 (+13.0; higher on 1 of 2 targets)" in ParsedPage(recipe_report).text
    assert (recipe_report / "out/figures/mixes_t_m.png").exists()


def test_lower_is_better_sets_the_direction(recipe_report):
    regret = read_metrics(recipe_report)["tasks"]["t"]["m"]["rank_regret"]
    assert regret == pytest.approx((0.3 + 0.5 + 0.2) / 3, abs=1e-4)


def test_label_free_column_without_scout_does_not_mention_it(small_report):
    text = ParsedPage(small_report).text
    assert "That is the predictor with the lowest regret on the other languages" in text
    assert "scout, fitted" not in text


def test_label_free_column_names_scout_and_marks_a_failed_choice(tmp_path, langscout):
    flags = [""] * 4 + ["collapsed"] * 2
    arguments = write_inputs(tmp_path, "abc", score=[0.5] * 4 + [0.1] * 2, flag=flags)
    pairs = pd.read_csv(tmp_path / "s.csv")[PAIR_COLUMNS]
    pairs.assign(predictor="scout", value=[1, 1, 2, 2, 3, 3]).to_csv(tmp_path / "p.csv")
    langscout(*arguments)
    text = ParsedPage(tmp_path).text
    assert "That is scout, fitted without the target" in text
    assert "lowest regret on the other languages" not in text
    assert text.count("c\u2020 10.0 scout") == 2
    assert read_metrics(tmp_path)["mean"]["regret"] == pytest.approx(0.8 / 3, abs=1e-4)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"languages": "ab"}, "Targets with a single source"),
        ({"languages": "abcde", "score": 0}, "All transfer scores are equal"),
        ({"languages": "abcde", "predictors": ()}, "no data for these sections"),
    ],
)
def test_page_states_the_limits_of_insufficient_data(tmp_path, langscout, options, expected):
    langscout(*write_inputs(tmp_path, **options))
    text = ParsedPage(tmp_path).text
    assert expected in text
    assert "nan" not in text.replace(".", " ").split()


@pytest.mark.parametrize("flag", ["nan_loss", "leaked"])
def test_analyze_fails_if_every_score_is_flagged(tmp_path, langscout, flag):
    message = langscout.run_failing(*write_inputs(tmp_path, "abc", flag=flag))
    assert f"has a flag ('{flag}')" in message
    assert not (tmp_path / "out").exists()


def test_analyze_fails_if_no_predictor_value_matches_a_score(tmp_path, langscout):
    message = langscout.run_failing(*write_inputs(tmp_path, "abc", model="other"))
    assert "(m, t, a, b) and (other, t, a, b)" in message


@pytest.mark.parametrize(
    ("name", "expected"), [("cosine_gaps", "Did you mean cosine_gap?"), ("cosine_gap", "built-in")]
)
def test_lower_is_better_rejects_invalid_names(tmp_path, langscout, name, expected):
    assert expected in langscout.run_failing(
        *write_inputs(tmp_path, "abc"), "--lower-is-better", name
    )


def test_analyze_does_not_overwrite_unrelated_files(tmp_path, langscout):
    (tmp_path / "out/figures").mkdir(parents=True)
    assert "would replace" in langscout.run_failing(*write_inputs(tmp_path, "abc"))


def test_analyze_does_not_overwrite_its_input(small_report, langscout):
    scores, predictors = (f"--{x}={small_report}/out/{x}.csv" for x in ("scores", "predictors"))
    message = langscout.run_failing("analyze", scores, predictors, f"--out={small_report}/out")
    assert "its own input" in message


def test_analyze_replaces_only_the_files_of_an_earlier_report(tmp_path, langscout):
    langscout(*write_inputs(tmp_path, "abc", models=["old"], predictors=()))
    (tmp_path / "out/figures/custom.png").write_text("custom")
    langscout(*write_inputs(tmp_path, "abc", models=["new"], predictors=()))
    stems = {path.stem for path in tmp_path.glob("out/figures/*.png")}
    assert stems == {"custom", "transfer_t_new", "regret_t_new"}
