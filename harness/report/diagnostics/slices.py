"""The results on subsets of the test rows: by window, over time and by segment."""

import math
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import partial

from harness.analysis.diagnostic_types import Backtest, Diagnostics, SegmentBreakdown, SliceResult, Timeline
from harness.metrics.registry import get_metric
from harness.report.chart import Axis, Chart, Point, Series
from harness.report.document import Appendix, Block, Grid, Number, Paragraph, Section, Table, Text
from harness.report.formatting import format_configuration_title, format_count
from harness.report.values import (
    create_count_cell,
    create_difference_cell,
    create_interval_cell,
    create_metric_cell,
    format_difference,
    format_difference_interval,
    format_interval,
    format_metric_header,
    format_percent,
    format_quantity,
)

_RATE_NAMES = ("recall", "precision")
_THRESHOLD_NAMES = ("recall", "value_recall", "precision", "fpr", "net_savings")
_RANKING_NAMES = ("average_precision", "roc_auc")
_TREND_NAMES = ("recall", "net_savings", "average_precision")
_TREND_CAPTION = "Small print is a 95% interval. In this table each window is one observation."
_PERIOD_AXIS_LABEL = "Start of the period"
_MAX_TICK_COUNT = 4
_MAX_INLINE_SEGMENTS = 12
_DAY_SECONDS = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Times before 1980 count from an unknown start, as those of IEEE-CIS do. Times after 2200 are no dates either.
_CALENDAR_SECONDS = range(10 * 365 * _DAY_SECONDS, 230 * 365 * _DAY_SECONDS)


def _build_table(header: str, slices: Mapping[str, SliceResult], threshold_names: tuple[str, ...]) -> Table:
    """Return one row per slice, with the metrics `threshold_names` or, without a threshold, those that need none."""
    has_threshold = any(item.alert_count is not None for item in slices.values())
    candidates = threshold_names if has_threshold else _RANKING_NAMES
    names = [name for name in candidates if any(name in item.metrics for item in slices.values())]
    count_headers = ["Rows", "Frauds", "Alerts"] if has_threshold else ["Rows", "Frauds"]
    rows: list[list[Text]] = [
        [
            label,
            *map(create_count_cell, (item.row_count, item.fraud_count, item.alert_count)[: len(count_headers)]),
            *(create_interval_cell(name, item.metrics.get(name), has_bar=name == candidates[0]) for name in names),
        ]
        for label, item in slices.items()
    ]
    return Table([header, *count_headers, *map(format_metric_header, names)], rows)


def _create_position_axis(
    label: str, slices: Mapping[int, SliceResult], format_position: Callable[[float], str]
) -> Axis:
    return Axis(label, format_position, ticks=list(slices)[:: math.ceil(len(slices) / _MAX_TICK_COUNT)])


def _build_chart(
    title: str, x_label: str, slices: Mapping[int, SliceResult], format_position: Callable[[float], str]
) -> list[Block]:
    """Return a chart of the slices by position, with a band for each interval."""
    has_threshold = any(item.alert_count is not None for item in slices.values())
    series = []
    for color_index, name in enumerate(_RATE_NAMES if has_threshold else _RANKING_NAMES):
        label, points = format_metric_header(name), []
        for position, item in slices.items():
            if interval := item.metrics.get(name):
                counts = f"{format_count(item.fraud_count, 'fraud')} in {format_count(item.row_count, 'row')}"
                tooltip = f"{format_position(position)}\n{label}: {format_interval(name, interval)}\n{counts}"
                points.append(Point(position, interval.value, tooltip, interval=(interval.low, interval.high)))
        if points:
            series.append(Series(label, points, color_index=color_index))
    if not series:
        return []
    x_axis = _create_position_axis(x_label, slices, format_position)
    y_axis = Axis("At the threshold", format_percent, included_values=(0, 1))
    if not has_threshold:
        y_axis = Axis("Area under the curve", "{:.1f}".format, included_values=(0, 1))
    return [Chart(title=title, caption="Bands are 95% intervals.", x_axis=x_axis, y_axis=y_axis, series=series)]


def _format_time(timeline: Timeline, seconds: float) -> str:
    has_clock = timeline.period_seconds < _DAY_SECONDS
    moment = _EPOCH + timedelta(seconds=seconds % _CALENDAR_SECONDS.stop)
    if min(timeline.periods) in _CALENDAR_SECONDS and max(timeline.periods) in _CALENDAR_SECONDS:
        return f"{moment:%m-%d %H:%M}" if has_clock else f"{moment:%Y-%m-%d}"
    return f"day {seconds // _DAY_SECONDS:.0f}" + (f" {moment:%H:%M}" if has_clock else "")


