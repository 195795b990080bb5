"""`langscout train`, on a tiny encoder and the synthetic sample."""

import json
import random
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from huggingface_hub import ModelCard

from langscout.core.types import Example, Task
from langscout.training.baseline import compute_baseline_score

TARGET = "--model=tiny", "--target=xho"
SOURCE_RECIPE = *TARGET, "--steps=6", "--learning-rate=0.01"
ALL_STAGES = "--task=pos", "--model=mlm", "--target=xho", "--recipe=all_stages"
STAGE_NAMES = ["adapt", "source", "project", "self_train"]


@pytest.fixture
def recipes(catalogue, study, encoder_directory):
    """Add the recipe `all_stages` and the encoder `mlm` to the study in the working directory."""
    shutil.copytree(encoder_directory("masked_lm"), "inputs/mlm")
    stages = [
        {"name": name, "steps": 4, "learning_rate": 0.01, "batch_tokens": 256}
        for name in STAGE_NAMES
    ]
    with study.edit_params() as params:
        params["encoders"]["mlm"] = {"id": "inputs/mlm"}
        params["recipes"] = {"all_stages": {"layers": 1, "max_sources": 2, "stages": stages}}


def read_card(directory="model"):
    return Path(directory, "README.md").read_text("utf-8")


def read_weights(directory):
    return Path(directory, "model.safetensors").read_bytes()


def test_model_predicts_the_same_in_transformers(catalogue, langscout):
    options = *TARGET, "--steps=60", "--learning-rate=0.01"
    trained = langscout.run_json("train", "--task=pos", *options, "--out=model")
    assert (trained["recipe"], trained["steps"]) == ("source", 60)
    assert trained["dev_score"] > 0.6 and "has not learnt" not in read_card()

    words = ["Amina", "aliona", "gari", ",", "leo", "."]
    inputs = transformers.AutoTokenizer.from_pretrained("model")(words, is_split_into_words=True)
    model = transformers.AutoModelForTokenClassification.from_pretrained("model")
    best = model(torch.tensor([inputs.input_ids])).logits[0].argmax(-1).tolist()
    expected = [model.config.id2label[best[inputs.word_ids().index(i)]] for i in range(6)]
    Path("raw.txt").write_text("Amina aliona gari, leo.\n")
    [record] = langscout.run_json("predict", "model", "raw.txt")
    assert (record["words"], record["labels"]) == (words, expected)


def test_quick_is_the_default_on_a_cpu(catalogue, langscout, monkeypatch):
    from langscout.core.default_recipes import DEFAULT_RECIPES
    from langscout.core.recipes import Recipe, Stage

    monkeypatch.setitem(DEFAULT_RECIPES, "quick", Recipe((Stage("source", 2, 0.01, 128),)))
    trained = langscout.run_json("train", "--task=ner", *TARGET, "--device=cpu", "--out=model")
    assert (trained["recipe"], trained["stages"]) == ("quick", ["source"])


@pytest.mark.parametrize("task", ["ner", "pos", "sentiment"])
@pytest.mark.parametrize("recipe", ["quick", "full"])
def test_steps_scale_a_built_in_recipe(recipes, langscout, recipe, task):
    options = "--model=mlm", "--target=xho", "--sources=zul", "--steps=8", "--learning-rate=0.01"
    trained = langscout.run_json("train", "--task", task, "--recipe", recipe, *options, "--out=m")
    assert trained["steps"] == pytest.approx(8, abs=2)


@pytest.mark.parametrize("options", [("--mix=top1", "--steps=3"), ("--recipe=all_stages",)])
def test_mix_follows_rank(recipes, langscout, options):
    request = "--task=pos", "--model=mlm", "--target=xho"
    order = [x["source"] for x in langscout.run_json("rank", *request)["ranking"]]
    shares = langscout.run_json("train", *request, *options, "--out=model")["shares"]
    assert list(shares) == order[: len(shares)]
    assert sum(shares.values()) == pytest.approx(1, abs=0.01)


def test_nn_rank_method_mixes_by_votes(catalogue, langscout):
    request = "--task=pos", *TARGET, "--method=nn_rank"
    votes = {x["source"]: x["value"] for x in langscout.run_json("rank", *request)["ranking"]}
    shares = langscout.run_json("train", *request, "--steps=3", "--out=model")["shares"]
    assert shares == pytest.approx(votes, abs=0.001)


