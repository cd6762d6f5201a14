"""Selects the features of a table, and checks a user's for identifiers, duplicates and leakage."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import xxhash

from harness.datasets.column_types import TypedTable
from harness.datasets.columns import Column
from harness.datasets.event_time import EventTimes
from harness.datasets.groups import RowGrouper
from harness.datasets.identifiers import count_distinct, describe_identifier, has_repeated_values
from harness.datasets.leakage import Leak, LeakageDetector, names_outcome
from harness.datasets.pair_leakage import find_pair_leaks
from harness.datasets.roles import NamedColumns
from harness.exceptions import DataError
from harness.schema.names import split_words
from harness.schema.numeric_dates import is_unix_time
from harness.schema.vocabulary import INVESTIGATOR_WORDS
from harness.utils.typing import Array

_MAX_TEXT_COLUMN_COUNT = 8
_MAX_IDENTICAL_FRACTION = 0.05
_MIN_KEY_COUNT = 1000
_MAX_KEY_MAGNITUDE_AUC = 0.56


@dataclass(kw_only=True)
class FeatureSelection:
    """The features in order, the reason for each excluded column, and what the checks found.

    Attributes
    ----------
    text_names : list of str
        The columns that are offered as free text.
    key_names : list of str
        The features that are mere keys of entities, and that their history replaces.
    value_hashes : dict of str to str
        The hash of each feature whose values differ from its stored cells.
    groups : array or None
        Codes of the rows that must stay together.
    """

    features: list[Column] = field(default_factory=list)
    excluded_columns: dict[str, str]
    text_names: list[str] = field(default_factory=list)
    key_names: list[str] = field(default_factory=list)
    value_hashes: dict[str, str] = field(default_factory=dict)
    date_columns: list[str] = field(default_factory=list)
    repeating_identifiers: list[str] = field(default_factory=list)
    leaks: list[Leak] = field(default_factory=list)
    groups: Array | None = None

    def add_feature(self, table: TypedTable, column: Column, values: Array | None) -> None:
        """Append a feature. `values` may be None for a plain numeric column."""
        self.features.append(column)
        if values is not None and (column.storage_index in table.reader.lookups or column.numeric_date_format):
            self.value_hashes[column.name] = xxhash.xxh3_128_hexdigest(values.data)
        if column.kind == "date":
            self.date_columns.append(column.name)


def select_study_features(table: TypedTable, excluded_columns: Mapping[str, str]) -> FeatureSelection:
    """Take every column of a built-in dataset but the excluded ones."""
    selection = FeatureSelection(excluded_columns=dict(excluded_columns))
    columns = [column for name, column in table.columns.items() if name not in excluded_columns]
    text_values = table.reader.iter_columns(None, [c for c in columns if c.storage_index in table.reader.lookups])
    for column in columns:
        is_text = column.storage_index in table.reader.lookups
        selection.add_feature(table, column, next(text_values)[1] if is_text else None)
    return selection


def select_user_features(
    table: TypedTable,
    excluded_columns: Mapping[str, str],
    named: NamedColumns,
    detector: LeakageDetector,
    times: EventTimes | None,
) -> FeatureSelection:
    """Take the columns of a user's table that describe its rows. Raise DataError if one leaks the label.

    `times` are the event times, if the table is split by them.
    """
    selection = FeatureSelection(excluded_columns=dict(excluded_columns))
    grouper = RowGrouper(table.row_count)
    has_variation = False
    # Test rows have later times than any training row, so a label that follows the time cannot be memorized.
    unchecked_names = named.keep if times is None else named.keep.union(named.time)
    # Data fingerprints depend on this order.
    names = sorted((name for name in table.columns if name not in excluded_columns), key=lambda n: n != named.group)
    for column, values in table.reader.iter_columns(None, [table.columns[name] for name in names]):
        reason = _describe_exclusion(column, values, named)
        if reason:
            selection.excluded_columns[column.name] = reason
            if column.name != named.group and has_repeated_values(values):
                selection.repeating_identifiers.append(column.name)
            continue
        selection.add_feature(table, column, values)
        grouper.add_feature(values)
        has_variation = has_variation or not np.array_equal(values[1:], values[:-1], equal_nan=True)
        if column.kind == "number" and is_unix_time(column.name, values):
            selection.date_columns.append(column.name)
        leak = None if column.name in unchecked_names else detector.check_column(column, values)
        if leak:
            selection.leaks.append(leak)

    _select_text_columns(table, selection, [name for name in names if name in table.texts], named, detector)
    _check_entity_columns(table, selection, named, detector)

    exempt_names = named.keep | {leak.column_names[0] for leak in selection.leaks if leak.is_certain}
    names = [c.name for c in selection.features if c.kind != "category" and c.name not in exempt_names]
    selection.leaks += find_pair_leaks(table, detector, names, set(selection.date_columns), times)
    _check_leaks(selection)
    if selection.features and not (has_variation or selection.text_names or named.entities):
        raise DataError(
            f"Every feature is constant ({', '.join(repr(column.name) for column in selection.features[:20])}), "
            f"so no model can tell the rows apart.{_format_exclusions(selection)}"
        )
    # Data fingerprints cover the groups, so text and keys count only where the features cannot tell the rows apart.
    if selection.text_names and grouper.count_largest_group() > _MAX_IDENTICAL_FRACTION * table.row_count:
        for name in selection.text_names:
            grouper.add_feature(table.read_column(name))
    if named.entities and not has_variation:
        for name in (*named.time, *named.entities):
            grouper.add_feature(table.read_column(name))
    selection.groups = grouper.compute_codes(table.group_keys, limit_chains=named.is_group_detected)
    return selection


def _check_entity_columns(
    table: TypedTable, selection: FeatureSelection, named: NamedColumns, detector: LeakageDetector
) -> None:
    """Add to `selection` the leaks of the entities that are no features, and the keys among those that are."""
    columns = [table.columns[name] for name in named.entities if name not in named.keep]
    for column, values in table.reader.iter_columns(None, columns):
        if column not in selection.features:
            selection.leaks.extend(filter(None, [detector.check_presence(column, values)]))
            continue
        # A model learns which keys were fraudulent in its training period, and that is out of date at test time.
        has_many_values = count_distinct(detector.select_rows(np.nan_to_num(values))) >= _MIN_KEY_COUNT
        if has_many_values and (
            column.kind == "category" or detector.compute_magnitude_auc(values) < _MAX_KEY_MAGNITUDE_AUC
        ):
            selection.key_names.append(column.name)


def _select_text_columns(
    table: TypedTable, selection: FeatureSelection, names: list[str], named: NamedColumns, detector: LeakageDetector
) -> None:
    """Add to `selection` those of the free-text columns `names` that are known before the label is."""
    for name in names:
        reason = None
        if name not in named.keep and _names_outcome_text(name):
            reason = "free text that is named like an outcome"
        elif name not in named.keep and detector.check_presence(table.columns[name], table.read_column(name)):
            reason = "free text whose presence gives the label away"
        elif len(selection.text_names) == _MAX_TEXT_COLUMN_COUNT:
            reason = f"free text beyond the limit of {_MAX_TEXT_COLUMN_COUNT} columns"
        if reason is None:
            selection.text_names.append(name)
            selection.excluded_columns.pop(name, None)
        elif name in selection.excluded_columns:
            selection.excluded_columns[name] = reason


def _names_outcome_text(name: str) -> bool:
    """Return True for `resolution` and `analyst_notes`, and False for a customer's `review_text`."""
    words = split_words(name)
    if not INVESTIGATOR_WORDS.isdisjoint(words):
        return True
    is_customer_review = "review" in words and {"note", "notes"}.isdisjoint(words)
    return names_outcome(" ".join(word for word in words if word != "review") if is_customer_review else name)


