"""Splits by time: a temporal holdout, or a rolling origin of several windows. Labels play no part."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from harness.datasets.timeline import find_window_starts
from harness.splitting.holdout import Fold
from harness.splitting.protocol import FOLD_COUNT, Holdout
from harness.utils.typing import Array


@dataclass(frozen=True, kw_only=True, eq=False)
class TemporalSplitter:
    """Evaluates on the latest rows, and trains on rows that are at least `gap` earlier.

    Parameters
    ----------
    times : array
        The event time of each row. Rows with NaN are on neither side.
    groups : array or None
        Rows that share a code with an evaluated row are not trained on.
    gap : float
        The label delay, in the unit of `times`.
    test_row_count : int
        The size of a window if `test_period` is None.
    test_period : float or None
        The length of a window, in the unit of `times`.
    window_count : int
        The number of consecutive windows. Each trains on all rows before it, earlier windows included.
    """

    times: Array
    groups: Array | None
    gap: float
    test_row_count: int
    test_period: float | None = None
    window_count: int = 1

    @cached_property
    def window_starts(self) -> Array:
        """The first time of each test window."""
        return find_window_starts(
            self.times, window_count=self.window_count, period=self.test_period, window_row_count=self.test_row_count
        )

    def split_test(self) -> list[Holdout]:
        """Return one holdout per window."""
        row_indices = np.arange(len(self.times))
        intervals = pairwise([*self.window_starts, np.inf])
        return [Holdout(*self._split_interval(row_indices, start, stop)) for start, stop in intervals]

    def split_validation(self, pool_indices: Array, row_count: int) -> Holdout:
        """Hold out the latest `row_count` rows of the pool, behind the same gap."""
        (start,) = find_window_starts(self.times[pool_indices], window_count=1, period=None, window_row_count=row_count)
        fit_indices, validation_indices = self._split_interval(pool_indices, start, np.inf)
        return Holdout(pool_indices[fit_indices], pool_indices[validation_indices])

    def find_gap_rows(self, max_row_count: int) -> Array:
        """Return the latest rows between the training pool and the first test window, in time order."""
        start = self.window_starts[0]
        indices = np.flatnonzero((self.times >= start - self.gap) & (self.times < start))
        return indices[np.argsort(self.times[indices], kind="stable")][-max_row_count:]

    def create_folds(self, train_indices: Array, seed: int) -> list[Fold]:
        """Return forward-chaining folds. The earliest sixth of the rows is in no fold's predictions."""
        start_indices = len(train_indices) * np.arange(1, FOLD_COUNT + 1) // (FOLD_COUNT + 1)
        starts = np.sort(self.times[train_indices])[start_indices]
        return [self._split_interval(train_indices, start, stop) for start, stop in pairwise([*starts, np.inf])]

    def _split_interval(self, row_indices: Array, start: float, stop: float) -> Fold:
        """Return the indices into `row_indices` of the rows to fit on, and of the rows in [start, stop)."""
        times = self.times[row_indices]
        is_evaluated = (times >= start) & (times < stop)
        is_fitted = times < start - self.gap
        if self.groups is not None:
            groups = self.groups[row_indices]
            is_fitted &= ~np.isin(groups, groups[is_evaluated])
        return np.flatnonzero(is_fitted), np.flatnonzero(is_evaluated)
