"""The splitter interface, and the splitters that ignore time."""

import warnings
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from harness.splitting.protocol import FOLD_COUNT, Holdout
from harness.utils.typing import Array

SPLIT_SEED = 42

type Fold = tuple[Array, Array]


class Splitter(Protocol):
    """One rule for separating evaluation rows from training rows, applied to test rows, validation rows and folds."""

    def split_test(self) -> list[Holdout]:
        """Return the training pool and the test rows of each window, earliest first."""

    def split_validation(self, pool_indices: Array, row_count: int) -> Holdout:
        """Divide a training pool into a smaller pool and about `row_count` validation rows."""

    def create_folds(self, train_indices: Array, seed: int) -> list[Fold]:
        """Return, for each fold, the indices into `train_indices` to fit on and to predict."""


@dataclass(frozen=True, kw_only=True, eq=False)
class StratifiedSplitter:
    """Splits independent rows at random, keeping the fraud rate equal on both sides."""

    labels: Array
    test_row_count: int

    def split_test(self) -> list[Holdout]:
        """Return one holdout, as scikit-learn's `train_test_split` draws it."""
        from sklearn.model_selection import train_test_split

        row_indices = np.arange(len(self.labels))
        pool_indices, test_indices = train_test_split(
            row_indices, stratify=self.labels, random_state=SPLIT_SEED, test_size=self.test_row_count
        )
        return [Holdout(pool_indices, test_indices)]

    def split_validation(self, pool_indices: Array, row_count: int) -> Holdout:
        """Hold out the first rows of each class. The pool is already in random order."""
        pool_labels = self.labels[pool_indices]
        is_held_out = np.zeros(len(pool_indices), dtype=bool)
        for label in (0, 1):
            class_indices = np.flatnonzero(pool_labels == label)
            is_held_out[class_indices[: round(len(class_indices) * row_count / len(pool_indices))]] = True
        return Holdout(pool_indices[~is_held_out], pool_indices[is_held_out])

    def create_folds(self, train_indices: Array, seed: int) -> list[Fold]:
        """Return scikit-learn's shuffled stratified folds."""
        from sklearn.model_selection import StratifiedKFold

        labels = self.labels[train_indices]
        with warnings.catch_warnings(action="ignore"):  # a fold may hold no fraud
            return list(StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=seed).split(labels, labels))


@dataclass(frozen=True, kw_only=True, eq=False)
class GroupedSplitter:
    """Splits whole groups at random, keeping the fraud rate about equal on both sides."""

    labels: Array
    groups: Array
    test_row_count: int

    def split_test(self) -> list[Holdout]:
        """Return one holdout."""
        return [self.split_validation(np.arange(len(self.labels)), self.test_row_count)]

    def split_validation(self, pool_indices: Array, row_count: int) -> Holdout:
        """Hold out whole groups with about `row_count` rows."""
        is_held_out = self._assign_quantiles(pool_indices, SPLIT_SEED) < row_count / len(pool_indices)
        return Holdout(pool_indices[~is_held_out], pool_indices[is_held_out])

    def create_folds(self, train_indices: Array, seed: int) -> list[Fold]:
        """Return folds of whole groups."""
        fold_indices = (self._assign_quantiles(train_indices, seed) * FOLD_COUNT).astype(int)
        return [
            (np.flatnonzero(fold_indices != fold_index), np.flatnonzero(fold_indices == fold_index))
            for fold_index in range(FOLD_COUNT)
        ]

    def _assign_quantiles(self, row_indices: Array, seed: int) -> Array:
        """Return a value in [0, 1) for each row, one per group, spread evenly over frauds and over other rows."""
        groups = np.unique(self.groups[row_indices], return_inverse=True)[1]
        row_counts, fraud_counts = np.bincount(groups), np.bincount(groups, self.labels[row_indices])
        shuffled_groups = np.random.RandomState(seed).permutation(len(row_counts))
        has_fraud = fraud_counts[shuffled_groups] > 0
        quantiles = np.empty(len(row_counts))
        for members, counts in ((shuffled_groups[has_fraud], fraud_counts), (shuffled_groups[~has_fraud], row_counts)):
            weights = counts[members]
            quantiles[members] = (np.cumsum(weights) - weights / 2) / max(weights.sum(), 1)
        return quantiles[groups]
