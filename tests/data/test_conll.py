"""Labelled files with a word on each line."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities

from langscout.core.types import Example
from langscout.data.labels import convert_to_iob2
from langscout.data.options import ReadOptions
from langscout.data.readers import read_labelled
from langscout.data.unlabelled import read_tokenized_sentences
from langscout.errors import UserError
from tests.support.inputs import NER, POS, write_file, write_workbook

CONLL = "Musa B-PER\nGarba I-PER\nna O\nKano B-LOC\n\n# O\nyau B-DATE\n\n"
EXAMPLES = [
    Example(("Musa", "Garba", "na", "Kano"), ("B-PER", "I-PER", "O", "B-LOC")),
    Example(("#", "yau"), ("O", "B-DATE")),
]


def format_rows(template, header="", separator="\n"):
    """Write EXAMPLES with `template`, whose fields are the sentence, index, word and tag."""
    blocks = (
        "".join(
            template.format(sentence=sentence, index=index, word=word, tag=tag) + "\n"
            for index, (word, tag) in enumerate(zip(*example, strict=True), start=1)
        )
        for sentence, example in enumerate(EXAMPLES, start=1)
    )
    return header + separator.join(blocks)


LAYOUTS = {
    "clean.txt": CONLL,
    "bom.txt": "\ufeff" + CONLL,
    "crlf.txt": CONLL.replace("\n", "\r\n"),
    "cr.txt": CONLL.replace("\n", "\r"),
    "tabs.tsv": CONLL.replace(" ", "\t"),
    "aligned.txt": CONLL.replace(" ", "   "),
    "conll2003.txt": "-DOCSTART- -X- -X- O\n\n" + CONLL.replace(" ", " NN I-NP "),
    "trailing_space.txt": CONLL.replace("\n", " \t\n"),
    "comments.txt": "# newdoc\n# sent_id = 1\n# text = Musa O\n" + CONLL,
    "blank_lines.txt": "\n\n" + CONLL.replace("\n\n", "\n\n\n\n"),
    "no_final_newline.txt": CONLL.rstrip(),
    "indexed.txt": format_rows("{index} {word} {tag}"),
    "indexed_without_blank_lines.tsv": format_rows("{index}\t{word}\t{tag}", separator=""),
    "sentence_ids.tsv": format_rows("{sentence}\t{index}\t{word}\t{tag}", separator=""),
    "label_first.bio": format_rows("{tag}\t{word}"),
    "two_labels_first.tsv": format_rows("{tag}\t{tag}\t{word}"),
    "label_in_the_middle.txt": format_rows("{word}\t{tag}\t0.5"),
    "language_prefix.txt": format_rows("zh-yue:{word}\t{tag}"),
    "markup.vrt": format_rows("{word}\t{tag}", '<doc id="1">\n<s>\n', "</s>\n<s>\n"),
    "misc.conllu": format_rows("{index}\t{word}\t_\tX\t_\t_\t_\t_\t_\tSpaceAfter=No|name={tag}"),
    "quoted.tsv": format_rows('"{word}"\t"{tag}"'),
    "semicolons.tsv": format_rows("{index};{word};{tag}", "# newdoc\n"),
    "header.txt": "Token Tag\n" + CONLL,
    "header.tsv": format_rows("{word}\t{tag}", "My corpus\n\nword\tner\n"),
    "headerless.csv": format_rows("{word},{tag}", separator=",\n"),
    "sentence_column.csv": format_rows(
        's{sentence};"{word}";NN;{tag}', "Sentence #;Word;POS;Tag\n", ""
    ),
    "plural_header.csv": format_rows("{sentence},{word},{tag}\n", "sentence_id,words,labels\n", ""),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout_reads_as_the_clean_file(tmp_path, name):
    assert read_labelled(write_file(tmp_path / name, LAYOUTS[name]), NER).examples == EXAMPLES


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout_gives_the_same_words_without_a_task(tmp_path, name):
    sentences = read_tokenized_sentences(write_file(tmp_path / name, LAYOUTS[name]))
    assert sentences == [example.words for example in EXAMPLES]


def test_workbook_with_a_word_in_each_row(tmp_path):
    rows = [line.split() for line in f"word tag\n{CONLL}".splitlines()]
    assert read_labelled(write_workbook(tmp_path / "a.xlsx", ner=rows), NER).examples == EXAMPLES


@pytest.mark.parametrize(
    "text",
    [
        CONLL.replace("B-PER", "b-per"),
        CONLL.replace("B-", "I-"),
        CONLL.replace("B-", "").replace("I-", ""),
        CONLL.replace("I-", "E-").replace("B-L", "S-L").replace("B-D", "S-D"),
        CONLL.replace("I-", "L-").replace("B-L", "U-L").replace("B-D", "U-D"),
    ],
    ids=["lower case", "IOB1", "IO", "BIOES", "BILOU"],
)
def test_span_scheme_is_read_as_iob2(tmp_path, text):
    assert read_labelled(write_file(tmp_path / "a.txt", text), NER).examples == EXAMPLES


@given(st.lists(st.sampled_from(["O", *(p + "-" + t for p in "BIES" for t in "XY")]), max_size=12))
def test_iob2_conversion_keeps_the_entities_of_seqeval(tags):
    converted, _ = convert_to_iob2(tags)
    assert get_entities(converted) == get_entities(tags)
    assert convert_to_iob2(converted) == (converted, [])


@pytest.mark.parametrize("name", ["file.conllu", "file.txt"])
def test_conllu_skips_comments_ranges_and_empty_nodes(tmp_path, name):
    rows = ["1-2|au|_", "1|à|ADP", "2|le|DET", "2.1|x|VERB", "3|#|SYM", "4|1 000|NUM"]
    lines = ("{}\t{}\t_\t{}".format(*row.split("|")) + "\t_" * 6 + "\n" for row in rows)
    path = write_file(tmp_path / name, "# text = au #\n" + "".join(lines))
    expected = Example(("à", "le", "#", "1 000"), ("ADP", "DET", "SYM", "NUM"))
    assert read_labelled(path, POS).examples == [expected]


def test_numbers_are_words_when_only_a_label_follows(tmp_path):
    path = write_file(tmp_path / "a.txt", "1 NUM\n2 NUM\n")
    assert read_labelled(path, POS).examples[0].words == ("1", "2")
    assert read_tokenized_sentences(path) == [("1", "2")]


@pytest.mark.parametrize("delimiter", " \t")
def test_labelled_word_may_contain_spaces(tmp_path, delimiter):
    text = "yuko|O\nDar es Salaam|B-LOC\n.|O\n".replace("|", delimiter)
    [example] = read_labelled(write_file(tmp_path / "a.txt", text), NER).examples
    assert example.words == ("yuko", "Dar es Salaam", ".")


def test_invisible_and_empty_words_are_kept(tmp_path):
    text = "O\u0323\u0300yo\u0323\u0301 B-LOC\n\u200b O\n1\u00a0000 O\n\u00a0 O\n O\n"
    data = read_labelled(write_file(tmp_path / "a.txt", text), NER)
    words = ("\u1ecc\u0300y\u1ecd\u0301", "\u200b", "1\u00a0000", "\u00a0", "")
    assert data.examples == [Example(words, ("B-LOC", "O", "O", "O", "O"))]
    assert [warning.rpartition(", ")[2] for warning in data.warnings] == ["first at line 5"]


def test_sentence_longer_than_a_block_keeps_its_line_numbers(tmp_path):
    data = read_labelled(write_file(tmp_path / "a.txt", "na O\n" * 2500 + "\nyau B-DATE\n"), NER)
    assert ([len(x.words) for x in data.examples], data.lines) == ([2500, 1], [1, 2502])


def test_two_annotations_need_a_label_column(tmp_path):
    path = write_file(tmp_path / "a.txt", "Musa B-PER B-PER\nna O O\nKano B-LOC B-ORG\n")
    with pytest.raises(UserError, match=r"columns 2 and 3.*--label-column"):
        read_labelled(path, NER)
    [example] = read_labelled(path, NER, options=ReadOptions(label_column="3")).examples
    assert example.labels == ("B-PER", "O", "B-ORG")


def test_unknown_outer_label_does_not_select_the_inner_layer(tmp_path):
    path = write_file(tmp_path / "a.tsv", "1\tBerliner\tB-LOCderiv\tO\n2\tLuft\tO\tO\n")
    with pytest.raises(UserError, match="line 1: unknown ner label 'B-LOCderiv'"):
        read_labelled(path, NER)


def test_universal_ner_ignores_the_original_tags(tmp_path):
    text = "1\tEU-debatt\t-\tB-DRV\t-\n2\ti\tO\tO\t-\n3\tOslo\tB-LOC\tB-GPE_LOC\t-\n"
    [example] = read_labelled(write_file(tmp_path / "a.iob2", text), NER, {"-": "O"}).examples
    assert example.labels == ("O", "O", "B-LOC")


def test_label_map_converts_entity_types_and_options_override_it(tmp_path):
    path = write_file(tmp_path / "a.txt", "a B-GPE\nb I-GPE\nc B-MISC\n")
    data = read_labelled(
        path, NER, {"GPE": "ORG", "MISC": "O"}, options=ReadOptions({"GPE": "LOC"})
    )
    assert data.examples[0].labels == ("B-LOC", "I-LOC", "O")
