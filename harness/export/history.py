"""An exported model's history: how rows become events, the stored events, and the features that they yield."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from harness.datasets.durations import SECONDS_PER_DAY
from harness.datasets.event_log import EventSchema
from harness.datasets.groups import MAX_EXACT_INTEGER
from harness.export.cells import CellArray, Cells
from harness.export.event_store import EventStore
from harness.export.labels import LabelParser
from harness.export.row_parser import factorize_cells, parse_numbers
from harness.history.plan import HistoryPlan
from harness.history.statistics import WindowSize
from harness.schema.parser import ColumnParser
from harness.utils.typing import Array


@dataclass(frozen=True, kw_only=True)
class ModelHistory:
    """Everything that history features are computed from."""

    plan: HistoryPlan
    schema: EventSchema
    label_parser: LabelParser
    store: EventStore

    @cached_property
    def _decoded_schema(self) -> EventSchema:
        """The schema of cells that `parse_numbers` has already converted."""
        parsers = {name: replace(parser, numeric_date_format=None) for name, parser in self.schema.parsers.items()}
        return replace(self.schema, parsers=parsers)

    def parse_events(self, cells: Cells, parsers: Mapping[str, ColumnParser], labels: Array | None = None) -> pa.Table:
        """Return the event log of raw rows. `parsers` covers the schema's columns."""
        columns = {name: self._convert_cells(parsers[name], cells[name]) for name in self.schema.column_names}
        return self._decoded_schema.parse_events(pa.record_batch(columns), labels)

    def _convert_cells(self, parser: ColumnParser, cells: CellArray) -> pa.Array:
        """Return parsed numbers, or text for categories and for the keys that float64 would round."""
        if parser.kind != "category":
            values = parse_numbers(parser, cells)
            if parser.name not in self.schema.entity_columns or not (np.abs(values) >= MAX_EXACT_INTEGER).any():
                return pa.array(values)
        codes, texts = factorize_cells(cells)
        return pa.array(texts, pa.large_string()).take(pa.array(codes, mask=codes < 0))

    def describe_staleness(self, times: Array) -> list[str]:
        """Return a sentence on each way in which rows at `times` have less history than the test rows had."""
        store, tolerance = self.store, self.plan.windows[WindowSize.SHORT]
        warnings = []
        times = times[np.isfinite(times)]
        later_times = times[times > store.last_time]
        if len(later_times) and later_times.min() - store.last_time > tolerance:
            duration = self._format_duration(later_times.min() - store.last_time)
            warnings.append(f"The history is stale: its last event is {duration} before the first new row.")
        label_lags = times - self.plan.gap - store.last_label_time
        stale_count = np.count_nonzero(label_lags > tolerance)
        if stale_count:
            warnings.append(
                f"The history's labels are stale for {stale_count:,} row(s): they end up to "
                f"{self._format_duration(label_lags.max())} earlier than the label delay allows."
            )
        return warnings

    def _format_duration(self, duration: float) -> str:
        if self.schema.units_per_second is None:
            return f"{duration:,.6g} time units"
        return f"{duration / SECONDS_PER_DAY:,.4g} days"
