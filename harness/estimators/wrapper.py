"""Gives a plain scikit-learn classifier the hooks of `BaseAdapter`."""

from typing import Any, Self

import numpy as np

from harness.estimators.base import BaseAdapter
from harness.exceptions import TaskError
from harness.utils.typing import Array


class ClassifierAdapter(BaseAdapter):
    """Fits `classifier` in place on the labels 0 and 1.

    Parameters
    ----------
    classifier : object
        Has `fit`, and `predict_proba` or `decision_function`.
    """

    def __init__(self, classifier: Any) -> None:
        self.classifier = classifier

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the classifier."""
        self.classes_ = np.arange(2)
        self.classifier.fit(X, y)
        return self

    def predict_scores(self, X: Any) -> Array:
        """Return the probability of the label 1, or the decision function."""
        if not hasattr(self.classifier, "predict_proba"):
            return np.asarray(self.classifier.decision_function(X))
        probabilities = np.asarray(self.classifier.predict_proba(X))
        if probabilities.ndim != 2:
            return probabilities
        column_count = probabilities.shape[1]
        if column_count > 2:
            raise TaskError(f"The model's predict_proba returned {column_count} columns for a label with 2 classes.")
        classes = list(getattr(self.classifier, "classes_", ()))
        return probabilities[:, classes.index(1) if 1 in classes and len(classes) == column_count else -1]
