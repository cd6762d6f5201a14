"""Selects the folds on which an estimator tunes its parameters or stops early."""

from collections.abc import Sequence

import numpy as np

from harness.splitting.holdout import Fold, StratifiedSplitter
from harness.splitting.protocol import FOLD_COUNT
from harness.utils.typing import Array


def select_validation_folds(labels: Array, folds: Sequence[Fold] | None, seed: int) -> list[Fold]:
    """Return the folds with both classes on both sides, last first: in a time split the last has the latest rows.

    Parameters
    ----------
    labels : array
        0 or 1 for each row.
    folds : sequence of (array, array), or None
        The row indices to fit on and to validate on. None means stratified random folds.
    """
    if folds is None:
        if np.bincount(labels).max() < FOLD_COUNT:
            return []
        folds = StratifiedSplitter(labels=labels, test_row_count=0).create_folds(np.arange(len(labels)), seed)
    return [fold for fold in reversed(folds) if all(len(np.unique(labels[indices])) == 2 for indices in fold)]
