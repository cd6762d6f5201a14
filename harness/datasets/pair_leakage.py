"""Finds two columns whose difference or ratio leaks the label.

There are too many pairs to test each in full. The most correlated ones are screened on a few hundred rows, since two
columns that are weak alone and decisive together must be correlated within a class. The best of those are tested.
"""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from typing import Literal

import numpy as np

from harness.datasets.column_types import TypedTable
from harness.datasets.durations import SECONDS_PER_DAY
from harness.datasets.event_time import EventTimes
from harness.datasets.leakage import (
    SUSPICIOUS_AUC,
    Leak,
    LeakageDetector,
    Marker,
    bin_values,
    compute_order_auc,
    compute_rate_auc,
    names_outcome,
)
from harness.utils.typing import Array

type _Operation = Literal["difference", "ratio", "duration"]

# Two legitimate features can combine to a higher AUC than one has, so only near-perfect separation is a leak.
_LEAK_AUC = 0.999
_LEAK_RANGE_AUC = 0.985
_LEAK_AUC_AFTER_EVENT = 0.95
_SUSPICIOUS_AUC = 0.95
_MIN_AUC_GAIN = 0.1
_MIN_ROWS_PER_CLASS = 20
_SCREENED_ROWS_PER_CLASS = 256
_TESTED_ROWS_PER_CLASS = 2000
_MAX_SCREENED_PAIRS = 400
_MAX_TESTED_PAIRS = 8
_MIN_SCREENING_GAIN = 0.04
_CORRELATION_BATCH_SIZE = 512
_MIN_DISTINCT_VALUES = 3
_DIFFERENCE_DECIMALS = 6
_LOG_RATIO_DECIMALS = 3
_MIN_LATER_FRACTION = 0.2
_MAX_REPEATED_FRACTION = 0.5
_MIN_SAMPLE_RECALL = 0.15
_MAX_SAMPLE_FPR_TO_RECALL = 0.05


@dataclass(frozen=True)
class _Pair:
    first: str
    second: str
    operation: _Operation


def find_pair_leaks(
    table: TypedTable, detector: LeakageDetector, names: Sequence[str], date_names: Set[str], times: EventTimes | None
) -> list[Leak]:
    """Return the evidence against pairs of the numeric and date columns `names`.

    `date_names` are those that hold points in time. `times` are the event times, if the table is split by them.
    """
    class_indices = list(map(detector.select_independent_rows, (detector.legitimate_indices, detector.fraud_indices)))
    if len(names) < 2 or min(map(len, class_indices)) < _MIN_ROWS_PER_CLASS:
        return []
    rows = _draw_rows(detector, class_indices, _SCREENED_ROWS_PER_CLASS)
    columns = table.reader.iter_columns(rows.table_indices, [table.columns[name] for name in names])
    values = {column.name: array for column, array in columns if len(np.unique(array)) >= _MIN_DISTINCT_VALUES}
    pairs = []
    for first, second in _select_correlated_pairs({n: v for n, v in values.items() if n in date_names}, rows.labels):
        pairs.append(_Pair(first, second, "duration"))
    for first, second in _select_correlated_pairs(
        {n: v for n, v in values.items() if n not in date_names}, rows.labels
    ):
        pairs += [_Pair(first, second, "difference"), _Pair(first, second, "ratio")]

    leaks: dict[tuple[str, str], Leak] = {}
    tested_rows = _draw_rows(detector, class_indices, _TESTED_ROWS_PER_CLASS)
    for pair in _screen_pairs(pairs, values, rows.labels):
        leak = _test_pair(pair, table, detector, tested_rows, times)
        earlier_leak = leaks.get((pair.first, pair.second))
        if leak and (earlier_leak is None or leak.is_certain > earlier_leak.is_certain):
            leaks[pair.first, pair.second] = leak
    return list(leaks.values())


@dataclass(frozen=True, eq=False)
class _Rows:
    table_indices: Array
    labels: Array


