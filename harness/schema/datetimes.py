"""Parsing of dates and times of day, and the calendar features of a date."""

import math
import warnings
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.schema.errors import CellError
from harness.schema.text import get_first_cell, match_pattern, to_floats, to_mask
from harness.schema.time_zones import get_utc_offset
from harness.utils.typing import Array

type DateOrder = Literal["dmy", "mdy"]

SECONDS_PER_DAY = 86_400
_DAYS_PER_400_YEARS = 146_097
_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_EXACT_MONTH = (
    "(jan|january|feb|february|mar|march|apr|april|may|jun|june|jul|july|aug|august|sep|sept|september"
    "|oct|october|nov|november|dec|december)"
)
_YEAR = r"((?:19|20)\d\d)"
_DAY_AND_MONTH = r"\d\d?[-/.]\d\d?[-/.]|\d\d?[- ][a-z]{3,9}\.?[-, ]+"
_YEAR_LAST = r"(?P<first>\d{1,2})(?P<mark>[-/.])(?P<second>\d{1,2})[-/.](?:\d{4}|\d{2})"
_DATE_PATTERN = (
    rf"(?i)^(\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}|{_YEAR_LAST}|\d{{1,2}}[- ]{_MONTH}[-, ]+\d{{2,4}}"
    rf"|{_MONTH} \d{{1,2}},? \d{{4}})(,?[ T]\d{{1,2}}:\d\d.*)?$"
)
_ISO_PATTERN = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?$"
_ZONE_PATTERN = r"(?P<clock>:\d\d(?:\.\d+)?(?: ?[AP]M)?) (?P<zone>[A-Z]{2}T|[A-Z]{3,5}|[ECMP]T)$"
_OFFSET_PATTERN = r":\d\d(\.\d+)?( ?[AP]M)? ?(Z|[+-]\d\d?(:?\d\d)?)$"
_CLOCK_PATTERN = (
    r"(?i)^(?P<hour>\d{1,2}):(?P<minute>[0-5]\d):?(?P<second>(?:[0-5]\d(?:\.\d+)?)?) ?(?P<half>(?:[ap]m)?)$"
)

_ISO_DAY = r"(\d{4}-\d\d-\d\d)"
_COMPACT_DAY = rf"{_YEAR}(0[1-9]|1[0-2])([0-3]\d)"

# Applied in order, and only if some cell needs them, these replace separators that _DATE_PATTERN does not have.
_SEPARATOR_RULES = (
    (r" at | {2,}", " "),  # January 31, 2024 at 10:00
    (r"^(\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?),? (.+\d{4})$", r"\2 \1"),  # 10:00 31/01/2024
    (rf"^{_COMPACT_DAY}[ T](\d\d):?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5:\6"),  # 20240131T100000
    (rf"^{_COMPACT_DAY}[ T](\d\d?:)", r"\1-\2-\3 \4"),  # 20240131 10:00
    (r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]", r"\1-\2-\3"),
    (rf"(?i)^(\d\d?)(?:st|nd|rd|th|\.)?[/. ]?{_EXACT_MONTH}[/., ]+(\d\d)", r"\1 \2 \3"),  # 31/Jan/2024, 31st Jan 2024
    (rf"(?i)^{_EXACT_MONTH}[-/ ](\d\d?)(?:st|nd|rd|th)?[-/, ]+{_YEAR}", r"\2 \1 \3"),  # Jan-31-2024
    (rf"(?i)^{_YEAR}[-/ ]{_EXACT_MONTH}[-/ ](\d\d?)\b", r"\3 \2 \1"),  # 2024-Jan-31
    (r"( \d{4}):(\d\d:\d\d)", r"\1 \2"),  # 31/Jan/2024:10:00:00, as web servers log it
    (rf"^{_ISO_DAY}[-_](\d\d)[-.:](\d\d)[-.:](\d\d)", r"\1 \2:\3:\4"),  # 2024-01-31-10.00.00, as Db2 writes it
    (r"(\d) (\d\d)\.(\d\d)\.(\d\d)([. ]|$)", r"\1 \2:\3:\4\5"),  # 31-JAN-24 10.00.00 AM, as Oracle writes it
    (rf"^{_ISO_DAY}[ T](\d\d)$", r"\1 \2:00"),
)
# Applied in order, these reduce other notations to those of _DATE_PATTERN.
_REWRITE_RULES = (
    (r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),  # A leading weekday
    (r"^([A-Za-z]{3}) +(\d\d?) (\d\d:\d\d:\d\d(?: [A-Z]+)?) (\d{4})$", r"\1 \2 \4 \3"),  # Jan 31 10:00:00 EST 2024
    (r"^(\d\d)([A-Za-z]{3})(\d{4})$", r"\1 \2 \3"),  # 31JAN2024
    (r"^(\d\d)([A-Za-z]{3})(\d{4})[: ]", r"\1 \2 \3 "),  # 31JAN2024:10:00:00
    (r" ?(?:GMT|UTC)([+-]\d)", r" \1"),  # dateutil would invert the sign of GMT+2, as POSIX does.
    (r"([+-]\d\d:?\d\d)(?: \(?[A-Z]{3,5}\)?|\[[\w/]+\])$", r"\1"),  # An offset makes the zone's name redundant.
    (rf"(?i)^{_EXACT_MONTH}\.?[-/ ]?{_YEAR}$", r"1 \1 \2"),  # Dec-2015
    (rf"(?i)^{_EXACT_MONTH}-(\d\d)$", r"1 \1 \2"),  # Dec-15, as Excel abbreviates Dec-2015
    # dateutil would choose the century by today's date, and parse each cell separately.
    (rf"(?i)^({_DAY_AND_MONTH})([5-9]\d(?:[, T].*)?)$", r"\119\2"),
    (rf"(?i)^({_DAY_AND_MONTH})([0-4]\d(?:[, T].*)?)$", r"\120\2"),
    (rf"(?i)^{_YEAR}[-/ ]{_EXACT_MONTH}$", r"1 \2 \1"),  # 2015-Dec
    (rf"^{_YEAR}[-/](0[1-9]|1[0-2])$", r"\1-\2-01"),  # 2015-12
    (rf"^(0?[1-9]|1[0-2])[-/]{_YEAR}$", r"\2-\1-01"),  # 12/2015
)


