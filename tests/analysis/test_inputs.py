"""Reading tables of scores, predictors and mixes."""

import pandas as pd
import pytest

from langscout.analysis.inputs import read_mixes, read_predictors, read_scores
from langscout.errors import UserError
from tests.support.tables import create_tables, write_tables

HEADER = "model,task,source,target,score"


def write_text(path, text):
    path.write_text(text + "\n")
    return path


def test_spreadsheet_formatting_and_row_order_are_ignored(tmp_path):
    tables = create_tables()
    scores_path, predictors_path = write_tables(tmp_path, *tables)
    expected = read_scores(scores_path), read_predictors(predictors_path)
    shuffled = [
        table.sample(frac=1, random_state=0).iloc[:, ::-1].rename(columns=str.title)
        for table in tables
    ]
    options = {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n"}
    write_tables(tmp_path, *shuffled, **options)
    pd.testing.assert_frame_equal(read_scores(scores_path), expected[0], check_exact=True)
    pd.testing.assert_frame_equal(read_predictors(predictors_path), expected[1], check_exact=True)


def test_language_codes_that_resemble_missing_values_are_kept(tmp_path):
    scores = read_scores(write_text(tmp_path / "s.csv", f"{HEADER}\nm,t,nan,NA,0.5"))
    assert scores[["source", "target"]].to_numpy().tolist() == [["nan", "NA"]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, "") for text in ["", "NA", "none", "None", "NaN", "#N/A", "-", "FALSE", "0"]),
        ("Collapsed", "collapsed"),
        ("Leaked", "Leaked"),
    ],
)
def test_flag_is_normalized(tmp_path, text, expected):
    path = write_text(tmp_path / "s.csv", f"{HEADER},flag\nm,t,a,b,0.5,{text}")
    assert read_scores(path).flag.tolist() == [expected]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("m,t,a,b,57.3", "line 2: the score 57.3 is not between 0 and 1"),
        ("m,t,a,b,0.1\nm,t,a,b,0.2", "lines 2 and 3: two different scores"),
        ("m,t,a,b,0.1\nm,t,B,c,0.2", "line 3: 'B' is also written 'b'"),
        ("m,t,a,b,high", "line 2: 'high' is not a finite number"),
        ("m,t,a,b,inf", "not a finite number"),
        ('m,t,a,b,"1,000"', "thousands or decimals"),
        ("m,t,a,b,0,5", "line 2: 6 cells"),
        ("m,t,,b,0.5", "line 2: the source is empty"),
        ("m,t,a,a,0.5", "no score from one language to another"),
        ("", "no score from one language to another"),
    ],
)
def test_read_scores_rejects_invalid_rows(tmp_path, rows, expected):
    with pytest.raises(UserError, match=expected):
        read_scores(write_text(tmp_path / "s.csv", f"{HEADER}\n{rows}"))


def test_read_predictors_rejects_baseline_names(tmp_path):
    text = "model,task,source,target,predictor,value\nm,t,a,b,random,1"
    with pytest.raises(UserError, match="line 2: the predictor name 'random' is reserved"):
        read_predictors(write_text(tmp_path / "p.csv", text))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("m,t,all,b,90,60", "not between 0 and 1"),
        ("m,t,all,z,90,0.6", "no single source has a score on z"),
        ("m,t,all,b,many,0.6", "steps must be an integer without separators; got 'many'"),
        ("m,t,all,b,90,0.6\nm,t,all,b,90,0.7", "lines 2 and 3"),
    ],
)
def test_read_mixes_rejects_invalid_rows(tmp_path, rows, expected):
    scores = read_scores(write_text(tmp_path / "s.csv", f"{HEADER}\nm,t,a,b,0.5"))
    path = write_text(tmp_path / "m.csv", f"model,task,mix,target,steps,score\n{rows}")
    with pytest.raises(UserError, match=expected):
        read_mixes(path, scores)
