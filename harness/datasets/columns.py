"""The typed columns of a table, and their roles."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from harness.datasets.column_store import ColumnStore, decode_values
from harness.schema.free_text import TEXT_FEATURE_COUNT
from harness.utils.typing import Array

if TYPE_CHECKING:
    from harness.schema.numeric_dates import NumericDateFormat
    from harness.schema.parser import ColumnKind

_CALENDAR_FEATURE_COUNT = 3


@dataclass(frozen=True, kw_only=True)
class Column:
    """A source column with its inferred type, or a history feature.

    Attributes
    ----------
    kind : {"number", "category", "date", "text"}
        A free-text source column is a `category`, and has a second Column of kind `text` in `Table.text_columns`.
    storage_index : int
        Its index in the source and in the column store or, for a history feature, in the history plan.
    has_clock : bool
        Whether a date column has times of day.
    numeric_date_format : str or None
        The encoding of a date that the source holds as a number, such as 20240131.
    entity : str or None
        The entity column that a history feature describes. None for a source column.
    """

    name: str
    kind: ColumnKind | Literal["text"]
    storage_index: int
    has_clock: bool = False
    numeric_date_format: NumericDateFormat | None = None
    entity: str | None = None

    @property
    def feature_count(self) -> int:
        """The number of model features that the column yields."""
        if self.kind == "text":
            return TEXT_FEATURE_COUNT
        return _CALENDAR_FEATURE_COUNT + self.has_clock if self.kind == "date" else 1


@dataclass(frozen=True)
class ColumnReader:
    """Reads typed values from a column store. `lookups` maps each text column's storage index to its lookup array."""

    store: ColumnStore
    lookups: Mapping[int, Array]

    def iter_columns(self, row_indices: Array | None, columns: Sequence[Column]) -> Iterator[tuple[Column, Array]]:
        """Yield each column with its numbers, seconds since 1970 or category codes. Missing values are NaN.

        A column of kind `text` has its stored codes.
        """
        stored_columns = self.store.iter_columns([column.storage_index for column in columns], row_indices)
        for column, values in zip(columns, stored_columns, strict=True):
            if column.storage_index in self.lookups and column.kind != "text":
                values = decode_values(values, self.lookups[column.storage_index])
            if column.numeric_date_format:
                from harness.schema.numeric_dates import decode_numeric_dates

                values = decode_numeric_dates(values, column.numeric_date_format)
            yield column, values

    def read_column(self, column: Column, row_indices: Array | None = None) -> Array:
        """Return the values of one column. None selects all rows."""
        return next(self.iter_columns(row_indices, [column]))[1]