def _draw_rows(detector: LeakageDetector, class_indices: Sequence[Array], rows_per_class: int) -> _Rows:
    """Return rows of both classes in random order, so that sorting does not separate the classes among ties."""
    indices = np.concatenate([members[:rows_per_class] for members in class_indices])
    indices = np.random.RandomState(0).permutation(indices)
    table_indices = indices if detector.row_indices is None else detector.row_indices[indices]
    return _Rows(table_indices, detector.is_fraud[indices].astype(np.int8))


def _combine_values(operation: _Operation, first: Array, second: Array) -> Array:
    """Return the combination, rounded so that equal ones compare equal despite the columns' own rounding."""
    with np.errstate(all="ignore"):
        if operation != "ratio":
            return np.round(first - second, _DIFFERENCE_DECIMALS)
        ratio = first / second
        return np.sign(ratio) * np.exp(np.round(np.log(np.abs(ratio)), _LOG_RATIO_DECIMALS))


def _select_correlated_pairs(values: dict[str, Array], labels: Array) -> Iterator[tuple[str, str]]:
    """Yield the pairs with the highest rank correlation within either class, in bounded memory."""
    names = list(values)
    if len(names) < 2:
        return
    matrix = np.stack(list(values.values()))
    class_ranks = []
    for label in (0, 1):
        ranks = matrix[:, labels == label].argsort(axis=1).argsort(axis=1).astype(np.float32)
        ranks -= ranks.mean(axis=1, keepdims=True)
        # Tied values are ranked by row, which would correlate any two sparse columns.
        medians = np.sort(matrix[:, labels == label], axis=1)[:, [ranks.shape[1] // 2]]
        ranks[(matrix[:, labels == label] == medians) | np.isnan(matrix[:, labels == label])] = 0
        class_ranks.append(ranks / np.linalg.norm(ranks, axis=1, keepdims=True).clip(min=1))
    scored_pairs = []
    for start in range(0, len(names) - 1, _CORRELATION_BATCH_SIZE):
        legitimate, fraud = (ranks[start : start + _CORRELATION_BATCH_SIZE] @ ranks[start:].T for ranks in class_ranks)
        # Redundant features correlate equally in both classes, so a difference between the classes counts too.
        scores = np.triu(1 + np.maximum(legitimate, fraud) + np.abs(legitimate - fraud), k=1)
        best = np.argpartition(scores, -min(_MAX_SCREENED_PAIRS, scores.size), axis=None)[-_MAX_SCREENED_PAIRS:]
        for row, column in zip(*np.unravel_index(best, scores.shape), strict=True):
            if column > row:
                scored_pairs.append((-scores[row, column], start + row, start + column))
    for _, first_index, second_index in sorted(scored_pairs)[:_MAX_SCREENED_PAIRS]:
        yield names[first_index], names[second_index]


def _measure_separation(values: Array, labels: Array) -> Array:
    """Return, for each row of `values`, the fraction of neighbours in sorted order that share their label."""
    sorted_labels = labels[np.argsort(values, axis=-1)]
    changes = np.mean(sorted_labels[..., 1:] != sorted_labels[..., :-1], axis=-1)
    return 1 - changes / (2 * labels.mean() * (1 - labels.mean()))


def _screen_pairs(pairs: Sequence[_Pair], values: dict[str, Array], labels: Array) -> list[_Pair]:
    """Return the pairs that separate the classes better than either of their columns, best first."""
    if not pairs:
        return []
    names = {name for pair in pairs for name in (pair.first, pair.second)}
    separations = {name: _measure_separation(values[name], labels) for name in names}
    combined = np.stack([_combine_values(pair.operation, values[pair.first], values[pair.second]) for pair in pairs])
    baselines = np.array([max(separations[pair.first], separations[pair.second], 0) for pair in pairs])
    gains = _measure_separation(combined, labels) - baselines
    best_indices = np.argsort(-gains, kind="stable")[:_MAX_TESTED_PAIRS]
    return [pairs[index] for index in best_indices if gains[index] >= _MIN_SCREENING_GAIN]


def _test_pair(
    pair: _Pair, table: TypedTable, detector: LeakageDetector, rows: _Rows, times: EventTimes | None
) -> Leak | None:
    first, second = (table.read_column(name, rows.table_indices) for name in (pair.first, pair.second))
    combined = _combine_values(pair.operation, first, second)
    order_auc, range_auc = _compute_aucs(combined, rows.labels)
    auc = max(order_auc, range_auc)
    follows_event = names_outcome(pair.first) or names_outcome(pair.second)
    # The time from a sign-up to the event is known at the event, however telling it is.
    is_known_at_event = False
    if pair.operation == "duration" and times is not None and times.scale.units_per_second:
        # The margin allows for an event time without a time of day.
        margin = SECONDS_PER_DAY * times.scale.units_per_second
        is_later = np.fmax(first, second) >= times.values[rows.table_indices] + margin
        follows_event |= bool(is_later[rows.labels == 1].mean() >= _MIN_LATER_FRACTION)
        is_known_at_event = not follows_event

    def create_leak(evidence: str, *, is_certain: bool) -> Leak:
        return Leak(column_names=(pair.first, pair.second), evidence=evidence, auc=auc, is_certain=is_certain)

    auc_evidence = f"their {pair.operation} scores AUC {auc:.3f}"
    has_gain = auc >= _MIN_AUC_GAIN + max(*_compute_aucs(first, rows.labels), *_compute_aucs(second, rows.labels))
    is_separated = order_auc >= _LEAK_AUC or (has_gain and range_auc >= _LEAK_RANGE_AUC and order_auc < SUSPICIOUS_AUC)
    if is_separated or (follows_event and has_gain and auc >= _LEAK_AUC_AFTER_EVENT):
        return create_leak(auc_evidence, is_certain=True)
    if not is_known_at_event and _may_have_marker(combined, rows.labels):
        for marker in _find_pair_markers(pair, table, detector):
            if marker.is_leak(names_outcome=follows_event):
                is_certain = follows_event or pair.operation != "duration"
                return create_leak(f"in their {pair.operation}, {marker.describe_rows()}", is_certain=is_certain)
    return create_leak(auc_evidence, is_certain=False) if has_gain and auc >= _SUSPICIOUS_AUC else None


def _find_pair_markers(pair: _Pair, table: TypedTable, detector: LeakageDetector) -> Iterator[Marker]:
    """Yield the markers that relate the two columns, and are not merely a particular value of one or both."""
    first, second = (table.read_column(name, detector.row_indices) for name in (pair.first, pair.second))
    for marker in detector.find_markers(_combine_values(pair.operation, first, second), include_missing=False):
        top_counts = (np.unique(values[marker.is_marked], return_counts=True)[1].max() for values in (first, second))
        if max(top_counts) <= _MAX_REPEATED_FRACTION * marker.row_count:
            yield marker


def _compute_aucs(values: Array, labels: Array) -> tuple[float, float]:
    """Return the AUC of the values' order, and that of the out-of-fold fraud rate per range."""
    codes = np.unique(values, return_inverse=True)[1]
    return compute_order_auc(labels, codes), compute_rate_auc(bin_values(values, codes), labels)


def _may_have_marker(values: Array, labels: Array) -> bool:
    """Return whether one class has a frequent value that the other lacks, so that whole columns are worth reading."""
    codes = np.unique(values, return_inverse=True)[1]
    legitimate, fraud = (np.bincount(codes[labels == label], minlength=codes.max() + 1) for label in (0, 1))
    fprs, recalls = legitimate / legitimate.sum(), fraud / fraud.sum()
    fprs, recalls = np.append(fprs, 1 - fprs.max()), np.append(recalls, 1 - recalls[fprs.argmax()])
    return bool(np.any((recalls >= _MIN_SAMPLE_RECALL) & (fprs <= _MAX_SAMPLE_FPR_TO_RECALL * recalls)))
