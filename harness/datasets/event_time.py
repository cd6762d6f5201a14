"""Reads the event time from its column, or from separate year, month, day and hour columns."""

import calendar
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.datasets.column_types import TypedTable
from harness.datasets.durations import SECONDS_PER_UNIT
from harness.datasets.timeline import TimeScale
from harness.exceptions import DataError
from harness.schema.names import split_words
from harness.schema.numeric_dates import decode_numeric_dates, is_unix_time, is_year_last_date
from harness.schema.vocabulary import MEASURE_WORDS, TIME_WORDS
from harness.utils.typing import Array

DATE_PARTS = ("year", "month", "day", "hour")
DATE_SCALE = TimeScale(units_per_second=1, is_date=True)

_UNIX_SECONDS_2001_TO_2039 = (1e9, 2.2e9)
_UNIX_UNITS_PER_SECOND = (1, 10**3, 10**6, 10**9)
_MONTH_NUMBERS = {month.name[:3].lower(): month.value for month in calendar.Month}
_TWO_DIGIT_YEAR_PIVOT = 70


@dataclass(frozen=True, eq=False)
class EventTimes:
    """The event time of each row, with NaN where it is missing, its unit, and the columns that it is read from."""

    values: Array
    scale: TimeScale
    column_names: tuple[str, ...]


def read_event_times(table: TypedTable, column_names: tuple[str, ...], *, is_user_table: bool) -> EventTimes:
    """Return the times in `column_names`. A built-in dataset's numbers are seconds."""
    if len(column_names) > len(DATE_PARTS):
        raise DataError(f"--fraud-time takes one column or {','.join(DATE_PARTS)}, not {len(column_names)} columns.")
    if len(column_names) > 1:
        values = combine_date_parts(table, column_names)
        if np.isnan(values).all():
            raise DataError(f"The time columns {list(column_names)} do not hold {', '.join(DATE_PARTS)} in that order.")
        return EventTimes(values, DATE_SCALE, column_names)
    (name,) = column_names
    if is_user_table and table.parsers[name].format == "number" and table.columns[name].kind == "number":
        table.convert_numeric_dates(name, table.read_column(name), is_time_column=True)
    kind, values = table.columns[name].kind, table.read_column(name)
    if kind == "category" or not np.isfinite(values).any():
        raise DataError(f"The time column {name!r} holds neither dates nor numbers.")
    if kind == "date":
        return EventTimes(values, DATE_SCALE, column_names)
    if is_year_last_date(values):
        raise DataError(
            f"The time column {name!r} seems to hold dates with the year last, which do not sort by time. "
            "Save it as YYYY-MM-DD."
        )
    return EventTimes(
        values, TimeScale(units_per_second=detect_unix_unit(values) if is_user_table else 1), column_names
    )


def detect_unix_unit(values: Array) -> int | None:
    """Return the units per second of numbers that lie in the range of recent Unix times, or None."""
    finite = values[np.isfinite(values)]
    if not len(finite):
        return None
    # The quantiles skip placeholders such as 0.
    low, high = np.quantile(finite[:: 1 + len(finite) // 2000], [0.05, 0.95])
    earliest, latest = _UNIX_SECONDS_2001_TO_2039
    return next((unit for unit in _UNIX_UNITS_PER_SECOND if earliest * unit < low and high < latest * unit), None)


def holds_unix_times(name: str, values: Array) -> bool:
    """Return whether a numeric column is named like a time and lies in the range of Unix times."""
    words = set(split_words(name))
    if words & TIME_WORDS and not words & (MEASURE_WORDS - TIME_WORDS - {"seconds"}):
        return detect_unix_unit(values) is not None
    return is_unix_time(name, values)


def combine_date_parts(table: TypedTable, column_names: Sequence[str], row_indices: Array | None = None) -> Array:
    """Return seconds since 1970 from year, month and optionally day and hour columns. Invalid dates are NaN."""
    return compute_date_seconds([_read_date_part(table, name, row_indices) for name in column_names])


def compute_date_seconds(part_values: Sequence[Array]) -> Array:
    """Return seconds since 1970 from arrays in the order of `DATE_PARTS`. Invalid dates are NaN."""
    parts = dict(zip(DATE_PARTS, part_values, strict=False))
    year, month, day = parts["year"], parts["month"], parts.get("day", 1.0)
    century = np.where(year < _TWO_DIGIT_YEAR_PIVOT, 2000, 1900)
    year = np.where((year >= 0) & (year < 100), century + year, year)
    is_valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    seconds = decode_numeric_dates(np.where(is_valid, 10_000 * year + 100 * month + day, np.nan), "yyyymmdd")
    return seconds + SECONDS_PER_UNIT["h"] * np.nan_to_num(parts.get("hour", 0.0))


def _read_date_part(table: TypedTable, name: str, row_indices: Array | None) -> Array:
    values, categories = table.read_column(name, row_indices), table.parsers[name].categories
    if categories is None:
        return values
    return parse_month_names([*categories.to_pylist(), ""])[np.nan_to_num(values, nan=-1).astype(np.intp)]


def parse_month_names(names: Sequence[str]) -> Array:
    """Return the number of each English month name, abbreviation or string of digits, and NaN for any other text."""
    numbers = [int(name) if name.isdecimal() else _MONTH_NUMBERS.get(name[:3].lower(), np.nan) for name in names]
    return np.array(numbers, np.float64)
