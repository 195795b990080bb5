"""A job whose numbers change needs a new version, or the store would return stale results.

The records of the kinds that release 0.2.0 had were computed by that release.
"""

import json

import pytest

from tests.support.golden import GOLDEN_FILE, run_all_jobs

GOLDEN = json.loads(GOLDEN_FILE.read_bytes())
# The kernels for another instruction set change the statistics by less than 1e-7.
RELATIVE_TOLERANCE = 1e-4
RECORD_COMMAND = "python -m tests.support.golden"


@pytest.fixture(scope="module")
def summaries(tmp_path_factory):
    return run_all_jobs(tmp_path_factory.mktemp("golden"))


def test_current_version_of_each_job_has_a_record(summaries):
    actual, expected = ({k: x["version"] for k, x in d.items()} for d in (summaries, GOLDEN))
    assert actual == expected, f"Run `{RECORD_COMMAND}`."


@pytest.mark.parametrize("kind", GOLDEN)
def test_job_output_matches_its_record(summaries, kind):
    expected = GOLDEN[kind]["statistics"]
    actual = {name: summaries[kind]["statistics"][name] for name in expected}
    assert actual == pytest.approx(expected, rel=RELATIVE_TOLERANCE), (
        f"The output of {kind} changed. If that is intended, increment its version constant and "
        f"run `{RECORD_COMMAND}`."
    )
