import re

import pytest

from langscout.config.schema import load_params
from langscout.errors import UserError
from langscout.study.design import build_design
from langscout.study.estimate import estimate_cost
from langscout.study.specs import FinetuneSpec
from tests.support.studies import ROOT


def build_template_design(changes):
    return build_design(load_params(ROOT / "params.yaml").model_copy(update=changes))


def read_specs(study):
    study.run_stages("plan")
    return {path.stem: path.read_bytes() for path in study.path.glob("data/plan/*")}


@pytest.mark.parametrize(
    ("changes", "finetune_count", "transfer_count"),
    [
        ({"preset": "paper"}, 87, 816),
        ({"preset": "cpu", "task": ["pos"], "model": ["xlmr"], "seeds": [0, 1]}, 22, 220),
        ({"preset": "cpu", "task": ["sentiment"], "languages": ["hau", "orm", "swa"]}, 4, 8),
        ({"preset": "cpu", "languages": ["xho", "zul"]}, 8, 8),
        ({}, 30, 120),
    ],
)
def test_design_counts_finetunes_and_transfers(changes, finetune_count, transfer_count):
    design = build_template_design(changes)
    assert (design.finetune_count, design.transfer_count) == (finetune_count, transfer_count)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("preset: demo", "preset: dmeo", "Did you mean demo? The choices are demo, cpu, paper."),
        ("model: all", "model: XLMR", "Did you mean xlmr?"),
        ("languages: all", "languages: [swa, zull]", "Did you mean zul?"),
        ("languages: all", "languages: [swa]", "No task has a source and a target"),
        ("seeds: [0]", "seeds: [0]\nmodle: pos", "unknown key 'modle'. Did you mean model?"),
        (
            "learning_rate: null",
            "lr: 1",
            "training: unknown key 'lr'. The choices are learning_rate",
        ),
        ("learning_rate: null", "learning_rate: 0,1", "training.learning_rate"),
        ("batch_size: null", "batch_size: 0", "training.batch_size"),
        ("precision: null", "precision: fp16", "'auto', 'float32' or 'bfloat16'"),
        ("sampling: null", "sampling: dense", "'uniform' or 'balanced'"),
        ("seeds: [0]", "seeds: [1, 1]", "1 is listed twice"),
        ("seeds: [0]", "seeds: [0]\nseeds: [1]", "duplicate key"),
        ("seeds: [0]", "\tseeds: [0]", "not valid YAML"),
        ("format: 1", "format: 2", "Upgrade langscout"),
        ("  demo:\n", "  demo:\n    task_training: {sentimant: {}}\n", "Did you mean sentiment?"),
        ("kinds: []", "kinds: [top5]", "mixes.kinds"),
        (
            "inputs/sample/pos/{language}/{split}",
            "inputs/sample/pos/{language}/test",
            "needs {split}",
        ),
        ("inputs/sample/pos/{language}", "inputs/sample/pos/swa", "needs {language}"),
        ("inputs/sample/pos", "inputs/absent", "inputs/absent/swa/train.txt: no such file"),
        ("inputs/sample/pos", "elsewhere", "must be under inputs/"),
        ("  minilm_en:", "  a/b:", "must start with a letter or digit"),
    ],
)
def test_plan_rejects_invalid_params(study, old, new, expected):
    path = study.path / "params.yaml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(UserError) as error:
        study.run_stages("plan")
    assert expected in str(error.value)


@pytest.mark.parametrize(("override", "expected"), [(None, [0.01, 0.5]), (0.2, [0.2, 0.2])])
def test_task_training_overrides_the_preset_and_yields_to_training(study, override, expected):
    with study.edit_params() as params:
        params["presets"]["demo"]["task_training"] = {"pos": {"learning_rate": 0.5}}
        params["training"]["learning_rate"] = override
    study.run_stages("plan")
    spec = FinetuneSpec.read(study.path, "finetune")
    configs = [spec.get_train_config(x.task) for x in spec.tasks[:2]]
    assert [(x.learning_rate, x.batch_size) for x in configs] == [(x, 12) for x in expected]


def test_plan_names_stages_missing_from_dvc_yaml(study):
    path = study.path / "dvc.yaml"
    path.write_text(re.sub(r"  affinity:\n(    .*\n)+", "", path.read_text()))
    with pytest.raises(UserError, match=r"lacks these stages: affinity\. Run `langscout init`"):
        study.run_stages("plan")


@pytest.mark.parametrize("rate", ["2e-5", "2.0E-05", "0.00002", "'2e-5'"])
def test_plan_accepts_number_formats_scalars_crlf_and_bom(study, rate):
    path = study.path / "params.yaml"
    text = path.read_text().replace("learning_rate: null", f"learning_rate: {rate}")
    text = text.replace("seeds: [0]", "seeds: 3").replace("task: all", "task: pos, ner")
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    study.run_stages("plan")
    spec = study.read_json("data/plan/finetune.json")
    assert (spec["training"]["learning_rate"], spec["training"]["epochs"]) == (2e-5, 3)
    assert (spec["seeds"], [t["task"]["name"] for t in spec["tasks"]]) == ([3], ["ner", "pos"])


def test_runtime_settings_change_no_stage_spec(study):
    before = read_specs(study)
    study.set_params(device="cpu", lanes=2)
    assert [name for name, spec in read_specs(study).items() if spec != before[name]] == ["runtime"]


def test_estimate_matches_hand_calculation():
    changes = {"preset": "cpu", "task": ["pos"], "model": ["xlmr"]}
    flop_count, disk_bytes = estimate_cost(build_template_design(changes), ROOT)
    weights, subwords = 85e6, 11 * 50  # a sentence in each of the 11 languages
    # Training, dev and tests on half of the layers; then parallel text and NN-Rank.
    passes = (3 * 160 * 8 + 100 + 11 * 300) / 2 + 1000 + 200
    assert flop_count == pytest.approx(2 * weights * subwords * passes, rel=0.02)
    assert disk_bytes == pytest.approx(11 * (350e6 / 2 + 40e6 + 46e6), rel=0.02)
