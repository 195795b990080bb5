"""Run the suites with Great Expectations, and write their results as a self-contained page.

Great Expectations' Data Docs are not used: they load their styles and scripts from CDNs, and show
no results without them.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import great_expectations as gx
from great_expectations.data_context.types.base import ProgressBarsConfig
from jinja2 import Template

from langscout.core.files import prepare_output_path
from langscout.data.checks import Suite

MAX_PAGE_MESSAGES = 100  # for each check
_PAGE_TEMPLATE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Data validation</title>
<style>
  :root { color-scheme: light dark; }
  body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: auto; padding: 1rem; }
  table { border-collapse: collapse; width: 100%; }
  th, td { text-align: left; vertical-align: top; padding: .4rem; border-top: 1px solid #8884; }
  td:first-child { width: 4.5rem; font-weight: 600; }
  tr > :last-child { text-align: right; white-space: nowrap; }
  ul { margin: .3rem 0 0; padding-left: 1.2rem; overflow-wrap: anywhere; }
  .passed { color: light-dark(#17692f, #6fd08c); }
  .warning { color: light-dark(#8a5a00, #e8b84f); }
  .error { color: light-dark(#b3261e, #ff8f87); }
</style>
<h1>Data validation</h1>
<p>Errors: {{ error_count }}. Warnings: {{ warning_count }}.
Checked with Great Expectations {{ version }}.</p>
{% for name, results in results_by_suite.items() %}
<h2 id="{{ name }}">{{ name }}</h2>
<table>
<tr><th>Status<th>Expectation<th>Failing rows
{% for result in results %}
<tr><td class="{{ result.status }}">{{ result.status }}
<td><code>{{ result.expectation }}</code>
{% if result.messages %}<ul>
{% for message in result.messages[:max_messages] %}<li>{{ message }}{% endfor %}
{% if result.messages[max_messages:] %}<li>And {{ result.messages | length - max_messages }} more.
{% endif %}</ul>{% endif %}
<td>{{ result.failing_row_count }} of {{ result.row_count }}
{% endfor %}
</table>
{% endfor %}
</html>
"""


class CheckResult(NamedTuple):
    expectation: str
    status: str  # "passed", "warning" or "error"
    row_count: int
    failing_row_count: int
    messages: list[str]


def run_suites(suites: Sequence[Suite], output_directory: Path) -> tuple[list[str], list[str]]:
    """Validate each suite's table, and write `index.html`.

    Args:
        suites: The suites.
        output_directory: Receives the page, which contains counts and labels but no sentence.

    Returns:
        The error messages and the warning messages.
    """
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("prepared").add_dataframe_asset("tables")
    batch_definition = asset.add_batch_definition_whole_dataframe("all")
    results_by_suite = {suite.name: _run_suite(suite, batch_definition) for suite in suites}
    results = [result for results in results_by_suite.values() for result in results]
    errors, warnings = (
        [message for x in results if x.status == status for message in x.messages]
        for status in ("error", "warning")
    )
    page = Template(_PAGE_TEMPLATE, autoescape=True, trim_blocks=True).render(
        results_by_suite=results_by_suite,
        error_count=len(errors),
        warning_count=len(warnings),
        max_messages=MAX_PAGE_MESSAGES,
        version=gx.__version__,
    )
    prepare_output_path(output_directory / "index.html").write_bytes(page.encode())
    return errors, warnings


def _run_suite(suite: Suite, batch_definition: Any) -> list[CheckResult]:
    for index, check in enumerate(suite.checks):
        check.expectation.meta = {"check": index}  # the results come back in another order
    expectations = gx.ExpectationSuite(suite.name, [check.expectation for check in suite.checks])
    batch = batch_definition.get_batch({"dataframe": suite.table})
    validation = batch.validate(expectations, result_format="COMPLETE")
    results = []
    for outcome in sorted(validation.results, key=lambda x: x.expectation_config.meta["check"]):
        check = suite.checks[outcome.expectation_config.meta["check"]]
        failing = suite.table.loc[
            [] if outcome.success else outcome.result["unexpected_index_list"]
        ]
        result = CheckResult(
            _format_expectation(outcome.expectation_config),
            "passed" if outcome.success else "error" if check.is_fatal else "warning",
            len(suite.table),
            len(failing),
            check.format_messages(failing),
        )
        results.append(result)
    return results


def _format_expectation(config: Any) -> str:
    arguments = (
        f"{k}={v!r}" for k, v in config.kwargs.items() if k not in ("batch_id", "result_format")
    )
    return f"{config.type}({', '.join(arguments)})"
