"""The LightGBM models that make up FraudGBM, and the trial that weights them."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
from scipy.special import expit

from harness.metrics.ranking import ThresholdCurve
from harness.utils.typing import Array

_COMMON_PARAMETERS = {
    "objective": "binary",
    "verbosity": -1,
    # Together these two make the scores independent of the thread count.
    "deterministic": True,
    "force_col_wise": True,
}
_BINNING_PARAMETERS = {"max_bin": 511, "min_data_in_bin": 1, "feature_pre_filter": False}
_DEEP_PARAMETERS = {
    "num_leaves": 128,
    "min_sum_hessian_in_leaf": 0.015,
    "lambda_l2": 0.5,
    "min_data_in_leaf": 2,
}
_SHALLOW_PARAMETERS = {
    "num_leaves": 6,
    "min_sum_hessian_in_leaf": 0.1,
    "lambda_l2": 2.0,
    "min_data_in_leaf": 10,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    # At a low fraud rate, the first Newton step of a leaf of frauds is about 1 / rate, which overshoots.
    "max_delta_step": 4.0,
}
_PILOT_PARAMETERS = {"num_leaves": 16, "learning_rate": 0.25, "feature_fraction": 0.5, "max_bin": 63}
_PILOT_TREE_COUNT = 20

# A model trains on all rows of the rare class, and on about this many of the other class.
_SAMPLED_ROWS_PER_FRAUD = 16
_MIN_SAMPLED_ROW_COUNT = 25_000
_MIN_RELATIVE_IMPORTANCE = 0.2  # Bounds the weight of a sampled row at five times that of uniform sampling.

_LEARNING_RATE = 0.05
_LEARNING_RATE_EXPONENT = 0.2
_MAX_LEARNING_RATE_FACTOR = 1.4
_TRIAL_FOLD_COUNT = 4
_TRIAL_ROW_BUDGET = 40_000
_TRIAL_TREE_COUNT = 30
_TRIAL_LEARNING_RATE = 0.17
_BREAK_EVEN_FRAUD_COUNT = 200  # With this many frauds and a tied trial, deep and shallow models weigh the same.
_MIN_SHARE = 0.1
_TREE_SCALING_ROW_COUNT = 20_000
_SMALL_MATRIX_CELL_COUNT = 20_000_000

_MIN_SORTED_ROW_COUNT = 1000
_SORTING_TREE_COUNT = 6


@dataclass(frozen=True, kw_only=True)
class Member:
    """One model of the ensemble. Each tree sees `column_factor` times the square root of the column count."""

    is_deep: bool
    encoding: str
    tree_count: int
    column_factor: float
    has_random_thresholds: bool = False

    @property
    def tree_exponent(self) -> float:
        """The power of the row count with which the number of trees grows on a long table."""
        return 0.25 if self.is_deep else 0.35


MEMBERS = (
    Member(is_deep=True, encoding="plain", tree_count=135, column_factor=2.2),
    Member(is_deep=True, encoding="rates", tree_count=100, column_factor=1.9),
    Member(is_deep=False, encoding="counts", tree_count=130, column_factor=2.4),
    Member(is_deep=False, encoding="counts", tree_count=200, column_factor=3.6, has_random_thresholds=True),
)


def predict_margin(booster: Any, matrix: Array, thread_count: int) -> Array:
    """Return the log odds from the leading columns of `matrix` that `booster` was trained on."""
    return booster.predict(matrix[:, : booster.num_feature()], raw_score=True, num_threads=thread_count)


def predict_ensemble_margin(models: list[tuple[float, Any]], matrix: Array, thread_count: int) -> Array:
    """Return the weighted sum of the log odds of `models`, which are pairs of a weight and a booster."""
    order = _sort_by_leaves(models[0][1], matrix, thread_count)
    sorted_matrix = np.ascontiguousarray(matrix[order])
    margins = np.zeros(len(matrix))
    for weight, booster in models:
        margins[order] += weight * predict_margin(booster, sorted_matrix, thread_count)
    return margins


def _sort_by_leaves(booster: Any, matrix: Array, thread_count: int) -> Array | slice:
    """Return an order in which adjacent rows take similar paths, which saves cache and branch misses in prediction."""
    if len(matrix) < _MIN_SORTED_ROW_COUNT:
        return slice(None)
    features = matrix[:, : booster.num_feature()]
    leaves = booster.predict(features, pred_leaf=True, num_iteration=_SORTING_TREE_COUNT, num_threads=thread_count)
    return np.lexsort(leaves.T[::-1])


class Trainer:
    """Trains the members. Small trees hardly gain from threads, so on a small matrix two train concurrently.

    On a long table with rare frauds, each encoding gets its own importance sample of the legitimate rows.
    """

    def __init__(
        self,
        matrix: Array,
        labels: Array,
        *,
        sample_weight: Array | None,
        widths: dict[str, int],
        seed: int,
        thread_count: int,
    ) -> None:
        self._matrix = matrix
        self._labels = labels
        self._sample_weight = sample_weight
        self._widths = widths
        self._seed = seed
        self._is_fraud = labels == np.bincount(labels).argmin()
        self._sampling_probabilities = self._estimate_sampling_probabilities(thread_count)
        self._row_count = float(self._sampling_probabilities.sum())
        self._is_small = self._row_count * matrix.shape[1] < _SMALL_MATRIX_CELL_COUNT
        self._concurrency = 2 if self._is_small and thread_count > 1 else 1
        self._thread_count = thread_count // self._concurrency
        self._dataset_parameters = _BINNING_PARAMETERS | {"num_threads": self._thread_count, "verbosity": -1}
        self._cached_datasets: dict[str, Any] = {}

    def train_members(self, members: list[Member]) -> list[Any]:
        """Return a booster for each member."""
        return self._map_tasks(self._train_member, members)

    def estimate_deep_share(self) -> float:
        """Return the weight of the deep models. They find repeat offenders; shallow ones suit a weak signal."""
        labels = self._labels
        shuffled_indices = np.random.RandomState(self._seed).permutation(len(labels))
        stratified_indices = shuffled_indices[np.argsort(labels[shuffled_indices], kind="stable")]
        folds = np.empty(len(labels), int)
        folds[stratified_indices] = np.arange(len(labels)) % _TRIAL_FOLD_COUNT
        fraud_count = np.count_nonzero(self._is_fraud)
        if fraud_count < _TRIAL_FOLD_COUNT:
            return 0.0
        fold_count = min(max(_TRIAL_ROW_BUDGET // len(labels), 1), _TRIAL_FOLD_COUNT)
        sign = 1 if labels[self._is_fraud][0] == 1 else -1
        training_folds = folds[self._sample_row_indices("plain")]
        deep_scores, shallow_scores = np.zeros((2, len(labels)))

        def score_fold(fold: int) -> None:
            is_held_out = folds == fold
            dataset = self._get_dataset("plain").subset(np.flatnonzero(training_folds != fold))
            features = self._matrix[is_held_out, : self._widths["plain"]]
            for scores, member in ((deep_scores, MEMBERS[0]), (shallow_scores, MEMBERS[2])):
                booster = self._train_booster(member, dataset, self._seed, _TRIAL_TREE_COUNT, _TRIAL_LEARNING_RATE)
                scores[is_held_out] = sign * predict_margin(booster, features, self._thread_count)

        self._map_tasks(score_fold, range(fold_count))
        is_scored = folds < fold_count
        is_fraud = self._is_fraud[is_scored]
        deep = ThresholdCurve.from_scores(is_fraud, deep_scores[is_scored])
        shallow = ThresholdCurve.from_scores(is_fraud, shallow_scores[is_scored])
        advantage = deep.compute_roc_auc() - shallow.compute_roc_auc()
        advantage = advantage + deep.compute_average_precision() - shallow.compute_average_precision()
        # An advantage counts for more the more frauds it was measured on. Without one, the fraud count decides.
        log_odds = 3 * advantage * math.sqrt(is_fraud.sum()) + math.log(fraud_count / _BREAK_EVEN_FRAUD_COUNT)
        share = float(expit(log_odds))
        return share if _MIN_SHARE <= share <= 1 - _MIN_SHARE else float(round(share))

    def _estimate_sampling_probabilities(self, thread_count: int) -> Array:
        """Return each row's probability of being trained on. It grows with the row's score in a small pilot model."""
        is_fraud = self._is_fraud
        fraud_count = int(np.count_nonzero(is_fraud))
        sampled_count = max(_SAMPLED_ROWS_PER_FRAUD * fraud_count, _MIN_SAMPLED_ROW_COUNT)
        sampled_share = sampled_count / (len(is_fraud) - fraud_count)
        if sampled_share >= 1:
            return np.ones(len(is_fraud))
        features = self._matrix[:, : self._widths["plain"]]
        is_sampled = is_fraud | (np.random.default_rng(self._seed).random(len(is_fraud)) < sampled_share / 2)
        parameters = _COMMON_PARAMETERS | _PILOT_PARAMETERS | {"seed": self._seed, "num_threads": thread_count}
        pilot = lightgbm.train(
            parameters, lightgbm.Dataset(features[is_sampled], is_fraud[is_sampled]), _PILOT_TREE_COUNT
        )
        # The variance of a legitimate row's gradient is about its probability of fraud.
        importances = np.sqrt(expit(predict_margin(pilot, features, thread_count)))
        if self._sample_weight is not None:
            importances *= self._sample_weight
        relative_importances = np.maximum(importances / importances[~is_fraud].mean(), _MIN_RELATIVE_IMPORTANCE)
        return np.where(is_fraud, 1.0, np.minimum(sampled_share * relative_importances, 1.0))

    def _sample_row_indices(self, encoding: str) -> Array:
        """Return the rows that the members with `encoding` train on. Each call returns the same rows."""
        generator = np.random.default_rng([self._seed, *encoding.encode()])
        return np.flatnonzero(generator.random(len(self._labels)) < self._sampling_probabilities)

    def _map_tasks[T, R](self, function: Callable[[T], R], tasks: Iterable[T]) -> list[R]:
        if self._concurrency == 1:
            return [function(task) for task in tasks]
        with ThreadPoolExecutor(self._concurrency) as pool:
            return list(pool.map(function, tasks))

    def _get_dataset(self, encoding: str) -> Any:
        """Return the binned rows. Threads share none, and only the last is cached: each is half the matrix's size."""
        dataset = self._cached_datasets.get(encoding)
        if dataset is None:
            features = self._matrix[:, : self._widths[encoding]]
            labels, weights = self._labels, self._sample_weight
            if self._row_count < len(labels):
                row_indices = self._sample_row_indices(encoding)
                # Inverse probability weights keep the loss unbiased, and therefore the scores calibrated.
                weights = (1.0 if weights is None else weights) / self._sampling_probabilities
                features, labels, weights = features[row_indices], labels[row_indices], weights[row_indices]
            dataset = lightgbm.Dataset(features, labels, weight=weights, params=self._dataset_parameters)
            if self._concurrency == 1:
                self._cached_datasets = {encoding: dataset}
        return dataset

    def _train_member(self, member: Member) -> Any:
        # A longer table needs more boosting, which comes from more trees and from a higher learning rate.
        relative_length = max(1.0, len(self._labels) / _TREE_SCALING_ROW_COUNT)
        tree_count = round(member.tree_count * relative_length**member.tree_exponent)
        learning_rate = _LEARNING_RATE * min(relative_length**_LEARNING_RATE_EXPONENT, _MAX_LEARNING_RATE_FACTOR)
        seed = self._seed + MEMBERS.index(member)
        return self._train_booster(member, self._get_dataset(member.encoding), seed, tree_count, learning_rate)

    def _train_booster(self, member: Member, dataset: Any, seed: int, tree_count: int, learning_rate: float) -> Any:
        feature_fraction = member.column_factor / math.sqrt(dataset.construct().num_feature())
        max_feature_fraction = 0.8 if member.has_random_thresholds else 0.6
        parameters = {
            **_COMMON_PARAMETERS,
            **(_DEEP_PARAMETERS if member.is_deep else _SHALLOW_PARAMETERS),
            **self._dataset_parameters,
            "learning_rate": learning_rate,
            "seed": seed,
            "extra_trees": member.has_random_thresholds,
            "feature_fraction": min(max(feature_fraction, 0.1), max_feature_fraction),
        }
        # Dropping the training state frees its memory, but serializes the model to text and parses it again.
        return lightgbm.train(parameters, dataset, tree_count, keep_training_booster=self._is_small)
