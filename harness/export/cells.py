"""Converts a file's batch, a data frame or a record to raw cells: one array per column, of any dtype."""

import datetime
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.exceptions import DataError
from harness.schema.names import canonicalize_name, find_column, normalize_header
from harness.utils.typing import Array

type CellArray = Array | pd.arrays.ArrowStringArray
"""Text stays in Arrow's memory, so that only its distinct values become Python objects."""

type Cells = Mapping[str, CellArray]

_MAX_LISTED_NAMES = 20
_TEXT_DTYPE = pd.StringDtype("pyarrow", na_value=np.nan)


def match_columns(required_names: Sequence[str], available_names: Sequence[Hashable]) -> dict[str, int]:
    """Return the index in `available_names` of each of `required_names`. Case, spaces and underscores may differ."""
    indices = {name: index for index, name in enumerate(available_names)}
    if len(indices) == len(available_names) and all(name in indices for name in required_names):
        return {name: indices[name] for name in required_names}
    header = normalize_header(map(str, available_names))
    # A column that has the exact name of one required column cannot stand in for another.
    candidates = sorted(set(header).difference(required_names))
    candidate_keys = set(map(canonicalize_name, candidates))
    inexact_names = set(required_names).difference(header)
    missing_names = [
        name for name in required_names if name in inexact_names and canonicalize_name(name) not in candidate_keys
    ]
    if missing_names:
        listing = ", ".join(map(repr, missing_names[:_MAX_LISTED_NAMES]))
        raise DataError(f"The rows lack {len(missing_names)} column(s) that the model needs: {listing}.")
    return {
        name: header.index(find_column(name, candidates, "model's column") if name in inexact_names else name)
        for name in required_names
    }


def convert_batch(batch: pa.RecordBatch | pa.Table, indices: Mapping[str, int]) -> Cells:
    """Return the columns of `batch` at `indices`, by name."""
    return {name: _convert_arrow_array(batch.column(index)) for name, index in indices.items()}


def _convert_arrow_array(values: pa.Array) -> CellArray:
    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        return pd.arrays.ArrowStringArray(values, dtype=_TEXT_DTYPE)
    return values.to_numpy(zero_copy_only=False)


def convert_frame(frame: pd.DataFrame, names: Sequence[str]) -> Cells:
    """Return the columns `names` of `frame`."""
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"frame must be a pandas DataFrame with named columns, got {type(frame).__name__}.")
    columns = [series for _, series in frame.items()]  # several times as fast as iloc
    return {
        name: _convert_series(columns[index]) for name, index in match_columns(names, frame.columns.tolist()).items()
    }


def convert_first_row(frame: pd.DataFrame, names: Sequence[str]) -> dict[str, Any]:
    """Return the columns `names` of the first row of `frame` as a record."""
    values = frame.to_numpy(object)[0]
    return {name: values[index] for name, index in match_columns(names, frame.columns.tolist()).items()}


def _convert_series(series: pd.Series[Any]) -> CellArray:
    if isinstance(series.array, pd.arrays.ArrowStringArray):
        return series.array
    values = series.to_numpy()
    # A nullable integer or a category with a missing value becomes float64, which rounds a long key.
    is_rounded = values.dtype.kind == "f" and series.dtype.kind != "f"
    return series.astype(object).to_numpy() if is_rounded else values


def convert_value(name: str, value: object) -> Array:
    """Return a record's value of the column `name` as one cell."""
    if isinstance(value, int | float | np.generic) and not isinstance(value, str):
        return np.array([value])
    if isinstance(value, datetime.datetime) and value.tzinfo is None and value is not pd.NaT:
        return np.array([value], "datetime64[us]")
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        raise DataError(f"Column {name!r} needs a single value, got a {type(value).__name__}.")
    return np.array([value], object)