def test_scrambled_target_labels_do_not_change_the_model(recipes, langscout, monkeypatch):
    assert langscout.run_json("train", *ALL_STAGES, "--out=first")["stages"] == STAGE_NAMES
    for path in Path("inputs/sample/pos/xho").iterdir():
        rows = [line.split() for line in path.read_text("utf-8").splitlines()]
        labels = [row[-1] for row in rows if row]
        random.Random(0).shuffle(labels)
        path.write_text("".join(f"{x[0]} {labels.pop()}\n" if x else "\n" for x in rows), "utf-8")
    monkeypatch.setenv("LANGSCOUT_CACHE", "empty_cache")
    langscout("train", *ALL_STAGES, "--out=second")
    assert read_weights("first") == read_weights("second")


def test_target_corpus_is_optional(recipes, langscout):
    shutil.rmtree("inputs/sample/pos/xho")
    assert langscout.run_json("train", *ALL_STAGES, "--out=model")["stages"] == STAGE_NAMES
    assert "Raw text" not in read_card()


def test_interrupted_run_resumes_after_its_last_stage(recipes, langscout, monkeypatch):
    from langscout.advice import train
    from langscout.engine.recipes.stages import STAGE_FUNCTIONS

    def interrupt(context, stage):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setitem(STAGE_FUNCTIONS, "project", interrupt)
        train("pos", "xho", "resumed", model="mlm", recipe="all_stages")
    with monkeypatch.context() as patch:
        patch.setitem(STAGE_FUNCTIONS, "adapt", interrupt)
        patch.setitem(STAGE_FUNCTIONS, "source", interrupt)
        langscout("train", *ALL_STAGES, "--out=resumed")
    monkeypatch.setenv("LANGSCOUT_CACHE", "empty_cache")
    langscout("train", *ALL_STAGES, "--out=uninterrupted")
    assert read_weights("resumed") == read_weights("uninterrupted")


def test_failed_export_keeps_the_model(catalogue, langscout, monkeypatch):
    def fail(*arguments, **options):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(transformers.PreTrainedModel, "save_pretrained", fail)
        message = langscout.run_failing("train", "--task=pos", *SOURCE_RECIPE, "--out=model")
    assert "The trained model is kept" in message
    monkeypatch.setattr("langscout.engine.finetune.finetune", fail)
    langscout("train", "--task=pos", *SOURCE_RECIPE, "--out=model")
    assert Path("model/model.safetensors").is_file()


def test_plan_and_progress_are_logged_as_whole_lines(recipes, capsys):
    from langscout.cli import main

    assert main(["train", "--task=pos", *TARGET, "--recipe=all_stages", "--out=m", "--json"]) == 0
    stdout, stderr = capsys.readouterr()
    assert json.loads(stdout)["stages"] == STAGE_NAMES[1:]
    expected = ["Recipe all_stages", "Expect about", "no MLM head", "step 4/4, loss", "Trained 12"]
    positions = list(map(stderr.index, expected))
    assert positions == sorted(positions) and "\r" not in stderr


@pytest.mark.parametrize("options", [SOURCE_RECIPE, (*TARGET, "--recipe=all_stages")])
def test_labels_are_trained_on_and_scored(recipes, langscout, monkeypatch, options):
    monkeypatch.setattr("langscout.engine.recipes.stages.FEW_SHOT_EPOCH_COUNT", 1)
    labels = "--labels=inputs/sample/pos/xho/test.txt", "--learning-rate=0.01"
    trained = langscout.run_json("train", "--task=pos", *options, *labels, "--out=model")
    score = trained["held_out_score"]
    assert trained["stages"][-1] == "few_shot"
    assert score["value"] > 0.4 and score["low"] <= score["value"] <= score["high"]
    assert "trained on Xhosa labels" in read_card() and "sentences of test.txt" in read_card()
    assert "saw no" not in read_card()


