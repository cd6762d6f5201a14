"""The input of the preprocessors: typed rows, read one column at a time from a converted table or a data frame."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd

from harness.datasets.columns import Column
from harness.datasets.table import Table
from harness.utils.typing import Array

if TYPE_CHECKING:
    from harness.datasets.history import TableHistory


@dataclass(frozen=True)
class ColumnValues:
    """One column as float64: numbers, seconds since 1970, or indices into `categories`. Missing values are NaN.

    A column of kind `text` is an object array, in which anything but a string is missing.
    """

    column: Column
    values: Array
    categories: Sequence[str] = ()


class Rows(Protocol):
    """Typed rows."""

    def __len__(self) -> int: ...

    def iter_columns(self, columns: Sequence[Column]) -> Iterator[ColumnValues]:
        """Yield the values of each of `columns`."""


@dataclass(frozen=True, eq=False)
class TableRows:
    """Rows of a converted table. Only a bounded number of columns is in memory at once.

    `history` supplies the columns that are history features.
    """

    table: Table
    row_indices: Array
    history: TableHistory | None = None

    def __len__(self) -> int:
        return len(self.row_indices)

    def iter_columns(self, columns: Sequence[Column]) -> Iterator[ColumnValues]:
        """Yield the values of each of `columns`."""
        for is_history, group in groupby(columns, key=lambda column: column.entity is not None):
            source = self.history if is_history else self.table
            if source is None:
                raise ValueError("columns includes history features, but history is None.")
            for column, values in source.iter_columns(self.row_indices, list(group)):
                if column.kind == "text":
                    yield ColumnValues(column, self.table.read_texts(column, values))
                elif column.kind == "category":
                    yield ColumnValues(column, values, self.table.categories[column.name])
                else:
                    yield ColumnValues(column, values)


@dataclass(frozen=True, eq=False)
class FrameRows:
    """Rows of a data frame with float, text and datetime64 columns, which are found by name."""

    frame: pd.DataFrame

    def __len__(self) -> int:
        return len(self.frame)

    def iter_columns(self, columns: Sequence[Column]) -> Iterator[ColumnValues]:
        """Yield the values of each of `columns`."""
        # pandas needs tens of microseconds to select a column, which would dominate the time for a single row.
        cells = self.frame.to_numpy(object) if len(self.frame) == 1 else None
        for column, index in zip(columns, _find_column_indices(self.frame, columns), strict=True):
            if column.kind == "date":
                yield ColumnValues(column, _read_seconds(self.frame, column.name))
                continue
            values = self.frame[column.name].to_numpy() if cells is None else cells[:, index]
            if column.kind == "category":
                codes, categories = pd.factorize(values)
                yield ColumnValues(column, np.where(codes < 0, np.nan, codes), categories.tolist())
            elif column.kind == "text":
                yield ColumnValues(column, values.astype(object))
            else:
                yield ColumnValues(column, values.astype(np.float64))


def read_single_row(frame: pd.DataFrame, columns: Sequence[Column]) -> list[Any]:
    """Return the values of `columns` in the only row of `frame`, as `StandardRowEncoder` takes them."""
    cells = frame.to_numpy(object)[0].tolist()
    values: list[Any] = []
    for column, index in zip(columns, _find_column_indices(frame, columns), strict=True):
        cell = cells[index]
        if column.kind == "date":
            values.append(float(_read_seconds(frame, column.name)[0]))
        elif column.kind in ("category", "text"):
            values.append(None if pd.isna(cell) else cell)
        else:
            number = math.nan if cell is None or cell is pd.NA else float(cell)
            values.append(number if math.isfinite(number) else math.nan)
    return values


def _find_column_indices(frame: pd.DataFrame, columns: Sequence[Column]) -> list[int]:
    indices = {name: index for index, name in enumerate(frame.columns.tolist())}
    try:
        return [indices[column.name] for column in columns]
    except KeyError as error:
        raise ValueError(f"X has no column {error.args[0]!r}.") from None


def _read_seconds(frame: pd.DataFrame, name: str) -> Array:
    moments = frame[name].to_numpy("datetime64[us]")
    return np.where(np.isnat(moments), np.nan, moments.astype(np.int64) / 1e6)


def as_rows(X: Rows | pd.DataFrame) -> Rows:
    """Return `X` as `Rows`."""
    return FrameRows(X) if isinstance(X, pd.DataFrame) else X
