"""Whole studies on tiny encoders, with the stages run in the test process."""

import hashlib
import io
import json
import re
import runpy
import shutil
import tarfile
from itertools import permutations, product

import numpy as np
import pytest
from safetensors.numpy import load_file

from langscout.config.schema import load_params
from tests.support.encoders import TASKS, generate_examples
from tests.support.studies import ROOT

SAMPLE = ROOT / "inputs/sample"
SAMPLE_LANGUAGES = ["hau", "kin", "swa", "xho", "yor", "zul"]
LENGTH_PREDICTOR = """
def compute_length_gap(target, sources):
    return {name: abs(len(data.lines) - len(target.lines)) + %d for name, data in sources.items()}
"""


def test_sample_matches_its_script(tmp_path):
    runpy.run_path(ROOT / "scripts/make_sample.py")["write_sample"](tmp_path)
    generated = {path.relative_to(tmp_path): path.read_bytes() for path in tmp_path.rglob("*.t*")}
    assert generated == {
        path.relative_to(SAMPLE): path.read_bytes() for path in SAMPLE.rglob("*.t*")
    }
    assert len(generated) == 60


def write_paper_mirror(study, directory):
    """Write the sample's text in the layout of the paper's corpora and the FLORES-200 archive."""
    params = load_params(study.path / "params.yaml")
    preset, codes = params.presets["paper"], params.parallel["flores200"].languages
    files, archive = {}, io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for index, language in enumerate(preset.languages):
            original, offset = SAMPLE_LANGUAGES[index % 6], index // 6 * 6
            for name, split in product(preset.corpora, ("train", "dev", "test")):
                if language in (corpus := params.corpora[name]).languages:
                    path = corpus.files.format(language=language, split=split)
                    text = next(SAMPLE.glob(f"{corpus.task}/{original}/{split}.*")).read_text()
                    separator, header = ("\n", "text\tlabel\n") if "tsv" in path else ("\n\n", "")
                    sentences = text.split(separator)[1 + offset : 7 + offset]
                    files[f"{corpus.folder}/{path}"] = (header + separator.join(sentences)).encode()
            lines = (SAMPLE / f"parallel/{original}.txt").read_text().splitlines()[offset:][:20]
            content = "".join(f'"{line}\n' for line in lines).encode()  # must not be parsed as CSV
            member = tarfile.TarInfo(f"./flores200_dataset/devtest/{codes[language]}.devtest")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    files["flores200/flores200_dataset.tar.gz"] = archive.getvalue()
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    checksums = (f"{hashlib.sha256(x).hexdigest()}  {name}\n" for name, x in files.items())
    (study.path / "inputs/checksums.txt").write_text("".join(checksums))


@pytest.mark.pipeline
def test_paper_preset_runs_on_tiny_encoders(study, encoder_directory, tmp_path, monkeypatch):
    study.use_encoders({x: encoder_directory(x) for x in ("afriberta", "afroxlmr", "serengeti")})
    study.set_params(preset="paper", training={"epochs": 2})
    write_paper_mirror(study, tmp_path / "mirror")
    monkeypatch.setenv("LANGSCOUT_MIRROR", str(tmp_path / "mirror"))
    study.run_stages("report")
    scores = study.read_table("reports/scores.csv")
    assert (len(study.get_finetune_times()), (scores.source != scores.target).sum()) == (87, 816)
    assert len(study.read_table("reports/predictors.csv").query("predictor == 'cka'")) == 816
    assert set(study.read_table("reports/tables/readability.csv").sentences) == {20}
    assert "rho_paper" in study.read_table("reports/tables/paper.csv")


def test_target_labels_change_only_that_targets_scores(frozen):
    frozen.run_stages("collect")
    start_times = frozen.get_finetune_times()
    predictors = frozen.read_table("data/results/predictors.csv")
    before = frozen.read_table("data/results/scores.csv")
    path = frozen.path / "inputs/sample/pos/zul/test.txt"
    path.write_text(path.read_text().replace(" NOUN", " SYM").replace(" PUNCT", " X"))
    frozen.run_stages("collect")
    after = frozen.read_table("data/results/scores.csv")
    assert frozen.get_finetune_times() == start_times
    assert frozen.read_table("data/results/predictors.csv").equals(predictors)
    is_edited = (after.target == "zul") & (after.task == "pos")
    assert (after.score < before.score)[is_edited].all()  # no source has SYM or X
    assert (after.score == before.score)[~is_edited].all()


def test_same_seed_gives_same_scores(pos_study):
    pos_study.run_stages("collect")
    scores, start_times = (
        pos_study.read_table("data/results/scores.csv"),
        pos_study.get_finetune_times(),
    )
    shutil.rmtree(pos_study.path / ".store")
    pos_study.run_stages("collect", since="embed")
    assert not pos_study.get_finetune_times() & start_times
    assert pos_study.read_table("data/results/scores.csv").equals(scores)


