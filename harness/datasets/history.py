"""The history features of a converted table, computed once over all its rows and cached in its cache entry."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from filelock import FileLock

from harness.datasets.columns import Column
from harness.datasets.event_log import EventSchema
from harness.datasets.registry import DatasetSpec
from harness.datasets.table import EVENT_LOG_FILE, EVENT_SCHEMA_FILE, Table
from harness.datasets.timeline import select_non_test_rows
from harness.exceptions import DataError
from harness.history.event_log import decode_events
from harness.history.features import iter_features
from harness.history.plan import HistoryPlan, create_history_plan
from harness.history.statistics import STATISTICS
from harness.utils.hashing import hash_values
from harness.utils.io import read_json
from harness.utils.typing import Array

_FEATURE_DIRECTORY = "history"
_VALUE_BYTES = np.dtype(np.float32).itemsize


class TableHistory:
    """The history features of a table that has entity columns, for one split by time.

    Parameters
    ----------
    table : Table
    dataset : DatasetSpec
        Determines the test windows. The plan is chosen on the rows before them.
    gap : float
        The label delay, in the unit of `table.times`.

    Attributes
    ----------
    schema : EventSchema
        Converts other rows to events.
    """

    def __init__(self, table: Table, dataset: DatasetSpec, gap: float) -> None:
        self.schema = EventSchema.from_dict(read_json(table.directory / EVENT_SCHEMA_FILE))
        self._table = table
        self._dataset = dataset
        self._gap = gap

    def read_event_log(self) -> pa.Table:
        """Return the events of the table's rows in their order, followed by those of the unlabelled source rows."""
        with pa.memory_map(str(self._table.directory / EVENT_LOG_FILE)) as file:
            return pa.ipc.open_file(file).read_all()

    @cached_property
    def plan(self) -> HistoryPlan:
        """The features and their constants."""
        table, units_per_second = self._table, self.schema.units_per_second
        assert table.times is not None  # conversion wrote the event log from them
        assert table.time_scale is not None
        row_indices = select_non_test_rows(table.times, self._dataset, table.time_scale)
        return create_history_plan(
            decode_events(self.read_event_log()).select_rows(row_indices),
            gap=self._gap / (units_per_second or 1),
            has_time_unit=units_per_second is not None,
        )

    @cached_property
    def columns(self) -> list[Column]:
        """One numeric column per feature of the plan."""
        for feature in self.plan.features:
            if feature.name in self._table.source_columns:
                raise DataError(f"Column {feature.name!r} has the name of a history feature. Rename it.")
        return [
            Column(name=feature.name, kind="number", storage_index=index, entity=feature.entity)
            for index, feature in enumerate(self.plan.features)
        ]

    def list_source_names(self, column: Column) -> list[str]:
        """Return the entity and amount columns that one of `columns` is computed from."""
        feature = self.plan.features[column.storage_index]
        if feature.counterpart is not None:
            return [feature.entity, feature.counterpart]
        if self.schema.amount_column and STATISTICS[feature.statistic].needs_amount:
            return [feature.entity, self.schema.amount_column]
        return [feature.entity]

    @cached_property
    def _path(self) -> Path:
        return self._table.directory / _FEATURE_DIRECTORY / f"{hash_values(self.plan)}.bin"

    def compute_missing_features(self) -> None:
        """Write the features to the cache, unless they are there. Concurrent callers wait for the first."""
        row_count = self._table.info.row_count
        temporary_path = self._path.with_suffix(".tmp")
        try:
            self._path.parent.mkdir(exist_ok=True)
            with FileLock(self._path.with_suffix(".lock")):
                if self._path.is_file() and self._path.stat().st_size == _VALUE_BYTES * row_count * len(self.columns):
                    return
                try:
                    with temporary_path.open("wb") as file:
                        for _, values in iter_features(self.plan, decode_events(self.read_event_log())):
                            file.write(values[:row_count].data)
                    temporary_path.replace(self._path)
                finally:
                    temporary_path.unlink(missing_ok=True)
        except OSError as error:
            raise DataError(f"Cannot cache the history features of {self._table.info.name}: {error}") from None

    def iter_columns(self, row_indices: Array, columns: Sequence[Column]) -> Iterator[tuple[Column, Array]]:
        """Yield each of `columns` with its float64 values at `row_indices`. Only one is mapped at a time."""
        self.compute_missing_features()
        row_count = self._table.info.row_count
        for column in columns:
            values = np.memmap(self._path, np.float32, "r", _VALUE_BYTES * row_count * column.storage_index, row_count)
            yield column, np.asarray(values[row_indices], np.float64)
