"""One record's event and its history features, as `ModelHistory` computes them for a batch."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from harness.datasets.event_time import compute_date_seconds
from harness.datasets.groups import MAX_EXACT_INTEGER
from harness.export.cells import convert_value
from harness.export.event_store import Event, match_events
from harness.export.history import ModelHistory
from harness.export.row_parser import parse_number
from harness.history.event_log import ENTITY_PREFIX, UNKNOWN_LABEL
from harness.history.event_timeline import EntityIndex
from harness.history.events import Events
from harness.history.statistics import WindowSize
from harness.schema.parser import ColumnParser
from harness.schema.single_cells import compute_cell_key


class _UnusualValueError(Exception):
    """A value needs the batch parser."""


class RecordHistory:
    """Looks up a record's history. The first lookup indexes all events.

    Parameters
    ----------
    history : ModelHistory
    parsers : mapping of str to ColumnParser
        Covers the columns of the history's schema.
    """

    def __init__(self, history: ModelHistory, parsers: Mapping[str, ColumnParser]) -> None:
        self._history = history
        self._parsers = parsers
        plan = history.plan
        self._features_by_entity = {
            entity: [feature for feature in plan.features if feature.entity == entity] for entity in plan.entities
        }
        self._blank_features = {feature.name: math.nan for feature in plan.features}

    @cached_property
    def _indexes(self) -> dict[str, EntityIndex]:
        plan, events = self._history.plan, self._history.store.events
        return {entity: EntityIndex(plan, events, entity) for entity in plan.entities}

    def may_be_stale(self, event: Event) -> bool:
        """Return False if `describe_staleness` has nothing to report on `event`."""
        plan, store = self._history.plan, self._history.store
        lag = max(event.time - store.last_time, event.time - plan.gap - store.last_label_time)
        return lag > plan.windows[WindowSize.SHORT]

    def parse_event(self, values: Mapping[str, Any]) -> Event:
        """Return the event of a record, whose `values` have the model's column names."""
        schema = self._history.schema
        try:
            return Event(
                time=self._parse_time(values),
                keys={name: self._parse_key(name, values[name]) for name in schema.entity_columns},
                amount=self._parse_number(schema.amount_column, values) if schema.amount_column else math.nan,
            )
        except _UnusualValueError:
            cells = {name: convert_value(name, values[name]) for name in schema.column_names}
            (row,) = self._history.parse_events(cells, self._parsers).to_pylist()
            keys = {name: row[ENTITY_PREFIX + name] for name in schema.entity_columns}
            return Event(time=row["time"], keys=keys, amount=row["amount"])

    def _parse_number(self, name: str, values: Mapping[str, Any]) -> float:
        if self._parsers[name].kind == "category":  # a month's name
            raise _UnusualValueError
        return parse_number(self._parsers[name], values[name])

    def _parse_time(self, values: Mapping[str, Any]) -> float:
        schema = self._history.schema
        parts = [self._parse_number(name, values) for name in schema.time_columns]
        time = parts[0] if len(parts) == 1 else compute_date_seconds([np.array([part]) for part in parts]).item()
        return time / (schema.units_per_second or 1)

    def _parse_key(self, name: str, value: Any) -> str | None:
        parser = self._parsers[name]
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return None
        if parser.kind == "category":
            if not isinstance(value, str | int):
                raise _UnusualValueError
            return compute_cell_key(parser, str(value))
        number = parse_number(parser, value)
        if not math.isfinite(number):
            return None
        if abs(number) < MAX_EXACT_INTEGER and number.is_integer():
            return str(int(number))
        # float64 rounds a long card number, so its digits are the key.
        if isinstance(value, str | int) and (text := str(value)).isascii() and text.isdigit() and not parser.unit:
            return text
        raise _UnusualValueError

    def compute_features(self, event: Event) -> dict[str, float]:
        """Return each feature's value by name."""
        values = dict(self._blank_features)
        if not math.isfinite(event.time):
            return values
        codes = self._history.store.encode_event(event)
        indexes = [index for entity, index in self._indexes.items() if codes[entity] >= 0]
        amount = self._find_stored_amount(event, codes, indexes)
        for index in indexes:
            features = self._features_by_entity[index.entity]
            feature_values = index.compute_features(features, event.time, codes, amount)
            values.update(zip([feature.name for feature in features], feature_values, strict=True))
        return values

    def _find_stored_amount(self, event: Event, codes: Mapping[str, int], indexes: list[EntityIndex]) -> float:
        """Return the amount of the stored event that `event` repeats at float32 precision, or else its own."""
        tied_rows = [index.find_tied_rows(codes[index.entity], event.time) for index in indexes]
        if not tied_rows or not all(map(len, tied_rows)):
            return event.amount
        tied_events = self._history.store.events.select_rows(min(tied_rows, key=len))
        amounts = np.asarray(tied_events.amounts)
        if (amounts == event.amount).all():
            return event.amount
        new_events = Events(
            times=np.array([event.time]),
            entities={name: np.array([code]) for name, code in codes.items()},
            labels=np.array([UNKNOWN_LABEL]),
            amounts=np.array([event.amount]),
        )
        (match_index,) = match_events(tied_events, new_events)
        return event.amount if match_index < 0 else float(amounts[match_index])
