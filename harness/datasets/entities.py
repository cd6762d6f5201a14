"""Finds the column whose values are recurring entities, such as customers.

The evidence comes from pairs of rows that share a value: how much more often than chance they also agree on the label
and on other columns.
"""

from collections.abc import Set
from dataclasses import dataclass

import numpy as np

from harness.datasets.groups import MAX_GROUP_FRACTION
from harness.datasets.identifiers import ROW_NUMBER_REASON, has_id_suffix, names_entity
from harness.datasets.leakage import names_outcome
from harness.datasets.row_sample import RowSample
from harness.schema.names import split_words
from harness.schema.vocabulary import CATEGORY_WORDS, MEASURE_WORDS
from harness.utils.typing import Array

_MIN_ENTITY_COUNT = 20
_MIN_ENTITY_COUNT_FOR_ONE_SIGN = 50
_MIN_ENTITY_COUNT_FOR_WEAK_SIGN = 200
_MIN_REPEATED_FRACTION = 0.05
_MAX_PLACEHOLDER_FRACTION = 0.5
_MAX_PAIRS_PER_VALUE = 5
_MAX_COMPARED_PAIRS = 1000
_MAX_EXAMINED_COLUMNS = 20
_MIN_CONSTANT_AGREEMENT = 0.9
_MAX_CHANCE_AGREEMENT = 0.9
_MIN_ATTRIBUTE_COUNT = 2
_WEAK_LABEL_CORRELATION = 0.1
_MODERATE_LABEL_CORRELATION = 0.2
_STRONG_LABEL_CORRELATION = 0.5
_CORRELATION_MARGIN = 0.1
_MIN_Z_SCORE = 4
_MIN_MINORITY_PAIRS = 5


@dataclass(frozen=True, kw_only=True, eq=False)
class _Recurrence:
    """Arrays of shape (2, pair_count) with indices into a sample.

    The rows of `equal_pairs` share a value. Those of `adjacent_pairs` hold consecutive numbers: a measurement makes
    them as alike as equal ones, and a key does not.
    """

    equal_pairs: Array
    adjacent_pairs: Array
    distinct_count: int


@dataclass(frozen=True, kw_only=True)
class _Evidence:
    """`is_key` says that the name or the values suggest an identifier, and `is_code` that it is no measurement."""

    name: str
    distinct_count: int
    is_key: bool
    is_code: bool
    label_correlation: float
    has_constant_label: bool


def detect_entity_column(sample: RowSample, labels: Array, ignored_names: Set[str]) -> str | None:
    """Return the column whose recurring values would let a model recognize test rows, or None."""
    sample_labels = labels[sample.row_indices]
    candidates = []
    for name, column in sample.columns.items():
        # An outcome code also has one label per value, and must reach the leakage checks.
        if column.kind == "date" or name in ignored_names or names_outcome(name):
            continue
        recurrence = _find_recurrence(name, sample)
        if recurrence is not None:
            candidates.append(_collect_evidence(name, sample, sample_labels, recurrence))
    candidates.sort(key=lambda evidence: (evidence.label_correlation, evidence.is_key, evidence.is_code), reverse=True)
    entities = [evidence for evidence in candidates[:_MAX_EXAMINED_COLUMNS] if _is_entity(evidence, sample)]
    if not entities:
        return None
    finalists = [
        evidence
        for evidence in entities
        if evidence.label_correlation >= entities[0].label_correlation - _CORRELATION_MARGIN
    ]
    # Of a customer and its cards, the customer has fewer values and keeps both on one side.
    return min(finalists, key=lambda item: (not item.is_key, not item.is_code, item.distinct_count)).name


def remove_placeholder_keys(keys: Array) -> Array:
    """Return `keys` with NaN for a value too frequent to be one entity, such as the id of all guests."""
    values, counts = np.unique(keys, return_counts=True)
    return np.where(np.isin(keys, values[counts > MAX_GROUP_FRACTION * len(keys)]), np.nan, keys)


def count_constant_attributes(name: str, sample: RowSample) -> int:
    """Return the number of other columns that are constant within each value of the column `name`."""
    recurrence = _find_recurrence(name, sample)
    if recurrence is None:
        return 0
    equal_pairs, adjacent_pairs = _thin_pairs(recurrence.equal_pairs), _thin_pairs(recurrence.adjacent_pairs)
    random_pairs = np.stack([equal_pairs[0], np.random.RandomState(0).permutation(equal_pairs[1])])
    attribute_count = 0
    for other_name, values in sample.values.items():
        if other_name != name and _compare_pairs(values, equal_pairs).mean() >= _MIN_CONSTANT_AGREEMENT:
            chance = max(_compare_pairs(values, pairs).mean() for pairs in (random_pairs, adjacent_pairs) if pairs.size)
            agreement = _compare_pairs(values, equal_pairs).mean()
            if chance <= _MAX_CHANCE_AGREEMENT and agreement - chance >= _MIN_CONSTANT_AGREEMENT * (1 - chance):
                attribute_count += 1
    return attribute_count


