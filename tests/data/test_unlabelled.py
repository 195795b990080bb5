"""Format inference without labels, and parallel text."""

import pytest

from langscout.data.options import ReadOptions
from langscout.data.parallel import read_aligned_lines, read_parallel
from langscout.data.unlabelled import read_sentences, read_texts, read_tokenized_sentences
from langscout.errors import UserError
from tests.support.inputs import INPUTS, write_file

WORDS = [("Ọ̀yọ́", "ng'ombe", ",", "3.5"), ("Haya", "!")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufeffỌ̀yọ́ ng'ombe, 3.5\r\n\r\nHaya!\r\n"),
        ("a.txt", "Ọ̀yọ́\nng'ombe\n,\n3.5\n\nHaya\n!\n"),
        ("a.txt", "Ọ̀yọ́ NNP\nng'ombe NN\n, ,\n3.5 CD\n\nHaya UH\n! SENT\n"),
        ("a.conll", "-DOCSTART- X\n\nỌ̀yọ́ n\nng'ombe n\n, p\n3.5 d\n\n\nHaya i\n! p"),
        ("a.txt", "# id = 1\n1\tỌ̀yọ́\n2\tng'ombe\n3-4\t,3\n3\t,\n4\t3.5\n\n1\tHaya\n2\t!"),
        ("a.txt", "1\tỌ̀yọ́ ng'ombe, 3.5\n2\tHaya !\n"),
        ("a.txt", 'id,text\n1,"Ọ̀yọ́ ng\'ombe, 3.5"\n2,Haya!\n'),
        ("a.csv", "Title\n\nText\nỌ̀yọ́ ng'ombe, 3.5\nHaya!\n"),
        ("a.json", '["Ọ̀yọ́ ng\'ombe, 3.5", "", "Haya!"]'),
    ],
)
def test_each_format_gives_the_same_words(tmp_path, name, content):
    assert read_tokenized_sentences(write_file(tmp_path / name, content)) == WORDS


@pytest.mark.parametrize(
    "lines",
    [
        ["O menino chegou", "O gato dorme"],
        ["RAIS AFIKA", "MVUA KUBWA"],
        ["# Habari za leo", "#mvua imenyesha"],
        ["A word, text, and more words", "in a plain sentence"],
        ["[1] Habari za leo", "{sawa} kabisa"],
        ["2019 ulikuwa mwaka", "2020 ulikuwa mgumu"],
        ['"Habari za leo', 'mvua kubwa"'],
    ],
    ids=lambda lines: lines[0],
)
def test_prose_is_not_mistaken_for_another_format(tmp_path, lines):
    assert read_sentences(write_file(tmp_path / "a.txt", "\n".join(lines))) == lines


def test_single_words_are_texts_for_a_sentence_task(tmp_path):
    assert read_texts(write_file(tmp_path / "a.txt", "nzuri\ntext\nmbaya\n")) == [
        "nzuri",
        "text",
        "mbaya",
    ]


@pytest.mark.parametrize("name", ["a.txt", "a.tsv"])
def test_headerless_table_needs_a_text_column(tmp_path, name):
    path = write_file(tmp_path / name, "positive\tnzuri sana\nnegative\tmbaya sana\n")
    with pytest.raises(UserError, match="--text-column"):
        read_sentences(path)
    assert read_sentences(path, ReadOptions(text_column="2")) == ["nzuri sana", "mbaya sana"]


@pytest.mark.parametrize(
    ("content", "option"),
    [("Musa 1\nyana 0\n\nKano 5\n", "--format conll"), ("id,body\n1,sawa tu\n", "--text-column")],
)
def test_ambiguous_file_is_refused_with_the_option(tmp_path, content, option):
    with pytest.raises(UserError, match=option):
        read_sentences(write_file(tmp_path / "a.txt", content))


def test_parallel_records_give_their_text_field():
    sentences = read_aligned_lines(INPUTS / "flores_plus.jsonl")
    assert (list(sentences), sentences[2]) == ([1, 2, 3, 4, 5], 'Juma alisema "sawa"')


def test_parallel_line_is_never_split(tmp_path):
    path = write_file(tmp_path / "a.txt", "Moja. Mbili.\nTatu\n\n")
    assert read_aligned_lines(path) == {1: "Moja. Mbili.", 2: "Tatu"}


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.txt", "a b\n\nc d\n"), ("a.jsonl", '{"text": "a"}\n{"text": " "}\n{"text": "b"}')],
)
def test_blank_parallel_sentence_is_refused(tmp_path, name, content):
    with pytest.raises(UserError, match="line 2: blank"):
        read_aligned_lines(write_file(tmp_path / name, content))


def test_indexed_parallel_files_are_merged_by_index_id(tmp_path):
    first = write_file(tmp_path / "a.tsv", "id\tindex_id\ttext\n1\t9\ttisa\n2\t3\ttatu\n")
    second = write_file(tmp_path / "b.jsonl", '{"index_id": 5, "text": "tano"}')
    assert list(read_parallel([first, second], True).items()) == [
        (3, "tatu"),
        (5, "tano"),
        (9, "tisa"),
    ]


def test_similarity_embeds_the_text_field(langscout, encoder_directory, tmp_path):
    lines = [
        "Amina yupo leo",
        'Juma alisema "sawa"',
        "mvua kubwa",
        "soko limefungwa",
        "Amina yupo leo",
    ]
    files = INPUTS / "flores_plus.jsonl", write_file(tmp_path / "plain.txt", "\n".join(lines))
    row, _ = langscout.run_json("similarity", *files, "--model", encoder_directory("bert"))
    assert row["cosine_mean"] == pytest.approx(1, abs=1e-6)
    assert row["cka"] == pytest.approx(1, abs=1e-4)
