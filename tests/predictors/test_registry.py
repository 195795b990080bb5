"""The registry, and custom predictors."""

import pytest

from langscout.config.schema import PredictorEntry, load_params
from langscout.errors import UserError
from langscout.predictors.compute import compute_predictors, get_fingerprint
from langscout.predictors.inputs import LanguageData
from langscout.predictors.registry import list_predictors
from tests.support.studies import ROOT

TARGET = LanguageData("zul", lambda: ["a b"])
SOURCES = {"x": LanguageData("xho", lambda: ["a", "b", "c"]), "y": LanguageData("yor", list)}


def register_predictor(name="mine", function="inputs/mine.py:compute"):
    entries = {name: PredictorEntry(function=function)}
    params = load_params(ROOT / "params.yaml").model_copy(update={"predictors": entries})
    return list_predictors(params)[name]


def write_function(root, body):
    (root / "inputs").mkdir(exist_ok=True)
    (root / "inputs/mine.py").write_text(f"def compute(target, sources):\n    {body}\n")


def test_custom_predictor_receives_texts_and_may_omit_values(tmp_path):
    write_function(tmp_path, "return {k: len(x.lines) or float('nan') for k, x in sources.items()}")
    table = compute_predictors([register_predictor()], TARGET, SOURCES, None, tmp_path)
    assert table == {"x": {"mine": 3}, "y": {}}
    assert [path.name for path in (tmp_path / "inputs").iterdir()] == ["mine.py"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return [1, 2]", "must return a dict from source name to number; got list"),
        ("return {'z': 1}", "the key 'z', which is not in `sources`"),
        ("return {'x': 'high'}", "returned 'high' for x"),
        ("return {'x': float('inf')}", "returned inf for x"),
        ("return 1 / 0", "inputs/mine.py, line 2: ZeroDivisionError"),
        ("return (", "inputs/mine.py: SyntaxError"),
    ],
)
def test_invalid_custom_predictor_raises_user_error(tmp_path, body, message):
    write_function(tmp_path, body)
    with pytest.raises(UserError, match=message):
        compute_predictors([register_predictor()], TARGET, SOURCES, None, tmp_path)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("inputs/mine.py:other", "defines no function other"),
        ("inputs/absent.py:compute", "no such file"),
        ("mine.py:compute", "must be under inputs/"),
    ],
)
def test_missing_custom_function_raises_user_error(tmp_path, function, message):
    write_function(tmp_path, "return {}")
    with pytest.raises(UserError, match=message):
        compute_predictors([register_predictor(function=function)], TARGET, SOURCES, None, tmp_path)


@pytest.mark.parametrize("name", ["scout", "random"])
def test_built_in_name_is_refused(name):
    with pytest.raises(UserError, match=f"predictors.{name} is a built-in name"):
        register_predictor(name)


def test_fingerprint_changes_with_custom_file(tmp_path):
    fingerprints = set()
    for body in "return {}", "return {'x': 1}":
        write_function(tmp_path, body)
        fingerprints.add(get_fingerprint(register_predictor(), tmp_path))
    assert len(fingerprints) == 2
