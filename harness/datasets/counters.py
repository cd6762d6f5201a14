"""Tells counters of time, such as `step`, from durations and from positions in a cycle."""

from collections.abc import Set

import numpy as np

from harness.datasets.durations import SECONDS_PER_DAY
from harness.datasets.entities import count_constant_attributes
from harness.datasets.identifiers import count_distinct, has_id_suffix
from harness.datasets.row_sample import RowSample
from harness.schema import vocabulary
from harness.schema.names import split_words
from harness.schema.numeric_dates import decode_numeric_dates, is_year_last_date
from harness.utils.typing import Array

_NEARLY_ALL = 0.99
_MIN_SORTED_COUNTER_VALUES = 5
_COARSE_POINT_COUNT = 50
_MIN_STEP_VALUES = 10
_MIN_COUNTER_VALUES = 20
_MIN_MEDIAN_POSITION = 0.2
_DAYS_PER_WEEK = 7
_MAX_HHMM = 2400
_MAX_HHMMSS = 240_000
# A number up to this value may be a position in a cycle, such as the hour of the day, rather than a counter.
_CYCLE_LENGTHS = {
    "second": SECONDS_PER_DAY,
    "minute": 1440,
    "hour": 24,
    "day": 31,
    "week": 53,
    "month": 12,
    "quarter": 4,
}
DURATION_WORDS = frozenset({"seconds", "minutes", "hours", "days", "weeks"})
GENERIC_WORDS = vocabulary.TIME_WORDS | vocabulary.TIME_UNIT_WORDS | vocabulary.COUNTER_WORDS
_INDEX_WORDS = frozenset({"index", "idx", "id", "key", "block"})
_COUNTER_NAME_WORDS = GENERIC_WORDS | _INDEX_WORDS | vocabulary.NEUTRAL_WORDS | vocabulary.EVENT_WORDS


def is_named_counter(words: Set[str], values: Array) -> bool:
    """Return whether the `words` of a name and the non-missing `values` suggest a counter of time."""
    # `tx_time_days` is a time in days, and `delivery_days` is a duration.
    if words & vocabulary.TIME_WORDS and words & vocabulary.EVENT_WORDS:
        words = {word.removesuffix("s") if word in DURATION_WORDS else word for word in words}
    if not words & GENERIC_WORDS or not words <= _COUNTER_NAME_WORDS or is_year_last_date(values):
        return False
    distinct_count = count_distinct(values)
    if is_sorted(values) or _holds_year_months(values):
        return distinct_count >= _MIN_SORTED_COUNTER_VALUES
    units = words & vocabulary.TIME_UNIT_WORDS
    if len(units) > 1 or "year" in units or (values % 1).any():
        return False
    if words & vocabulary.STEP_WORDS or (words & _INDEX_WORDS and not units and values.max() > _CYCLE_LENGTHS["hour"]):
        return distinct_count >= _MIN_STEP_VALUES
    if units in ({"week"}, {"month"}) and _covers_part_of_year(values, _CYCLE_LENGTHS[min(units)]):
        return True
    # Durations are skewed towards 0, and positions on a time line are not.
    is_skewed = np.median(values) - values.min() < _MIN_MEDIAN_POSITION * np.ptp(values)
    is_hhmm = "hour" in units and values.max() <= _MAX_HHMM and (values % 100 < 60).all() and values.max() > 100
    if distinct_count < _MIN_COUNTER_VALUES or is_skewed or is_hhmm:
        return False
    if words & vocabulary.COUNTER_WORDS:
        return words.isdisjoint(vocabulary.EVENT_WORDS)
    is_hhmmss = (values % 100 < 60).all() and (values // 100 % 100 < 60).all()
    day_length = _MAX_HHMMSS if is_hhmmss else SECONDS_PER_DAY
    return bool(values.max() > min((_CYCLE_LENGTHS[unit] for unit in units), default=day_length))


def is_unnamed_counter(name: str, values: Array, sample: RowSample) -> bool:
    """Return whether the file is in the order of a column that is neither a row number, a measure nor an entity."""
    if not is_sorted(values) or names_quantity_or_entity(name) or is_year_last_date(values):
        return False
    distinct_count = count_distinct(values)
    if distinct_count < _MIN_COUNTER_VALUES:
        return False
    if not (GENERIC_WORDS | DURATION_WORDS).isdisjoint(split_words(name)):
        return True
    if (values % 1).any() or distinct_count > len(values) / 2:
        return False
    return not count_constant_attributes(name, sample)


def is_sorted(values: Array) -> bool:
    """Return whether the file is in ascending or descending order of `values`, but for rare exceptions."""
    present = values[~np.isnan(values)]
    # A row number that restarts rarely falls from one row to the next, but does so at a coarse stride.
    for stride in (1 + len(present) // _COARSE_POINT_COUNT, 1):
        steps = np.diff(present[::stride])
        rise_count, fall_count = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        if max(rise_count, fall_count) < max(1, _NEARLY_ALL * (rise_count + fall_count)):
            return False
    return True


def names_quantity_or_entity(name: str) -> bool:
    """Return whether a column is named like a measurement other than time, or like an entity."""
    words = set(split_words(name))
    measure_words = vocabulary.MEASURE_WORDS - GENERIC_WORDS - DURATION_WORDS
    return has_id_suffix(name) or bool(words & (measure_words | vocabulary.ENTITY_WORDS))


def holds_weekdays(values: Array) -> bool:
    """Return whether `values` are the codes of weekdays, which start at 0 as no day of the month does."""
    return np.array_equal(np.unique(values[~np.isnan(values)]), np.arange(_DAYS_PER_WEEK))


def _holds_year_months(values: Array) -> bool:
    """Return whether all `values` are numbers such as 202401."""
    return bool(np.isfinite(decode_numeric_dates(100 * values + 1, "yyyymmdd")).all())


def _covers_part_of_year(values: Array, cycle_length: int) -> bool:
    """Return whether weeks or months are consecutive and too few to have wrapped around."""
    distinct_count = count_distinct(values)
    return _DAYS_PER_WEEK < distinct_count < cycle_length - 1 and distinct_count == np.ptp(values) + 1
