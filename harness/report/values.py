"""The values of metrics and measurements, as text and as table cells."""

from collections.abc import Iterable

import numpy as np

from harness.analysis.recommendation import Selection
from harness.analysis.thresholds import MetricInterval
from harness.metrics.registry import get_metric
from harness.report.document import Annotation, Bar, Number, Text
from harness.report.formatting import MISSING_VALUE, format_header, format_seconds

_QUANTITY_NAMES = ("net_savings", "alerts_per_day")
_AREA_NAMES = ("roc_auc", "average_precision")
_WHOLE_QUANTITY_FROM = 100
_THRESHOLD_DIGIT_COUNTS = range(4, 17)


def format_quantity(value: float) -> str:
    """Return a count or a sum of money, which has no currency. Only small values have decimals."""
    return f"{value:z,.0f}" if abs(value) >= _WHOLE_QUANTITY_FROM else f"{value:z.3g}"


def format_percent(value: float) -> str:
    """Return a fraction as a percentage without trailing zeros."""
    return f"{100 * value:z.3g}%"


def format_metric(name: str, value: float) -> str:
    """Return a value of the metric `name`."""
    if name == "alert_count":
        return f"{value:,.0f}"
    if name in _QUANTITY_NAMES:
        return format_quantity(value)
    if name in _AREA_NAMES:
        return f"{value:z.3f}"
    return f"{value:z.2%}" if name == "fpr" else f"{value:z.1%}"


def format_difference(name: str, value: float) -> str:
    """Return a signed difference in the metric `name`. That of a rate is in percentage points."""
    text = format_metric(name, value).replace("%", " points")
    return text if text.startswith("-") else f"+{text}"


def _format_bounds(name: str, interval: MetricInterval) -> str:
    return f"{format_metric(name, interval.low)} to {format_metric(name, interval.high)}"


def format_range(name: str, interval: MetricInterval) -> str:
    """Return a confidence interval, such as `95%: 12.0% to 19.5%`."""
    return f"95%: {_format_bounds(name, interval)}"


def format_interval(name: str, interval: MetricInterval) -> str:
    """Return a value and its confidence interval."""
    return f"{format_metric(name, interval.value)} ({format_range(name, interval)})"


def _format_difference_bounds(name: str, interval: MetricInterval) -> str:
    return " to ".join(
        format_difference(name, value).removesuffix(" points") for value in (interval.low, interval.high)
    )


def format_difference_interval(name: str, interval: MetricInterval) -> str:
    """Return a difference and its confidence interval."""
    return f"{format_difference(name, interval.value)} (95%: {_format_difference_bounds(name, interval)})"


def format_metric_header(name: str) -> str:
    """Return the label of the metric `name`, for a table or an axis."""
    return format_header(get_metric(name).label)


def format_thresholds(selection: Selection, thresholds: Iterable[float]) -> list[str]:
    """Return the shortest rounding of each threshold that raises the same alerts on the validation and test rows."""
    predictions = filter(None, (selection.case.validation, selection.case.test))
    scores = np.concatenate([selection.transform_scores(item.scores[0]) for item in predictions], dtype=np.float64)

    def round_threshold(threshold: float) -> str:
        alert_count = np.count_nonzero(scores >= threshold)
        texts = (f"{threshold:.{digit_count}g}" for digit_count in _THRESHOLD_DIGIT_COUNTS)
        return next((text for text in texts if np.count_nonzero(scores >= float(text)) == alert_count), repr(threshold))

    return [round_threshold(threshold) for threshold in thresholds]


def create_count_cell(count: int | None) -> Text:
    """Return the cell of a number of rows or alerts."""
    return MISSING_VALUE if count is None else Number(f"{count:,}", count)


def create_duration_cell(seconds: float | None) -> Text:
    """Return the cell of a measured time."""
    return MISSING_VALUE if seconds is None else Number(format_seconds(seconds), seconds)


def create_metric_cell(name: str, value: float | None) -> Text:
    """Return the cell of a value of the metric `name`."""
    return MISSING_VALUE if value is None else Number(format_metric(name, value), value)


def create_interval_cell(name: str, interval: MetricInterval | None, *, has_bar: bool = False) -> Text:
    """Return the cell of a value and its confidence interval. A bar spans the values from 0 to 1."""
    if interval is None:
        return MISSING_VALUE
    text, value = format_metric(name, interval.value), interval.value
    span = Bar(text, value, interval=(interval.low, interval.high)) if has_bar else Number(text, value)
    return span, Annotation(_format_bounds(name, interval))


def create_difference_cell(name: str, interval: MetricInterval | None) -> Text:
    """Return the cell of a difference and its confidence interval."""
    if interval is None:
        return MISSING_VALUE
    difference = Number(format_difference(name, interval.value), interval.value)
    return difference, Annotation(_format_difference_bounds(name, interval))