def _find_recurrence(name: str, sample: RowSample) -> _Recurrence | None:
    """Return the pairs of a column in which many values recur, or None."""
    values = sample.values[name]
    sorted_values = np.sort(values)[: np.count_nonzero(~np.isnan(values))]
    is_repeat = sorted_values[1:] == sorted_values[:-1]
    run_starts = np.flatnonzero(np.append(True, ~is_repeat))
    run_lengths = np.diff(run_starts, append=len(sorted_values))
    if np.count_nonzero(run_lengths > 1) < _MIN_ENTITY_COUNT:
        return None
    # A number that is mostly one value is a sparse measurement. In a key, that value stands for guests.
    may_be_key = sample.columns[name].kind == "category" or names_entity(name)
    if run_lengths.max() > _MAX_PLACEHOLDER_FRACTION * len(values) and not may_be_key:
        return None
    # Both rows of a pair must be sampled, so repeats are rarer in a sample than in the table.
    if np.count_nonzero(is_repeat) < _MIN_REPEATED_FRACTION * sample.fraction * len(values):
        return None
    # Shuffling first keeps neighbours in the file, which share a time or a sort key, from being paired.
    shuffled = sample.shuffled_indices
    order = shuffled[np.argsort(values[shuffled], kind="stable")]
    offsets = np.arange(len(is_repeat)) - np.repeat(run_starts, run_lengths)[:-1]
    equal_starts = np.flatnonzero(is_repeat & (offsets < _MAX_PAIRS_PER_VALUE))
    equal_pairs = _remove_duplicate_rows(np.stack([order[equal_starts], order[equal_starts + 1]]), sample)
    if equal_pairs.shape[1] < _MIN_ENTITY_COUNT:
        return None
    adjacent_starts = run_starts[1:] - 1 if sample.columns[name].kind == "number" else run_starts[:0]
    return _Recurrence(
        equal_pairs=equal_pairs,
        adjacent_pairs=np.stack([order[adjacent_starts], order[adjacent_starts + 1]]),
        distinct_count=len(run_starts),
    )


def _remove_duplicate_rows(pairs: Array, sample: RowSample) -> Array:
    """Drop the pairs of identical rows. They agree on everything, and stay together in any case."""
    return pairs[:, sample.row_hashes[pairs[0]] != sample.row_hashes[pairs[1]]]


def _thin_pairs(pairs: Array) -> Array:
    return pairs[:, :: 1 + pairs.shape[1] // _MAX_COMPARED_PAIRS]


def _compare_pairs(values: Array, pairs: Array) -> Array:
    first, second = values[pairs]
    return (first == second) | (np.isnan(first) & np.isnan(second))


def _correlate_labels(labels: Array, pairs: Array) -> float:
    """Return the intraclass correlation of the labels of `pairs`."""
    first, second = labels[pairs]
    rate = (first.sum() + second.sum()) / max(pairs.size, 1)
    return float(1 - np.mean(first != second) / (2 * rate * (1 - rate))) if 0 < rate < 1 else 0.0


def _collect_evidence(name: str, sample: RowSample, labels: Array, recurrence: _Recurrence) -> _Evidence:
    pairs, column, values = recurrence.equal_pairs, sample.columns[name], sample.values[name]
    equal_correlation = _correlate_labels(labels, pairs)
    adjacent_correlation = max(0.0, _correlate_labels(labels, recurrence.adjacent_pairs))
    correlation = equal_correlation - adjacent_correlation
    minority_pair_count = np.bincount(labels[pairs].sum(axis=0), minlength=3)[[0, 2]].min()
    if correlation * np.sqrt(pairs.shape[1]) < _MIN_Z_SCORE or minority_pair_count < _MIN_MINORITY_PAIRS:
        correlation = 0.0
    is_code = column.kind == "category" or (
        MEASURE_WORDS.isdisjoint(split_words(name)) and not np.any(np.floor(values) < values)
    )
    # A number named `vendor` whose order predicts the label is a vendor's score.
    is_key = names_entity(name) and (has_id_suffix(name) or adjacent_correlation < _STRONG_LABEL_CORRELATION)
    # A row number repeats where two files were concatenated.
    is_identifier = sample.identifier_reasons[name] not in (None, ROW_NUMBER_REASON)
    return _Evidence(
        name=name,
        distinct_count=recurrence.distinct_count,
        is_key=is_code and (is_key or is_identifier),
        is_code=is_code,
        label_correlation=correlation,
        has_constant_label=equal_correlation >= _MIN_CONSTANT_AGREEMENT,
    )


def _is_entity(evidence: _Evidence, sample: RowSample) -> bool:
    """Accept one strong sign in a column of many values, or label agreement together with a second sign."""
    correlation = evidence.label_correlation
    has_many_values = evidence.distinct_count >= _MIN_ENTITY_COUNT_FOR_ONE_SIGN
    if evidence.is_key:
        return has_many_values or correlation >= _STRONG_LABEL_CORRELATION
    if not evidence.is_code:
        # An entity's income stands in for a key that the table lacks.
        return correlation >= _MIN_CONSTANT_AGREEMENT and count_constant_attributes(evidence.name, sample) > 0
    if not has_many_values:
        return correlation >= _STRONG_LABEL_CORRELATION and count_constant_attributes(evidence.name, sample) > 0
    if not CATEGORY_WORDS.isdisjoint(split_words(evidence.name)):
        return correlation >= _MIN_CONSTANT_AGREEMENT and count_constant_attributes(evidence.name, sample) > 0
    if correlation >= _STRONG_LABEL_CORRELATION:
        return True
    if correlation >= _MODERATE_LABEL_CORRELATION and evidence.distinct_count >= _MIN_ENTITY_COUNT_FOR_WEAK_SIGN:
        return True
    if correlation >= _WEAK_LABEL_CORRELATION or evidence.has_constant_label:
        return count_constant_attributes(evidence.name, sample) > 0
    # The columns of a joined lookup table, such as a state's population and tax rate, are constant together too.
    if evidence.distinct_count < _MIN_ENTITY_COUNT_FOR_WEAK_SIGN:
        return False
    return count_constant_attributes(evidence.name, sample) >= _MIN_ATTRIBUTE_COUNT
