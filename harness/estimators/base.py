"""The base class of the estimators that wrap a model library."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from harness.utils.typing import Array


@dataclass(frozen=True, kw_only=True)
class FitMetadata:
    """What a result records about a fitted estimator.

    Attributes
    ----------
    weights : tuple of float or None
        A weighted average's weight for each base method.
    tuned_params : mapping or None
        The hyperparameters that the estimator chose on validation folds.
    gpu_memory : int or None
        Peak bytes allocated on the GPU.
    device : str or None
        The device's name, if the estimator chose the device itself.
    libraries : mapping of str to str
        Versions of the packages that a user's model loaded.
    source_hashes : mapping of str to str
        The SHA-256 of each source file that a user's model loaded, by path.
    """

    weights: tuple[float, ...] | None = None
    tuned_params: Mapping[str, float] | None = None
    gpu_memory: int | None = None
    device: str | None = None
    libraries: Mapping[str, str] = field(default_factory=dict)
    source_hashes: Mapping[str, str] = field(default_factory=dict)


class BaseAdapter(ClassifierMixin, BaseEstimator, ABC):
    """A binary scikit-learn classifier with the hooks that measurement needs.

    A subclass implements `fit`, which sets `classes_`, and `predict_scores`. A task calls `prepare`, `fit`,
    `predict_scores`, `get_fit_metadata` and `release_resources` in that order, and times the second and the third.
    """

    needs_folds: ClassVar[bool] = False
    """Whether `fit` takes `folds`, the folds of its rows under the split's rule, for tuning or early stopping."""

    classes_: Array

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def prepare(self) -> None:
        """Import libraries and load weights, so that the timed `fit` does not. `fit` must also work without it."""

    def warm_up(self, X: Any, y: Array) -> None:
        """Run the code paths of a fit and a prediction on a few rows. The instance is discarded afterwards."""
        self.fit(X, y).predict_scores(X)

    @abstractmethod
    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array or data frame of shape (row count, feature count)
        y : array of shape (row count,)
        """

    @abstractmethod
    def predict_scores(self, X: Any) -> Array:
        """Return an array of shape (row count,), higher for `classes_[1]`. Built-in methods return probabilities."""

    def predict_proba(self, X: Any) -> Array:
        """Return the probabilities of `classes_`, of shape (row count, 2)."""
        check_is_fitted(self)
        scores = np.asarray(self.predict_scores(X), dtype=np.float64)
        return np.column_stack([1 - scores, scores])

    def predict(self, X: Any) -> Array:
        """Return the more probable class of each row."""
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    def get_fit_metadata(self) -> FitMetadata:
        """Return what the result records about the fitted model."""
        return FitMetadata()

    def release_resources(self) -> None:
        """Free device memory after a task, also after a failed one. The instance need not predict afterwards."""

    def _encode_labels(self, y: Any) -> Array:
        """Set `classes_`, and return `y` as 0 and 1."""
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            description = "one class" if len(self.classes_) == 1 else f"{len(self.classes_)} classes"
            raise ValueError(f"Only binary classification is supported, and y has {description}.")
        return labels
