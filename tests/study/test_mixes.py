"""A study with mixes and a recipe."""

import random
import shutil
from contextlib import chdir

import pytest

from langscout.advice import rank_by_labels
from langscout.errors import UserError
from tests.support.studies import Study

pytestmark = pytest.mark.pipeline
TARGET = "xho"
TARGET_LABELS = f"inputs/sample/pos/{TARGET}/test.txt"
MIXES = {"kinds": ["top3", "all", "affinity"], "steps": 12, "recipes": ["short"]}
STAGE_NAMES = ["adapt", "source", "project", "self_train"]
RECIPE = {
    "layers": 1,
    "stages": [
        {"name": name, "steps": steps, "learning_rate": 0.01, "batch_tokens": 256}
        for name, steps in zip(STAGE_NAMES, [2, 20, 3, 3], strict=True)
    ],
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory, encoder_directory):
    path = tmp_path_factory.mktemp("finished") / "study"
    study = Study.create(path, {"tiny": encoder_directory("masked_lm")})
    languages = ["hau", "swa", TARGET, "yor", "zul"]
    study.set_params(task="pos", languages=languages, mixes=MIXES, recipes={"short": RECIPE})
    study.run_stages("report")
    return study


@pytest.fixture
def copy(finished, tmp_path):
    return finished.copy(tmp_path / "study")


def read_mix_runs(study):
    return {run["source"]: run for run in study.read_json("data/mixes/runs.json")}


def read_predictor(study, name):
    """Return the predictor's value for each source of `TARGET`."""
    rows = study.read_table("reports/predictors.csv").query(
        "predictor == @name and target == @TARGET"
    )
    return dict(zip(rows.source, rows.value, strict=True))


def test_each_mix_trains_for_the_configured_steps(finished):
    runs = [run for run in read_mix_runs(finished).values() if run["mix"] in MIXES["kinds"]]
    assert [len(run["losses"]) for run in runs] == [12] * 15


def test_target_is_never_a_source(finished):
    runs = read_mix_runs(finished).values()
    assert [run["shares"].keys() & run["targets"] for run in runs] == [set()] * 20


@pytest.mark.parametrize("name", ["all", "short"])
def test_report_compares_with_the_best_single_source(finished, name):
    table = finished.read_table("reports/tables/mixes.csv").set_index("mix")
    transfers = finished.read_table("reports/scores.csv").query("source != target")
    assert table.best_source[name] == pytest.approx(transfers.groupby("target").score.max().mean())
    runs = [run for run in read_mix_runs(finished).values() if run["mix"] == name]
    scores = [result["score"] for run in runs for result in run["targets"].values()]
    assert table.score[name] == pytest.approx(sum(scores) / 5)


def test_report_evaluates_the_registered_predictors(finished):
    predictors = set(finished.read_table("reports/tables/selection.csv").predictor)
    assert {"scout", "nn_rank", "mexa", "subword_overlap", "largest_source"} <= predictors


def test_affinity_shares_are_the_votes(finished):
    shares = read_mix_runs(finished)[f"affinity-for-{TARGET}"]["shares"]
    assert shares == pytest.approx(read_predictor(finished, "nn_rank"), abs=5e-4)


def test_recipe_record_covers_all_stages(finished):
    run = read_mix_runs(finished)[f"short-for-{TARGET}"]
    assert [stage["name"] for stage in run["stages"]] == STAGE_NAMES
    assert len(run["losses"]) == 2 + 20 + 3 + 3
    assert (run["training"]["layers"], run["training"]["stage2.steps"]) == (1, 20)


def test_recipe_score_is_that_of_predict(finished, langscout, tmp_path):
    run, model, output = (
        read_mix_runs(finished)[f"short-for-{TARGET}"],
        tmp_path / "m",
        tmp_path / "o",
    )
    with chdir(finished.path):
        langscout("export", run["checkpoint"], "--out", model)
        langscout("predict", model, TARGET_LABELS, "--out", output)
        score = langscout.run_json("score", TARGET_LABELS, output, "--task", "pos")["score"]
    assert score == pytest.approx(run["targets"][TARGET]["score"])


def test_scout_method_weights_a_mix_as_the_recipe_is_weighted(copy):
    copy.set_params(mixes={**MIXES, "kinds": ["affinity"], "method": "scout"})
    copy.run_stages("plan")
    copy.run_stages("mix", since="mix")
    mix, recipe = (read_mix_runs(copy)[f"{name}-for-{TARGET}"] for name in ("affinity", "short"))
    assert mix["shares"] == pytest.approx(recipe["shares"], abs=1e-3)


