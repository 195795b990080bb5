"""Locate the files that `langscout init` copies."""

from pathlib import Path

from langscout.config.schema import PARAMS_FILE


def get_template_root() -> Path:
    """Return a wheel's copy of the study files, or the root of the project's checkout."""
    package = Path(__file__).parents[1]
    packaged = package / "study_template"
    return packaged if packaged.is_dir() else package.parents[1]


def find_study_root() -> Path:
    """Return the working directory if it is a study, and otherwise the template's root."""
    return (
        Path() if PARAMS_FILE.is_file() and Path("stages/run.py").is_file() else get_template_root()
    )
