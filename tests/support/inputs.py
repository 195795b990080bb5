"""Input files for the tests of the readers."""

from pathlib import Path

from langscout.core.types import Task

INPUTS = Path(__file__).parents[1] / "data" / "inputs"  # made-up files in public corpora's formats
NER = Task(
    "ner", "span", ("O", *(p + x for x in ("PER", "ORG", "LOC", "DATE") for p in ("B-", "I-")))
)
POS = Task("pos", "token", ("ADP", "DET", "INTJ", "NOUN", "NUM", "PROPN", "SYM", "VERB"))
SENTIMENT = Task("sentiment", "sentence", ("negative", "neutral", "positive"))


def write_file(path, content):
    """Write text as UTF-8, or bytes, without translating line ends. Return `path`."""
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_workbook(path, **sheets):
    """Write an .xlsx file with the given rows in each named sheet. Return `path`."""
    from openpyxl import Workbook

    workbook = Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path
