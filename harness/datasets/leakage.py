"""Finds single columns that leak the label: by their AUC, or by a marker that nearly only frauds have."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from harness.datasets.columns import Column
from harness.datasets.identifiers import count_distinct, names_entity
from harness.metrics.ranking import ThresholdCurve
from harness.schema.names import split_words
from harness.schema.vocabulary import OUTCOME_WORDS, PRIOR_WORDS
from harness.utils.typing import Array

_LEAK_AUC = 0.98
SUSPICIOUS_AUC = 0.9
_MIN_MARKER_RECALL = 0.2

_MIN_MARKER_ROWS = 30
_MIN_MARKER_GROUPS = 10
_CERTAIN_PURITY = 0.99
_MIN_LIKELIHOOD_RATIO = 50
# Legitimate features can be very pure on a minority of the frauds, so the purity that stops a run falls with recall.
_LEAK_RECALLS_AND_PURITIES = ((0.3, 0.98), (0.4, 0.95), (0.5, 0.9))
_LEAK_PURITY_IF_NAMED = 0.8
_SUSPICIOUS_PURITY = 0.5
_MIN_ROWS_PER_CLASS = 5
_MAX_ROWS_PER_CLASS = 20_000
_MAX_ENUMERATION_SIZE = 20
_MIN_ROWS_PER_MARKER_VALUE = 5
_MIN_TAIL_RECALL = 0.5
_TAIL_FPR = 0.001
_FOLD_COUNT = 5
_BIN_COUNT = 64


@dataclass(frozen=True, kw_only=True)
class Leak:
    """Evidence that one column, or two together, hold the label.

    Attributes
    ----------
    evidence : str
        A clause that quotes no cell, such as "alone it scores AUC 0.995".
    is_certain : bool
        Whether it stops the run. Otherwise the columns are reported as suspicious.
    """

    column_names: tuple[str, ...]
    evidence: str
    auc: float
    is_certain: bool


@dataclass(frozen=True, kw_only=True, eq=False)
class Marker:
    """A condition on a column, and the rows that meet it.

    Attributes
    ----------
    recall : float
        The fraction of all frauds that it marks.
    fpr : float
        The fraction of all legitimate rows that it marks.
    """

    condition: str
    is_marked: Array
    row_count: int
    fraud_count: int
    recall: float
    fpr: float

    @property
    def is_suspicious(self) -> bool:
        """Whether it marks mostly frauds, and far more often than legitimate rows."""
        is_specific = self.recall >= _MIN_LIKELIHOOD_RATIO * self.fpr
        return is_specific and self.fraud_count >= _SUSPICIOUS_PURITY * self.row_count

    def is_leak(self, *, names_outcome: bool) -> bool:
        """Return whether it is too pure to be a legitimate signal."""
        purity = self.fraud_count / self.row_count
        if purity >= _CERTAIN_PURITY:
            return True
        if not self.is_suspicious:
            return False
        if names_outcome:
            return purity >= _LEAK_PURITY_IF_NAMED
        return any(self.recall >= recall and purity >= min_purity for recall, min_purity in _LEAK_RECALLS_AND_PURITIES)

    def describe_rows(self) -> str:
        """Return a clause such as `a blank marks 829 rows, all fraud`."""
        frauds = "all" if self.fraud_count == self.row_count else f"{self.fraud_count:,} of them"
        return f"{self.condition} marks {self.row_count:,} rows, {frauds} fraud"


class LeakageDetector:
    """Tests columns against the labels of `row_indices`. It keeps no other label.

    Parameters
    ----------
    labels : array
        The label of every row.
    row_indices : array or None
        The rows before the test rows of a time split. None examines all rows.
    group_keys : array or None
        Rows with one key share a fold. Otherwise any fixed attribute of a customer would seem to leak that
        customer's label.
    """

    def __init__(self, labels: Array, row_indices: Array | None, group_keys: Array | None) -> None:
        self.row_indices = row_indices
        self.is_fraud = self.select_rows(labels) == 1
        rng = np.random.RandomState(0)
        # AUC does not depend on the class ratio, so a sample of each class is enough for a long table.
        self.legitimate_indices, self.fraud_indices = (
            rng.permutation(np.flatnonzero(is_member))[:_MAX_ROWS_PER_CLASS]
            for is_member in (~self.is_fraud, self.is_fraud)
        )
        self._sample_indices = np.concatenate([self.legitimate_indices, self.fraud_indices])
        self._sample_labels = self.is_fraud[self._sample_indices].astype(np.int8)
        self._folds = np.arange(len(self._sample_indices)) % _FOLD_COUNT
        self._group_keys = None if group_keys is None else self.select_rows(group_keys)
        if self._group_keys is not None:
            keys = self._group_keys[self._sample_indices]
            self._folds = np.where(np.isnan(keys), self._folds, np.unique(keys, return_inverse=True)[1] % _FOLD_COUNT)

    def select_rows(self, values: Array) -> Array:
        """Return the examined rows of a whole column."""
        return values if self.row_indices is None else values[self.row_indices]

    def select_independent_rows(self, indices: Array) -> Array:
        """Return the first of each group among `indices`, which refer to the examined rows."""
        if self._group_keys is None:
            return indices
        return indices[np.sort(np.unique(self._group_keys[indices], return_index=True, equal_nan=False)[1])]

    def check_column(self, column: Column, values: Array) -> Leak | None:
        """Return the evidence against one whole column, or None."""
        if min(len(self.legitimate_indices), len(self.fraud_indices)) < _MIN_ROWS_PER_CLASS:
            return None
        values = self.select_rows(values)
        auc = self._compute_auc(column, values[self._sample_indices])
        evidence, is_certain = None, auc >= _LEAK_AUC and not self._is_recurring_key(column, values)
        if auc >= SUSPICIOUS_AUC:
            evidence = f"alone it scores AUC {auc:.3f}" if is_certain else f"alone scores AUC {auc:.3f}"
        conditions = chain(self._iter_conditions(values, include_missing=True), self._iter_value_sets(column, values))
        for marker in () if is_certain else self._select_markers(conditions):
            if marker.is_leak(names_outcome=names_outcome(column.name)):
                evidence, is_certain = marker.describe_rows(), True
                break
            if marker.is_suspicious and evidence is None:
                evidence = f"is suspiciously specific: {marker.describe_rows()}"
        # Legitimate measurements have pure tails too, so only a column's name makes one certain.
        for marker in () if is_certain else self._select_markers(self._iter_tails(column, values)):
            if marker.recall >= _MIN_TAIL_RECALL and marker.is_suspicious:
                if names_outcome(column.name) and marker.is_leak(names_outcome=True):
                    evidence, is_certain = marker.describe_rows(), True
                evidence = evidence or f"is suspiciously specific: {marker.describe_rows()}"
        if evidence is None:
            return None
        return Leak(column_names=(column.name,), evidence=evidence, auc=auc, is_certain=is_certain)

    def check_presence(self, column: Column, values: Array) -> Leak | None:
        """Return certain evidence that the label decides if a key or a text is blank or has its most frequent value.

        Its other values are not examined, since a recurring entity or a message may well predict the label.
        """
        examined_values = self.select_rows(values)
        distinct_values, counts = np.unique_counts(examined_values[~np.isnan(examined_values)])
        if not len(counts):
            return None
        leak = self.check_column(column, np.where(np.isnan(values), np.nan, values == distinct_values[counts.argmax()]))
        return leak if leak and leak.is_certain else None

    def compute_magnitude_auc(self, values: Array) -> float:
        """Return how well a numeric column predicts the label of unseen values. For a key, that is about 0.5."""
        if not len(self.legitimate_indices) or not len(self.fraud_indices):
            return 0.5
        values = self.select_rows(values)[self._sample_indices]
        codes = np.unique(values, return_inverse=True)[1]
        return compute_rate_auc(bin_values(values, codes), self._sample_labels, codes % _FOLD_COUNT)

    def find_markers(self, values: Array, *, include_missing: bool) -> Iterator[Marker]:
        """Yield the conditions on the examined rows' `values` that hold for many of the frauds."""
        return self._select_markers(self._iter_conditions(values, include_missing=include_missing))

    def _select_markers(self, conditions: Iterator[tuple[str, Array]]) -> Iterator[Marker]:
        total_fraud_count = np.count_nonzero(self.is_fraud)
        for condition, is_marked in conditions:
            row_count, fraud_count = np.count_nonzero(is_marked), np.count_nonzero(is_marked & self.is_fraud)
            if row_count < _MIN_MARKER_ROWS or fraud_count < _MIN_MARKER_RECALL * total_fraud_count:
                continue
            # A fixed attribute of two or three fraudulent customers is no marker.
            if (
                len(self.select_independent_rows(self.fraud_indices[is_marked[self.fraud_indices]]))
                >= _MIN_MARKER_GROUPS
            ):
                yield Marker(
                    condition=condition,
                    is_marked=is_marked,
                    row_count=int(row_count),
                    fraud_count=int(fraud_count),
                    recall=float(fraud_count / total_fraud_count),
                    fpr=float((row_count - fraud_count) / (len(is_marked) - total_fraud_count)),
                )

    def _iter_conditions(self, values: Array, *, include_missing: bool) -> Iterator[tuple[str, Array]]:
        is_missing = np.isnan(values)
        if include_missing:
            yield "a blank", is_missing
        fraud_values, counts = np.unique(values[self.is_fraud & ~is_missing], return_counts=True)
        for value in fraud_values[counts >= _MIN_MARKER_RECALL * np.count_nonzero(self.is_fraud)]:
            yield "one value", values == value
        if include_missing:
            # A chargeback's date or amount differs from one fraud to the next.
            yield "being filled in", ~is_missing
        legitimate_values, counts = np.unique(values[self.legitimate_indices], return_counts=True)
        yield "any value but the usual one", ~is_missing & (values != legitimate_values[counts.argmax()])

    def _iter_value_sets(self, column: Column, values: Array) -> Iterator[tuple[str, Array]]:
        """Yield the categories of an enumeration that are mostly fraud, such as the reason codes of chargebacks."""
        if column.kind != "category" or np.fmax.reduce(values) >= _MAX_ENUMERATION_SIZE:
            return
        codes = np.nan_to_num(values, nan=_MAX_ENUMERATION_SIZE).astype(np.intp)
        row_counts, fraud_counts = np.bincount(codes), np.bincount(codes, self.is_fraud)
        is_member = (row_counts >= _MIN_ROWS_PER_MARKER_VALUE) & (fraud_counts >= _LEAK_PURITY_IF_NAMED * row_counts)
        yield "a set of values", is_member[codes]

    def _iter_tails(self, column: Column, values: Array) -> Iterator[tuple[str, Array]]:
        """Yield the rows below and above nearly all legitimate ones, such as those with a negative balance."""
        legitimate_values = values[self.legitimate_indices]
        legitimate_values = legitimate_values[np.isfinite(legitimate_values)]
        if column.kind == "number" and len(legitimate_values):
            lower, upper = np.quantile(legitimate_values, [_TAIL_FPR, 1 - _TAIL_FPR])
            yield "the lowest range", values < lower
            yield "the highest range", values > upper

    def _is_recurring_key(self, column: Column, values: Array) -> bool:
        """Return whether a column names many entities of a time split, whose earlier labels predict later ones."""
        if self.row_indices is None or not names_entity(column.name):
            return False
        values = values[self._sample_indices]
        if count_distinct(values[~np.isnan(values)]) <= _MAX_ENUMERATION_SIZE:
            return False
        codes = np.unique(values, return_inverse=True)[1]
        return column.kind == "category" or compute_order_auc(self._sample_labels, codes) < SUSPICIOUS_AUC

    def _compute_auc(self, column: Column, values: Array) -> float:
        """Return the best AUC of the values' order, or of the out-of-fold fraud rate per value or per range."""
        codes = np.unique(values, return_inverse=True)[1]
        value_auc = compute_rate_auc(codes, self._sample_labels, self._folds)
        if column.kind == "category":
            return value_auc
        range_auc = compute_rate_auc(bin_values(values, codes), self._sample_labels, self._folds)
        return max(compute_order_auc(self._sample_labels, codes), value_auc, range_auc)


