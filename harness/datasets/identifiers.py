"""Finds the columns that name rows rather than describe them. Labels play no part."""

import numpy as np

from harness.datasets.columns import Column
from harness.schema.names import canonicalize_name, split_words
from harness.schema.numeric_dates import is_unix_time
from harness.schema.vocabulary import ENTITY_WORDS, ID_WORDS, MEASURE_WORDS, NUMBER_WORDS
from harness.utils.typing import Array

ROW_NUMBER_REASON = "a row number"

_MIN_ROW_COUNT = 20
_MAX_ENUMERATION_SIZE = 20
_MIN_DISTINCT_FRACTION = 0.05
_MIN_DISTINCT_FRACTION_IF_WEAKLY_NAMED = 0.5
_NEARLY_ALL = 0.9
_MIN_MONOTONIC_FRACTION = 0.95
_MAX_RANGE_PER_VALUE = 5
_MIN_LONG_NUMBER = 1e5


def describe_identifier(column: Column, values: Array) -> str | None:
    """Return why the column is an identifier, or None if it is not."""
    present = values[~np.isnan(values)]
    if column.kind == "date" or len(present) < _MIN_ROW_COUNT:
        return None
    if column.kind == "number" and (present != np.floor(present)).any():
        return None
    distinct_count = count_distinct(present)
    if distinct_count <= _MAX_ENUMERATION_SIZE and distinct_count < len(present):
        return None
    words = split_words(column.name)
    is_measure = not MEASURE_WORDS.isdisjoint(words) or is_unix_time(column.name, present)
    is_named = has_id_suffix(column.name) and distinct_count >= _MIN_DISTINCT_FRACTION * len(values)
    if not is_measure and _is_weakly_named(words):
        is_named |= distinct_count >= _MIN_DISTINCT_FRACTION_IF_WEAKLY_NAMED * len(values)
    if is_named:
        return "an identifier, by its name and its many values"
    if column.kind == "category":
        is_unique = distinct_count >= _NEARLY_ALL * len(values)
        return "an identifier or free text: nearly every row differs" if is_unique else None
    return None if is_measure else _describe_numeric_identifier(present, distinct_count)


def has_id_suffix(name: str) -> bool:
    """Return whether a name ends in a word such as `id`. A numbered name such as `id_01` does not."""
    return not ID_WORDS.isdisjoint(split_words(name)[-1:]) and not name[-1].isdigit()


def names_entity(name: str) -> bool:
    """Return whether a name is an entity's, such as `card`, `customer_no` or `userid`, and not `card_type`."""
    words = [word for word in split_words(name) if word not in ID_WORDS | NUMBER_WORDS | {"hash", "name", "token"}]
    return not ENTITY_WORDS.isdisjoint([*words[-1:], canonicalize_name(name).removesuffix("id")])


def has_repeated_values(values: Array) -> bool:
    """Return whether an identifier names something that has several rows, such as a customer."""
    present = values[~np.isnan(values)]
    return count_distinct(present) < _NEARLY_ALL * len(present)


def count_distinct(values: Array) -> int:
    """Return the number of distinct values in an array without NaN. Sorting is faster here than `np.unique`."""
    sorted_values = np.sort(values)
    return int(np.count_nonzero(sorted_values[1:] != sorted_values[:-1])) + bool(len(values))


def _is_weakly_named(words: list[str]) -> bool:
    """Return whether the name suggests an identifier. `customerid` does, and `paid` does not."""
    if not words or words[-1].endswith(("paid", "valid", "bid")):
        return False
    return words[-1] in NUMBER_WORDS or words[-1].endswith("id") or (len(words) > 1 and words[0] in ID_WORDS)


def _describe_numeric_identifier(values: Array, distinct_count: int) -> str | None:
    steps = np.diff(values)
    if max(np.mean(steps == 1), np.mean(steps == -1)) >= _NEARLY_ALL:
        return ROW_NUMBER_REASON
    if distinct_count >= _MIN_DISTINCT_FRACTION * len(values):
        nonzero_steps = steps[steps != 0]
        if max(np.mean(nonzero_steps > 0), np.mean(nonzero_steps < 0)) >= _MIN_MONOTONIC_FRACTION:
            return "an identifier: it follows the order of the file"
    if distinct_count < len(values):
        return None
    if np.ptp(values) < _MAX_RANGE_PER_VALUE * distinct_count:
        return "an identifier: whole numbers in a narrow range, none repeated"
    if values.min() >= _MIN_LONG_NUMBER and np.ptp(np.floor(np.log10(values))) == 0:
        return "an identifier: long whole numbers of one length, none repeated"
    return None
