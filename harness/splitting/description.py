"""Chooses a dataset's splitter, and describes its decisions for the report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from harness.datasets.durations import parse_duration
from harness.datasets.registry import NO_COLUMN, DatasetSpec
from harness.datasets.table import Table
from harness.datasets.timeline import compute_default_gap, convert_test_period, count_test_rows
from harness.exceptions import ConfigError, UnavailableError
from harness.splitting.protocol import MIN_TEST_FRAUDS, EvaluationProtocol, Holdout, ProtocolInfo
from harness.splitting.temporal import TemporalSplitter

UNLABELED_CAUSE = "no label"
UNDATED_CAUSE = "no time"
GAP_CAUSE = "inside the gap"
GROUP_CAUSE = "group shared with a test row"
DUPLICATE_CAUSE = "identical to a test row"

TIME_SPLIT_ALTERNATIVES = (
    "Supply more rows, test on more of them (--fraud-test-rows, --fraud-test-period or --fraud-windows), "
    "or accept the optimistic scores of --fraud-split=random."
)


def describe_options(dataset: DatasetSpec, protocol: EvaluationProtocol) -> ProtocolInfo:
    """Return the protocol as far as the options determine it."""
    is_temporal = dataset.requires_time_split
    return ProtocolInfo(
        seeds=protocol.seeds,
        split="time" if is_temporal else "random",
        max_test_rows=protocol.max_test_rows,
        gap=_normalize_gap(dataset.gap) if is_temporal else None,
        time_column=dataset.time if is_temporal else None,
        group_column=None if dataset.group == NO_COLUMN else dataset.group,
        test_period=dataset.test_period,
        window_count=dataset.window_count,
        entity_columns=dataset.named_entities,
        amount_column=None if dataset.amount == NO_COLUMN else dataset.amount,
        decision=dataset.decision,
    )


def resolve_protocol(table: Table, dataset: DatasetSpec, protocol: EvaluationProtocol) -> ProtocolInfo:
    """Return the protocol with the table's detected columns and its default gap filled in."""
    info = describe_options(dataset, protocol)
    time_role, group_role = table.roles.get("time"), table.roles.get("group")
    entity_role, amount_role = table.roles.get("entities"), table.roles.get("amount")
    info = replace(
        info,
        entity_columns=entity_role.column_names if entity_role else (),
        amount_column=amount_role.option_value if amount_role else None,
        group_column=group_role.option_value if group_role else None,
        detected=tuple(name for name, role in table.roles.items() if role.is_detected),
        discarded_rows={UNLABELED_CAUSE: table.unlabeled_row_count} if table.unlabeled_row_count else {},
    )
    if time_role and (time_role.is_detected or info.split == "time"):
        info = replace(info, split="time", time_column=time_role.option_value)
        if dataset.origin == "user" and dataset.gap is None and table.times is not None and table.time_scale:
            gap = _normalize_gap(compute_default_gap(table.times, table.time_scale))
            info = replace(info, gap=gap, detected=(*info.detected, "gap") if gap else info.detected)
    if dataset.origin == "user":
        info = replace(info, notes=tuple(_iter_decision_notes(table, dataset, info)))
    return info


def create_temporal_splitter(table: Table, dataset: DatasetSpec, info: ProtocolInfo) -> TemporalSplitter:
    """Return the splitter for a protocol whose split is by time."""
    if table.times is None or table.time_scale is None:
        raise UnavailableError(f"{dataset.name} has no time column, so it cannot be split by time.")
    is_dated = np.isfinite(table.times)
    dated_row_count = int(np.count_nonzero(is_dated))
    if info.window_count > dated_row_count:
        raise ConfigError(
            f"--fraud-windows={info.window_count} exceeds the {dated_row_count:,} rows of {dataset.name}."
        )
    return TemporalSplitter(
        times=np.where(is_dated, table.times, np.nan),
        groups=table.groups,
        gap=table.time_scale.convert_duration(info.gap or "0", "gap"),
        test_row_count=count_test_rows(dated_row_count, info.max_test_rows, info.window_count),
        test_period=convert_test_period(dataset, table.time_scale),
        window_count=info.window_count,
    )


def add_temporal_details(
    info: ProtocolInfo, table: Table, splitter: TemporalSplitter, holdouts: Sequence[Holdout]
) -> ProtocolInfo:
    """Return `info` with the rows that a split by time discards, and a note if its test rows hold few frauds."""
    is_unused = np.ones(len(splitter.times), dtype=bool)
    for holdout in holdouts:
        is_unused[holdout.train_pool_indices] = is_unused[holdout.evaluation_indices] = False
    unused_times = splitter.times[is_unused]
    gap_start = splitter.window_starts[-1] - splitter.gap
    masks = {
        UNDATED_CAUSE: np.isnan(unused_times),
        GAP_CAUSE: unused_times >= gap_start,
        GROUP_CAUSE if info.group_column else DUPLICATE_CAUSE: unused_times < gap_start,
    }
    discarded_rows = {**info.discarded_rows, **{cause: int(mask.sum()) for cause, mask in masks.items() if mask.any()}}
    notes = list(info.notes)
    fraud_count = sum(int(table.labels[holdout.evaluation_indices].sum()) for holdout in holdouts)
    if fraud_count < MIN_TEST_FRAUDS:
        notes.append(
            f"The latest rows hold {fraud_count} frauds, and judging a method takes {MIN_TEST_FRAUDS}. "
            + TIME_SPLIT_ALTERNATIVES
        )
    return replace(info, discarded_rows=discarded_rows, notes=tuple(notes))


def format_discarded_rows(info: ProtocolInfo) -> str:
    """Return the discarded rows as text, such as `120 rows: inside the gap; 3 rows: no time`."""
    return "; ".join(f"{row_count:,} rows: {cause}" for cause, row_count in info.discarded_rows.items())


def _normalize_gap(gap: str | None) -> str | None:
    return gap if gap is not None and parse_duration(gap).amount else None


def _iter_decision_notes(table: Table, dataset: DatasetSpec, info: ProtocolInfo) -> Iterator[str]:
    if "time" in info.detected:
        yield (
            f"The split is by time, with {info.time_column!r} detected as the event time. "
            "Override it with --fraud-time=COLUMN or --fraud-split=random."
        )
    if "gap" in info.detected:
        yield f"Labels are assumed to arrive {info.gap} late. Override it with --fraud-gap=DURATION or --fraud-gap=0."
    elif info.split == "time" and dataset.gap is None and table.time_scale and not table.time_scale.units_per_second:
        yield f"{info.time_column!r} has no unit, so there is no gap. Set the label delay with --fraud-gap=NUMBER."
    if info.split == "random" and dataset.split is None and table.info.date_columns:
        names = ", ".join(map(repr, table.info.date_columns))
        yield f"The split is random: no date ({names}) looks like the event time. Override it with --fraud-time=COLUMN."
    if "group" in info.detected:
        yield (
            f"{info.group_column!r} is detected as a recurring entity, so each stays on one side of the split. "
            "Override it with --fraud-group=COLUMN or --fraud-group=none."
        )
    if "entities" in info.detected:
        yield (
            f"History features are computed for the detected entities {', '.join(map(repr, info.entity_columns))}. "
            "Override them with --fraud-entities=COLUMNS or --fraud-entities=none."
        )
    if "amount" in info.detected:
        yield (
            f"{info.amount_column!r} is detected as the amount. "
            "Override it with --fraud-amount=COLUMN or --fraud-amount=none."
        )
