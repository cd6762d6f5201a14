"""The ranges of earlier events that each event may see. Every rule against look-ahead is in this module."""

from functools import cached_property

import numpy as np

from harness.history.events import Events
from harness.history.ranges import Range, Subset, argsort_codes, find_run_starts, invert_bounds
from harness.utils.typing import Array

# Amounts are summed in fixed point. A sum holds 2**23 amounts of the maximum size.
MAX_AMOUNT_UNITS = 2.0**40
UNUSUAL_AMOUNT_RATIO = 2.5


class Timeline:
    """The complete histories of some entities of one column.

    Parameters
    ----------
    events : Events
        Sorted by the codes of `entity`, then by time, with no blank in either. No result depends on the order of ties.
    entity : str
    gap : float
        The label delay.
    amount_unit : float
        The resolution of amounts.
    """

    def __init__(self, events: Events, entity: str, *, gap: float, amount_unit: float) -> None:
        self.amount_unit = amount_unit
        self._events = events
        self._gap = gap
        self._codes = events.entities[entity]
        self._times = events.times.astype(np.float64, copy=False)
        # numpy orders complex numbers by real part, then imaginary part: one search finds an (entity, time) pair.
        self._keys = self._codes + 1j * self._times
        self._entity_starts = find_run_starts(self._codes)
        self._bounds_by_lag = {0.0: find_run_starts(self._codes, self._times)}
        self._pairs_by_counterpart: dict[str, Pairs] = {}

        amounts = np.full(len(self._times), np.nan) if events.amounts is None else events.amounts
        self._has_amount = np.isfinite(amounts)
        units = np.rint(np.minimum(np.abs(amounts, dtype=np.float64) / amount_unit, MAX_AMOUNT_UNITS))
        self.amounts = np.where(self._has_amount, units, np.nan)
        self._amount_units = np.where(self._has_amount, units, 0).astype(np.int64)

        self.all_events = self._create_subset(np.ones(len(self._times), bool))
        self.frauds = self._create_subset(events.labels == 1)
        self.legitimate_events = self._create_subset(events.labels == 0)

    def _create_subset(self, mask: Array) -> Subset:
        return Subset(mask, self._amount_units, self._has_amount)

    def _find_bounds(self, lag: float) -> Array:
        """Return the index of the same entity's first event at or after ``time - lag``."""
        if lag not in self._bounds_by_lag:
            self._bounds_by_lag[lag] = np.searchsorted(self._keys, self._keys - 1j * lag)
        return self._bounds_by_lag[lag]

    def _find_range(self, window: float | None, lag: float) -> Range:
        start = self._entity_starts if window is None else self._find_bounds(lag + window)
        return start, self._find_bounds(lag)

    def find_earlier_range(self, window: float | None) -> Range:
        """Return the events in ``[time - window, time)``; all earlier events if `window` is None."""
        return self._find_range(window, 0.0)

    def find_known_range(self, window: float | None) -> Range:
        """Return the events in ``[time - gap - window, time - gap)``, whose labels may be read."""
        return self._find_range(window, self._gap)

    def compute_ages(self, indices: Array) -> Array:
        """Return the time from the event at each of `indices` to the current event, or NaN for index -1."""
        return np.where(indices >= 0, self._times - self._times.take(indices), np.nan)

    @cached_property
    def streak_range(self) -> Range:
        """The events with a readable label that are strictly later than the last known legitimate event."""
        start, stop = self.find_known_range(None)
        last_legitimate = self.legitimate_events.find_last((start, stop))
        tie_stops = invert_bounds(self._find_bounds(0.0))
        return np.where(last_legitimate >= 0, tie_stops.take(last_legitimate), start), stop

    @cached_property
    def usual_amounts(self) -> Array:
        """The mean amount of the known legitimate events or, without any, of all earlier events."""
        legitimate_means = self.legitimate_events.average_amounts(self.find_known_range(None))
        earlier_means = self.all_events.average_amounts(self.find_earlier_range(None))
        return np.where(np.isnan(legitimate_means), earlier_means, legitimate_means)

    @cached_property
    def unusual_events(self) -> Subset:
        """The events whose amount was far above the usual amount at their time."""
        return self._create_subset(self.amounts > UNUSUAL_AMOUNT_RATIO * self.usual_amounts)

    def get_pairs(self, counterpart: str) -> Pairs:
        """Return the events grouped by this entity and the column `counterpart`."""
        if counterpart not in self._pairs_by_counterpart:
            pairs = Pairs(self._codes, self._events.entities[counterpart], self._times)
            self._pairs_by_counterpart[counterpart] = pairs
        return self._pairs_by_counterpart[counterpart]


class Pairs:
    """A timeline's events, grouped by entity and counterpart. Events with a blank counterpart are in no group."""

    def __init__(self, codes: Array, counterpart_codes: Array, times: Array) -> None:
        self._times = times
        self._has_counterpart = counterpart_codes >= 0
        indices = np.flatnonzero(self._has_counterpart)
        self._order = indices[argsort_codes(counterpart_codes[indices])]
        self._pair_starts = find_run_starts(counterpart_codes[self._order], codes[self._order])

    def count_earlier_events(self) -> Array:
        """Return the number of strictly earlier events of the same pair, or NaN for a blank counterpart."""
        counts = np.full(len(self._times), np.nan)
        counts[self._order] = find_run_starts(self._pair_starts, self._times[self._order]) - self._pair_starts
        return counts

    def count_distinct(self, earlier_range: Range) -> Array:
        """Return the number of distinct counterparts in each range."""
        start, stop = earlier_range
        # An event counts from the first range that contains it until it leaves the range or its pair's next event
        # enters. The count is the running sum of these entries and exits.
        entries, exits = invert_bounds(stop), invert_bounds(start)
        repeats = np.flatnonzero(self._pair_starts[1:] == self._pair_starts[:-1])
        repeated, following = self._order[repeats], self._order[repeats + 1]
        exits[repeated] = np.minimum(exits[repeated], entries[following])
        size = len(start) + 1
        entry_counts = np.bincount(entries[self._has_counterpart], minlength=size)
        exit_counts = np.bincount(exits[self._has_counterpart], minlength=size)
        return (entry_counts - exit_counts)[:-1].cumsum()
