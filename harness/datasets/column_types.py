"""Infers the type of every column of an ingested table."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from harness.datasets.column_store import decode_values
from harness.datasets.columns import Column, ColumnReader
from harness.datasets.durations import SECONDS_PER_DAY
from harness.datasets.groups import compute_group_keys
from harness.datasets.ingestion import IngestedTable, TextDictionary
from harness.datasets.registry import DatasetSpec
from harness.datasets.roles import NamedColumns
from harness.exceptions import DataError
from harness.readers.base import TableSource
from harness.schema.free_text import DETECTION_ROW_COUNT, is_free_text
from harness.schema.inference import ParsedColumn, infer_column_type
from harness.schema.numeric_dates import detect_numeric_date_format
from harness.schema.parser import ColumnParser
from harness.utils.typing import Array

_MAX_ENUMERATION_SIZE = 20


@dataclass(kw_only=True)
class TypedTable:
    """Every column but the target, by name, with its parser and the note on how it was read.

    Attributes
    ----------
    group_keys : array or None
        The key of each row in the named group column, which is computed from its text.
    texts : dict of str to pyarrow.Array
        The cells of each free-text column of a user's table, as they were read, indexed by stored code.
    """

    reader: ColumnReader
    row_count: int
    columns: dict[str, Column] = field(default_factory=dict)
    parsers: dict[str, ColumnParser] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    group_keys: Array | None = None
    texts: dict[str, pa.Array] = field(default_factory=dict)

    def read_column(self, name: str, row_indices: Array | None = None) -> Array:
        """Return the typed values of a column. None selects all rows."""
        return self.reader.read_column(self.columns[name], row_indices)

    def add_column(self, storage_index: int, parser: ColumnParser, values: Array) -> None:
        """Register a column. `values` are needed only for dates, to tell whether they have times of day."""
        self.parsers[parser.name] = parser
        self.columns[parser.name] = Column(
            name=parser.name,
            kind=parser.kind,
            storage_index=storage_index,
            has_clock=parser.kind == "date" and bool(np.nansum(values % SECONDS_PER_DAY)),
            numeric_date_format=parser.numeric_date_format,
        )

    def convert_numeric_dates(self, name: str, values: Array, *, is_time_column: bool) -> None:
        """Retype a numeric column whose `values` encode dates."""
        date_format = detect_numeric_date_format(name, values, is_time_column=is_time_column)
        if date_format:
            parser = replace(self.parsers[name], numeric_date_format=date_format)
            self.add_column(self.columns[name].storage_index, parser, parser.decode_numbers(values))


def infer_table_types(
    ingested: IngestedTable, source: TableSource, dataset: DatasetSpec, named: NamedColumns
) -> TypedTable:
    """Type every column. The plain numbers of a built-in dataset are not read back."""
    lookups: dict[int, Array] = {}
    table = TypedTable(reader=ColumnReader(ingested.store, lookups), row_count=ingested.row_count)
    names = {index: name for index, name in enumerate(ingested.column_names) if name != named.target}
    is_user_table = dataset.origin == "user"
    read_indices = [index for index in names if is_user_table or ingested.is_text(index)]
    stored_columns = ingested.store.iter_columns(read_indices)
    for storage_index, name in names.items():
        values = next(stored_columns) if is_user_table or ingested.is_text(storage_index) else np.empty(0)
        if ingested.is_text(storage_index):
            dictionary = ingested.pop_dictionary(storage_index, values)
            parsed = _parse_text(name, dictionary, source, dataset, named)
            if name == named.group:
                keys = compute_group_keys(dictionary.strings, parsed.values)
                table.group_keys = decode_values(values, keys[dictionary.string_indices])
            # The fingerprint hashes bytes, so every NaN must have the same bits.
            lookups[storage_index] = np.where(np.isnan(parsed.values), np.nan, parsed.values)[dictionary.string_indices]
            table.add_column(storage_index, parsed.parser, parsed.values)
            if is_user_table and _holds_free_text(parsed.categories):
                table.texts[name] = dictionary.strings.take(dictionary.string_indices)
            if parsed.note:
                table.notes[name] = parsed.note
            values = decode_values(values, lookups[storage_index])
        else:
            parser = ColumnParser(name=name, format="number", decimal_mark=source.decimal_mark)
            table.add_column(storage_index, parser, values)
        if is_user_table and table.parsers[name].format == "number":
            table.convert_numeric_dates(name, values, is_time_column=False)
    return table


def _holds_free_text(categories: pa.Array | None) -> bool:
    if categories is None or len(categories) <= _MAX_ENUMERATION_SIZE:
        return False
    return is_free_text(categories[:: 1 + len(categories) // DETECTION_ROW_COUNT].to_pylist())


def _parse_text(
    name: str, dictionary: TextDictionary, source: TableSource, dataset: DatasetSpec, named: NamedColumns
) -> ParsedColumn:
    def infer_type(*, is_categorical: bool) -> ParsedColumn:
        return infer_column_type(
            name,
            dictionary.strings,
            dictionary.row_counts,
            decimal_mark=source.decimal_mark,
            date_order=dataset.dates,
            fold_case=dataset.origin == "user",
            is_categorical=is_categorical,
            is_key=name in (named.group, *named.entities),
        )

    try:
        return infer_type(is_categorical=name in source.categorical_columns)
    except DataError:
        is_unused = name in named.drop or (name in source.ignored_columns and name not in named.keep)
        if not is_unused or name in (*named.time, *named.scores, named.amount):
            raise
        return infer_type(is_categorical=True)
