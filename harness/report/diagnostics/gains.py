"""What the method adds over existing scores, and what entity history adds to the method."""

from harness.analysis.diagnostic_types import Diagnostics, ScoreComparison
from harness.analysis.thresholds import MetricInterval
from harness.metrics.registry import get_metric
from harness.report.document import Badge, Block, Grid, Paragraph, Section, Table, Text
from harness.report.formatting import format_count
from harness.report.values import (
    create_difference_cell,
    create_metric_cell,
    format_difference_interval,
    format_metric_header,
)


def _create_verdict(difference: MetricInterval) -> Badge:
    if difference.low > 0:
        return Badge("better", "success")
    return Badge("worse", "error") if difference.high < 0 else Badge("unclear", "neutral")


def _build_comparison(title: str, comparison: ScoreComparison, headers: tuple[str, str]) -> Section:
    rows: list[list[Text]] = [
        [
            format_metric_header(name),
            create_metric_cell(name, pair.value),
            create_metric_cell(name, pair.reference_value),
            create_difference_cell(name, pair.difference),
            _create_verdict(pair.difference),
        ]
        for name, pair in comparison.metrics.items()
    ]
    caption = "On the same test rows, with paired 95% intervals."
    if comparison.alert_count is not None:
        caption += f" Both raise {format_count(comparison.alert_count, 'alert')}."
    return Section(title, [Table(["Metric", *headers, "Difference", "Result"], rows), Paragraph(caption)])


def build_gain_blocks(diagnostics: Diagnostics) -> list[Block]:
    """Return a table for each existing score, and one for the history features."""
    method = diagnostics.case.method
    sections: list[Block] = [
        _build_comparison(f"What it adds over {column!r}", comparison, (method, column))
        for column, comparison in diagnostics.existing_scores.items()
    ]
    if diagnostics.history:
        headers = "With history", "Without"
        sections.append(_build_comparison("What entity history adds", diagnostics.history, headers))
    return [Grid(sections)]


def _describe_gain(subject: str, comparison: ScoreComparison) -> str:
    name, pair = next(iter(comparison.metrics.items()))
    condition = " at the same number of alerts" if "threshold" in get_metric(name).requires else ""
    return f"{subject}: {get_metric(name).label} {format_difference_interval(name, pair.difference)}{condition}."


def list_gain_sentences(diagnostics: Diagnostics) -> list[str]:
    """Return the first metric of each comparison as a sentence."""
    comparisons = {f"Against {column!r}": item for column, item in diagnostics.existing_scores.items()}
    if diagnostics.history:
        comparisons["From entity history"] = diagnostics.history
    return [_describe_gain(subject, comparison) for subject, comparison in comparisons.items()]
