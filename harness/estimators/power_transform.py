"""A power transform that fits blocks of columns concurrently."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from sklearn.preprocessing import PowerTransformer

from harness.utils.typing import Array

# About a quarter of a column's fit holds the interpreter lock, so more threads would only wait for it.
_BLOCK_COUNT = 4


class BlockPowerTransformer:
    """scikit-learn's `PowerTransformer`, whose columns are independent, on blocks that do not depend on `thread_count`.

    Parameters
    ----------
    thread_count : int
        The largest number of blocks to fit at once.
    **options
        Passed to `PowerTransformer`.
    """

    def __init__(self, *, thread_count: int, **options: Any) -> None:
        self.thread_count = thread_count
        self.options = options

    def fit_transform(self, X: Array) -> Array:
        """Fit each column of `X`, of shape (row count, feature count), and return the transformed array."""
        blocks = _split_columns(X)
        self.transformers_ = [PowerTransformer(**self.options) for _ in blocks]
        with ThreadPoolExecutor(self.thread_count) as pool:
            return np.hstack(list(pool.map(PowerTransformer.fit_transform, self.transformers_, blocks)))

    def transform(self, X: Array) -> Array:
        """Return the transformed array, of the shape of `X`."""
        pairs = zip(self.transformers_, _split_columns(X), strict=True)
        return np.hstack([transformer.transform(block) for transformer, block in pairs])


def _split_columns(X: Array) -> list[Array]:
    return np.array_split(X, min(_BLOCK_COUNT, X.shape[1]), axis=1)