def test_short_training_settings_reach_the_checkpoint_and_the_predictors(study):
    with study.edit_params() as params:
        params["presets"]["demo"]["limits"] = {"train": 40, "source_text": 10}
        params["predictors"] = {"length_gap": {"function": "inputs/length.py:compute_length_gap"}}
    (study.path / "inputs/length.py").write_text(LENGTH_PREDICTOR % 0)
    training = {"layers": 1, "epochs": 2, "epoch_steps": 3, "sampling": "balanced"}
    study.set_params(task="ner", languages=["swa", "zul"], training=training)
    study.run_stages("collect")
    [run] = study.path.glob("models/*/ner/swa/seed0")
    assert len(study.read_json(run / "result.json")["losses"]) == 6
    names = load_file(run / "checkpoint.safetensors")
    assert {re.search(r"layer\.(\d+)", x)[1] for x in names if "layer." in x} == {"0"}
    table = study.read_table("data/results/predictors.csv").query("source == 'swa'")
    values = dict(zip(table.predictor, table.value, strict=True))
    parallel_count = len((SAMPLE / "parallel/zul.txt").read_text().splitlines())
    assert float(values["train_size"]) == 40
    assert float(values["length_gap"]) == parallel_count - 10


def test_target_text_of_translated_corpus_is_its_test_split(frozen):
    (frozen.path / "inputs/count.py").write_text(
        "def count_lines(target, sources): return dict.fromkeys(sources, len(target.lines))"
    )
    with frozen.edit_params() as params:
        params["predictors"] = {"line_count": {"function": "inputs/count.py:count_lines"}}
        params["corpora"]["sample_sentiment"]["translated"] = True
    frozen.run_stages("affinity")
    values = frozen.read_json("data/affinities.json")["values"]["tiny"]
    counts = {task: values[task]["zul"]["swa"]["line_count"] for task in values}
    assert counts == {"ner": 20, "pos": 20, "sentiment": 16}  # limits.parallel and limits.test


@pytest.fixture
def custom_predictor_study(frozen):
    (frozen.path / "inputs/length.py").write_text(LENGTH_PREDICTOR % 0)
    entry = {"function": "inputs/length.py:compute_length_gap", "direction": "lower"}
    frozen.set_params(predictors={"length_gap": entry})
    return frozen


def test_custom_predictor_reaches_the_report(custom_predictor_study):
    study = custom_predictor_study
    study.run_stages("report")
    values = study.read_table("reports/predictors.csv").query("predictor == 'length_gap'")
    assert values.value.tolist() == [72 - 20] * 18  # train sentences minus limits.parallel
    assert study.read_json("data/results/about.json")["predictors"]["length_gap"]["direction"] == -1


def test_editing_a_custom_predictor_changes_only_the_affinity_spec(custom_predictor_study):
    study = custom_predictor_study

    def read_specs():
        study.run_stages("plan")
        return {path.stem: path.read_bytes() for path in study.path.glob("data/plan/*")}

    before = read_specs()
    (study.path / "inputs/length.py").write_text(LENGTH_PREDICTOR % 1)
    assert [name for name, spec in read_specs().items() if spec != before[name]] == ["affinity"]


def write_hosted_dataset(directory, languages):
    """Write a directory that `datasets` loads, with a configuration for each language."""
    task, splits, configs = TASKS["sentence"], ["train", "validation", "test"], []
    directory.mkdir()
    for seed, (language, split) in enumerate(product(languages, splits)):
        rows = [
            {"text": example.words[0], "label": task.labels.index(example.labels[0])}
            for example in generate_examples(task, 40, seed)
        ]
        (directory / f"{language}-{split}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for language in languages:
        files = [{"split": split, "path": f"{language}-{split}.jsonl"} for split in splits]
        configs.append({"config_name": language, "data_files": files})
    (directory / "README.md").write_text(f"---\n{json.dumps({'configs': configs})}\n---\n")


def test_new_task_languages_and_dataset_need_only_configuration(study):
    sources, targets = ["nan", "no"], ["nan", "no", "ven"]
    write_hosted_dataset(study.path / "inputs/custom", targets)
    common = {"task": "mood", "label_map": {0: "A", 1: "B", 2: "C"}}
    hosted = {"dataset": "inputs/custom", "languages": sources}
    with study.edit_params() as params:
        params["tasks"]["mood"] = {"kind": "sentence", "labels": ["A", "B", "C"]}
        params["corpora"]["hosted"] = {**common, **hosted, "splits": {"dev": "validation"}}
        params["corpora"]["local"] = {
            **common,
            "files": "inputs/custom/ven-test.jsonl",
            "languages": ["ven"],
            "targets_only": ["ven"],
        }
        params["parallel"]["custom"] = {**hosted, "splits": ["test"]}
        params["presets"]["custom"] = {
            "encoders": ["tiny"],
            "languages": targets,
            "corpora": ["hosted", "local"],
            "parallel": ["custom"],
        }
        params["preset"] = "custom"
    study.run_stages("report")
    scores = study.read_table("reports/scores.csv")
    assert set(zip(scores.source, scores.target, strict=True)) == set(product(sources, targets))
    gaps = study.read_table("reports/predictors.csv").query("predictor == 'cosine_gap'")
    assert list(zip(gaps.source, gaps.target, strict=True)) == list(permutations(sources))
    assert np.isfinite(gaps.value).all()
