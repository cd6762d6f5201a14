"""The type that every reader returns."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import pyarrow as pa

from harness.exceptions import DataError
from harness.schema.errors import CellError

BATCH_CELL_COUNT = 2_000_000


class NumericParseError(Exception):
    """A column that starts as plain numbers holds other text further down. Read it again as text."""


@dataclass(frozen=True, kw_only=True)
class TableSource:
    """A table that can be streamed any number of times.

    Attributes
    ----------
    column_names : list of str
        Unique and normalized.
    iter_batches : callable
        Takes the names of the columns that must be strings, and yields every data row in file order as float64
        and string columns. May raise NumericParseError.
    decimal_mark : {".", ","} or None
        The decimal mark of numbers in string columns, or None if the file does not tell.
    categorical_columns : frozenset of str
        Columns that the file declares as categorical.
    ignored_columns : mapping of str to str
        Columns that the provider excludes from the features, each with the reason.
    notes : tuple of str
        Sentences for the report, which quote no cell.
    locate_cell : callable or None
        Takes a column name and a normalized cell, and returns its first position, such as "line 12", or None.
    estimated_row_count : int or None
        For a progress display only.
    """

    column_names: list[str]
    iter_batches: Callable[[frozenset[str]], Iterator[pa.RecordBatch]]
    decimal_mark: str | None = "."
    categorical_columns: frozenset[str] = frozenset()
    ignored_columns: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    locate_cell: Callable[[str, str], str | None] | None = None
    estimated_row_count: int | None = None

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Add the cell's position to a CellError. The scratch directory of the source must still exist."""
        try:
            yield
        except CellError as error:
            location = self.locate_cell(error.column, error.cell) if self.locate_cell else None
            raise DataError(f"{error.describe_problem(location)} {error.remedy}") from None
