"""The key figures at each operating point, and the curves that those points lie on."""

from collections.abc import Iterable

from harness.analysis.diagnostic_types import Diagnostics, OperatingPointResult
from harness.analysis.recommendation import Selection
from harness.analysis.thresholds import ThresholdEvaluation
from harness.report.chart import Axis, Chart, Point, Series
from harness.report.document import (
    Appendix,
    Badge,
    Block,
    Grid,
    Number,
    Paragraph,
    Slider,
    SliderStep,
    Statistic,
    StatisticRow,
    Table,
    Text,
)
from harness.report.formatting import format_configuration_title, format_count
from harness.report.values import (
    create_metric_cell,
    format_interval,
    format_metric,
    format_metric_header,
    format_percent,
    format_quantity,
    format_range,
    format_thresholds,
)
from harness.splitting.protocol import ProtocolInfo

_STATISTIC_LABELS = {
    "recall": "Fraud caught",
    "value_recall": "Fraud value caught",
    "net_savings": "Net savings",
    "alert_count": "Alerts",
    "precision": "Alerts that are fraud",
    "fpr": "False positive rate",
}
_TABLE_METRIC_NAMES = ("alert_count", "alerts_per_day", "recall", "value_recall", "precision", "fpr", "net_savings")
_MIN_CURVE_STEP_ALERTS = 5  # a step of one alert would disclose that row's amount
_TOOLTIP_METRIC_NAMES = ("alert_count", "recall", "precision", "net_savings")


def _build_statistics(test: ThresholdEvaluation, protocol: ProtocolInfo) -> StatisticRow:
    explanations = {
        "recall": f"{test.true_positives:,} of {format_count(test.fraud_count, 'fraud')}",
        "value_recall": f"by {protocol.amount_column!r}",
        "net_savings": f"after {protocol.decision.review_cost or 0:,.10g} per alert",
        "alert_count": f"on {format_count(test.fraud_count + test.legitimate_count, 'test row')}",
        "precision": format_count(test.false_positives, "false alert"),
        "fpr": f"of {test.legitimate_count:,} legitimate",
    }
    if "alerts_per_day" in test.metrics:
        explanations["alert_count"] = f"{format_quantity(test.metrics['alerts_per_day'].value)} per day"
    return StatisticRow(
        [
            Statistic(label, format_metric(name, interval.value), (format_range(name, interval), explanations[name]))
            for name, label in _STATISTIC_LABELS.items()
            if (interval := test.metrics.get(name))
        ]
    )


def _list_roles(point: OperatingPointResult) -> list[str]:
    roles = {"recommended": point.is_recommended, "highest savings on validation rows": point.maximizes_savings}
    return [role for role, applies in roles.items() if applies]


def _format_thresholds(selection: Selection, diagnostics: Diagnostics) -> list[str]:
    return format_thresholds(selection, (point.threshold for point in diagnostics.operating_points))


def build_slider(selection: Selection, diagnostics: Diagnostics) -> Slider:
    """Return the test results at each threshold, starting at the recommended one."""
    points = diagnostics.operating_points
    steps = [
        SliderStep(
            label=" · ".join(
                [f"Score ≥ {threshold}", f"validation FPR {format_percent(point.validation_fpr)}", *_list_roles(point)]
            ),
            statistics=_build_statistics(point.test, selection.case.protocol),
        )
        for point, threshold in zip(points, _format_thresholds(selection, diagnostics), strict=True)
    ]
    default_index = next(index for index, point in enumerate(points) if point.is_recommended)
    return Slider(name=selection.case.dataset, label="Operating point", steps=steps, default_index=default_index)


def _get_values(point: OperatingPointResult) -> dict[str, float]:
    return {name: interval.value for name, interval in point.test.metrics.items()}


def _build_table(selection: Selection, diagnostics: Diagnostics) -> Table:
    points = diagnostics.operating_points
    names = [name for name in _TABLE_METRIC_NAMES if any(name in point.test.metrics for point in points)]
    rows: list[list[Text]] = [
        [
            Number(threshold, point.threshold),
            create_metric_cell("fpr", point.validation_fpr),
            *(create_metric_cell(name, _get_values(point).get(name)) for name in names),
            Badge(", ".join(_list_roles(point)), "info") if _list_roles(point) else "",
        ]
        for point, threshold in zip(points, _format_thresholds(selection, diagnostics), strict=True)
    ]
    return Table(["Threshold", "Validation FPR", *map(format_metric_header, names), "Choice"], rows)


