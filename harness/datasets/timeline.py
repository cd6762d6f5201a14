"""Arithmetic on event times: their unit, the default gap and the start of each test window. Labels play no part."""

from dataclasses import dataclass

import numpy as np

from harness.datasets.durations import SECONDS_PER_DAY, format_duration, parse_duration
from harness.datasets.registry import DatasetSpec
from harness.exceptions import ConfigError
from harness.utils.typing import Array

TRAIN_TO_TEST_RATIO = 4

_DEFAULT_GAP_SECONDS = 7 * SECONDS_PER_DAY
_MIN_SPAN_TO_GAP_RATIO = 10


@dataclass(frozen=True, kw_only=True)
class TimeScale:
    """The unit of a table's event times.

    Attributes
    ----------
    units_per_second : int or None
        1 for seconds, 1000 for milliseconds, and so on. None for a counter without a unit.
    is_date : bool
        Whether the source holds dates. A bare duration then means days, and otherwise the column's own unit.
    """

    units_per_second: int | None
    is_date: bool = False

    def convert_duration(self, text: str, option_name: str) -> float:
        """Return the value of a duration option in the unit of the times."""
        duration = parse_duration(text, option_name)
        if duration.unit_seconds is None:
            return duration.amount * SECONDS_PER_DAY if self.is_date else duration.amount
        if self.units_per_second is None:
            raise ConfigError(
                f"The time column holds plain numbers, so {text!r} is ambiguous. "
                f"Give --fraud-{option_name} in that column's own unit, as a bare number."
            )
        return duration.amount * duration.unit_seconds * self.units_per_second


def compute_default_gap(times: Array, scale: TimeScale) -> str | None:
    """Return 7 days, but at most a tenth of the time span, as an option value. A counter has no default gap."""
    if scale.units_per_second is None:
        return None
    span_seconds = float(np.ptp(times[np.isfinite(times)])) / scale.units_per_second
    return format_duration(min(_DEFAULT_GAP_SECONDS, span_seconds / _MIN_SPAN_TO_GAP_RATIO))


def convert_test_period(dataset: DatasetSpec, scale: TimeScale) -> float | None:
    """Return the length of a test window in the unit of the times, or None if windows are measured in rows."""
    if dataset.test_period is None:
        return None
    period = scale.convert_duration(dataset.test_period, "test-period")
    if not period:
        raise ConfigError(f"--fraud-test-period must be greater than 0, not {dataset.test_period!r}.")
    return period


def count_test_rows(row_count: int, max_test_rows: int, window_count: int = 1) -> int:
    """Return the size of a test window: at most a quarter of the rows that precede the first one."""
    return min(max_test_rows, row_count // (TRAIN_TO_TEST_RATIO + window_count))


def find_window_starts(times: Array, *, window_count: int, period: float | None, window_row_count: int) -> Array:
    """Return the first time of each of the latest `window_count` windows, in ascending order.

    A window lasts `period`, or holds `window_row_count` rows if that is None. Rows with equal times share a window.
    """
    sorted_times = np.sort(times[np.isfinite(times)])
    remaining_windows = np.arange(window_count, 0, -1)
    if period is None:
        start_indices = len(sorted_times) - remaining_windows * max(1, window_row_count)
    else:
        start_indices = np.searchsorted(sorted_times, sorted_times[-1] - remaining_windows * period, side="right")
    return sorted_times[start_indices.clip(0, len(sorted_times) - 1)]


def select_non_test_rows(times: Array, dataset: DatasetSpec, scale: TimeScale) -> Array:
    """Return the indices of the rows that precede every test window, whatever the limit on test rows."""
    is_dated = np.isfinite(times)
    row_count = int(np.count_nonzero(is_dated))
    starts = find_window_starts(
        times,
        window_count=dataset.window_count,
        period=convert_test_period(dataset, scale),
        window_row_count=count_test_rows(row_count, row_count, dataset.window_count),
    )
    return np.flatnonzero(is_dated & (times < starts[0]))
