"""Resolves the column names in a dataset's options against the source's header."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.datasets.registry import NO_COLUMN, DatasetSpec
from harness.datasets.table import ColumnRole
from harness.exceptions import DataError
from harness.history.plan import MAX_ENTITY_COUNT
from harness.schema.names import canonicalize_name, find_column


@dataclass(frozen=True, kw_only=True)
class NamedColumns:
    """The columns that the options name or that were detected, as the source spells them.

    `time` is empty, one column, or the year, month and optionally day and hour columns.
    """

    target: str
    time: tuple[str, ...]
    group: str | None
    drop: frozenset[str]
    keep: frozenset[str]
    entities: tuple[str, ...] = ()
    amount: str | None = None
    scores: tuple[str, ...] = ()
    segments: tuple[str, ...] = ()
    is_time_detected: bool = False
    is_group_detected: bool = False
    are_entities_detected: bool = False
    is_amount_detected: bool = False

    def get_roles(self) -> dict[str, ColumnRole]:
        """Return the roles that are filled, by option name."""
        roles = {}
        if self.time:
            roles["time"] = ColumnRole(column_names=self.time, is_detected=self.is_time_detected)
        if self.group:
            roles["group"] = ColumnRole(column_names=(self.group,), is_detected=self.is_group_detected)
        if self.entities:
            roles["entities"] = ColumnRole(column_names=self.entities, is_detected=self.are_entities_detected)
        if self.amount:
            roles["amount"] = ColumnRole(column_names=(self.amount,), is_detected=self.is_amount_detected)
        if self.segments:
            roles["segments"] = ColumnRole(column_names=self.segments)
        return roles


def resolve_named_columns(dataset: DatasetSpec, column_names: Sequence[str]) -> NamedColumns:
    """Look up every column that `dataset` names, and reject contradictory options."""

    def find_columns(names: Sequence[str], role: str) -> tuple[str, ...]:
        # Providers' copies differ, so a built-in dataset need not have every column that it names.
        required_names = [name for name in names if dataset.origin == "user" or name in column_names]
        return tuple(find_column(name, column_names, role) for name in required_names)

    def find_required_columns(names: Sequence[str], role: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(find_column(name, column_names, role) for name in names))

    has_amount = dataset.amount not in (None, NO_COLUMN)
    group_names = [dataset.group] if dataset.group and dataset.group != NO_COLUMN else []
    named = NamedColumns(
        target=find_column(dataset.target, column_names, "target"),
        time=find_columns(_split_time_option(dataset.time, column_names), "time column"),
        group=next(iter(find_columns(group_names, "group column")), None),
        drop=frozenset(find_columns(dataset.drop, "column to drop")),
        keep=frozenset(find_columns(dataset.keep, "column to keep")),
        entities=find_required_columns(dataset.named_entities, "entity column"),
        amount=find_column(dataset.amount or "", column_names, "amount column") if has_amount else None,
        scores=find_required_columns(dataset.score_columns, "score column"),
        segments=find_required_columns(dataset.segments, "segment column"),
    )
    input_names = {*named.time, named.group, *named.keep, *named.entities, named.amount}
    if named.target in {*input_names, *named.drop, *named.scores, *named.segments}:
        raise DataError(f"Column {named.target!r} is the target, so no other option can name it.")
    if named.drop & named.keep:
        raise DataError(f"Column {min(named.drop & named.keep)!r} is named both to drop and to keep.")
    if conflicts := set(named.scores) & {*named.keep, *named.entities, *named.time}:
        raise DataError(
            f"Column {min(conflicts)!r} is in --fraud-score-columns, so it is never a feature: "
            "--fraud-keep, --fraud-entities and --fraud-time cannot name it."
        )
    if len(named.entities) > MAX_ENTITY_COUNT:
        raise DataError(f"--fraud-entities takes at most {MAX_ENTITY_COUNT} columns, not {len(named.entities)}.")
    return named


def _split_time_option(value: str | None, column_names: Sequence[str]) -> list[str]:
    if not value:
        return []
    if canonicalize_name(value) in map(canonicalize_name, column_names):
        return [value]
    return [name.strip() for name in value.split(",")]
