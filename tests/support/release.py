"""Unpack what a user of release 0.2.0 has on disk. scripts/freeze_release.py writes the archive."""

import sqlite3
import tarfile
from contextlib import closing

from tests.support.studies import ROOT, Study

ARCHIVE = ROOT / "tests/fixtures/release-0.2.0.tar.xz"


def unpack_release(directory):
    """Create `study/`, `trained/` and `expected/` in `directory`, and return the study."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(directory, filter="data")
    study = Study(directory / "study")
    sql = (directory / "mlflow.sql").read_text("utf-8").replace("/STUDY_ROOT", str(study.path))
    with closing(sqlite3.connect(study.path / "mlflow.db")) as database:
        database.executescript(sql)
    study.run_command("git", "init")
    study.commit_all()
    return study
