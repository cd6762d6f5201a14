"""Detects the columns of a user's table that its options leave open: time, group, amount and entities."""

from collections.abc import Iterator, Set
from dataclasses import replace

import numpy as np

from harness.datasets.column_types import TypedTable
from harness.datasets.entities import detect_entity_column, remove_placeholder_keys
from harness.datasets.event_time import EventTimes, holds_unix_times
from harness.datasets.leakage import LeakageDetector, names_outcome
from harness.datasets.registry import DatasetSpec
from harness.datasets.roles import NamedColumns
from harness.datasets.row_sample import sample_rows
from harness.datasets.time_detection import detect_time_columns
from harness.exceptions import ConfigError
from harness.history.detection import CandidateColumn, detect_amount, detect_entities
from harness.utils.typing import Array

# Entities recur in consecutive rows, so these bound a range of rows and not a random sample.
_MAX_ROW_COUNT = 500_000
_MIN_ROW_COUNT = 10_000
_MAX_CELL_COUNT = 10_000_000


def detect_split_roles(table: TypedTable, labels: Array, dataset: DatasetSpec, named: NamedColumns) -> NamedColumns:
    """Return `named` with the event time, or failing that the entity, filled in."""
    detects_time = not named.time and dataset.split != "random"
    detects_group = dataset.group is None and not dataset.requires_time_split
    if not detects_time and not detects_group:
        return named
    sample = sample_rows(table)
    if detects_time:
        time_columns = detect_time_columns(table, sample, named.drop | set(named.scores))
        if time_columns:
            return replace(named, time=time_columns, is_time_detected=True)
        if dataset.requires_time_split:
            raise ConfigError(
                f"To split {dataset.name} by time, as --fraud-split=time, --fraud-gap, --fraud-test-period, "
                "--fraud-windows and --fraud-entities do, name its time column with --fraud-time."
            )
    group = detect_entity_column(sample, labels, {*named.time, *named.scores}) if detects_group else None
    if group is None:
        return named
    table.group_keys = remove_placeholder_keys(table.read_column(group))
    return replace(named, group=group, is_group_detected=True)


def detect_history_roles(
    table: TypedTable,
    dataset: DatasetSpec,
    named: NamedColumns,
    *,
    ignored_names: Set[str],
    times: EventTimes | None,
    detector: LeakageDetector,
) -> NamedColumns:
    """Return `named` with the amount and, for a split by `times`, the entities filled in.

    Only the latest of the rows that `detector` examines are read, so test rows of a split by time play no part.
    """
    row_indices = np.arange(table.row_count) if detector.row_indices is None else detector.row_indices
    if not len(row_indices):
        return named
    row_count = np.clip(_MAX_CELL_COUNT // max(len(table.columns), 1), _MIN_ROW_COUNT, _MAX_ROW_COUNT)
    if times is not None and len(row_indices) > row_count:
        row_indices = row_indices[np.argsort(times.values[row_indices], kind="stable")]
    row_indices = np.sort(row_indices[-row_count:])
    # The earlier rows of a named group must stay unknown to the models, and history would reveal their labels.
    ignored_names = {*ignored_names, *named.time, *named.scores, *table.texts, named.group or named.target}
    if dataset.amount is None:
        amount = detect_amount(_iter_candidates(table, row_indices, ignored_names | set(named.entities)))
        named = replace(named, amount=amount, is_amount_detected=amount is not None)
    if dataset.entities or times is None:
        return named
    ignored_names |= {named.amount or named.target, *filter(names_outcome, table.columns)}
    entities = tuple(
        name
        for name in detect_entities(_iter_candidates(table, row_indices, ignored_names))
        if detector.check_presence(table.columns[name], table.read_column(name)) is None
    )
    return replace(named, entities=entities, are_entities_detected=bool(entities))


def _iter_candidates(table: TypedTable, row_indices: Array, ignored_names: Set[str]) -> Iterator[CandidateColumn]:
    columns = [
        column
        for name, column in table.columns.items()
        if name not in ignored_names and table.parsers[name].format != "clock" and column.kind != "date"
    ]
    for column, values in table.reader.iter_columns(row_indices, columns):
        is_numeric, finite_values = column.kind == "number", values[np.isfinite(values)]
        if len(finite_values) and not (is_numeric and holds_unix_times(column.name, finite_values)):
            yield CandidateColumn(name=column.name, is_numeric=is_numeric, values=values)
