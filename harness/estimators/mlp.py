"""The study's multilayer perceptron."""

from typing import Any, Self

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import validate_data
from threadpoolctl import ThreadpoolController

from harness.estimators.base import BaseAdapter
from harness.utils.typing import Array

_HIDDEN_LAYER_SIZES = (256, 128)
_VALIDATION_FRACTION = 0.1
MAX_Z_SCORE = 10
# OpenBLAS sums in another order on more threads, and no score may depend on the thread count.
use_one_thread = ThreadpoolController().wrap(limits=1, user_api="blas")


class ScaledMLP(BaseAdapter):
    """An MLP with balanced class weights. It scales its input, because category codes and scores arrive unscaled."""

    def __init__(self, *, random_state: int = 0) -> None:
        self.random_state = random_state

    @use_one_thread
    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model, with early stopping if the validation rows would hold both classes."""
        X, y = validate_data(self, X, y)
        labels = self._encode_labels(y)
        self.scaler_ = StandardScaler().fit(X)
        self.model_ = MLPClassifier(
            _HIDDEN_LAYER_SIZES,
            early_stopping=bool(np.bincount(labels).min() * _VALIDATION_FRACTION >= 1),
            validation_fraction=_VALIDATION_FRACTION,
            random_state=self.random_state,
        )
        sample_weight = compute_sample_weight("balanced", labels).astype(np.float32)
        self.model_.fit(self._scale_features(X), labels, sample_weight=sample_weight)
        return self

    @use_one_thread
    def predict_scores(self, X: Any) -> Array:
        """Return the probabilities of `classes_[1]`."""
        return self.model_.predict_proba(self._scale_features(validate_data(self, X, reset=False)))[:, 1]

    def _scale_features(self, X: Array) -> Array:
        return self.scaler_.transform(X).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