def _build_volume_chart(timeline: Timeline) -> Chart:
    format_start, series = partial(_format_time, timeline), []
    counts_by_noun = {
        "fraud": {start: item.fraud_count for start, item in timeline.periods.items()},
        "alert": {start: item.alert_count for start, item in timeline.periods.items() if item.alert_count is not None},
    }
    for color_index, (noun, counts) in enumerate(counts_by_noun.items(), len(_RATE_NAMES)):
        points = [
            Point(start, count, f"{format_start(start)}\n{format_count(count, noun)}")
            for start, count in counts.items()
        ]
        if points:
            series.append(Series(f"{noun.capitalize()}s", points, color_index=color_index))
    return Chart(
        title="Volume by period",
        caption="The first and the last period can be incomplete.",
        x_axis=_create_position_axis(_PERIOD_AXIS_LABEL, timeline.periods, format_start),
        y_axis=Axis("Rows", format_quantity, included_values=(0,)),
        series=series,
    )


def _build_trend_table(backtest: Backtest) -> Table:
    rows: list[list[Text]] = [
        [
            format_metric_header(name),
            create_interval_cell(name, trend.mean),
            create_metric_cell(name, trend.minimum),
            create_metric_cell(name, trend.maximum),
            Number(format_difference(name, trend.first_to_last_change), trend.first_to_last_change),
            create_difference_cell(name, trend.slope),
        ]
        for name in (*_THRESHOLD_NAMES, *_RANKING_NAMES)
        if (trend := backtest.trends.get(name))
    ]
    return Table(["Metric", "Mean", "Lowest", "Highest", "First to last", "Trend per window"], rows)


def list_decay_warnings(diagnostics: Diagnostics) -> list[str]:
    """Return a sentence for the first metric whose trend over the windows is clearly downwards."""
    trends = diagnostics.backtest.trends if diagnostics.backtest else {}
    for name in _TREND_NAMES:
        if name in trends and (slope := trends[name].slope) and slope.high < 0:
            return [f"Its {get_metric(name).label} decays: {format_difference_interval(name, slope)} per window."]
    return []


def build_time_blocks(diagnostics: Diagnostics) -> list[Block]:
    """Return the results in each test window with their spread and trend, and the results in each period."""
    charts: list[Block] = []
    details: list[Block] = []
    if backtest := diagnostics.backtest:
        windows = dict(enumerate(backtest.windows, 1))
        charts += _build_chart("By test window, each with its own fit", "Test window", windows, "Window {:g}".format)
        labeled_windows = {str(number): item for number, item in windows.items()}
        details.append(_build_table("Window", labeled_windows, (*_THRESHOLD_NAMES, "average_precision")))
        details.append(Section("Spread and decay", [_build_trend_table(backtest), Paragraph(_TREND_CAPTION)]))
    if timeline := diagnostics.timeline:
        charts += _build_chart("By period", _PERIOD_AXIS_LABEL, timeline.periods, partial(_format_time, timeline))
        charts.append(_build_volume_chart(timeline))
        periods = {_format_time(timeline, start): item for start, item in timeline.periods.items()}
        title = f"Results in each period: {format_configuration_title(diagnostics.case)}"
        # No money: a period can hold a single fraud, whose amount that would disclose.
        details.append(Appendix(title, [_build_table("Start", periods, (*_RATE_NAMES, "fpr"))]))
    return [Grid(charts), *details] if details else []


def _build_segment_section(breakdown: SegmentBreakdown, scope: str) -> Section:
    blocks: list[Block] = []
    if breakdown.segments:
        table = _build_table("Segment", breakdown.segments, _THRESHOLD_NAMES)
        if len(table.rows) <= _MAX_INLINE_SEGMENTS:
            blocks.append(table)
        else:
            preview = Table(table.headers, table.rows[:_MAX_INLINE_SEGMENTS])
            title = f"All {len(table.rows)} segments of {breakdown.column!r}: {scope}"
            blocks.append(Appendix(title, [table], preview=[preview], is_expanded=True))
    sentences = ["Small print is a 95% interval."] if breakdown.segments else []
    if breakdown.hidden_segment_count:
        sentences.append(
            f"Not shown: {format_count(breakdown.hidden_segment_count, 'segment')} too small to judge, with "
            f"{format_count(breakdown.hidden_row_count, 'row')} and "
            f"{format_count(breakdown.hidden_fraud_count, 'fraud')} in all."
        )
    blocks.append(Paragraph(" ".join(sentences)))
    return Section(f"By {breakdown.column!r}", blocks)


def build_segment_blocks(diagnostics: Diagnostics) -> list[Block]:
    """Return a table for each column that the results are broken down by."""
    scope = format_configuration_title(diagnostics.case)
    return [_build_segment_section(breakdown, scope) for breakdown in diagnostics.segments]
