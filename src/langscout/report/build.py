"""Write a report directory: the page, the tables, the figures and DVC's metrics and plots."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from langscout.analysis import stats
from langscout.analysis.cross_validation import add_scout_predictor
from langscout.analysis.results import StudyContext, run_analyses
from langscout.core.files import prepare_output_path, write_json
from langscout.core.provenance import get_versions
from langscout.report.figures import plan_figures, save_figures
from langscout.report.metrics import build_metrics, build_plot_table
from langscout.report.page import Provenance, render_page
from langscout.report.tables import write_csv, write_latex

OUTPUT_NAMES = (
    "index.html",
    "metrics.json",
    "scores.csv",
    "predictors.csv",
    "tables",
    "figures",
    "plots",
)
REQUIRED_TABLES = ("correlations", "selection")  # written even if empty


def write_report(
    scores: pd.DataFrame,
    predictors: pd.DataFrame,
    context: StudyContext,
    provenance: Provenance,
    output_directory: Path,
) -> None:
    """Run the analyses and write `OUTPUT_NAMES`.

    Args:
        scores: A table from `read_scores`.
        predictors: A table from `read_predictors`. Scout is added if its inputs are present.
        context: The optional inputs of the analyses.
        provenance: The settings and versions to list at the end of the page.
        output_directory: Created if it does not exist.
    """
    predictors = add_scout_predictor(scores, predictors)
    results = run_analyses(scores, predictors, context)
    write_csv(scores, output_directory / "scores.csv")
    write_csv(predictors, output_directory / "predictors.csv")
    for name, table in results.tables.items():
        if len(table) or name in REQUIRED_TABLES:
            write_csv(table, output_directory / "tables" / f"{name}.csv")
            write_latex(table, output_directory / "tables" / f"{name}.tex")
    write_csv(build_plot_table(results), output_directory / "plots" / "predictors.csv")
    write_json(output_directory / "metrics.json", build_metrics(results))
    figures, figure_directory = plan_figures(results), output_directory / "figures"
    save_figures(figures, figure_directory)
    versions = get_versions("numpy", "scipy", "pandas", "matplotlib")
    facts = {
        **provenance.facts,
        "Seeds": [", ".join(sorted(scores.seed.unique(), key=lambda seed: (len(seed), seed)))],
        "Analysis": [
            f"Up to {stats.PERMUTATION_COUNT:,} permutations and {stats.RESAMPLE_COUNT:,} "
            "resamples, seeded",
            ", ".join(f"{package} {version}" for package, version in versions.items()),
        ],
    }
    page = render_page(results, figures, figure_directory, replace(provenance, facts=facts))
    prepare_output_path(output_directory / "index.html").write_bytes(page.encode())
