"""The fitted state of a single feature."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from harness.utils.typing import Array

FLOAT32_LIMIT = 1e30
_SQUARE_LIMIT = 1e150  # so that squares stay finite
_MIN_DISTINCT_VALUES = 3
_RADIUS_QUANTILE = 0.9
_OUTLIER_RADII = 30
_MAX_STD_INFLATION = 10
_LINEAR_Z_LIMIT = 10.0


@dataclass(frozen=True, kw_only=True)
class NumberScaler:
    """Imputes the median and computes z-scores.

    Attributes
    ----------
    compresses_tails : bool
        Whether `mean` and `scale` leave out extreme values. Large z-scores then grow double-logarithmically, which
        keeps their order and bounds their leverage.
    """

    median: float
    mean: float
    scale: float
    compresses_tails: bool = False

    @classmethod
    def from_values(cls, values: Array, *, resists_outliers: bool) -> Self:
        """Fit to the training `values`. With `resists_outliers`, a sentinel cannot flatten the other values."""
        known_values = values[~np.isnan(values)]
        # Sorting is quicker than np.median's partition on columns with many ties.
        sorted_values = np.sort(known_values) if len(known_values) else np.zeros(1)
        median = float(sorted_values[(len(sorted_values) - 1) // 2] + sorted_values[len(sorted_values) // 2]) / 2
        imputed = _impute(values, median)
        if sorted_values[0] == sorted_values[-1]:
            return cls(median=median, mean=float(imputed.mean()), scale=1.0)
        scale = float(imputed.std()) or 1.0
        if resists_outliers:
            inliers = _select_inliers(imputed, np.unique(sorted_values))
            if len(inliers) > 1 and 0 < _MAX_STD_INFLATION * inliers.std() < scale:
                return cls(median=median, mean=float(inliers.mean()), scale=float(inliers.std()), compresses_tails=True)
        return cls(median=median, mean=float(imputed.mean()), scale=scale)

    def transform(self, values: Array) -> Array:
        """Return the z-scores of `values`."""
        z_scores = _clip((_impute(values, self.median) - self.mean) / self.scale, FLOAT32_LIMIT)
        if not self.compresses_tails:
            return z_scores
        excess = np.maximum(np.abs(z_scores) - _LINEAR_Z_LIMIT, 0)
        return _clip(z_scores, _LINEAR_Z_LIMIT) + np.sign(z_scores) * np.log1p(np.log1p(excess))


def _clip(values: Array, limit: float) -> Array:
    return np.minimum(np.maximum(values, -limit), limit)


def _impute(values: Array, median: float) -> Array:
    return _clip(np.where(np.isnan(values), median, values), _SQUARE_LIMIT)


def _select_inliers(values: Array, distinct_values: Array) -> Array:
    """Return the values near the bulk. The bulk is judged on distinct values, so a frequent sentinel counts once."""
    if len(distinct_values) < _MIN_DISTINCT_VALUES:
        return values
    distinct_values = _clip(distinct_values, _SQUARE_LIMIT)
    center = distinct_values[(len(distinct_values) - 1) // 2]
    radius = np.quantile(np.abs(distinct_values - center), _RADIUS_QUANTILE, method="lower")
    return values[np.abs(values - center) <= _OUTLIER_RADII * radius]


@dataclass
class CategoryEncoder:
    """Codes categories by first appearance. A missing value is the category None. All unseen ones share one code."""

    codes: dict[str | None, int] = field(default_factory=dict)

    def add_categories(self, values: Array, categories: Sequence[str]) -> None:
        """Give a code to each new category among `values`, which are indices into `categories` or NaN."""
        for name in _factorize(values, categories)[1]:
            self.codes.setdefault(name, len(self.codes))

    def transform(self, values: Array, categories: Sequence[str]) -> Array:
        """Return the codes of `values`."""
        indices, names = _factorize(values, categories)
        unseen_code = len(self.codes)
        return np.array([self.codes.get(name, unseen_code) for name in names], dtype=np.intp)[indices]


def _factorize(values: Array, categories: Sequence[str]) -> tuple[Array, list[str | None]]:
    """Return the distinct categories in order of first appearance, and each row's index into them."""
    indices, distinct_values = pd.factorize(np.fmax(values, -1))  # fmax replaces NaN
    return indices, [None if value < 0 else categories[int(value)] for value in distinct_values.tolist()]
