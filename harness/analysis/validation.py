"""Divides validation rows between the choice of a method and the choice of its threshold."""

from dataclasses import dataclass, replace

import numpy as np

from harness.results.models import Predictions
from harness.splitting.protocol import EvaluationRows
from harness.utils.typing import Array

_PARTITION_SEED = 0


def select_rows(rows: EvaluationRows, indices: Array) -> EvaluationRows:
    """Return what metrics need of the rows at `indices`. The rows amount to their share of `rows.day_count`."""
    return EvaluationRows(
        labels=rows.labels[indices],
        groups=None if rows.groups is None else np.unique(rows.groups[indices], return_inverse=True)[1],
        amounts=None if rows.amounts is None else rows.amounts[indices],
        day_count=rows.day_count and rows.day_count * len(indices) / len(rows.labels),
    )


def select_predictions(predictions: Predictions, indices: Array) -> Predictions:
    """Return the first seed's scores of the rows at `indices`."""
    return Predictions(select_rows(predictions.rows, indices), predictions.scores[:1, indices])


def find_first_window(rows: EvaluationRows) -> Array:
    """Return the indices of the validation rows that may decide anything.

    Later windows train and validate on the test rows of earlier ones.
    """
    return np.arange(len(rows.labels)) if rows.windows is None else np.flatnonzero(rows.windows == 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class ValidationPartition:
    """Two samples of the validation rows, as indices that may repeat.

    Attributes
    ----------
    selection_rows : EvaluationRows
        The rows at `selection_indices`. A repeated row is one group, so intervals count it once.
    fraud_count, legitimate_count : int
        The distinct rows of both samples.
    """

    selection_indices: Array
    threshold_indices: Array
    selection_rows: EvaluationRows
    fraud_count: int
    legitimate_count: int

    def get_selection_predictions(self, validation: Predictions) -> Predictions:
        """Return the scores on which methods are compared."""
        return Predictions(self.selection_rows, validation.scores[:1, self.selection_indices])

    def get_threshold_predictions(self, validation: Predictions) -> Predictions:
        """Return the scores on which a method's threshold is chosen."""
        return select_predictions(validation, self.threshold_indices)


def partition_validation_rows(rows: EvaluationRows, *, method_count: int, min_half_size: int) -> ValidationPartition:
    """Give each sample all frauds and its own half of the legitimate rows.

    A method wins partly because its legitimate rows happen to score low. A threshold from the same rows would be too
    low, and would exceed the alert budget on new rows. Each half is repeated, which preserves the fraud rate. The rows
    stay whole if there is only one method, or if a half would have fewer than `min_half_size` rows.
    """
    all_indices, indices = np.arange(len(rows.labels)), find_first_window(rows)
    units = np.zeros(len(all_indices), np.intp)
    groups = all_indices if rows.groups is None else rows.groups
    unit_codes, units[indices] = np.unique(groups[indices], return_inverse=True)
    fraud_indices, legitimate_indices = (indices[rows.labels[indices] == label] for label in (1, 0))

    unit_halves = np.random.default_rng(_PARTITION_SEED).permutation(len(unit_codes)) % 2
    halves = [legitimate_indices[unit_halves[units[legitimate_indices]] == half] for half in (0, 1)]
    selection_indices = threshold_indices = indices
    if method_count > 1 and min(map(len, halves)) >= min_half_size:
        selection_indices, threshold_indices = (np.concatenate([fraud_indices, half, half]) for half in halves)
    return ValidationPartition(
        selection_indices=selection_indices,
        threshold_indices=threshold_indices,
        selection_rows=replace(select_rows(rows, selection_indices), groups=units[selection_indices]),
        fraud_count=len(fraud_indices),
        legitimate_count=len(legitimate_indices),
    )
