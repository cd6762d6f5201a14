"""How well the scores hold as probabilities."""

from harness.analysis.diagnostic_types import Diagnostics, Reliability
from harness.report.chart import Axis, Chart, Point, Series
from harness.report.document import Block, Grid, Number, Paragraph, Section, Table, Text
from harness.report.formatting import format_count
from harness.report.values import format_percent


def _build_chart(reliability: Reliability) -> Chart:
    points = [
        Point(
            item.mean_probability,
            item.fraud_rate.value,
            f"Mean score {format_percent(item.mean_probability)}\n"
            f"Fraud rate: {format_percent(item.fraud_rate.value)} "
            f"(95%: {format_percent(item.fraud_rate.low)} to {format_percent(item.fraud_rate.high)})\n"
            f"{format_count(item.row_count, 'row')}",
            interval=(item.fraud_rate.low, item.fraud_rate.high),
        )
        for item in reliability.bins
    ]
    limit = max((item.mean_probability for item in reliability.bins), default=1.0)
    return Chart(
        title="Reliability curve",
        caption="Test rows in bins of their score. The band is a 95% interval.",
        x_axis=Axis("Mean score", format_percent),
        y_axis=Axis("Fraud rate", format_percent),
        series=[
            Series("Test rows", points),
            Series("Perfect calibration", [Point(0, 0), Point(limit, limit)], kind="guide"),
        ],
    )


def build_reliability_blocks(diagnostics: Diagnostics) -> list[Block]:
    """Return the reliability curve beside the Brier scores."""
    reliability = diagnostics.reliability
    if reliability is None:
        return []
    brier = reliability.brier_score
    rows: list[list[Text]] = [
        ["Calibrated", Number(f"{brier.value:.3g} (95%: {brier.low:.3g} to {brier.high:.3g})", brier.value)]
    ]
    references = {
        "Uncalibrated": reliability.raw_brier_score,
        "Constant": reliability.constant_brier_score,
    }
    rows += [[label, Number(f"{value:.3g}", value)] for label, value in references.items() if value is not None]
    text = (
        "The scores are calibrated on validation rows, which changes no ranking. On the test rows the mean score is "
        f"{format_percent(reliability.mean_probability)}, and the fraud rate is "
        f"{format_percent(reliability.fraud_rate)}."
    )
    table = Table(["Scores", "Brier score (lower is better)"], rows)
    return [Grid([_build_chart(reliability), Section("Scores as probabilities", [Paragraph(text), table])])]