def names_outcome(name: str) -> bool:
    """Return whether a column is named like something that is recorded after the event, such as a refund."""
    words = set(split_words(name))
    return bool(words & OUTCOME_WORDS) and not words & PRIOR_WORDS


def bin_values(values: Array, codes: Array) -> Array:
    """Return each value's quantile bin, given its rank among the distinct values. NaN has a bin of its own."""
    counts = np.bincount(codes)
    smaller_counts = np.cumsum(counts) - counts
    return np.where(np.isnan(values), _BIN_COUNT, smaller_counts[codes] * _BIN_COUNT // len(codes))


def compute_order_auc(labels: Array, scores: Array) -> float:
    """Return the AUC of `scores` or of their negation, whichever is higher."""
    auc = ThresholdCurve.from_scores(labels, scores).compute_roc_auc()
    return max(auc, 1 - auc)


def compute_rate_auc(codes: Array, labels: Array, folds: Array | None = None) -> float:
    """Return the AUC of each code's fraud rate in the other folds. Without `folds`, rows are dealt in turn."""
    if folds is None:
        folds = np.arange(len(codes)) % _FOLD_COUNT
    cells = codes * _FOLD_COUNT + folds
    cell_count = _FOLD_COUNT * (int(codes.max()) + 1)
    fraud_counts = np.bincount(cells, labels, cell_count).reshape(-1, _FOLD_COUNT)
    row_counts = np.bincount(cells, minlength=cell_count).reshape(-1, _FOLD_COUNT)
    other_fraud_counts = fraud_counts.sum(axis=1, keepdims=True) - fraud_counts
    other_row_counts = row_counts.sum(axis=1, keepdims=True) - row_counts
    rates = (other_fraud_counts + labels.mean()) / (other_row_counts + 1)
    return ThresholdCurve.from_scores(labels, rates.ravel()[cells]).compute_roc_auc()
