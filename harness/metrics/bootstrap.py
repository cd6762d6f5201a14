"""A Poisson bootstrap of evaluation rows. All methods share its resamples, so their differences are paired."""

import math
import zlib

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from harness.utils.typing import Array

RESAMPLE_COUNT = 1000
CHUNK_ROW_COUNT = 1024

_MAX_POOL_SIZE = 25_000_000
_MAX_WEIGHT = 8
_QUANTILE_COUNT = 2**16
# Fits the processor's cache. It must be even: NumPy draws 16-bit integers in pairs, and discards an unused one.
_DRAWS_PER_CHUNK = 2**15


def _draw_poisson_weights(rng: np.random.Generator, size: int) -> Array:
    """Draw from Poisson(1) by table lookup, which is several times faster than `rng.poisson`."""
    cdf = np.cumsum([math.exp(-1) / math.factorial(weight) for weight in range(_MAX_WEIGHT)])
    quantiles = np.searchsorted(cdf, (np.arange(_QUANTILE_COUNT) + 0.5) / _QUANTILE_COUNT).astype(np.uint8)
    weights = np.empty(size, np.uint8)
    for start in range(0, size, _DRAWS_PER_CHUNK):
        chunk = weights[start : start + _DRAWS_PER_CHUNK]
        quantiles.take(rng.integers(_QUANTILE_COUNT, size=len(chunk), dtype=np.uint16), out=chunk, mode="clip")
    return weights


class Bootstrap:
    """The weight of each row in each of `RESAMPLE_COUNT` resamples. The weights depend only on the arguments.

    A sampling unit (a row or a group) reads its weights from consecutive entries of one pool of independent draws,
    starting at its own offset. The pool's size is capped, so with many units these slices overlap. The weights within
    a resample are still independent, because no two offsets are equal. The offsets are then random, which leaves
    different resamples almost uncorrelated.

    Parameters
    ----------
    labels : array of shape (row count,)
        1 for fraud, 0 otherwise.
    groups : array of shape (row count,), optional
        Codes from 0. The rows of a group are drawn together.
    windows : array of shape (row count,), optional
        Window indices from 0. In every resample, the weights of a window sum to its row count.

    Attributes
    ----------
    legitimate_weights, fraud_weights : array of shape (RESAMPLE_COUNT,)
        The total weight of each class, or 1 in a resample that lacks the class.
    """

    def __init__(self, labels: Array, groups: Array | None = None, windows: Array | None = None) -> None:
        self.fraud_mask = labels == 1
        row_indices = np.arange(len(labels))
        units = row_indices if groups is None else groups
        unit_count = int(units.max()) + 1

        rng = np.random.default_rng(zlib.crc32(self.fraud_mask.tobytes()))
        stride = min(RESAMPLE_COUNT, max(1, _MAX_POOL_SIZE // unit_count))
        pool = _draw_poisson_weights(rng, unit_count * stride + RESAMPLE_COUNT)
        if stride == RESAMPLE_COUNT:
            unit_offsets = np.arange(unit_count) * stride
        else:
            unit_offsets = rng.permutation(unit_count) * stride + rng.integers(stride, size=unit_count)
        self._pool_slices = sliding_window_view(pool, RESAMPLE_COUNT)
        self._offsets = unit_offsets[units]

        self._window_scales: Array | None = None
        self._windows = np.zeros(len(labels), np.uint8) if windows is None else windows
        window_sizes = np.bincount(self._windows)
        if np.count_nonzero(window_sizes) > 1:
            window_weights = self.sum_weights(row_indices, self._windows, len(window_sizes))
            self._window_scales = window_sizes[:, None] / window_weights.clip(1)

        class_weights = self.sum_weights(row_indices, self.fraud_mask.astype(np.uint8), 2).astype(float)
        self.legitimate_weights, self.fraud_weights = np.where(class_weights > 0, class_weights, 1)

    def get_weights(self, resample_index: int) -> Array:
        """Return the weight of every row in one resample."""
        weights = self._pool_slices[self._offsets, resample_index].astype(float)
        if self._window_scales is None:
            return weights
        return weights * self._window_scales[self._windows, resample_index]

    def sum_weights(self, row_indices: Array, bins: Array, bin_count: int, values: Array | None = None) -> Array:
        """Return the total weight of the rows in each bin, with shape (`bin_count`, `RESAMPLE_COUNT`).

        `bins` holds the bin of each row in `row_indices`, and `values` a factor for each one's weight.
        """
        from scipy.sparse import csc_array

        is_integral = self._window_scales is None and values is None
        totals = np.zeros((bin_count, RESAMPLE_COUNT), np.float32 if is_integral else float)
        for start in range(0, len(row_indices), CHUNK_ROW_COUNT):
            chunk = slice(start, start + CHUNK_ROW_COUNT)
            weights = self._pool_slices[self._offsets[row_indices[chunk]]]
            if self._window_scales is not None:
                weights = weights * self._window_scales[self._windows[row_indices[chunk]]]
            # uint16 holds CHUNK_ROW_COUNT * _MAX_WEIGHT.
            factors = np.ones(len(weights), np.uint16) if values is None else values[chunk].astype(float)
            membership = csc_array((factors, bins[chunk], np.arange(len(factors) + 1)), shape=(bin_count, len(factors)))
            totals += membership @ weights
        return totals

    def sum_values(self, values: Array) -> Array:
        """Return the weighted sum of `values`, which has one entry per row, in each resample."""
        row_indices = np.flatnonzero(values)
        factors = values[row_indices].astype(float)
        bins = np.zeros(len(row_indices), np.uint8)
        # A mask or a count has one factor, so its weights can be summed as integers.
        if len(factors) and (factors == factors[0]).all():
            return factors[0] * self.sum_weights(row_indices, bins, 1)[0].astype(float)
        return self.sum_weights(row_indices, bins, 1, factors)[0]
