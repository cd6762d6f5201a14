"""Extracts the events that history features are computed from, out of a typed table or out of raw cells."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.datasets.column_types import TypedTable
from harness.datasets.event_time import EventTimes, compute_date_seconds, parse_month_names
from harness.datasets.groups import MAX_EXACT_INTEGER
from harness.datasets.ingestion import IngestedTable
from harness.history.event_log import UNKNOWN_LABEL, concatenate_logs, create_log
from harness.readers.base import TableSource
from harness.schema.parser import ColumnParser
from harness.schema.text import normalize_text, to_floats
from harness.utils.typing import Array


@dataclass(frozen=True, kw_only=True)
class EventSchema:
    """The columns that make a row an event, with their parsers.

    Attributes
    ----------
    time_columns : tuple of str
        One column, or the year, month and optionally day and hour columns.
    units_per_second : int or None
        The unit of the time column. An event log holds seconds, unless this is None.
    """

    time_columns: tuple[str, ...]
    units_per_second: int | None
    entity_columns: tuple[str, ...]
    amount_column: str | None
    parsers: Mapping[str, ColumnParser]

    @classmethod
    def from_table(
        cls, table: TypedTable, times: EventTimes, entity_columns: tuple[str, ...], amount_column: str | None
    ) -> Self:
        """Return the schema of `table`. Its parsers hold no categories."""
        names = filter(None, (*times.column_names, *entity_columns, amount_column))
        return cls(
            time_columns=times.column_names,
            units_per_second=times.scale.units_per_second,
            entity_columns=entity_columns,
            amount_column=amount_column,
            parsers={name: replace(table.parsers[name], categories=None) for name in names},
        )

    @property
    def column_names(self) -> list[str]:
        """The columns that `parse_events` reads."""
        return list(self.parsers)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON-serializable values."""
        return vars(self) | {"parsers": {name: parser.to_dict() for name, parser in self.parsers.items()}}

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Return the schema that `to_dict` described."""
        return cls(
            time_columns=tuple(document["time_columns"]),
            units_per_second=document["units_per_second"],
            entity_columns=tuple(document["entity_columns"]),
            amount_column=document["amount_column"],
            parsers={name: ColumnParser.from_dict(fields) for name, fields in document["parsers"].items()},
        )

    def parse_events(
        self, batch: pa.RecordBatch | pa.Table, labels: Array | None = None, *, ignores_invalid: bool = False
    ) -> pa.Table:
        """Return the event log of raw rows.

        Parameters
        ----------
        batch : pyarrow.RecordBatch or pyarrow.Table
            Each column holds strings or float64. An integer key of 2**53 or more must be a string.
        labels : array or None
            1 for fraud, 0 for legitimate and -1 for unknown. None makes every label unknown.
        ignores_invalid : bool
            Whether a cell that is not in its column's notation is a blank. Otherwise it raises CellError.
        """
        cells = {name: pa.chunked_array([batch[name]]).combine_chunks() for name in self.parsers}

        def parse_values(name: str) -> Array:
            parser = self.parsers[name]
            if pa.types.is_floating(cells[name].type):
                return parser.decode_numbers(to_floats(cells[name]))
            encoded = pc.dictionary_encode(cells[name], null_encoding="encode")
            if parser.kind == "category":
                values = parse_month_names(normalize_text(encoded.dictionary).fill_null("").to_pylist())
            else:
                values = parser.parse(encoded.dictionary, ignores_invalid=ignores_invalid)
            return values[encoded.indices.to_numpy()]

        def parse_keys(name: str) -> pa.Array:
            if self.parsers[name].kind == "category":
                return self.parsers[name].compute_keys(cells[name].cast(pa.large_string()))
            values = parse_values(name)
            keys, is_rounded = _format_numeric_keys(values).dictionary_decode(), _is_rounded(values)
            if not is_rounded.any():
                return keys
            return pc.if_else(is_rounded, normalize_text(cells[name].cast(pa.large_string())), keys)

        parts = [parse_values(name) for name in self.time_columns]
        return create_log(
            times=(parts[0] if len(parts) == 1 else compute_date_seconds(parts)) / (self.units_per_second or 1),
            keys={name: parse_keys(name) for name in self.entity_columns},
            labels=labels,
            amounts=parse_values(self.amount_column) if self.amount_column else None,
        )


def extract_event_log(
    schema: EventSchema,
    table: TypedTable,
    times: EventTimes,
    labels: Array,
    ingested: IngestedTable,
    source: TableSource,
) -> pa.Table:
    """Return the events of the labelled rows in their order, followed by those of the unlabelled rows.

    `source` is read again only for what `table` lacks: unlabelled rows, and keys that float64 rounds.
    """
    numeric_names = [name for name in schema.entity_columns if table.columns[name].kind != "category"]
    if ingested.unlabeled_row_count or any(_is_rounded(table.read_column(name)).any() for name in numeric_names):
        batches = source.iter_batches(frozenset(source.column_names))
        return _parse_source_events(schema, batches, labels, np.concatenate(ingested.labeled_masks))
    return create_log(
        times=times.values / (schema.units_per_second or 1),
        keys={name: _read_keys(table, name) for name in schema.entity_columns},
        labels=labels,
        amounts=table.read_column(schema.amount_column) if schema.amount_column else None,
    )


def _parse_source_events(
    schema: EventSchema, batches: Iterable[pa.RecordBatch], labels: Array, is_labeled: Array
) -> pa.Table:
    # The labelled rows have been validated. An unlabelled row may be a footer, which must not stop the run.
    log = concatenate_logs([schema.parse_events(batch, ignores_invalid=True) for batch in batches])
    log = log.take(np.argsort(~is_labeled, kind="stable"))
    all_labels = np.pad(labels.astype(np.int8), (0, len(log) - len(labels)), constant_values=UNKNOWN_LABEL)
    return log.set_column(log.column_names.index("label"), "label", pa.array(all_labels))


def _read_keys(table: TypedTable, name: str) -> pa.Array:
    parser, values = table.parsers[name], table.read_column(name)
    if parser.categories is None:
        return _format_numeric_keys(values)
    codes = pa.array(values, mask=np.isnan(values)).cast(pa.int32())
    return pa.DictionaryArray.from_arrays(codes, parser.compute_keys(parser.categories))


def _is_rounded(values: Array) -> Array:
    return np.isfinite(values) & (np.abs(values) >= MAX_EXACT_INTEGER)


def _format_numeric_keys(values: Array) -> pa.Array:
    """Return a dictionary of strings, in which the cells 7, 7.0 and 007 have one key."""
    # Adding 0.0 maps -0.0 to 0.0.
    encoded = pc.dictionary_encode(pa.array(values + 0.0, mask=~np.isfinite(values)))
    numbers = to_floats(encoded.dictionary)
    is_integer = (numbers == np.floor(numbers)) & ~_is_rounded(numbers)
    integers = pa.array(np.where(is_integer, numbers, 0).astype(np.int64)).cast(pa.large_string())
    keys = pc.if_else(is_integer, integers, encoded.dictionary.cast(pa.large_string()))
    return pa.DictionaryArray.from_arrays(encoded.indices, keys)
