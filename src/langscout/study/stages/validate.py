"""Validate the prepared data. An error stops the run, and warnings go into the report."""

import logging

from langscout.config import paths
from langscout.config.workspace import Workspace
from langscout.core.files import read_json, write_json
from langscout.data.checks import build_labelled_suites, build_parallel_suite
from langscout.data.validation import run_suites
from langscout.errors import UserError
from langscout.study.specs import CorporaSpec

MAX_PRINTED_ERRORS = 10
log = logging.getLogger(__name__)


def run_stage(workspace: Workspace, spec: CorporaSpec) -> None:
    """Write `reports/validation/` and, if there is no error, `data/validated.json`."""
    root = workspace.root
    parse_warnings = read_json(root / paths.PARSE_WARNINGS)
    suites = []
    for entry in spec.labelled:
        corpora = {
            root / paths.get_labelled_path(entry.task.name, language): corpus.files
            for language, corpus in entry.corpora.items()
        }
        suites += build_labelled_suites(entry.task, corpora, parse_warnings)
    if spec.parallel:
        files = {
            " + ".join(corpus.files): root / paths.get_parallel_path(language)
            for language, corpus in spec.parallel.items()
        }
        suites.append(build_parallel_suite(files))

    errors, warnings = run_suites(suites, root / paths.VALIDATION_PAGES)
    if errors:
        pointer = f"See {paths.VALIDATION_PAGES / 'index.html'} for all checks."
        raise UserError("\n".join([*errors[:MAX_PRINTED_ERRORS], pointer]))
    for warning in warnings:
        log.warning("warning: %s", warning)
    write_json(root / paths.VALIDATED, {"warnings": warnings})
