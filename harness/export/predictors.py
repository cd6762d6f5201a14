"""Fitted scikit-learn models as plain arrays, so that loading one depends on no attribute of that library's."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit

from harness.estimators.base import BaseAdapter
from harness.estimators.mlp import use_one_thread
from harness.utils.typing import Array


@dataclass(frozen=True, kw_only=True)
class Standardization:
    """Z-scores that are clipped to ±`limit`."""

    means: Array
    scales: Array
    limit: float

    def transform(self, X: Array) -> Array:
        """Return the z-scores, computed in the dtype of `X` as `StandardScaler` computes them."""
        return ((X - self.means.astype(X.dtype)) / self.scales.astype(X.dtype)).clip(-self.limit, self.limit)


class DenseNetwork(BaseAdapter):
    """Affine layers with ReLU between them, and a logistic output. With one layer it is a logistic regression.

    Parameters
    ----------
    layers : list of (array, array)
        Each layer's weights, of shape (input count, output count), and its intercepts.
    standardization : Standardization or None
        Applied to the input.
    """

    def __init__(self, layers: list[tuple[Array, Array]], standardization: Standardization | None) -> None:
        self.layers = layers
        self.standardization = standardization

    def fit(self, X: Any, y: Any) -> Self:
        """Return the network unchanged, since it is constructed from fitted weights."""
        return self

    @use_one_thread
    def predict_scores(self, X: Any) -> Array:
        """Return the probability of fraud."""
        activations = self.standardization.transform(X) if self.standardization else X
        for weights, intercepts in self.layers[:-1]:
            activations = np.maximum(activations @ weights + intercepts, 0)
        weights, intercepts = self.layers[-1]
        return expit(activations @ weights + intercepts)[:, 0]


@dataclass(frozen=True, kw_only=True)
class LinearProjection:
    """A fitted PCA. `components` has shape (output count, input count)."""

    components: Array
    means: Array

    def transform(self, X: Array) -> Array:
        """Return the projected rows."""
        return X @ self.components.T - self.means.reshape(1, -1) @ self.components.T


@dataclass(frozen=True)
class FeatureMask:
    """A fitted feature selection. `mask` says whether each input feature is kept."""

    mask: Array

    def get_support(self) -> Array:
        """Return `mask`, as scikit-learn's selectors do."""
        return self.mask

    def transform(self, X: Array) -> Array:
        """Return the kept columns."""
        return X[:, self.mask]