def test_pulled_mixes_need_no_store_and_no_single_source_model(finished, copy):
    for name in ".store", "models", "data/predictions":
        shutil.rmtree(copy.path / name)
    copy.run_stages("plan")
    shutil.rmtree(copy.path / "data/mixes")
    copy.run_stages("mix", since="mix")
    assert read_mix_runs(copy) == read_mix_runs(finished)


def test_prune_keeps_every_recipe_stage(finished, langscout):
    with chdir(finished.path):
        assert "Not in use: 0 items" in langscout("prune")


def test_changed_parallel_text_changes_the_mix_spec(copy):
    spec, path = copy.read_json("data/plan/mix.json"), copy.path / "inputs/sample/parallel/zul.txt"
    path.write_text("Sawubona " + path.read_text())
    copy.run_stages("plan")
    assert copy.read_json("data/plan/mix.json") != spec


@pytest.mark.parametrize(("name", "expected"), [("source", "mixes.kinds"), ("quik", "quick")])
def test_plan_rejects_invalid_recipe_name(study, name, expected):
    study.set_params(mixes={"recipes": [name]})
    with pytest.raises(UserError, match=expected):
        study.run_stages("plan")


@pytest.mark.parametrize(("learning_rate", "flag"), [(30.0, "collapsed"), (1e30, "nan_loss")])
def test_failed_mix_is_flagged_and_counted(copy, caplog, learning_rate, flag):
    copy.set_params(
        training={"learning_rate": learning_rate}, mixes={"kinds": ["all"], "steps": 12}
    )
    copy.run_stages("plan")
    copy.run_stages("collect", since="mix")
    assert f"all-for-{TARGET} seed 0 is flagged {flag}" in caplog.text
    assert len(copy.read_table("data/results/mixes.csv")) == 5


def test_analyze_reproduces_the_table_of_mixes(finished, langscout, tmp_path):
    names = "scores", "predictors", "mixes"
    langscout(
        "analyze",
        *(f"--{x}={finished.path}/data/results/{x}.csv" for x in names),
        "--out",
        tmp_path,
    )
    table = "tables/mixes.csv"
    assert (tmp_path / table).read_text() == (finished.path / "reports" / table).read_text()


def test_rank_by_labels_reproduces_the_studys_scores(finished):
    scores = finished.read_table("reports/scores.csv").query("target == @TARGET != source")
    with chdir(finished.path):
        ranking = rank_by_labels("pos", "Xhosa", TARGET_LABELS).ranking
    expected = dict(zip(scores.source, scores.score, strict=True))
    assert {x.source: x.value for x in ranking} == pytest.approx(expected)
    assert [x.value for x in ranking] == sorted((x.value for x in ranking), reverse=True)
    assert all(x.low < x.value < x.high for x in ranking)


def shuffle_labels(directory):
    generator = random.Random(0)
    for file in directory.iterdir():
        rows = [line.rsplit(maxsplit=1) for line in file.read_text("utf-8").splitlines()]
        labels = [row[1] for row in rows if row]
        generator.shuffle(labels)
        lines = [f"{row[0]} {labels.pop()}" if row else "" for row in rows]
        file.write_text("\n".join(lines) + "\n", "utf-8")


def test_shuffling_target_labels_changes_no_predictor_or_model_for_that_target(finished, copy):
    def read_choices(study, target):
        values = study.read_table("reports/predictors.csv").query("target == @target")
        advice = study.read_table("reports/tables/recommendations.csv").query("target == @target")
        runs = [run for run in read_mix_runs(study).values() if target in run["targets"]]
        models = [(run["shares"], run["checkpoint_sha256"]) for run in runs]
        assert len(models) == 4
        return values.to_dict("records"), advice.label_free_source.tolist(), models

    shuffle_labels(copy.path / "inputs/sample/pos" / TARGET)
    copy.run_stages("report")
    assert len(set(read_predictor(finished, "scout").values())) == 4
    assert read_choices(copy, TARGET) == read_choices(finished, TARGET)
    (values, _, models), (old_values, _, old_models) = (
        read_choices(x, "zul") for x in (copy, finished)
    )
    assert values != old_values
    assert models != old_models
