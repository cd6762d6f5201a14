"""Types the raw cells of new rows as the training table's were typed."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.datasets.columns import Column
from harness.export.cells import CellArray, Cells, convert_value
from harness.methods.columns import format_cell
from harness.preprocessing.rows import ColumnValues
from harness.schema.datetimes import DateOrder, DateText
from harness.schema.errors import CellError
from harness.schema.parser import ColumnParser
from harness.schema.single_cells import compute_cell_key, parse_common_value
from harness.schema.text import normalize_text
from harness.utils.typing import Array

_NUMBER = re.compile(r"\s*[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?\s*")
# Fewer numeric strings than this can be unseen categories, such as a merchant named 76.
_MIN_RETYPED_ROW_COUNT = 5
_NUMERIC_DTYPE_KINDS = "iuf"
# Up to this many distinct cells, parsing them one by one takes less than the fixed cost of `ColumnParser.parse`.
_MAX_SINGLY_PARSED_CELLS = 200
_MAX_CACHED_CELLS = 4096
_TYPE_REMEDY = "Write it as in the training table."


def factorize_cells(cells: CellArray, decimal_mark: str | None = ".") -> tuple[Array, list[str]]:
    """Return each row's index into the distinct cells, or -1 if it is missing, and those cells as text."""
    if len(cells) == 1 and isinstance(cells[0], str):
        return np.zeros(1, np.intp), [str(cells[0])]
    if not isinstance(cells, np.ndarray):
        codes, distinct_texts = _factorize_texts(cells)
        return codes, distinct_texts.to_pylist()
    if cells.dtype.kind in "Mm":
        cells = pd.Series(cells).to_numpy(object)
    codes, distinct_values = pd.factorize(cells)
    return codes, [format_cell(value, decimal_mark or ".") for value in distinct_values.tolist()]


def _factorize_texts(cells: pd.arrays.ArrowStringArray) -> tuple[Array, pa.Array]:
    encoded = cells.__arrow_array__().combine_chunks().dictionary_encode()
    return encoded.indices.fill_null(-1).to_numpy().astype(np.intp), encoded.dictionary


def parse_numbers(parser: ColumnParser, cells: CellArray) -> Array:
    """Return the numbers, or the seconds since 1970, of a column that is not categorical."""
    if not isinstance(cells, np.ndarray):
        codes, distinct_texts = _factorize_texts(cells)
        return np.append(_parse_texts(parser, distinct_texts), np.nan)[codes]
    dtype_kind = cells.dtype.kind
    if dtype_kind == "M" and parser.kind == "date":
        return _convert_moments(cells)
    is_numeric = dtype_kind == "b" or dtype_kind in _NUMERIC_DTYPE_KINDS
    if is_numeric and parser.format == "number":
        return parser.decode_numbers(cells.astype(np.float64))
    if is_numeric and parser.format == "boolean" and ((cells == 0) | (cells == 1) | np.isnan(cells)).all():
        return cells.astype(np.float64)
    codes, texts = factorize_cells(cells, parser.decimal_mark)
    return np.append(_parse_texts(parser, pa.array(texts, pa.large_string())), np.nan)[codes]


def parse_number(parser: ColumnParser, value: object) -> float:
    """Return what `parse_numbers` gives a record's value."""
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        value = value.item()
    number = parse_common_value(parser, value)
    if number is not None:
        return number
    if isinstance(value, str):
        return _parse_unusual_text(parser, value)
    return parse_numbers(parser, convert_value(parser.name, value)).item()


@lru_cache(_MAX_CACHED_CELLS)
def _parse_unusual_text(parser: ColumnParser, text: str) -> float:
    return _parse_texts(parser, pa.array([text], pa.large_string())).item()


def _convert_moments(moments: Array) -> Array:
    return np.where(np.isnat(moments), np.nan, moments.astype("datetime64[us]").astype(np.int64) / 1e6)


def _parse_texts(parser: ColumnParser, texts: pa.Array) -> Array:
    if len(texts) <= _MAX_SINGLY_PARSED_CELLS:
        numbers = [parse_common_value(parser, text) for text in texts.to_pylist()]
        if None not in numbers:
            return np.array(numbers, np.float64)
    if parser.format == "date" and parser.date_order is None:
        parser = replace(parser, date_order=_select_date_order(parser.name, texts))
    return parser.parse(texts)


def _select_date_order(name: str, text: pa.Array) -> DateOrder | None:
    """Return the order of day and month in a column whose training dates, such as 2024-01-31, did not fix one."""
    try:
        return DateText.from_text(normalize_text(text)).select_date_order(name, None)
    except CellError as error:
        remedy = "Write it as YYYY-MM-DD, or give `fraudbench predict` --dates=dmy or --dates=mdy."
        raise CellError(name, error.cell, error.problem, remedy) from None


