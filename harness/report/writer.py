"""Writes the report's files."""

import os
from pathlib import Path

from harness.analysis.model_selection import recommend_methods
from harness.exceptions import FraudbenchError
from harness.report.builder import ReportData, build_report, build_terminal_summary, list_subtitles
from harness.report.comparison import render_gate_markdown
from harness.report.decision_files import write_decision_files
from harness.report.document import Image, iter_blocks
from harness.report.html.page import render_html
from harness.report.markdown import render_appendices, render_markdown
from harness.results import layout
from harness.results.models import Run
from harness.results.output_directory import OutputDirectory


def format_path(path: Path) -> str:
    """Return `path` relative to the working directory, if it is inside it."""
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def write_report(output: OutputDirectory, run: Run) -> list[str]:
    """Write the report in each format, its figures, the decision files and comparison.md, and return a summary.

    The files depend on nothing but `run`, so a stored run gives the same ones again.
    """
    if any(case.is_measured and case.test is None for case in run.cases):
        raise FraudbenchError(
            f"{output.path / layout.SCORES_DIRECTORY} is missing or incomplete, and the report needs it. "
            "Run the benchmarks again."
        )
    recommendations = recommend_methods(run.cases)
    write_decision_files(output, run, recommendations)
    if run.gate:
        output.write_file(layout.COMPARISON_FILE, render_gate_markdown(run.gate).encode())
    data = ReportData.from_run(run, recommendations)
    report = build_report(data)
    for block in iter_blocks([report]):
        if isinstance(block, Image):
            output.write_file(block.path, block.png)
    output.write_file(layout.REPORT_FILE, render_markdown([report]).encode())
    output.write_file(layout.TABLES_FILE, render_appendices(report).encode())
    output.write_file(layout.HTML_REPORT_FILE, render_html(report, subtitles=list_subtitles(run)).encode())
    return build_terminal_summary(data, format_path(output.path))
