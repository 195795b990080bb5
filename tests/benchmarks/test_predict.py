import pytest

from tests.benchmarks.test_scripts import run_benchmark

pytestmark = pytest.mark.pipeline


def test_predict_benchmark_reports_words_a_second_as_json():
    report = run_benchmark("predict.py", "--json", "--shape=tiny", "--sentences=8")
    assert list(report) == ["pipeline_default", "pipeline_best", "langscout", "langscout_int8"]
    assert min(report.values()) > 0