def parse_clock_times(text: pa.Array) -> Array:
    """Return seconds since midnight for a time of day such as 12:30 or 1:05 PM, and NaN for other cells."""
    *fields, half = pc.extract_regex(text, _CLOCK_PATTERN).flatten()
    hours, minutes, seconds = (to_floats(pc.utf8_lpad(field, 1, "0")) for field in fields)
    hours = np.where(match_pattern(half, "."), hours % 12 + 12 * match_pattern(half, "[pP]"), hours)
    return 3600 * hours + 60 * minutes + seconds


@dataclass(frozen=True, kw_only=True)
class DateText:
    """Cells split into a date and a time zone abbreviation.

    Attributes
    ----------
    cells : pyarrow.Array
        The input, for error messages.
    dates : pyarrow.Array
        Each date in a notation that pandas parses, without its abbreviation. Null for other text.
    zones : pyarrow.Array
        Each date's abbreviation, or null.
    """

    cells: pa.Array
    dates: pa.Array
    zones: pa.Array

    @classmethod
    def from_text(cls, text: pa.Array) -> Self:
        """Split normalized `text`."""
        if pc.all(pc.match_substring_regex(text, _ISO_PATTERN)).as_py():
            return cls(cells=text, dates=text, zones=pa.nulls(len(text), text.type))
        dates = text
        has_usual_separators = pc.all(pc.match_substring_regex(text, _DATE_PATTERN)).as_py()
        for pattern, replacement in _REWRITE_RULES if has_usual_separators else _SEPARATOR_RULES + _REWRITE_RULES:
            dates = pc.replace_substring_regex(dates, pattern, replacement)
        _, zones = pc.extract_regex(dates, _ZONE_PATTERN).flatten()
        dates = pc.replace_substring_regex(dates, _ZONE_PATTERN, r"\1")
        is_date = pc.match_substring_regex(dates, _DATE_PATTERN)
        return cls(cells=text, dates=pc.if_else(is_date, dates, None), zones=pc.if_else(is_date, zones, None))

    @cached_property
    def _day_and_month(self) -> tuple[Array, Array, pa.Array]:
        first, mark, second = pc.extract_regex(self.dates, f"^{_YEAR_LAST}").flatten()
        return to_floats(first), to_floats(second), mark

    def select_date_order(self, name: str, default: DateOrder | None) -> DateOrder | None:
        """Return the order of day and month. `default` applies if no day is above 12; None means no cell needs one."""
        first, second, marks = self._day_and_month
        is_day_first, is_month_first = first > 12, second > 12
        if is_day_first.any() and is_month_first.any():
            minority = min(is_day_first, is_month_first, key=np.count_nonzero)
            problem = "mixes day-first and month-first dates"
            raise CellError(name, get_first_cell(self.cells, minority), problem, "Save it as YYYY-MM-DD.")
        if is_day_first.any() or is_month_first.any():
            return "dmy" if is_day_first.any() else "mdy"
        is_ambiguous = (first < second) | (first > second)
        if default or not is_ambiguous.any():
            return default
        if get_first_cell(marks, is_ambiguous) == ".":
            return "dmy"
        raise CellError(
            name,
            get_first_cell(self.cells, is_ambiguous),
            "holds dates that could be day-first or month-first, because no day is above 12",
            "Pass --fraud-dates=dmy or --fraud-dates=mdy.",
        )

    def select_zones(self, name: str) -> tuple[str, ...]:
        """Return the column's abbreviations, with "UTC" for numeric offsets beside them. Raise if they do not align."""
        zones = set(pc.unique(self.zones).drop_null().to_pylist())
        if not zones:
            return ()
        has_offset = match_pattern(self.dates, _OFFSET_PATTERN)
        if has_offset.any():
            zones.add("UTC")
        if len(zones) > 1:
            has_clock = match_pattern(self.dates, r":\d\d")
            is_unknown = np.isnan(self._compute_zone_shifts(tuple(zones)))
            is_unknown |= has_clock & ~has_offset & to_mask(self.zones.is_null())
            if is_unknown.any():
                raise CellError(
                    name,
                    get_first_cell(self.cells, is_unknown),
                    f"mixes time zones ({', '.join(sorted(zones))}), and the offset of one is unknown or ambiguous",
                    "Save it in UTC, or with offsets such as -05:00.",
                )
        return tuple(sorted(zones))

    def _compute_zone_shifts(self, column_zones: tuple[str, ...]) -> Array:
        """Return the seconds to add to each date: to reach the column's only zone, or else UTC. NaN if unknown."""
        encoded = pc.dictionary_encode(self.zones, null_encoding="encode")
        zones = encoded.dictionary.to_pylist()
        reference_zone = column_zones[0] if len(column_zones) == 1 else "UTC"

        def get_offset(zone: str) -> float:
            offset = get_utc_offset(zone, {*column_zones, zone})
            return np.nan if offset is None else offset

        shifts = [
            0.0 if zone in (None, reference_zone) else get_offset(reference_zone) - get_offset(zone) for zone in zones
        ]
        cell_shifts = np.array(shifts)[encoded.indices.to_numpy()]
        if reference_zone != "UTC":
            cell_shifts[match_pattern(self.dates, _OFFSET_PATTERN)] = get_offset(reference_zone)
        return cell_shifts

    def get_seconds(self, date_order: DateOrder | None, column_zones: tuple[str, ...]) -> Array:
        """Return seconds since 1970, and NaN for cells that are not dates in `date_order`."""
        import pandas as pd

        # pandas swaps a day and a month that contradict `dayfirst`, so such cells are excluded here.
        first, second, _ = self._day_and_month
        contradicts_order = {"dmy": second > 12, "mdy": first > 12, None: (first < second) | (first > second)}
        is_date = to_mask(self.dates.is_valid()) & ~contradicts_order[date_order]
        is_year_first = match_pattern(self.dates, r"^\d{4}")
        is_day_first = date_order == "dmy"
        # From fast to slow: ISO 8601, the format of the first cell, then the format of each cell.
        attempts = (
            (is_year_first, "ISO8601", False),
            (~is_year_first, None, is_day_first),
            (is_year_first, "mixed", False),
            (~is_year_first, "mixed", is_day_first),
        )
        seconds = np.full(len(self.dates), np.nan)
        for mask, date_format, dayfirst in attempts:
            pending = mask & is_date & np.isnan(seconds)
            if not pending.any():
                continue
            cells = self.dates.filter(pending).to_pandas()
            with warnings.catch_warnings(action="ignore"):
                timestamps = pd.to_datetime(cells, format=date_format, dayfirst=dayfirst, errors="coerce", utc=True)
            seconds[pending] = (timestamps - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds()
        return seconds + self._compute_zone_shifts(column_zones)


def compute_calendar_features(name: str, seconds: Array, *, has_clock: bool) -> dict[str, Array]:
    """Return days since 1970, the weekday, the day of the month and, if `has_clock`, the hour, by feature name."""
    days = np.floor(seconds / SECONDS_PER_DAY)
    is_present = np.isfinite(days)
    dates = np.where(is_present, days, 0).astype("datetime64[D]")
    day_of_month = (dates - dates.astype("datetime64[M]")).astype(float) + 1
    features = {
        name: seconds / SECONDS_PER_DAY,
        f"{name} (weekday)": (days + 3) % 7,
        f"{name} (day of month)": np.where(is_present, day_of_month, np.nan),
    }
    if has_clock:
        features[f"{name} (hour)"] = seconds % SECONDS_PER_DAY // 3600
    return features


def compute_calendar_values(seconds: float, *, has_clock: bool) -> list[float]:
    """Return the values of `compute_calendar_features` for one time, which is finite or NaN."""
    if math.isnan(seconds):
        return [math.nan] * (4 if has_clock else 3)
    days = math.floor(seconds / SECONDS_PER_DAY)
    # The calendar repeats every 400 years, and `date` holds only the years 1 to 9999.
    day_of_month = date.fromordinal(_EPOCH_ORDINAL + days % _DAYS_PER_400_YEARS).day
    values = [seconds / SECONDS_PER_DAY, (days + 3) % 7, day_of_month]
    return [*values, seconds % SECONDS_PER_DAY // 3600] if has_clock else values
