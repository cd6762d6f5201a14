"""Exact sums and lookups over index ranges of sorted events."""

from functools import cached_property

import numpy as np

from harness.utils.typing import Array

type Range = tuple[Array, Array]
"""For each event, the start index and the exclusive stop index of a run of the same entity's events."""

_INDEX_BITS = 32


def compute_prefix_sums(values: Array) -> Array:
    """Return the sum of ``values[:index]`` for every index from 0 to ``len(values)``.

    `values` are booleans or integers. A difference of two integer prefix sums is exact, even after an overflow. In
    floating point it would carry the rounding error of every earlier event of every entity.
    """
    sums = np.zeros(len(values) + 1, np.int32 if values.dtype == bool else np.int64)
    np.cumsum(values, dtype=sums.dtype, out=sums[1:])
    return sums


def sum_range(prefix_sums: Array, event_range: Range) -> Array:
    """Return the sum over each range."""
    start, stop = event_range
    return prefix_sums[stop] - prefix_sums[start]


def find_run_starts(*columns: Array) -> Array:
    """Return, for each element, the first index of its run of equal values in all `columns`."""
    starts = np.arange(len(columns[0]))
    starts[1:] *= np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return np.maximum.accumulate(starts)


def invert_bounds(bounds: Array) -> Array:
    """Return, for each index, the first event whose bound exceeds it. `bounds` is sorted and ``bounds[i] <= i``."""
    return np.bincount(bounds, minlength=len(bounds)).cumsum()


def argsort_codes(codes: Array) -> Array:
    """Return the stable sort order of `codes`, which fit in 32 signed bits."""
    # Sorting packed (code, index) pairs is faster than a stable argsort.
    keys = codes.astype(np.int64) << _INDEX_BITS | np.arange(len(codes))
    keys.sort()
    return keys & (1 << _INDEX_BITS) - 1


class Subset:
    """The events that satisfy a condition, such as having label 1."""

    def __init__(self, mask: Array, amount_units: Array, has_amount: Array) -> None:
        self._mask = mask
        self._amount_units = amount_units
        self._has_amount = has_amount
        self._counts = compute_prefix_sums(mask)

    @cached_property
    def _amount_sums(self) -> Array:
        return compute_prefix_sums(self._amount_units * self._mask)

    @cached_property
    def _amount_counts(self) -> Array:
        return self._counts if self._has_amount.all() else compute_prefix_sums(self._mask & self._has_amount)

    @cached_property
    def _indices(self) -> Array:
        # The trailing -1 answers lookups before the first member and after the last.
        return np.append(np.flatnonzero(self._mask), -1)

    def count_events(self, event_range: Range) -> Array:
        """Return the number of members in each range."""
        return sum_range(self._counts, event_range)

    def sum_amounts(self, event_range: Range) -> Array:
        """Return the members' total amount in each range, in amount units."""
        return sum_range(self._amount_sums, event_range)

    def average_amounts(self, event_range: Range) -> Array:
        """Return the members' mean amount in each range, in amount units, or NaN where none has an amount."""
        return self.sum_amounts(event_range) / sum_range(self._amount_counts, event_range)

    def find_first(self, event_range: Range) -> Array:
        """Return the index of the first member in each range, or -1."""
        start, stop = event_range
        indices = self._indices.take(self._counts.take(start))
        return np.where(indices < stop, indices, -1)

    def find_last(self, event_range: Range) -> Array:
        """Return the index of the last member in each range, or -1."""
        start, stop = event_range
        indices = self._indices.take(self._counts.take(stop) - 1)
        return np.where(indices >= start, indices, -1)
