"""Detection and decoding of dates that are stored as numbers."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from harness.schema.datetimes import SECONDS_PER_DAY
from harness.schema.names import split_words
from harness.utils.typing import Array

type NumericDateFormat = Literal["yyyymmdd", "yyyymmddhhmmss", "excel_serial"]

_DATE_WORDS = {"date", "datetime", "timestamp", "dob", "birthdate", "birthday", "datum", "fecha"}
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "dt", "epoch", "unix", "at", "created"}
_EVENT_WORDS = {
    "d", "day", "on", "when", "booked", "closed", "filed", "issued", "joined", "modified", "occurred", "opened",
    "posted", "registered", "reported", "submitted", "updated",
}  # fmt: skip
_QUANTITY_WORDS = {"amount", "amt", "balance", "cost", "count", "id", "income", "price", "salary", "total", "value"}
_EXCEL_UNIX_EPOCH = 25_569  # The serial number of 1970-01-01.
_EXCEL_SERIALS_1910_TO_2100 = (3_654, 73_051)
_EXCEL_SERIALS_1990_TO_2050 = (32_874, 54_789)
_EXCEL_MAX_SERIAL = 2_958_465  # 9999-12-31
_SAMPLE_SIZE = 2000
_MIN_DISTINCT_VALUES = 6
_MAX_PLACEHOLDERS = 2


def _holds_for_most(values: Array, predicate: Callable[[Array], Array]) -> bool:
    """Test a sample of the distinct values, and tolerate placeholders such as 0 or 99991231."""
    present = values[~np.isnan(values)]
    sample = np.unique(present[:: 1 + len(present) // _SAMPLE_SIZE])
    failure_count = int(np.count_nonzero(~predicate(sample)))
    return len(sample) >= _MIN_DISTINCT_VALUES and failure_count <= min(_MAX_PLACEHOLDERS, len(sample) // 10)


def _is_mostly_between(values: Array, lower: float, upper: float) -> bool:
    return _holds_for_most(values, lambda sample: (sample > lower) & (sample < upper))


def _decode_yyyymmdd(values: Array) -> Array:
    is_date = (values > 1900e4) & (values < 2100e4) & (np.floor(values) == values)
    digits = np.where(is_date, values, 0).astype(np.int64)
    year, month, day = digits // 10_000, digits // 100 % 100, digits % 100
    month_start = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    date = month_start.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    is_date &= (month >= 1) & (month <= 12) & (date.astype("datetime64[M]") == month_start)
    return np.where(is_date, float(SECONDS_PER_DAY) * date.astype(np.int64), np.nan)


def _decode_yyyymmddhhmmss(values: Array) -> Array:
    """Decode 14 digits, or 12 or 10 that end with the minute or the hour."""
    values = np.where((values > 1900e6) & (values < 2100e10), values, np.nan)
    padded = values * np.select([values < 1e10, values < 1e12], [10_000, 100], 1)
    hours, minutes, seconds = padded // 10_000 % 100, padded // 100 % 100, padded % 100
    clock = np.where((hours < 24) & (minutes < 60) & (seconds < 60), 3600 * hours + 60 * minutes + seconds, np.nan)
    return _decode_yyyymmdd(padded // 1e6) + clock


def decode_numeric_dates(values: Array, date_format: NumericDateFormat) -> Array:
    """Return seconds since 1970, and NaN for values that are not dates in `date_format`."""
    if date_format == "yyyymmdd":
        return _decode_yyyymmdd(values)
    if date_format == "yyyymmddhhmmss":
        return _decode_yyyymmddhhmmss(values)
    serials = np.where((values >= 1) & (values < _EXCEL_MAX_SERIAL + 1), values, np.nan)
    return np.round((serials - _EXCEL_UNIX_EPOCH) * SECONDS_PER_DAY)


def detect_numeric_date_format(name: str, values: Array, *, is_time_column: bool = False) -> NumericDateFormat | None:
    """Return the format of a numeric column that holds dates, or None.

    Salaries and postal codes lie in the range of Excel's serial numbers, and order numbers can be timestamps,
    so those formats also require a column that is named like a date or is the time column.
    """
    if _holds_for_most(values, lambda sample: np.isfinite(_decode_yyyymmdd(sample))):
        return "yyyymmdd"
    words = set(split_words(name))
    if words & _QUANTITY_WORDS and not (is_time_column or words & _DATE_WORDS):
        return None
    if words & _DATE_WORDS and _is_mostly_between(values, *_EXCEL_SERIALS_1910_TO_2100):
        return "excel_serial"
    names_event = is_time_column or bool(words & (_TIME_WORDS | _EVENT_WORDS))
    if names_event and _is_mostly_between(values, *_EXCEL_SERIALS_1990_TO_2050):
        return "excel_serial"
    if names_event and _holds_for_most(values, lambda sample: np.isfinite(_decode_yyyymmddhhmmss(sample))):
        return "yyyymmddhhmmss"
    return None


def is_year_last_date(values: Array) -> bool:
    """Return whether `values` look like DDMMYYYY or MMDDYYYY, which do not sort by time."""

    def ends_in_year(sample: Array) -> Array:
        year = np.trunc(sample).clip(0, 1e9) % 1e4
        return (sample > 1e6) & (sample < 32e6) & (year > 1980) & (year < 2080)

    return _holds_for_most(values, ends_in_year)


def is_unix_time(name: str, values: Array) -> bool:
    """Return whether a column named like a time holds Unix seconds or milliseconds from 2001 to 2039."""
    if _TIME_WORDS.isdisjoint(split_words(name)):
        return False
    return _is_mostly_between(values, 1e9, 2.2e9) or _is_mostly_between(values, 1e12, 2.2e12)
