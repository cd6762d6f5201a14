"""A method's fitted parts, assembled into one estimator that scores raw rows."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from harness.datasets.columns import Column
from harness.estimators.base import BaseAdapter
from harness.methods.composition import Composition
from harness.preprocessing.rows import Rows
from harness.preprocessing.views import Preprocessor
from harness.utils.typing import Array


class FittedPipeline(BaseAdapter):
    """Preprocessing, base methods and the final estimator, all fitted on one training sample.

    Parameters
    ----------
    estimator : BaseAdapter
        The method's own estimator.
    view_key : str
        Parts with the same key have equal preprocessors, and share their output.
    preprocessor : Preprocessor or None
        None if the estimator receives only base scores.
    composition : Composition or None
    bases : sequence of FittedPipeline
        The base methods that prediction needs. A soft student has none.
    """

    classes_ = np.arange(2)

    def __init__(
        self,
        *,
        estimator: BaseAdapter,
        view_key: str,
        preprocessor: Preprocessor | None,
        composition: Composition | None = None,
        bases: Sequence[FittedPipeline] = (),
    ) -> None:
        self.estimator = estimator
        self.view_key = view_key
        self.preprocessor = preprocessor
        self.composition = composition
        self.bases = bases

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self

    def fit(self, X: Any, y: Any) -> Self:
        """Return the pipeline unchanged, as scikit-learn's FrozenEstimator does."""
        return self

    def list_columns(self) -> list[Column]:
        """Return the columns that any part reads."""
        columns = list(self.preprocessor.columns) if self.preprocessor else []
        return list(dict.fromkeys([*columns, *(column for base in self.bases for column in base.list_columns())]))

    def predict_scores(self, X: Rows | pd.DataFrame, features_by_view: dict[str, Any] | None = None) -> Array:
        """Return the fraud score of each row.

        Parameters
        ----------
        X : data frame or Rows
            Typed rows, as in the `frame` view.
        features_by_view : dict or None
            The views of `X` that have been computed. Those that this call computes are added.
        """
        views = {} if features_by_view is None else features_by_view

        def get_features() -> Any:
            if self.view_key not in views and self.preprocessor is not None:
                views[self.view_key] = self.preprocessor.transform(X)
            return views[self.view_key]

        if self.composition is None:
            return self.estimator.predict_scores(get_features())
        base_scores = stack_scores([base.predict_scores(X, views) for base in self.bases])
        return self.estimator.predict_scores(self.composition.build_input(get_features, base_scores))


def stack_scores(scores: Sequence[Array]) -> Array:
    """Return a float64 matrix with one column per base method."""
    return np.column_stack(scores).astype(np.float64) if scores else np.empty((0, 0))