def test_user_text_and_parallel_files_are_used_and_listed(recipes, langscout):
    for language, name in ("xho", "target.txt"), ("zul", "source.txt"), ("xho", "raw.txt"):
        lines = Path(f"inputs/sample/parallel/{language}.txt").read_text("utf-8").splitlines()
        Path(name).write_text("\n".join(lines[:30]), "utf-8")
    files = "--parallel=Xhosa=target.txt", "--parallel=zul=source.txt", "--text=raw.txt"
    langscout("train", *ALL_STAGES, "--sources=zul,swa", *files, "--out=model")
    assert "30 sentences of raw.txt" in read_card()
    assert "30 sentences of target.txt, source.txt" in read_card()


def test_card_lists_metadata_sources_and_stages(recipes, langscout):
    trained = langscout.run_json("train", *ALL_STAGES, "--out=model")
    card = ModelCard.load("model/README.md")
    assert (card.data.language, card.data.pipeline_tag) == (["xho"], "token-classification")
    assert all(f"({source}) |" in card.text for source in trained["shares"])
    assert all(f"| {name} | 4 |" in card.text for name in STAGE_NAMES)
    assert "It saw no Xhosa labels" in card.text and "model-labelled" in card.text


def test_card_does_not_vouch_for_a_users_file(catalogue, langscout):
    corpus = "--corpus=my|data=inputs/sample/sentiment/xho/train.tsv", "--sources=my|data"
    trained = langscout.run_json(
        "train", "--task=sentiment", *SOURCE_RECIPE, *corpus, "--out=model"
    )
    assert trained["shares"] == {"my|data": 1}
    assert r"(my\|data) | 100.0% | train.tsv, licence not stated" in read_card()
    assert "saw no" not in read_card() and "labels in train.tsv" in read_card()


def test_card_names_a_variety_of_the_target(catalogue, study, langscout):
    with study.edit_params() as params:
        params["corpora"]["sample_pos"]["languages"] = {"twi": "zul"}
    options = "--target=Akan", "--text=inputs/sample/parallel/zul.txt", "--steps=3"
    langscout("train", "--task=pos", "--model=tiny", *options, "--out=model")
    assert "saw no" not in read_card() and "Twi is a variety" in read_card()


def test_model_at_chance_level_gets_a_warning(catalogue, langscout):
    options = *TARGET, "--steps=3", "--learning-rate=1e-9"
    trained = langscout.run_json("train", "--task=pos", *options, "--out=model")
    assert "guessing scores" in trained["warnings"][-1]
    assert "has not learnt the task" in read_card()


XHOSA_TEXT, ZULU_TEXT = (f"{x}=inputs/sample/parallel/{x}.txt" for x in ("xho", "zul"))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--out=inputs"], "already exists"),
        (["--steps=2"], "--steps must be at least 3; got 2"),
        (["--learning-rate=2"], "--learning-rate must be between 0 and 1; got 2"),
        (["--seed=-1"], "--seed must be from 0"),
        (["--recipe=quik"], "Did you mean quick?"),
        (["--recipe=quick", "--mix=top1"], "--mix applies to --recipe source only"),
        (["--corpus=Xhosa=inputs/sample/pos/xho/dev.txt"], "--labels"),
        (["--corpus=Xhosa=absent.txt"], "absent.txt"),
        (["--labels=absent.txt"], "absent.txt"),
        (["--label-map=A=B"], "need --text, --corpus, --labels or --parallel"),
        (["--parallel=xho"], "LANGUAGE=FILE"),
        (["--parallel", ZULU_TEXT], "needs a file for the target"),
        (["--parallel", XHOSA_TEXT, "--parallel", "fra=x.txt"], "not a candidate"),
        (["--parallel", XHOSA_TEXT, "--parallel", ZULU_TEXT, "--steps=3"], "does not run"),
    ],
)
def test_invalid_option_is_rejected(catalogue, langscout, options, expected):
    message = langscout.run_failing("train", "--task=pos", *TARGET, "--out=model", *options)
    assert expected in message and not Path("model").exists()


@pytest.mark.parametrize(("kind", "expected"), [("token", 10 / 16), ("sentence", 1 / 2)])
def test_baseline_score_matches_hand_computed_value(kind, expected):
    # Accuracy is the sum of the squared label shares. Each label's F1 is its share.
    examples = [Example(("x",), (label,)) for label in "aaab" * 200]
    score = compute_baseline_score(Task("task", kind, ("a", "b")), examples)
    assert score == pytest.approx(expected, abs=0.01)
