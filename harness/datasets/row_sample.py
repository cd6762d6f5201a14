"""A bounded sample of rows, on which the event time and the entity are detected."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.datasets.column_types import TypedTable
from harness.datasets.columns import Column
from harness.datasets.groups import RowGrouper
from harness.datasets.identifiers import describe_identifier
from harness.utils.typing import Array

_MAX_ROW_COUNT = 40_000
_MIN_ROW_COUNT = 500
_MAX_CELL_COUNT = 4_000_000


@dataclass(frozen=True, kw_only=True, eq=False)
class RowSample:
    """The values of every column at `row_indices`, which ascend. `fraction` is their share of the table's rows."""

    row_indices: Array
    fraction: float
    columns: dict[str, Column]
    values: dict[str, Array]

    @cached_property
    def shuffled_indices(self) -> Array:
        """A fixed permutation of the indices into the sample."""
        return np.random.RandomState(0).permutation(len(self.row_indices))

    @cached_property
    def identifier_reasons(self) -> dict[str, str | None]:
        """Why each column is an identifier, judging by the sample, or None."""
        return {name: describe_identifier(self.columns[name], values) for name, values in self.values.items()}

    @cached_property
    def row_hashes(self) -> Array:
        """A hash of each row, apart from its identifiers."""
        grouper = RowGrouper(len(self.row_indices))
        for name, values in self.values.items():
            if not self.identifier_reasons[name]:
                grouper.add_feature(values)
        return grouper.row_hashes


def sample_rows(table: TypedTable) -> RowSample:
    """Draw a sample that depends only on the table's shape."""
    target_count = np.clip(_MAX_CELL_COUNT // max(len(table.columns), 1), _MIN_ROW_COUNT, _MAX_ROW_COUNT)
    row_indices = np.arange(table.row_count)
    if target_count < table.row_count:
        row_indices = np.flatnonzero(np.random.RandomState(0).rand(table.row_count) < target_count / table.row_count)
    columns = table.reader.iter_columns(row_indices, list(table.columns.values()))
    return RowSample(
        row_indices=row_indices,
        fraction=len(row_indices) / table.row_count,
        columns=dict(table.columns),
        values={column.name: values for column, values in columns},
    )
