"""What decisions need to know about evaluation rows besides their labels: times, days of traffic and segments."""

import numpy as np

from harness.datasets.durations import SECONDS_PER_DAY
from harness.datasets.table import Table
from harness.splitting.protocol import Segmentation
from harness.utils.typing import Array

BLANK_SEGMENT = "(blank)"


def read_seconds(table: Table, row_indices: Array) -> Array | None:
    """Return the event times of rows in seconds, or None if the table has no time column with a unit."""
    if table.times is None or table.time_scale is None or table.time_scale.units_per_second is None:
        return None
    return table.times[row_indices] / table.time_scale.units_per_second


def count_days(table: Table, row_indices: Array, *, is_time_range: bool) -> float | None:
    """Return the days of traffic in rows that fill a range of time or, if not `is_time_range`, are a random sample."""
    seconds = read_seconds(table, np.arange(len(table.labels)))
    if seconds is None:
        return None
    sorted_seconds = np.sort(seconds[np.isfinite(seconds)])
    steps = np.diff(sorted_seconds)
    if not steps.any():
        return None
    # A time stands for the interval up to the next one: seven dates are seven days, not six.
    resolution = np.median(steps[steps > 0])
    if is_time_range:
        return float(np.ptp(seconds[row_indices]) + resolution) / SECONDS_PER_DAY
    # The outermost times may be placeholders, such as 1970-01-01.
    trimmed_count = len(sorted_seconds) // 100
    inner_seconds = sorted_seconds[trimmed_count : len(sorted_seconds) - trimmed_count]
    inner_span = np.ptp(inner_seconds)
    is_plausible = np.abs(sorted_seconds - np.median(inner_seconds)) <= 2 * (inner_span + resolution)
    span = np.ptp(sorted_seconds[is_plausible]) + resolution
    return float(span * len(row_indices) / len(seconds)) / SECONDS_PER_DAY


def read_segments(table: Table, row_indices: Array) -> dict[str, Segmentation]:
    """Return the segmentation of rows by each segment column. It names only the values that these rows hold."""
    role = table.roles.get("segments")
    segments = {}
    for name in role.column_names if role else ():
        distinct_values, codes = np.unique(table.read_column(name, row_indices), return_inverse=True)
        is_blank = np.isnan(distinct_values)  # NaN sorts last
        names = _format_values(table, name, distinct_values[~is_blank]) + [BLANK_SEGMENT] * int(is_blank.sum())
        segments[name] = Segmentation(codes, tuple(names))
    return segments


def _format_values(table: Table, name: str, values: Array) -> list[str]:
    column = table.source_columns[name]
    if column.kind == "category":
        categories = table.read_categories(name)
        return [categories[int(code)] for code in values]
    if column.kind == "date":
        return np.datetime_as_string(values.astype("datetime64[s]"), unit="s" if column.has_clock else "D").tolist()
    if table.parsers[name].format == "boolean":
        return ["true" if value else "false" for value in values]
    return [np.format_float_positional(value, trim="-") for value in values]
