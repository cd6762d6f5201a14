"""Converts a data frame's columns for FraudGBM. Typed columns keep their dtype's meaning; text is inferred."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import MAXYEAR, MINYEAR
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.schema.errors import CellError
from harness.schema.inference import infer_column_type
from harness.schema.numeric import detect_decimal_mark
from harness.schema.numeric_dates import detect_numeric_date_format
from harness.schema.parser import ColumnParser
from harness.schema.single_cells import compute_cell_key, convert_moment, parse_common_value
from harness.schema.text import normalize_cell
from harness.utils.typing import Array

# "number as text" occurs only in models that an earlier version pickled.
type StorageKind = Literal["number", "number as text", "duration", "date", "category"]

_NUMERIC_DTYPES = ("floating", "integer", "mixed-integer-float", "decimal", "boolean")
_TEXT_DTYPES = ("string", "mixed", "mixed-integer")
_DECIMAL_MARK_SAMPLE_ROWS = 1000


class UnusualCellError(Exception):
    """A cell needs `convert_column`."""


@dataclass(frozen=True)
class ConvertedColumn:
    """Each row's value or, with `row_codes`, distinct values and each row's index into them."""

    values: Array
    row_codes: Array | None = None

    def expand_rows(self, mapped_values: Array) -> Array:
        """Return the element of `mapped_values`, which is parallel to `values`, for each row."""
        return mapped_values if self.row_codes is None else mapped_values.take(self.row_codes)


def get_storage_kind(column: pd.Series[Any]) -> StorageKind:
    """Return what the dtype of a column without a parser means."""
    dtype = pd.api.types.infer_dtype(column, skipna=True)
    # As a category, an empty column treats whatever it holds later as unseen.
    if dtype in _TEXT_DTYPES or column.isna().all():
        return "category"
    if dtype in _NUMERIC_DTYPES:
        return "number"
    if dtype.startswith("date"):
        return "date"
    return "duration" if dtype.startswith("timedelta") else "category"


def fit_parsers(frame: pd.DataFrame) -> dict[int, ColumnParser]:
    """Return a parser for each column of text or of numeric dates, by column index, as the reader infers it."""
    text_columns = {
        index: column
        for index, (_, column) in enumerate(frame.items())
        if pd.api.types.infer_dtype(column, skipna=True) in _TEXT_DTYPES
    }
    samples = (_factorize_text(column.iloc[:_DECIMAL_MARK_SAMPLE_ROWS])[1] for column in text_columns.values())
    decimal_mark = detect_decimal_mark(cell.strip() for sample in samples for cell in sample) or "."
    parsers = {index: _fit_parser(column, decimal_mark) for index, column in text_columns.items()}
    for index, (name, column) in enumerate(frame.items()):
        if column.dtype.kind in "iuf":
            date_format = detect_numeric_date_format(str(name), _convert_typed_column(column, "number"))
            if date_format is not None:
                parsers[index] = ColumnParser(name=str(name), format="number", numeric_date_format=date_format)
    return parsers


def convert_column(column: pd.Series[Any], kind: StorageKind, parser: ColumnParser | None) -> ConvertedColumn:
    """Return text or None for a category. Otherwise return floats, in seconds for dates and durations, or NaN."""
    if kind == "category":
        codes, cells = _factorize_text(column)
        if parser is not None:
            cells = parser.compute_keys(pa.array(cells, pa.string())).to_pylist()
        return ConvertedColumn(np.array([*cells, None], object), codes)
    if parser is None:
        values = _convert_typed_column(column, kind)
    elif pd.api.types.is_datetime64_any_dtype(column) and kind == "date":
        values = _convert_typed_column(column, "date")
    elif pd.api.types.is_numeric_dtype(column) and parser.format in ("number", "boolean"):
        # pandas parses a batch itself if none of its cells has a thousands mark or a unit.
        values = parser.decode_numbers(_convert_typed_column(column, "number"))
    else:
        codes, cells = _factorize_text(column, parser.decimal_mark)
        with _translate_cell_errors(column):
            values = np.append(parser.parse(pa.array(cells, pa.string())), np.nan)[codes]
    is_infinite = np.isinf(values)
    return ConvertedColumn(np.where(is_infinite, np.nan, values) if is_infinite.any() else values)


def convert_cell(cell: object, kind: StorageKind, parser: ColumnParser | None) -> float | str | None:
    """Return what `convert_column` gives a column of one cell, or raise UnusualCellError."""
    is_missing = cell is None or cell is pd.NA or cell is pd.NaT or (isinstance(cell, float) and math.isnan(cell))
    if is_missing:
        return None if kind == "category" else math.nan
    if kind == "category" and isinstance(cell, str | int | float):
        return format_cell(cell, ".") if parser is None else compute_cell_key(parser, format_cell(cell, "."))
    number = None
    if kind == "date" and isinstance(cell, pd.Timestamp):
        number = (
            convert_moment(cell.to_pydatetime()) if cell.nanosecond == 0 and MINYEAR <= cell.year <= MAXYEAR else None
        )
    elif parser is None:
        number = float(cell) if kind == "number" and isinstance(cell, int | float) else None
    elif isinstance(cell, str) or (parser.format == "number" and not parser.unit and type(cell) in (int, float)):
        number = parse_common_value(parser, cell)
    if number is None:
        raise UnusualCellError
    return math.nan if math.isinf(number) else number


def _factorize_text(column: pd.Series[Any], decimal_mark: str | None = ".") -> tuple[Array, list[str]]:
    """Return each row's index into the distinct cells, or -1 if it is missing, and those cells as text."""
    has_own_hashing = isinstance(column.dtype, pd.StringDtype | pd.CategoricalDtype)
    codes, distinct_values = pd.factorize(column.array if has_own_hashing else column.to_numpy(object))
    return codes, [format_cell(value, decimal_mark or ".") for value in distinct_values.tolist()]


