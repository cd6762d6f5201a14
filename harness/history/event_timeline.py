"""The history features of one new event, from prefix sums over the stored events.

The statistics are those of a batch. They receive two integers in place of two arrays as a range.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from harness.history.events import Events
from harness.history.features import compute_feature, sort_rows
from harness.history.plan import Feature, HistoryPlan
from harness.history.ranges import argsort_codes
from harness.history.timeline import MAX_AMOUNT_UNITS, Timeline
from harness.utils.typing import Array


class EntityIndex:
    """The stored events of one entity column, sorted by entity and time.

    Attributes
    ----------
    row_indices : array of int
        The index in `events` of each sorted event.
    """

    def __init__(self, plan: HistoryPlan, events: Events, entity: str) -> None:
        self.entity = entity
        self.gap = plan.gap
        self.amount_unit = plan.amount_unit or 1.0
        self.row_indices = sort_rows(events.times, events.entities[entity], None)
        sorted_events = events.select_rows(self.row_indices)
        # bisect reads a memoryview several times as fast as an array.
        self.times: Sequence[float] = sorted_events.times.astype(np.float64, copy=False).data
        self._offsets = [0, *np.bincount(sorted_events.entities[entity]).cumsum().tolist()]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            timeline = Timeline(sorted_events, entity, gap=self.gap, amount_unit=self.amount_unit)
            self.subsets = timeline.all_events, timeline.frauds, timeline.legitimate_events, timeline.unusual_events
        counterparts = {feature.counterpart for feature in plan.features if feature.entity == entity}
        self.counterpart_codes = {name: sorted_events.entities[name] for name in counterparts if name is not None}
        self.previous_indices = {name: _find_previous_indices(codes) for name, codes in self.counterpart_codes.items()}

    def find_events(self, code: int) -> tuple[int, int]:
        """Return the range of an entity's events. It is empty for an unseen `code`."""
        return (self._offsets[code], self._offsets[code + 1]) if code + 1 < len(self._offsets) else (0, 0)

    def find_tied_rows(self, code: int, time: float) -> Array:
        """Return the indices in `events` of an entity's events at `time`."""
        bounds = self.find_events(code)
        return self.row_indices[bisect_left(self.times, time, *bounds) : bisect_right(self.times, time, *bounds)]

    @np.errstate(divide="ignore", invalid="ignore", over="ignore")
    def compute_features(
        self, features: Sequence[Feature], time: float, codes: Mapping[str, int], amount: float
    ) -> list[float]:
        """Return the values that `iter_features` gives an event, which has the entity codes `codes`."""
        timeline = _EventTimeline(self, time, codes, amount)
        values = np.array([float(compute_feature(timeline, feature)) for feature in features], np.float32)
        values[np.isinf(values)] = np.nan
        return values.tolist()


def _find_previous_indices(codes: Array) -> Array:
    """Return the index of the previous element with the same code: -1 for none, and ``len(codes)`` for a blank."""
    order = argsort_codes(codes)
    previous_indices = np.full(len(codes), -1)
    is_repeated = codes[order[1:]] == codes[order[:-1]]
    previous_indices[order[1:][is_repeated]] = order[:-1][is_repeated]
    previous_indices[codes < 0] = len(codes)
    return previous_indices


class _EventTimeline(Timeline):
    """The timeline of an `EntityIndex`, as one event that it need not hold sees it."""

    def __init__(self, index: EntityIndex, time: float, codes: Mapping[str, int], amount: float) -> None:
        self._index = index
        self._time = time
        self._codes_by_entity = codes
        self._start, self._stop = index.find_events(codes[index.entity])
        self._entity_starts: Any = self._start
        self._gap = index.gap
        self._bound_by_lag: dict[float, int] = {}
        self.amount_unit = index.amount_unit
        self.all_events, self.frauds, self.legitimate_events, self.unusual_events = index.subsets
        units = min(abs(amount) / self.amount_unit, MAX_AMOUNT_UNITS) if math.isfinite(amount) else math.nan
        self.amounts: Any = np.rint(units)

    def _find_bounds(self, lag: float) -> Any:
        if lag not in self._bound_by_lag:
            self._bound_by_lag[lag] = bisect_left(self._index.times, self._time - lag, self._start, self._stop)
        return self._bound_by_lag[lag]

    def compute_ages(self, indices: Array) -> Any:
        index = int(indices)
        return self._time - self._index.times[index] if index >= 0 else math.nan

    @cached_property
    def streak_range(self) -> Any:
        start, stop = self.find_known_range(None)
        last_legitimate = int(self.legitimate_events.find_last((start, stop)))
        if last_legitimate < 0:
            return start, stop
        times = self._index.times
        return bisect_right(times, times[last_legitimate], last_legitimate, int(stop)), stop

    def get_pairs(self, counterpart: str) -> Any:
        start, stop = self.find_earlier_range(None)
        earlier_codes = self._index.counterpart_codes[counterpart][start:stop]
        return _EventPairs(self._codes_by_entity[counterpart], earlier_codes, self._index.previous_indices[counterpart])


class _EventPairs:
    """`Pairs` for one event, whose counterpart has the code `code`."""

    def __init__(self, code: int, earlier_codes: Array, previous_indices: Array) -> None:
        self._code = code
        self._earlier_codes = earlier_codes
        self._previous_indices = previous_indices

    def count_earlier_events(self) -> float:
        return float(np.count_nonzero(self._earlier_codes == self._code)) if self._code >= 0 else math.nan

    def count_distinct(self, earlier_range: tuple[int, int]) -> int:
        start, stop = earlier_range
        return int(np.count_nonzero(self._previous_indices[start:stop] < start))
