"""The events that an exported model remembers, indexed by entity."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from harness.history.event_log import ENTITY_PREFIX, UNKNOWN_LABEL, concatenate_logs, decode_events
from harness.history.events import Events
from harness.history.features import iter_features
from harness.history.plan import HistoryPlan
from harness.history.ranges import argsort_codes, find_run_starts
from harness.utils.typing import Array

_BLANK_CODE = -1


@dataclass(frozen=True, kw_only=True)
class Event:
    """One row of an event log. `keys` has a key, or None for a blank, by entity column."""

    time: float
    keys: Mapping[str, str | None]
    amount: float


class EventStore:
    """Immutable events. A lookup reads only those of the entities that it asks for.

    A new event that equals a stored one in its time, its amount and all its keys is that event, and is not counted
    again. So the training table, or a file that overlaps it, gets the features that the run computed.

    Parameters
    ----------
    events : Events
    keys : mapping of str to list of str
        For each entity column, the key of each code.
    """

    def __init__(self, events: Events, keys: Mapping[str, list[str]]) -> None:
        self.events = events
        self.keys = keys
        self._codes_by_key = {name: {key: code for code, key in enumerate(keys[name])} for name in events.entities}
        self._row_orders, self._row_offsets = {}, {}
        for name, codes in events.entities.items():
            if codes.max(initial=_BLANK_CODE) >= len(keys[name]):
                raise ValueError(f"Entity column {name!r} has a code beyond its {len(keys[name])} keys.")
            self._row_orders[name] = argsort_codes(codes)
            self._row_offsets[name] = np.searchsorted(codes[self._row_orders[name]], np.arange(len(keys[name]) + 1))

    @classmethod
    def from_log(cls, log: pa.Table) -> Self:
        """Return the store of an event log."""
        log = concatenate_logs([log])
        events = decode_events(log)
        return cls(events, {name: _list_keys(log, name) for name in events.entities})

    @cached_property
    def last_time(self) -> float:
        """The time of the latest event."""
        return _find_last_time(self.events.times)

    @cached_property
    def last_label_time(self) -> float:
        """The time of the latest event that has a label."""
        return _find_last_time(self.events.times[self.events.labels != UNKNOWN_LABEL])

    def add_events(self, log: pa.Table) -> Self:
        """Return a store that also has the events of `log`. A label in `log` replaces that of the same event."""
        new_events, unseen_keys = self._encode_log(log)
        events, row_indices = _merge_events(self.events, new_events)
        is_labeled = new_events.labels != UNKNOWN_LABEL
        events.labels[row_indices[is_labeled]] = new_events.labels[is_labeled]
        return type(self)(events, {name: [*self.keys[name], *keys] for name, keys in unseen_keys.items()})

    def iter_features(self, plan: HistoryPlan, log: pa.Table) -> Iterator[tuple[str, Array]]:
        """Yield each feature's name and its values for the events of `log`, which see the store and each other."""
        new_events, _ = self._encode_log(log)
        events, row_indices = _merge_events(self.events.select_rows(self._find_related_rows(new_events)), new_events)
        return ((feature.name, values) for feature, values in iter_features(plan, events, row_indices))

    def encode_event(self, event: Event) -> dict[str, int]:
        """Return the code of each of `event`'s keys. An unseen key's code follows those of the stored keys."""
        return {
            name: _BLANK_CODE if key is None else self._codes_by_key[name].get(key, len(self.keys[name]))
            for name, key in event.keys.items()
        }

    def _encode_log(self, log: pa.Table) -> tuple[Events, dict[str, list[str]]]:
        """Return the events of `log` with this store's codes, and the unseen keys, whose codes follow the others."""
        events = decode_events(log)
        entities, unseen_keys = {}, {}
        for name, log_codes in events.entities.items():
            keys, codes_by_key = _list_keys(log, name), self._codes_by_key[name]
            codes = np.array([*(codes_by_key.get(key, _BLANK_CODE) for key in keys), _BLANK_CODE], np.int32)
            unseen_indices = np.flatnonzero(codes[:-1] == _BLANK_CODE)
            codes[unseen_indices] = len(self.keys[name]) + np.arange(len(unseen_indices))
            entities[name], unseen_keys[name] = codes[log_codes], [keys[index] for index in unseen_indices]
        return Events(times=events.times, entities=entities, labels=events.labels, amounts=events.amounts), unseen_keys

    def _find_related_rows(self, new_events: Events) -> Array:
        """Return the indices of the stored events that share an entity with any of `new_events`."""
        is_related = np.zeros(len(self.events.times), bool)
        for name, codes in new_events.entities.items():
            codes = np.unique(codes[(codes >= 0) & (codes < len(self.keys[name]))])
            starts, stops = self._row_offsets[name][codes], self._row_offsets[name][codes + 1]
            lengths = stops - starts
            positions = np.arange(lengths.sum()) + np.repeat(stops - lengths.cumsum(), lengths)
            is_related[self._row_orders[name][positions]] = True
        return np.flatnonzero(is_related)


def _list_keys(log: pa.Table, name: str) -> list[str]:
    return log[ENTITY_PREFIX + name].combine_chunks().dictionary.to_pylist()


def _find_last_time(times: Array) -> float:
    return float(times.max(where=np.isfinite(times), initial=-np.inf))


def _merge_events(past: Events, new: Events) -> tuple[Events, Array]:
    """Return `past` followed by those of `new` that it lacks, and the index of each of `new` in the result."""
    row_indices = match_events(past, new)
    is_unmatched = row_indices < 0
    row_indices[is_unmatched] = len(past.times) + np.arange(np.count_nonzero(is_unmatched))
    added = new.select_rows(is_unmatched)
    events = Events(
        times=np.concatenate([past.times, added.times]),
        entities={name: np.concatenate([codes, added.entities[name]]) for name, codes in past.entities.items()},
        labels=np.concatenate([past.labels, added.labels]),
        amounts=np.concatenate([np.asarray(past.amounts), np.asarray(added.amounts)]),
    )
    return events, row_indices


def match_events(past: Events, new: Events) -> Array:
    """Return the index of the equal event in `past` for each of `new`, or -1. No index is returned twice."""
    row_indices = np.full(len(new.times), -1)
    past_indices = np.flatnonzero(np.isin(past.times, new.times))
    if not len(past_indices):
        return row_indices
    new_indices = np.flatnonzero(np.isin(new.times, past.times[past_indices]))
    field_pairs = zip(
        _list_fields(past.select_rows(past_indices)), _list_fields(new.select_rows(new_indices)), strict=True
    )
    fields = [np.concatenate(pair) for pair in field_pairs]
    # The sort is stable, so a run of equal events has its past events first. Its k-th new event is its k-th past one.
    order = np.lexsort(fields)
    starts = find_run_starts(*(field[order] for field in fields))
    is_past = order < len(past_indices)
    past_counts = np.bincount(starts[is_past], minlength=len(order))[starts]
    partner_positions = np.arange(len(order)) - past_counts
    is_matched = ~is_past & (partner_positions < starts + past_counts)
    source_indices = np.concatenate([past_indices, new_indices])[order]
    row_indices[source_indices[is_matched]] = source_indices[partner_positions[is_matched]]
    return row_indices


@np.errstate(over="ignore")
def _list_fields(events: Events) -> list[Array]:
    """Return the arrays that identify each event."""
    # A float32 column of a Parquet file and its copy in a CSV file are equal only at float32 precision.
    amounts = np.asarray(events.amounts, np.float32)
    return [
        events.times,
        np.where(np.isnan(amounts), np.inf, amounts),
        *(events.entities[name] for name in sorted(events.entities)),
    ]