def _list_curve_values(diagnostics: Diagnostics) -> list[dict[str, float]]:
    """Return the threshold and the metrics of each point of the curve and each operating point, by alert count."""
    rows: list[dict[str, float]] = []
    for item in diagnostics.curve:
        if item.alert_count >= (rows[-1]["alert_count"] if rows else 0) + _MIN_CURVE_STEP_ALERTS:
            rows.append({name: value for name, value in vars(item).items() if value is not None})
    for index, point in enumerate(diagnostics.operating_points):
        rows.append(_get_values(point) | {"threshold": point.threshold, "step_index": index})
    return sorted((row for row in rows if row["alert_count"]), key=lambda row: row["alert_count"])


def _build_curve(method: str, rows: Iterable[dict[str, float]], x_name: str, y_name: str) -> Series:
    points = []
    for row in rows:
        names = [name for name in _TOOLTIP_METRIC_NAMES if name in row]
        lines = [f"{format_metric_header(name)}: {format_metric(name, row[name])}" for name in names]
        tooltip = "\n".join([f"Score ≥ {row['threshold']:.4g}", *lines])
        step_index = int(row["step_index"]) if "step_index" in row else None
        points.append(Point(row[x_name], row[y_name], tooltip, step_index=step_index))
    return Series(method, points, kind="curve")


def _build_charts(diagnostics: Diagnostics) -> list[Block]:
    case, rows = diagnostics.case, _list_curve_values(diagnostics)
    if not rows:
        return []
    caption = "On the test rows." + (" The ring is the operating point." if diagnostics.operating_points else "")
    charts: list[Block] = [
        Chart(
            title=f"Precision and recall of {case.method}",
            caption=caption,
            x_axis=Axis("Fraud caught (recall)", format_percent, included_values=(0, 1)),
            y_axis=Axis("Precision", format_percent, included_values=(0, 1)),
            series=[_build_curve(case.method, rows, "recall", "precision")],
            slider_name=case.dataset,
        )
    ]
    if "net_savings" in rows[0]:
        # The cost of alerting on every row would flatten the peak, so the curve ends once the loss matches that peak.
        peak = max(row["net_savings"] for row in rows)
        shown_rows = [row for row in rows if peak <= 0 or row["net_savings"] >= -peak or "step_index" in row]
        charts.append(
            Chart(
                title=f"Net savings of {case.method}",
                caption=caption,
                x_axis=Axis("Alerts (log scale)", format_quantity, is_logarithmic=True),
                y_axis=Axis("Net savings", format_quantity, included_values=(0,)),
                series=[_build_curve(case.method, shown_rows, "alert_count", "net_savings")],
                slider_name=case.dataset,
            )
        )
    return charts


def _describe_highest_savings(selection: Selection, diagnostics: Diagnostics) -> list[Block]:
    for point in diagnostics.operating_points:
        if point.maximizes_savings:
            [threshold] = format_thresholds(selection, [point.threshold])
            alerts = format_count(point.test.true_positives + point.test.false_positives, "alert")
            savings = format_interval("net_savings", point.test.metrics["net_savings"])
            text = (
                f"With no limit on alerts, a threshold of {threshold} saves most on the validation rows. "
                f"On the test rows it raises {alerts} and saves {savings}."
            )
            return [Paragraph(text)]
    return []


def build_threshold_blocks(selection: Selection | None, diagnostics: Diagnostics) -> list[Block]:
    """Return the precision-recall curve, the savings curve and the table of operating points."""
    curves = Grid(_build_charts(diagnostics))
    if selection is None:
        return [curves]
    title = f"Test results at each threshold: {format_configuration_title(selection.case)}"
    table = Appendix(title, [_build_table(selection, diagnostics)])
    return [*_describe_highest_savings(selection, diagnostics), curves, table]
