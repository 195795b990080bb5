"""`langscout rank` and `langscout corpora` with the packaged numbers, offline."""

import os
import subprocess
import sys

import pandas as pd
import pytest

from langscout.advice import rank
from langscout.advice.answer import assign_ranks
from langscout.advice.ranking import rank_request
from langscout.advice.request import build_request
from langscout.config.workspace import open_command_workspace
from langscout.predictors.ranker import predict_gains
from langscout.predictors.registry import PREDICTORS
from langscout.predictors.texts import DEFAULT_LIMITS, describe_source, describe_target
from tests.support.studies import ROOT

SAMPLE = ROOT / "inputs/sample"
ENGLISH = "The people of the village were waiting for another meeting with the government.\n"


@pytest.fixture(autouse=True)
def _disable_downloads(monkeypatch, tmp_path):
    monkeypatch.setenv("LANGSCOUT_MIRROR", str(tmp_path / "empty"))


@pytest.mark.parametrize("options", [[], [f"--text={SAMPLE}/parallel/kin.txt"]])
def test_rank_imports_no_heavy_library_and_writes_no_file(tmp_path, options):
    script = (
        "import sys; from langscout.cli import main; assert main(sys.argv[1:]) == 0;"
        "assert not {'torch', 'transformers', 'pandas', 'dvc', 'mlflow'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", script, "rank", "--task=ner", "--target=lingala", *options]
    stdout = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert "Sources for ner in Lingala" in stdout
    assert not list(tmp_path.iterdir())


def test_closed_output_pipe_exits_silently(tmp_path):
    script = "from langscout.cli import main; main(['rank', '--task=ner', '--target=lin'])"
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        command = [sys.executable, "-c", script]
        process = subprocess.run(command, cwd=tmp_path, stdout=pipe, stderr=subprocess.PIPE)
    assert (process.returncode, process.stderr) == (141, b"")


def test_every_sib200_language_is_ranked_without_its_own_corpora():
    workspace = open_command_workspace()
    languages = workspace.params.parallel["sib200"].languages
    assert len(languages) == 205
    for index, language in enumerate(languages):
        task = ("ner", "pos", "sentiment", "topic")[index % 4]
        ranking = rank_request(build_request(workspace, task, language), None, "xlmr")
        assert language[:3] not in {candidate.language[:3] for candidate in ranking.ranking}
        assert ranking.ranking[0].value > 0


@pytest.mark.parametrize(
    ("spelling", "code"), [("Sesotho", "sot"), ("swh_Latn", "swa"), ("Arabic", "arb")]
)
def test_language_name_and_code_give_same_ranking(spelling, code):
    assert rank("pos", spelling) == rank("pos", code)


@pytest.mark.parametrize("task", ["ner", "pos"])
@pytest.mark.parametrize(("target", "relative"), [("zul", "xho"), ("xho", "zul"), ("run", "kin")])
def test_close_relative_is_ranked_first(task, target, relative):
    assert rank(task, target).ranking[0].source == relative


@pytest.mark.parametrize("method", PREDICTORS)
def test_each_method_ranks_its_best_value_first(langscout, method):
    ranking = langscout.run_json("rank", "--task=ner", "--target=Hausa", "--method", method)
    values = [candidate["value"] for candidate in ranking["ranking"]]
    known = [value for value in values if value is not None]
    assert values[: len(known)] == sorted(known, reverse=not method.startswith("uriel_"))
    assert (ranking["method"], len(values)) == (method, 31)
    assert all(x["low"] < x["expected"] < x["high"] for x in ranking["ranking"][: len(known)])


def test_sources_without_precomputed_value_get_a_warning():
    warnings = rank("ner", "hau", method="nn_rank").warnings
    assert any("11 of the 31 sources have no nn_rank" in warning for warning in warnings)


def test_predictor_values_equal_those_of_committed_study():
    table = pd.read_csv(ROOT / "results/predictors.csv")
    rows = table.query("model == 'xlmr' and task == 'ner' and target == 'swa'")
    actual = {x.source: x.predictors for x in rank("ner", "swa").ranking}
    # Votes are cast among more candidates here, and the training size is not capped.
    for row in rows[~rows.predictor.isin(["nn_rank", "train_size"])].itertuples():
        assert actual[row.source][row.predictor] == pytest.approx(row.value, rel=1e-4)


def test_predict_gains_equals_rank():
    request = build_request(open_command_workspace(), "pos", "lin")
    target = describe_target(request.workspace, "pos", "lin", DEFAULT_LIMITS).data
    sources = {name: describe_source(x, DEFAULT_LIMITS) for name, x in request.sources.items()}
    expected = [(x.source, x.expected) for x in rank("pos", "lin").ranking]
    assert list(predict_gains("pos", "xlmr", target, sources).items()) == expected


def test_parts_sum_to_value():
    for candidate in rank("pos", "lin").ranking:
        assert sum(candidate.parts.values()) == pytest.approx(candidate.value)


def test_equal_values_share_a_rank():
    unrelated = [x for x in rank("ner", "luo", method="uriel_genetic").ranking if x.value == 1]
    assert len(unrelated) > 10
    assert len({candidate.rank for candidate in unrelated}) == 1


