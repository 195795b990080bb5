"""Labelled texts in delimited tables and workbooks."""

import csv
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langscout.core.types import Example
from langscout.data import unlabelled
from langscout.data.options import ReadOptions
from langscout.data.readers import read_labelled
from langscout.errors import UserError
from tests.support.inputs import NER, SENTIMENT, write_file, write_workbook

TSV = "text\tlabel\nnzuri sana\tpositive\nmbaya\tnegative\n"
EXAMPLES = [Example(("nzuri sana",), ("positive",)), Example(("mbaya",), ("negative",))]


def read_texts(path):
    return [example.words[0] for example in read_labelled(path, SENTIMENT).examples]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TSV.replace("\n", "\r\n"),
        TSV.replace("\t", ","),
        TSV.replace("\t", ", "),
        "sep=;\n" + TSV.replace("\t", ";"),
        TSV.replace("positive", "Positive").replace("text", "Tweet"),
        "My tweets\n\n" + TSV.replace("\nm", "\n\t\n\nm"),
        "ID\tLABEL\tTEXT\n1\tpositive\tnzuri sana\n2\tnegative\tmbaya",
        '"text"\t"label"\n"nzuri sana"\t"positive"\n"mbaya"\t"negative"\n',
        TSV.replace("\n", "\t\t\n"),
        TSV.replace("mbaya", "text\tlabel\nmbaya"),
    ],
)
def test_table_variant_reads_as_the_clean_file(tmp_path, text):
    assert read_labelled(write_file(tmp_path / "a.csv", text), SENTIMENT).examples == EXAMPLES


@pytest.mark.parametrize(
    ("header", "text_column", "label_column"),
    [("Maoni\tHisia\n", "maoni", "Hisia"), ("", "1", "2")],
)
def test_options_select_columns(tmp_path, header, text_column, label_column):
    path = write_file(tmp_path / "a.tsv", header + TSV.partition("\n")[2])
    options = ReadOptions(text_column=text_column, label_column=label_column)
    assert read_labelled(path, SENTIMENT, options=options).examples == EXAMPLES


@pytest.mark.parametrize(("delimiter", "closing"), [("\t", ['closes"']), (",", [])])
def test_unpaired_quotes_and_null_words_stay_text(tmp_path, delimiter, closing):
    texts = ['"opens', "NA", "null", '"opens too', "nan", *closing, '"last']
    rows = "".join(f"{text}{delimiter}neutral\n" for text in texts)
    assert read_texts(write_file(tmp_path / "a.txt", f"text{delimiter}label\n{rows}")) == texts


def test_quotes_that_would_join_two_csv_rows_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"line 2.*quote"):
        read_texts(write_file(tmp_path / "a.csv", 'text,label\n"opens,neutral\ncloses",positive\n'))


@given(
    st.lists(st.text("ab \"',;\u2028e\u0301", min_size=1).map("x{}x".format), min_size=1),
    st.sampled_from(",;\t"),
)
def test_csv_writer_round_trip(tmp_path_factory, texts, delimiter):
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [("text", "label"), *((text, "neutral") for text in texts)]
        csv.writer(file, delimiter=delimiter).writerows(rows)
    assert read_texts(path) == [unicodedata.normalize("NFC", text) for text in texts]


@pytest.mark.parametrize(
    "template",
    [
        'text,label\n"{}",neutral\nc,neutral\n',
        'text\tlabel\n"{}"\tneutral\nc\tneutral\n',
        'label\ttext\nneutral\t"{}"\nneutral\tc\n',
    ],
)
def test_quoted_cell_may_span_lines(tmp_path, template):
    data = read_labelled(write_file(tmp_path / "a.txt", template.format("a,\nb")), SENTIMENT)
    assert ([x.words[0] for x in data.examples], data.lines) == (["a,\nb", "c"], [2, 4])


@pytest.mark.parametrize(
    "cells",
    [
        "['Musa', \"ng'o\"]\t['B-PER', 'O']",
        "['Musa' \"ng'o\"]\t['B-PER' 'O']",
        '["Musa", "ng\'o"]\t["B-PER", "O"]',
        "Musa ng'o\tB-PER O",
    ],
    ids=["Python", "NumPy", "JSON", "spaces"],
)
def test_cells_may_hold_lists(tmp_path, cells):
    path = write_file(tmp_path / "a.tsv", f"tokens\tner_tags\n{cells}\n")
    assert read_labelled(path, NER).examples == [Example(("Musa", "ng'o"), ("B-PER", "O"))]


def test_workbook_cells_become_text(tmp_path):
    rows = [["Maoni"], [], ["text", "label"], ['a, "b"\nc', 1], [], [2019, 0]]
    path = write_workbook(tmp_path / "a.xlsx", data=rows, empty=[])
    data = read_labelled(path, SENTIMENT, {"0": "negative", "1": "positive"})
    assert data.examples == [(('a, "b"\nc',), ("positive",)), (("2019",), ("negative",))]
    assert data.lines == [4, 6]


def test_workbook_notes_are_ignored_beside_one_table(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", notes=[["Draft"]], data=[["text"], ["a\nb"]])
    assert unlabelled.read_texts(path) == ["a\nb"]


def test_workbook_with_two_sheets_needs_the_option(tmp_path):
    rows = [line.split("\t") for line in TSV.splitlines()]
    path = write_workbook(tmp_path / "a.xlsx", notes=[["Draft"]], draft=rows[:2], data=rows)
    with pytest.raises(UserError, match=r": draft, data.*--sheet"):
        read_labelled(path, SENTIMENT)
    assert read_labelled(path, SENTIMENT, options=ReadOptions(sheet="data")).examples == EXAMPLES