def format_cell(value: object, decimal_mark: str) -> str:
    """Return a value of a data frame as a file would spell it."""
    if not isinstance(value, float):
        return str(value)
    # 7, 7.0 and "7" are one value: one missing cell in a batch changes a column's dtype.
    return str(int(value)) if value.is_integer() else str(value).replace(".", decimal_mark)


def _fit_parser(column: pd.Series[Any], decimal_mark: str) -> ColumnParser:
    codes, cells = _factorize_text(column, decimal_mark)
    codes = codes[codes >= 0]
    name = str(column.name)
    with _translate_cell_errors(column):
        parsed = infer_column_type(name, pa.array(cells, pa.string()), np.bincount(codes), decimal_mark=decimal_mark)
    if np.isnan(parsed.values).all():
        return ColumnParser(name=name, format="category")
    if parsed.kind == "number":
        return replace(parsed.parser, numeric_date_format=detect_numeric_date_format(name, parsed.values[codes]))
    # The encoder keeps its own index of the categories.
    return replace(parsed.parser, categories=None)


@contextmanager
def _translate_cell_errors(column: pd.Series[Any]) -> Iterator[None]:
    """Raise ValueError, as scikit-learn estimators do, with a remedy that suits a data frame."""
    try:
        yield
    except CellError as error:
        positions = (
            position for position, value in enumerate(column) if normalize_cell(format_cell(value, ".")) == error.cell
        )
        position = next(positions, None)
        location = None if position is None else f"the row at position {position}"
        raise ValueError(
            f"{error.describe_problem(location)} Convert the column to a numeric, datetime or category dtype first."
        ) from None


def _convert_typed_column(column: pd.Series[Any], kind: StorageKind) -> Array:
    try:
        if kind == "date":
            timestamps = pd.to_datetime(column, utc=True, format="ISO8601")
            return (timestamps - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds().to_numpy()
        if kind == "duration":
            return pd.to_timedelta(column).dt.total_seconds().to_numpy()
        numbers = pd.to_numeric(column, errors="coerce") if kind == "number as text" else column
        return numbers.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {column.name!r} cannot be read as a {kind}: {error}") from None
