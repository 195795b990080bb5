"""`rank --text` gives the same ranking for the same sentences in any format."""

import pytest

from tests.support.inputs import INPUTS, write_file

FLORES_LINES = ["Amina yupo leo", 'Juma alisema "sawa"', "mvua kubwa", "soko limefungwa"]


@pytest.mark.parametrize(
    ("name", "sentences"),
    [
        ("conllu_named.conll", ["Zawadi alikuja"]),
        ("flores_plus.jsonl", [*FLORES_LINES, FLORES_LINES[0]]),
        (
            "paragraphs.txt",
            [
                "Zawadi anaishi Tanga.",
                "Baraka amefika leo!",
                "Je, Dkt. Neema yupo?",
                "Mvua inanyesha.",
            ],
        ),
    ],
)
def test_rank_reads_the_sentences_of_each_format(catalogue, langscout, tmp_path, name, sentences):
    arguments = "rank", "--task=ner", "--target=lin", "--model=tiny", "--text"
    plain_file = write_file(tmp_path / "plain.txt", "\n".join(sentences))
    expected, actual = (langscout.run_json(*arguments, x) for x in (plain_file, INPUTS / name))
    assert actual["text"]["lines"] == len(sentences)
    assert actual["ranking"] == expected["ranking"]
