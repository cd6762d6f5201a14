"""Types one record's values as `RowParser` types a batch. An unusual value goes through `RowParser`'s own code."""

import math
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from harness.datasets.columns import Column
from harness.datasets.groups import MAX_EXACT_INTEGER
from harness.export.cells import convert_value, match_columns
from harness.export.row_parser import ParsedRows, RowParser, factorize_cells, parse_number
from harness.preprocessing.rows import ColumnValues
from harness.schema.parser import ColumnParser

type TypedValues = Sequence[Any]
"""Per column, a finite float or NaN for a number or a date, and a string or None for a category or a text."""

_MAX_CACHED_LAYOUTS = 16
_DECIMAL_TEXT = re.compile(r"-?\d{1,15}(?:\.\d+)?", re.ASCII)


class RecordParser:
    """Selects and types the values of a record.

    Parameters
    ----------
    row_parser : RowParser
    column_names : sequence of str
        The columns that a record must have.
    """

    def __init__(self, row_parser: RowParser, column_names: Sequence[str]) -> None:
        self._column_names = column_names
        self._find_keys = lru_cache(_MAX_CACHED_LAYOUTS)(partial(_find_keys, column_names))
        self._readers = [(column.name, _create_reader(row_parser, column)) for column in row_parser.columns]

    def select_values(self, record: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return `record` with the model's spelling of each column name, or raise DataError if it lacks one."""
        if not isinstance(record, dict | Mapping | pd.Series):
            raise TypeError(f"record must be a mapping from column name to value, got {type(record).__name__}.")
        keys = self._find_keys(tuple(record.keys()))
        return (
            record if keys is None else {name: record[key] for name, key in zip(self._column_names, keys, strict=True)}
        )

    def parse_values(self, values: Mapping[str, Any], history_features: Mapping[str, float]) -> TypedValues:
        """Return the value of each of the row parser's columns, or raise DataError if a column's type has changed."""
        return [history_features[name] if read is None else read(values[name]) for name, read in self._readers]


def _find_keys(column_names: Sequence[str], keys: tuple[Hashable, ...]) -> list[Any] | None:
    """Return the element of `keys` for each of `column_names`, or None if that is the name itself."""
    matched_keys = [keys[index] for index in match_columns(column_names, keys).values()]
    return None if matched_keys == column_names else matched_keys


def _create_reader(row_parser: RowParser, column: Column) -> Callable[[Any], Any] | None:
    if column.entity is not None:
        return None
    if column.kind == "category":
        return row_parser.category_readers[column.name].read_value
    if column.kind == "text":
        return partial(_read_text, column.name)
    return _create_number_reader(row_parser.parsers[column.name])


def _create_number_reader(parser: ColumnParser) -> Callable[[Any], float]:
    holds_plain_numbers = parser.format == "number" and parser.numeric_date_format is None
    reads_decimal_text = holds_plain_numbers and parser.decimal_mark == "." and not parser.unit

    # A wide record has hundreds of such values, so the commonest are converted without a further call.
    def read_number(value: Any) -> float:
        value_type = type(value)
        if value_type is float and holds_plain_numbers:
            return math.nan if math.isinf(value) else value
        if value is None or (value_type is str and not value):
            return math.nan
        if value_type is int and holds_plain_numbers and abs(value) < MAX_EXACT_INTEGER:
            return float(value)
        if reads_decimal_text and value_type is str and _DECIMAL_TEXT.fullmatch(value):
            return float(value)
        number = parse_number(parser, value)
        return math.nan if math.isinf(number) else number

    return read_number


def _read_text(name: str, value: object) -> str | None:
    if value is None or type(value) is str:
        return value
    _, texts = factorize_cells(convert_value(name, value))
    return texts[0] if texts else None


def create_parsed_row(columns: Sequence[Column], values: TypedValues) -> ParsedRows:
    """Return the typed `values` of `columns` as a batch of one row."""
    values_by_column = {}
    for column, value in zip(columns, values, strict=True):
        if column.kind != "category":
            column_values = ColumnValues(column, np.array([value], object if column.kind == "text" else np.float64))
        elif value is None:
            column_values = ColumnValues(column, np.array([np.nan]))
        else:
            column_values = ColumnValues(column, np.zeros(1), [value])
        values_by_column[column] = column_values
    return ParsedRows(values_by_column, 1)