def describe_suspicion(leak: Leak) -> str:
    """Return the report's sentence on a leak that is not certain."""
    if len(leak.column_names) == 1:
        return f"{leak.column_names[0]!r} {leak.evidence}. Check that it is known before the fraud is."
    return f"{_format_names(leak)}: {leak.evidence}. Check that both are known before the fraud is."


def _describe_exclusion(column: Column, values: Array, named: NamedColumns) -> str | None:
    if column.name in named.keep:
        return None
    if column.name == named.group:
        return "the group column"
    if np.isnan(values).all():
        return "empty"
    return None if column.name in named.time else describe_identifier(column, values)


def _format_names(leak: Leak) -> str:
    return " and ".join(map(repr, leak.column_names))


def _format_exclusions(selection: FeatureSelection) -> str:
    names = ", ".join(map(repr, selection.excluded_columns))
    return f"\nAlready left out: {names}." if names else ""


def _check_leaks(selection: FeatureSelection) -> None:
    leaks = [leak for leak in selection.leaks if leak.is_certain]
    if not leaks:
        return
    # Of a pair, one column is enough to drop: the one that is named like an outcome, or else the later one.
    names = dict.fromkeys(max(reversed(leak.column_names), key=names_outcome) for leak in leaks)
    option_value = shlex.quote(",".join(name.replace(",", "\\,") for name in names))
    has_pair = any(len(leak.column_names) > 1 for leak in leaks)
    raise DataError(
        "These columns give the label away, so every model would look better than it is:"
        + "".join(f"\n  {_format_names(leak)}: {leak.evidence}" for leak in leaks)
        + _format_exclusions(selection)
        + ("\nOf two columns that leak together, only the one that is recorded later has to go." if has_pair else "")
        + f"\nIf they are filled in after the fraud is known, add:\n  --fraud-drop={option_value}\n"
        "If they really are known in time, add the same with --fraud-keep in place of --fraud-drop."
    )
