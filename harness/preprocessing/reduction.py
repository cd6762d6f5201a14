"""Reduces the standard view's columns, for sizes such as `pca50` and `selectk50`."""

import functools
from typing import Any, Self

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from harness.preprocessing.rows import Rows
from harness.preprocessing.views import NativePreprocessor, Preprocessor, StandardPreprocessor


@functools.cache
def _get_thread_controller() -> ThreadpoolController:
    return ThreadpoolController()


class ReducedPreprocessor(Preprocessor):
    """PCA or SelectKBest over the standard view. It uses one thread, so that sums do not depend on the thread count.

    Parameters
    ----------
    standard : StandardPreprocessor
        Fitted by `fit`.
    kind : {"pca", "selectk"}
    feature_count : int
        The number of output features.
    returns_frame : bool
        Whether to return a data frame. Selected features are then those of the native view.
    """

    def __init__(
        self, standard: StandardPreprocessor, *, kind: str, feature_count: int, returns_frame: bool, random_state: int
    ) -> None:
        self.standard = standard
        self.columns = standard.columns
        self.kind = kind
        self.feature_count = feature_count
        self.returns_frame = returns_frame
        self.random_state = random_state

    def fit(self, X: Rows | pd.DataFrame, y: Any = None) -> Self:
        """Fit the standard view and the reduction. SelectKBest needs `y`."""
        from sklearn.decomposition import PCA
        from sklearn.feature_selection import SelectKBest

        if self.kind == "pca":
            self.reducer_ = PCA(self.feature_count, random_state=self.random_state)
        else:
            self.reducer_ = SelectKBest(k=self.feature_count)
        matrix = self.standard.fit_transform(X)
        with _get_thread_controller().limit(limits=1):
            self.reducer_.fit(matrix, y)
        selects_native = self.kind == "selectk" and self.returns_frame
        self.native_ = NativePreprocessor(self.standard.columns).fit(X) if selects_native else None
        return self

    def extend_categories(self, X: Rows | pd.DataFrame) -> None:
        """Extend the standard view's categories."""
        self.standard.extend_categories(X)

    def transform(self, X: Rows | pd.DataFrame) -> Any:
        """Return the reduced features."""
        if self.native_ is not None:
            return self.native_.transform(X).iloc[:, self.reducer_.get_support()]
        with _get_thread_controller().limit(limits=1):
            reduced = np.ascontiguousarray(self.reducer_.transform(self.standard.transform(X)), np.float32)
        return pd.DataFrame(reduced).add_prefix("pca") if self.returns_frame else reduced
