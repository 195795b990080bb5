"""`langscout rank` with the user's text, corpora, labels, predictor and finished study."""

import shutil
import unicodedata
from pathlib import Path

import pandas as pd
import pytest

from langscout.advice import rank, rank_by_labels
from langscout.data.sampling import sample_items
from tests.support.release import unpack_release
from tests.support.studies import ROOT


def get_order(ranking):
    return [candidate["source"] for candidate in ranking["ranking"]]


@pytest.fixture
def finished(tmp_path, monkeypatch):
    """Change to a finished study of swa, xho and zul, whose corpora are not marked synthetic."""
    study = unpack_release(tmp_path)
    with study.edit_params() as params:
        params["catalogue"] = False
        for section in params["corpora"], params["parallel"]:
            for name in [name for name in section if not section[name].pop("synthetic", False)]:
                del section[name]
    monkeypatch.chdir(study.path)
    return study


def write_scores(study, model, get_score):
    """Replace the study's results by POS scores among all six languages of the sample."""
    languages = ["hau", "kin", "swa", "xho", "yor", "zul"]
    rows = [(model, "pos", s, t, 0, get_score(s, t), "") for s in languages for t in languages]
    columns = ["model", "task", "source", "target", "seed", "score", "flag"]
    shutil.copytree(ROOT / "inputs/sample", study.path / "inputs/sample", dirs_exist_ok=True)
    for name in "scores.csv", "predictors.csv":
        (study.path / "data/results" / name).unlink(missing_ok=True)
    pd.DataFrame(rows, columns=columns).to_csv(study.path / "data/results/scores.csv", index=False)


@pytest.mark.parametrize("method", ["trigram_similarity", "bigram_overlap"])
def test_text_ranks_its_language_first_however_it_is_saved(catalogue, langscout, tmp_path, method):
    lines = (catalogue / "inputs/sample/parallel/yor.txt").read_text("utf-8").splitlines()[:40]
    clean, messy = tmp_path / "clean.txt", tmp_path / "messy.txt"
    clean.write_text("\n".join(lines), "utf-8")
    decomposed = unicodedata.normalize("NFD", " \r\n\r\n".join(lines).replace(" ", "  "))
    messy.write_bytes(decomposed.encode("utf-8-sig"))
    command = "rank", "--task=pos", "--target=lin", "--model=tiny", "--method", method
    expected = langscout.run_json(*command, "--text", clean)
    assert get_order(expected)[0] == "yor"
    assert langscout.run_json(*command, "--text", messy)["ranking"] == expected["ranking"]


def test_script_unknown_to_own_encoder_gets_a_warning(catalogue, langscout, tmp_path):
    (file := tmp_path / "text").write_text("ሰላም ለዓለም\n" * 60, "utf-8")
    stdout = langscout("rank", "--task=pos", "--target=tir", "--model=tiny", "--text", file)
    assert "tiny cannot read 100%" in stdout


def test_own_corpora_are_candidates_beside_named_sources(catalogue, langscout):
    ranking = langscout.run_json(
        *("rank", "--task=pos", "--target=xho", "--sources=hau, zul"),
        "--corpus=my data=inputs/sample/pos/kin/train.txt",
        "--corpus=Zulu=inputs/sample/pos/zul/dev.txt",
    )
    corpora = {x["source"]: (x["language"], x["corpus"]) for x in ranking["ranking"]}
    assert corpora == {
        "hau": ("hau", "sample_pos"),
        "zul": ("zul", "sample_pos"),
        "zul.own": ("zul", "dev.txt"),
        "my data": ("my data", "train.txt"),
    }


def test_label_map_applies_to_own_corpus(catalogue, langscout, tmp_path):
    (file := tmp_path / "own.txt").write_text("Ana B-PERSON\nala O\n\n" * 20)
    command = "rank", "--task=ner", "--target=xho", f"--corpus=mine={file}"
    assert "PERSON" in langscout.run_failing(*command)
    assert "mine" in get_order(langscout.run_json(*command, "--label-map=PERSON=PER"))


def test_parallel_method_equals_similarity_command(catalogue, langscout):
    files = (f"inputs/sample/parallel/{x}.txt" for x in ("hau", "xho"))
    expected = langscout.run_json("similarity", *files, "--model=tiny")[0]["p_at_1"]
    ranking = rank("ner", "xho", model="tiny", sources=["hau", "zul"], method="p_at_1")
    assert {x.source: x.value for x in ranking.ranking}["hau"] == expected


