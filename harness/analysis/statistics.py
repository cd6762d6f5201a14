"""Statistics of several estimates: means, correlations and effect sizes."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.analysis.claims import Claim
from harness.analysis.estimates import Estimate
from harness.utils.typing import Array

_LARGE_COHENS_D = 0.8
_ROUNDING_TOLERANCE = 1e-12


def average_estimates(label: str, estimates: Sequence[Estimate]) -> Estimate:
    """Return the mean of estimates of one measure, taken within each seed and each resample."""
    return Estimate(
        label=label,
        seed_values=np.mean([estimate.seed_values for estimate in estimates], axis=0),
        resampled_values=np.mean([estimate.resampled_values for estimate in estimates], axis=0),
        value_range=estimates[0].value_range,
    )


def _compute_pearson_r(x_values: Sequence[Array], y_values: Sequence[Array]) -> Array:
    """Return the correlation along axis 0, or 0 where either side is constant."""
    x, y = (np.array(values) - np.mean(values, axis=0) for values in (x_values, y_values))
    scale = np.sqrt((x * x).sum(axis=0) * (y * y).sum(axis=0))
    return (x * y).sum(axis=0) / scale.clip(np.finfo(float).tiny)


def estimate_correlation(xs: Sequence[Estimate], ys: Sequence[Estimate]) -> Estimate:
    """Return Pearson's r over pairs of estimates, computed within each seed and each resample."""
    return Estimate(
        label=f"r over {len(xs)} cases",
        seed_values=_compute_pearson_r([x.seed_values for x in xs], [y.seed_values for y in ys]),
        resampled_values=_compute_pearson_r([x.resampled_values for x in xs], [y.resampled_values for y in ys]),
        value_range=(-1.0, 1.0),
    )


def compute_cohens_d(first: Sequence[float] | Array, second: Sequence[float] | Array) -> float:
    """Return Cohen's d with the study's pooled standard deviation. Without variance it is 0 or infinite."""
    difference = float(np.mean(first) - np.mean(second))
    sum_of_squares = len(first) * np.var(first) + len(second) * np.var(second)
    pooled_deviation = math.sqrt(sum_of_squares / max(len(first) + len(second) - 2, 1))
    if pooled_deviation > _ROUNDING_TOLERANCE:
        return difference / pooled_deviation
    return math.copysign(math.inf, difference) if abs(difference) > _ROUNDING_TOLERANCE else 0.0


def claim_large_effect(first: Estimate, second: Estimate) -> Claim:
    """Return the claim `first > second`, which is reproduced only if Cohen's d is also large.

    A small d cannot contradict it, because d has no interval.
    """
    claim = first > second
    cohens_d = compute_cohens_d(first.seed_values, second.seed_values)
    claim = replace(claim, text=f"{claim.text}; d = {cohens_d:.1f}")
    return claim if cohens_d >= _LARGE_COHENS_D else replace(claim, is_satisfied=False, p_for=1.0)
