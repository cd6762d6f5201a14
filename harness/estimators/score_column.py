"""An existing score, such as a vendor's or a rule's, as a method."""

from typing import Any, Self

import numpy as np

from harness.estimators.base import BaseAdapter
from harness.utils.typing import Array


class ScoreColumnClassifier(BaseAdapter):
    """Returns its only input column. A row without a score gets the lowest score of the training rows."""

    def fit(self, X: Any, y: Any) -> Self:
        """Record the lowest score."""
        self._encode_labels(y)
        scores = np.asarray(X, dtype=np.float64)
        self.missing_score_ = 0.0 if np.isnan(scores).all() else float(np.nanmin(scores))
        return self

    def predict_scores(self, X: Any) -> Array:
        """Return the scores, on their own scale."""
        return np.nan_to_num(np.asarray(X, dtype=np.float64)[:, 0], nan=self.missing_score_)
