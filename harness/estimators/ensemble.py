"""Estimators whose features are other methods' scores."""

from typing import Any, Self

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import validate_data

from harness.estimators.base import BaseAdapter, FitMetadata
from harness.metrics.ranking import ThresholdCurve
from harness.utils.typing import Array

_UNITS_PER_BASE = 20
_STEP_SIZES = (20, 10, 5)


class MeanClassifier(BaseAdapter):
    """The mean of the base scores."""

    def fit(self, X: Any, y: Any) -> Self:
        """Record the classes. There is nothing to learn."""
        _, y = validate_data(self, X, y)
        self._encode_labels(y)
        return self

    def predict_scores(self, X: Any) -> Array:
        """Return the mean of each row."""
        return validate_data(self, X, reset=False).mean(axis=1)


class LogisticClassifier(BaseAdapter):
    """Logistic regression on the base scores, with scikit-learn's defaults."""

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model."""
        X, y = validate_data(self, X, y)
        self.model_ = LogisticRegression().fit(X, self._encode_labels(y))
        return self

    def predict_scores(self, X: Any) -> Array:
        """Return the probabilities of `classes_[1]`."""
        return self.model_.predict_proba(validate_data(self, X, reset=False))[:, 1]


class WeightedAverageClassifier(BaseAdapter):
    """A weighted mean of the base scores.

    The search starts from equal weights or from the best single base, and moves weight from one base to another for
    as long as the AUC rises.

    Attributes
    ----------
    weights_ : array of shape (base count,)
        Non-negative, with a sum of 1.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Search for the weights."""
        X, y = validate_data(self, X, y)
        labels, base_count = self._encode_labels(y), X.shape[1]
        identity = np.eye(base_count, dtype=int)

        def compute_auc(units: Array) -> float:
            return ThresholdCurve.from_scores(labels, _average(X, units / units.sum())).compute_roc_auc()

        units = max([np.full(base_count, _UNITS_PER_BASE), *identity * _UNITS_PER_BASE * base_count], key=compute_auc)
        best_auc = compute_auc(units)
        for step_size in _STEP_SIZES:
            while True:
                sources = np.flatnonzero(units >= step_size)
                candidates = [units + step_size * (row - identity[source]) for source in sources for row in identity]
                aucs = [compute_auc(candidate) for candidate in candidates]
                if not aucs or max(aucs) <= best_auc:
                    break
                best_auc, units = max(aucs), candidates[int(np.argmax(aucs))]
        self.weights_ = units / units.sum()
        return self

    def predict_scores(self, X: Any) -> Array:
        """Return the weighted mean of each row."""
        return _average(validate_data(self, X, reset=False), self.weights_)

    def get_fit_metadata(self) -> FitMetadata:
        """Return the weights."""
        return FitMetadata(weights=tuple(self.weights_.tolist()))


def _average(scores: Array, weights: Array) -> Array:
    # einsum does not call BLAS, whose sums depend on the thread count.
    return np.einsum("ij,j->i", scores, weights)
