"""The stages `prepare` and `validate`."""

import re

import pytest

from langscout.core.types import Example
from langscout.data.prepared import read_split, write_labelled
from langscout.data.readers import LabelledData
from langscout.errors import UserError

PAGE = "reports/validation/index.html"


@pytest.mark.parametrize(
    ("name", "edit", "expected"),
    [
        (
            "pos/zul/dev.txt",
            lambda text: "a NOUN\nb NUON\n" + text,
            "pos/zul/dev.txt, line 2: .*NUON",
        ),
        ("pos/zul/train.txt", lambda text: "", "pos/zul/train.txt: no sentences"),
        ("pos/zul/test.txt", lambda text: "\n", "pos/zul/test.txt: no sentences"),
        (
            "parallel/zul.txt",
            lambda text: text + "more\n",
            "zul.txt is not aligned: it has 101 sentences where other languages have 100",
        ),
    ],
)
def test_invalid_data_stops_the_run(pos_study, name, edit, expected):
    path = pos_study.path / "inputs/sample" / name
    path.write_text(edit(path.read_text()))
    with pytest.raises(UserError, match=expected):
        pos_study.run_stages("validate")
    assert not (pos_study.path / "data/validated.json").exists()


@pytest.fixture
def invalid_study(pos_study):
    """A study whose prepared data has errors that the readers would have rejected."""
    pos_study.run_stages("prepare")
    data = LabelledData([Example(("a", "b"), ("NOUN",)), Example(("c",), ("<b>WHAT",))], [4, 9])
    path = pos_study.path / "data/prepared/labelled/pos/zul.parquet"
    write_labelled(path, dict.fromkeys(["train", "dev", "test"], data))
    return pos_study


def test_validation_is_independent_of_the_readers(invalid_study):
    expected = r"(?s)line 4: 2 words but 1 labels.*line 9: unknown label '<b>WHAT'"
    with pytest.raises(UserError, match=expected):
        invalid_study.run_stages("validate", since="validate")


def test_page_shows_errors_as_text(invalid_study):
    with pytest.raises(UserError, match=PAGE):
        invalid_study.run_stages("validate", since="validate")
    page = (invalid_study.path / PAGE).read_text()
    assert "line 9: unknown label &#39;&lt;b&gt;WHAT&#39;" in page
    assert "<b>" not in page


def test_page_is_self_contained(pos_study):
    pos_study.run_stages("validate")
    [path] = (pos_study.path / PAGE).parent.iterdir()
    assert "pos_labels" in path.read_text()
    assert not re.search(r"//|src=|href=|url\(|@import|<script", path.read_text())


def test_label_that_no_source_has_is_a_warning(pos_study):
    path = pos_study.path / "inputs/sample/pos/zul/test.txt"
    path.write_text(path.read_text().replace(" NOUN", " SYM").replace(" PUNCT", " X"))
    pos_study.run_stages("validate")
    warnings = pos_study.read_json("data/validated.json")["warnings"]
    assert any("swa/train.txt: no" in warning and "SYM, X" in warning for warning in warnings)


def test_holdout_takes_the_dev_split_from_the_train_file(pos_study):
    path = pos_study.path / "data/prepared/labelled/pos/zul.parquet"
    pos_study.run_stages("prepare")
    examples = read_split(path, "train")
    for file in pos_study.path.glob("inputs/sample/pos/*/dev.txt"):
        file.unlink()
    with pos_study.edit_params() as params:
        params["corpora"]["sample_pos"]["holdout"] = True
    pos_study.run_stages("validate")
    assert read_split(path, "dev") == examples[::10]
    assert read_split(path, "train") == [x for index, x in enumerate(examples) if index % 10]


def test_label_column_selects_among_two(pos_study):
    path = pos_study.path / "data/prepared/labelled/pos/zul.parquet"
    pos_study.run_stages("prepare")
    expected = read_split(path, "train")
    for file in pos_study.path.glob("inputs/sample/pos/*/*.txt"):
        file.write_text(re.sub(r"(?m)(\S)$", r"\1 X", file.read_text()))
    with pos_study.edit_params() as params:
        params["corpora"]["sample_pos"]["label_column"] = 2
    pos_study.run_stages("prepare")
    assert read_split(path, "train") == expected