class CategoryReader:
    """Maps every spelling of a category to the one that the training table has.

    Parameters
    ----------
    parser : ColumnParser
        With the training table's categories.
    """

    def __init__(self, parser: ColumnParser) -> None:
        if parser.categories is None:
            raise ValueError(f"The parser of column {parser.name!r} has no categories.")
        self._parser = parser
        spellings = parser.categories.to_pylist()
        self._spellings = frozenset(spellings)
        self._spellings_by_key = dict(zip(parser.compute_keys(parser.categories).to_pylist(), spellings, strict=True))

    @cached_property
    def _holds_numbers(self) -> bool:
        return any(map(_NUMBER.fullmatch, self._spellings))

    def read_cells(self, cells: CellArray) -> tuple[Array, list[str]]:
        """Return each row's index into a list of distinct categories, or NaN if it is missing, and that list."""
        codes, texts = factorize_cells(cells)
        if self._spellings.issuperset(texts):
            return np.where(codes < 0, np.nan, codes), texts
        keys = self._parser.compute_keys(pa.array(texts, pa.large_string())).to_pylist()
        indices: dict[str, int] = {}
        category_indices = [
            np.nan if key is None else indices.setdefault(self._spellings_by_key.get(key, key), len(indices))
            for key in keys
        ]
        values = np.array([*category_indices, np.nan])[codes]
        self._check_type(cells, values, list(indices))
        return values, list(indices)

    def read_value(self, value: object) -> str | None:
        """Return the category that `read_cells` gives a record's value, or None if it is missing."""
        if isinstance(value, str):
            return self._read_text(value)
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return None
        if isinstance(value, bool) or (isinstance(value, int | float) and self._holds_numbers):
            return self._read_text(format_cell(value, "."))
        indices, categories = self.read_cells(convert_value(self._parser.name, value))
        return None if np.isnan(indices[0]) else categories[0]

    def _read_text(self, text: str) -> str | None:
        if text in self._spellings:
            return text
        key = compute_cell_key(self._parser, text)
        return None if key is None else self._spellings_by_key.get(key, key)

    def _check_type(self, cells: CellArray, values: Array, categories: list[str]) -> None:
        """Raise if a column of words has become numbers, each of which would pass as an unseen category."""
        if not categories or not all(map(_NUMBER.fullmatch, categories)) or self._holds_numbers:
            return
        if cells.dtype.kind in _NUMERIC_DTYPE_KINDS or np.count_nonzero(~np.isnan(values)) >= _MIN_RETYPED_ROW_COUNT:
            problem = "held categories that are not numbers when it was fitted, and now holds only numbers"
            raise CellError(self._parser.name, categories[0], problem, _TYPE_REMEDY)


@dataclass(frozen=True)
class ParsedRows:
    """Typed rows, as the preprocessors read them."""

    values_by_column: Mapping[Column, ColumnValues]
    row_count: int

    def __len__(self) -> int:
        return self.row_count

    def iter_columns(self, columns: Sequence[Column]) -> Iterator[ColumnValues]:
        """Yield the values of each of `columns`."""
        return (self.values_by_column[column] for column in columns)


@dataclass(frozen=True, kw_only=True)
class FileNotation:
    """The decimal mark of the training file, and whether the `decimal` option set it."""

    decimal_mark: str | None
    is_explicit: bool


class RowParser:
    """Types the columns that a model reads.

    Parameters
    ----------
    columns : sequence of Column
        The source columns and the history features.
    parsers : mapping of str to ColumnParser
        For each source column that is not free text, and for each column of an event.
    notation : FileNotation
    """

    def __init__(self, columns: Sequence[Column], parsers: Mapping[str, ColumnParser], notation: FileNotation) -> None:
        self.notation = notation
        self.columns = columns
        self.parsers = parsers
        self.category_readers = {
            column.name: CategoryReader(parsers[column.name]) for column in columns if column.kind == "category"
        }

    def adapt_to_file(self, decimal_mark: str | None) -> RowParser:
        """Return the parser of a file. If its `decimal_mark` is not the training file's, 1,234 is an error."""
        if decimal_mark in (None, self.notation.decimal_mark):
            return self
        parsers = {name: replace(parser, decimal_mark=None) for name, parser in self.parsers.items()}
        return RowParser(self.columns, parsers, self.notation)

    def with_date_order(self, date_order: DateOrder) -> RowParser:
        """Return a parser that reads 01/02/2024 in `date_order`, whatever the training table's order was."""
        parsers = {name: replace(parser, date_order=date_order) for name, parser in self.parsers.items()}
        return RowParser(self.columns, parsers, self.notation)

    def parse_rows(self, cells: Cells, history_features: Mapping[str, Array]) -> ParsedRows:
        """Return the typed rows, or raise DataError for a column whose type has changed."""
        values_by_column = {}
        for column in self.columns:
            if column.entity is not None:
                values = ColumnValues(column, history_features[column.name].astype(np.float64))
            elif column.kind == "category":
                values = ColumnValues(column, *self.category_readers[column.name].read_cells(cells[column.name]))
            elif column.kind == "text":
                codes, texts = factorize_cells(cells[column.name])
                values = ColumnValues(column, np.array([*texts, None], object)[codes])
            else:
                values = ColumnValues(column, parse_numbers(self.parsers[column.name], cells[column.name]))
            values_by_column[column] = values
        return ParsedRows(values_by_column, len(values.values))