def test_custom_predictor_is_a_method(study, catalogue):
    (catalogue / "inputs/mine.py").write_text(
        "def compute(target, sources):\n"
        "    return {name: ord(source.language[0]) for name, source in sources.items()}\n"
    )
    entry = {"function": "inputs/mine.py:compute", "direction": "lower"}
    study.set_params(predictors={"initial": entry})
    ranking = rank("pos", "xho", method="initial").ranking
    assert [(x.source, x.rank) for x in ranking[:2]] == [("hau", 1), ("kin", 2)]
    assert (ranking[0].value, ranking[0].expected) == (ord("h"), None)


@pytest.mark.parametrize("method", ["nn_rank", "bigram_overlap", "cosine_gap"])
def test_rank_computes_the_values_that_the_study_stored(finished, method):
    table = finished.read_table("data/results/predictors.csv")
    rows = table.query("task == 'pos' and target == 'xho' and predictor == @method")
    ranking = rank("pos", "xho", model=rows.model.iloc[0], sources=["swa", "zul"], method=method)
    expected = dict(zip(rows.source, rows.value, strict=True))
    assert {x.source: x.value for x in ranking.ranking} == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("strongest", ["hau", "yor"])
def test_finished_study_decides_first_choice(finished, strongest):
    write_scores(finished, "xlmr", lambda s, t: 0.9 if s in (t, strongest) else 0.3)
    ranking = rank("pos", "kin")
    assert ranking.ranking[0].source == strongest
    assert (ranking.regret.evidence, ranking.regret.targets) == ("this study", 5)


def test_regret_counts_collapsed_sources_and_warns_of_thin_evidence(finished):
    write_scores(finished, "xlmr", lambda s, t: 0.9 if s in (t, "hau") else 0.3)
    path = finished.path / "data/results/scores.csv"
    scores = pd.read_csv(path)
    scores["flag"] = scores.source.map({"yor": "collapsed", "zul": "collapsed"})
    scores.to_csv(path, index=False)
    ranking = rank("pos", "kin")
    assert (ranking.regret.evidence, ranking.regret.sources) == ("this study", 5)
    assert any("evidence is thin: only 4 sources" in warning for warning in ranking.warnings)


def test_study_scores_of_target_do_not_change_its_ranking(finished):
    def get_score(source, target):
        return (ord(source[0]) * ord(target[1]) % 50) / 100

    write_scores(finished, "xlmr", get_score)
    expected = rank("pos", "kin")
    write_scores(finished, "xlmr", lambda *pair: 0.99 if "kin" in pair else get_score(*pair))
    assert rank("pos", "kin") == expected


def test_results_in_template_directory_are_ignored_outside_it(finished, monkeypatch, tmp_path):
    write_scores(finished, "xlmr", lambda source, target: ord(source[0]) / 200)
    monkeypatch.setattr("langscout.config.template.get_template_root", lambda: finished.path)
    monkeypatch.chdir(tmp_path)
    labels = finished.path / "inputs/sample/pos/kin/dev.txt"
    assert rank("pos", "kin").regret is None
    assert "linear_score" in rank_by_labels("pos", "kin", labels).ranking[0].parts


def test_damaged_study_results_are_one_error(finished, langscout):
    write_scores(finished, "xlmr", lambda source, target: "high")
    assert "Run `dvc repro`" in langscout.run_failing("rank", "--task=pos", "--target=kin")


def test_labels_score_checkpoints_as_the_study_did(finished):
    table = finished.read_table("data/results/scores.csv")
    rows = table.query("task == 'pos' and target == 'xho' and source != target")
    limits = finished.read_json("data/results/about.json")["limits"]
    sentences = Path("inputs/sample/pos/xho/test.txt").read_text("utf-8").strip().split("\n\n")
    tested = sample_items(sentences, limits["test"], limits["seed"])
    Path("labels.txt").write_text("\n\n".join(tested), "utf-8")
    ranking = rank_by_labels("pos", "xho", "labels.txt")
    expected = rows.groupby("source").score.mean().to_dict()
    assert {x.source: x.value for x in ranking.ranking} == pytest.approx(expected)
    assert ranking.expected_score.value == pytest.approx(max(expected.values()))


@pytest.mark.parametrize(
    ("task", "file"), [("pos", "test.txt"), ("ner", "test.txt"), ("sentiment", "test.tsv")]
)
def test_labels_without_checkpoints_favour_source_of_same_data(catalogue, langscout, task, file):
    labels = f"--labels=inputs/sample/{task}/yor/{file}"
    ranking = langscout.run_json("rank", "--task", task, "--target=lin", labels)
    scores = {x["source"]: x["predictors"]["linear_score"] for x in ranking["ranking"]}
    assert (ranking["method"], get_order(ranking)[0]) == ("labels", "yor")
    assert max(scores, key=scores.get) == "yor"
