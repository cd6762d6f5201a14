"""Metrics of the order of scores: their values, and their fast bootstrap."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.metrics.bootstrap import CHUNK_ROW_COUNT, RESAMPLE_COUNT, Bootstrap
from harness.utils.typing import Array

_ROUNDING_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False, kw_only=True)
class ThresholdCurve:
    """The counts of rows with `score >= threshold`, at infinity and then at each distinct score, descending."""

    thresholds: Array
    true_positives: Array
    false_positives: Array

    @classmethod
    def from_scores(cls, labels: Array, scores: Array, weights: Array | None = None) -> Self:
        """Build the curve with one sort. Each row counts `weights` times, or once."""
        order = np.argsort(scores)[::-1]
        if weights is not None:
            order = order[weights[order] > 0]
        sorted_scores = scores[order]
        sorted_weights = np.ones(len(order), np.int64) if weights is None else weights[order]
        fraud_weights = sorted_weights * (labels[order] == 1)
        tie_ends = np.append(np.flatnonzero(sorted_scores[1:] != sorted_scores[:-1]), len(order) - 1)
        return cls(
            thresholds=np.concatenate([[np.inf], sorted_scores[tie_ends]]),
            true_positives=np.append(0, np.cumsum(fraud_weights)[tie_ends]),
            false_positives=np.append(0, np.cumsum(sorted_weights - fraud_weights)[tie_ends]),
        )

    @property
    def recall(self) -> Array:
        """The true positive rate at each threshold."""
        return self.true_positives / self.true_positives[-1]

    @property
    def fpr(self) -> Array:
        """The false positive rate at each threshold."""
        return self.false_positives / self.false_positives[-1]

    def compute_roc_auc(self) -> float:
        """Return the area under the ROC curve."""
        return float(np.trapezoid(self.recall, self.fpr))

    def compute_average_precision(self) -> float:
        """Return the mean precision, weighted by each threshold's increase in recall."""
        precision = self.true_positives[1:] / (self.true_positives[1:] + self.false_positives[1:])
        return float(np.sum(np.diff(self.recall) * precision))

    def compute_recall(self, max_fpr: float) -> float:
        """Return the highest recall of a threshold whose FPR is at most `max_fpr`."""
        return float(self.recall[self.find_lowest_threshold_index(max_fpr)])

    def find_lowest_threshold_index(self, max_fpr: float) -> int:
        """Return the index of the lowest threshold whose FPR is at most `max_fpr`."""
        return int(np.searchsorted(self.fpr, max_fpr, side="right")) - 1


def accumulate_in_place(weights: Array, initial: Array | float) -> Array:
    """Turn `weights` into running totals along axis 0. A loop is several times faster than `cumsum` on that axis."""
    previous = initial
    for row in weights:
        row += previous
        previous = row
    return weights


def _iter_curve_chunks(
    bootstrap: Bootstrap, scores: Array, *, halve_ties: bool = False
) -> Iterator[tuple[Array, Array]]:
    """Yield every resample's curve in chunks of bounded size, from the highest threshold down.

    Recall changes only at the scores of frauds, so those are the only thresholds. A chunk is two arrays of shape
    (threshold count, `RESAMPLE_COUNT`): the weight of the frauds at each threshold, and that of the legitimate rows at
    or above it. With `halve_ties`, legitimate rows at the threshold count half.
    """
    keys = -np.asarray(scores, dtype=float)
    order = np.argsort(keys)
    keys, fraud_mask = keys[order], bootstrap.fraud_mask[order]
    thresholds = np.unique(keys[fraud_mask])
    row_ends = np.searchsorted(keys, thresholds, side="right")

    start = row_start = 0
    previous_false_positives: Array | float = 0.0
    while start < len(thresholds):
        end = max(start + 1, int(np.searchsorted(row_ends, row_start + CHUNK_ROW_COUNT, side="right")))
        rows, count = slice(row_start, row_ends[end - 1]), end - start
        bins = np.searchsorted(thresholds[start:end], keys[rows])
        weights = bootstrap.sum_weights(order[rows], bins + count * fraud_mask[rows], 2 * count)
        false_positives = accumulate_in_place(weights[:count], previous_false_positives)
        previous_false_positives = false_positives[-1]
        if halve_ties:
            tie_mask = ~fraud_mask[rows] & (keys[rows] == thresholds[start + bins])
            if tie_mask.any():
                tied_weights = bootstrap.sum_weights(order[rows][tie_mask], bins[tie_mask], count)
                false_positives = false_positives - tied_weights / 2
        yield weights[count:], false_positives
        start, row_start = end, rows.stop


def resample_roc_auc(bootstrap: Bootstrap, scores: Array) -> Array:
    """Return the ROC AUC of each resample."""
    discordant_pairs = np.zeros(RESAMPLE_COUNT)
    for fraud_weights, false_positives in _iter_curve_chunks(bootstrap, scores, halve_ties=True):
        discordant_pairs += (fraud_weights * false_positives).sum(axis=0, dtype=float)
    return 1 - discordant_pairs / bootstrap.fraud_weights / bootstrap.legitimate_weights


def resample_average_precision(bootstrap: Bootstrap, scores: Array) -> Array:
    """Return the average precision of each resample."""
    precision_sum = np.zeros(RESAMPLE_COUNT)
    previous_true_positives: Array | float = 0.0
    for fraud_weights, false_positives in _iter_curve_chunks(bootstrap, scores):
        true_positives = accumulate_in_place(fraud_weights.copy(), previous_true_positives)
        previous_true_positives = true_positives[-1]
        precision = true_positives / (true_positives + false_positives).clip(_ROUNDING_TOLERANCE)
        precision_sum += (fraud_weights * precision).sum(axis=0, dtype=float)
    return precision_sum / bootstrap.fraud_weights


def resample_recall(bootstrap: Bootstrap, scores: Array, max_fpr: float) -> Array:
    """Return the highest recall within `max_fpr` of each resample."""
    max_false_positives = max_fpr * bootstrap.legitimate_weights + _ROUNDING_TOLERANCE
    true_positives = np.zeros(RESAMPLE_COUNT)
    for fraud_weights, false_positives in _iter_curve_chunks(bootstrap, scores):
        within_limit = false_positives <= max_false_positives
        true_positives += (fraud_weights * within_limit).sum(axis=0, dtype=float)
        if not within_limit[-1].any():
            break
    return true_positives / bootstrap.fraud_weights