def test_assign_ranks_compares_with_first_of_group():
    values = {"a": 9, "b": 8, "c": 7, "d": 6.5, "e": 1}
    ranks = assign_ranks(list(values), lambda first, other: values[first] - values[other] <= 1)
    assert list(ranks.values()) == [1, 1, 3, 3, 5]


@pytest.mark.parametrize(("target", "evidence"), [("fao", "published UD"), ("lin", "langscout's")])
def test_regret_and_expected_score_come_from_similar_evidence(langscout, target, evidence):
    ranking = langscout.run_json("rank", "--task=pos", "--target", target)
    score = ranking["expected_score"]
    assert evidence in ranking["regret"]["evidence"]
    assert 0 <= score["low"] < score["value"] < score["high"] <= 1


def test_african_evidence_does_not_apply_to_distant_target(langscout):
    ranking = rank("ner", "Maori", sources=["yor", "amh", "luo"])
    assert (ranking.regret, ranking.expected_score) == (None, None)
    assert {candidate.parts["strength"] for candidate in ranking.ranking} == {0}
    assert "No evidence" in langscout("rank", "--task=ner", "--target=mri", "--sources=yor,amh")


def test_unmeasured_encoder_gets_default_encoders_regret_and_no_expected_score():
    ranking = rank("pos", "lin", model="afriberta")
    assert (ranking.regret.model, ranking.expected_score) == ("xlmr", None)


@pytest.mark.parametrize(("task", "target_count"), [("sentiment", 24), ("topic", 12)])
def test_regret_comes_from_evidence_of_the_same_task(task, target_count):
    regret = rank(task, "kin").regret
    assert (regret.task, regret.targets) == (task, target_count)


def test_commercial_keeps_only_permissive_licences(langscout):
    ranking = langscout.run_json("rank", "--task=ner", "--target=Sinhala", "--commercial")[
        "ranking"
    ]
    assert {x["language"] for x in ranking} == {
        *("dan", "eng", "hrv", "nno", "nob", "por", "slk", "srp", "swe", "zho")
    }
    assert {(x["corpus"][:5], x["licence"]) for x in ranking} == {("UNER_", "CC BY-SA 4.0")}


def test_commercial_source_language_resolves_to_its_permissive_corpus():
    [candidate] = rank("pos", "bam", sources=["Wolof"], commercial=True).ranking
    assert (candidate.source, candidate.language) == ("wol.UD_Wolof-WTB", "wol")


def test_corpora_lists_the_candidates_of_rank(langscout):
    rows = {row["source"]: row for row in langscout.run_json("corpora", "--task=pos")}
    assert rows.keys() == {candidate.source for candidate in rank("pos", "lin").ranking}
    assert rows["fao"] == {
        "source": "fao",
        "language": "fao",
        "corpus": "UD_Faroese-FarPaHC",
        "task": "pos",
        "sentences": 1020,
        "licence": "CC BY-SA 4.0",
    }


def test_uriel_genetic_requires_no_target_text():
    ranking = rank("ner", "Venda", method="uriel_genetic", sources=["hau", "Zulu"])
    assert [candidate.source for candidate in ranking.ranking] == ["zul", "hau"]


@pytest.mark.parametrize(
    ("text", "target", "message"),
    [
        (ENGLISH * 60, "xho", "looks like English (eng), not Xhosa"),
        (ENGLISH * 9, "eng", "only 9 lines"),
        ("ᱥᱟᱱᱛᱟᱲᱤ ᱯᱟᱹᱨᱥᱤ\n" * 60, "sat", "xlmr cannot read"),
    ],
)
def test_unsuitable_text_gets_a_warning(tmp_path, text, target, message):
    (tmp_path / "text.txt").write_text(text, "utf-8")
    assert message in " ".join(rank("ner", target, text=tmp_path / "text.txt").warnings)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target=Lingalla"], "Lingala"),
        (["--target=Venda"], "Give some with --text"),
        (["--target=lin", "--task=sentimant"], "Did you mean sentiment?"),
        (["--target=lin", "--method=cosine"], "unknown method"),
        (["--target=lin", "--sources=fra"], "unknown source 'fra'"),
        (["--target=zul", "--sources=zu"], "other than the target"),
        (["--target=lin", "--sources=hau", "--commercial"], "whose licence is CC BY-NC 4.0"),
        (["--target=lin", "--text=absent.txt"], "no such file"),
        (["--target=lin", "--text=absent.txt", "--method=cka"], "does not use raw text"),
        (["--target=lin", "--corpus=file.txt"], "NAME=FILE"),
        (["--target=lin", "--corpus=lin=absent.txt"], "no such file"),
        (["--target=zul", f"--corpus=Zulu={SAMPLE}/ner/zul/dev.txt"], "give it with --labels"),
        (["--target=lin", "--label-map=A=B"], "need --corpus or --labels"),
        (["--target=lin", "--sheet=A"], "need --text, --corpus or --labels"),
        (["--target=lin", "--labels=x", "--method=cka"], "cannot be combined with --method"),
        (["--target=pcm", "--method=cka"], "needs parallel text"),
    ],
)
def test_invalid_argument_is_one_error(langscout, arguments, message):
    assert message in langscout.run_failing("rank", "--task=ner", *arguments)
