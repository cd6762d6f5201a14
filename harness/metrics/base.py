"""The definition of a metric, and its input."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from harness.metrics.bootstrap import RESAMPLE_COUNT, Bootstrap
from harness.metrics.ranking import ThresholdCurve
from harness.utils.typing import Array

_ROUNDING_TOLERANCE = 1e-9

type InputName = Literal["amounts", "threshold", "day_count", "review_cost"]


@dataclass(frozen=True, eq=False, kw_only=True)
class MetricInput:
    """What a metric is computed from. Each array has one entry per row.

    Attributes
    ----------
    labels : array
        1 for fraud, 0 otherwise.
    weights : array or None
        How often each row counts in a bootstrap resample. None means once.
    amounts : array or None
        The money at stake. A blank or negative amount counts as 0.
    threshold : float or None
        A row alerts if `score >= threshold`.
    day_count : float or None
        The days of traffic that the rows amount to.
    review_cost, fraud_cost : float or None
        The cost of one alert, and that of a missed fraud on top of its amount.
    """

    labels: Array
    scores: Array
    weights: Array | None = None
    amounts: Array | None = None
    threshold: float | None = None
    day_count: float | None = None
    review_cost: float | None = None
    fraud_cost: float | None = None

    @cached_property
    def curve(self) -> ThresholdCurve:
        """The weighted counts at every threshold."""
        return ThresholdCurve.from_scores(self.labels, self.scores, self.weights)

    @property
    def fraud_mask(self) -> Array:
        """Whether each row is a fraud."""
        return self.labels == 1

    @property
    def fraud_amounts(self) -> Array:
        """The amount of each fraud, and 0 for a legitimate row or an amount that is not a positive number."""
        if self.amounts is None:
            return np.zeros(len(self.labels))
        amounts = self.amounts.astype(float)
        return np.where(self.fraud_mask & np.isfinite(amounts) & (amounts > 0), amounts, 0.0)

    @property
    def fraud_losses(self) -> Array:
        """What each row costs if it does not alert."""
        return self.fraud_amounts + self.fraud_mask * (self.fraud_cost or 0.0)

    @property
    def alert_mask(self) -> Array:
        """Whether each row alerts at `threshold`."""
        if self.threshold is None:
            raise ValueError("A metric that reads alert_mask must have 'threshold' in `requires`.")
        return self.scores >= np.float64(self.threshold)

    def sum_rows(self, values: Array) -> float:
        """Return the weighted sum of `values`, which has one entry per row."""
        return float(np.sum(values) if self.weights is None else self.weights @ values)


@dataclass(frozen=True, kw_only=True)
class Metric:
    """A measure of quality.

    Attributes
    ----------
    name : str
        The key in stored results and in the `tolerances` table.
    label, short_label : str
        The name in a sentence, and in a table header.
    compute : callable
        Returns the value for a `MetricInput`, or NaN where it is undefined. It must apply the input's `weights`.
    default_tolerance : float
        The largest loss that passes a gate, and the margin within which two methods are tied. For net
        savings it is a fraction of the losses that the frauds would cause.
    value_range : (float, float)
        The possible values. Either bound may be infinite.
    requires : tuple of str
        The optional fields of `MetricInput` that `compute` reads.
    compute_resampled : callable or None
        A faster equivalent of calling `compute` with the weights of each resample.
    count_trials : callable or None
        For a binomial proportion, returns its denominator. Its interval then has a width even at 0 and 1.
    get_alert_gains : callable or None
        For a metric that sums over the rows that alert, returns each row's term.
    is_share : bool
        Whether that sum is divided by the sum over all rows.
    """

    name: str
    label: str
    short_label: str
    compute: Callable[[MetricInput], float]
    default_tolerance: float
    greater_is_better: bool = True
    value_range: tuple[float, float] = (0.0, 1.0)
    requires: tuple[InputName, ...] = ()
    compute_resampled: Callable[[Bootstrap, MetricInput], Array] | None = None
    count_trials: Callable[[MetricInput], float] | None = None
    get_alert_gains: Callable[[MetricInput], Array] | None = None
    is_share: bool = False

    @property
    def sign(self) -> int:
        """The factor that makes a greater value better: 1 or -1."""
        return 1 if self.greater_is_better else -1

    def is_computable(self, inputs: MetricInput) -> bool:
        """Return whether `inputs` has every required field."""
        return all(getattr(inputs, field_name) is not None for field_name in self.requires)

    def is_valid_value(self, value: float) -> bool:
        """Return whether `value` is finite and, up to rounding, in `value_range`."""
        low, high = self.value_range
        return math.isfinite(value) and low - _ROUNDING_TOLERANCE <= value <= high + _ROUNDING_TOLERANCE

    def compute_total(self, inputs: MetricInput, terms: Array) -> float:
        """Return the metric's value if `terms` are the gains that alerts realize. It needs `get_alert_gains`."""
        divisor = inputs.sum_rows(self.compute_gains(inputs)) if self.is_share else 1.0
        return inputs.sum_rows(terms) / divisor if divisor else math.nan

    def normalize_resampled(self, bootstrap: Bootstrap, inputs: MetricInput, sums: Array) -> Array:
        """Return the metric's value in each resample, given the resample's sum of realized gains."""
        if not self.is_share:
            return sums
        with np.errstate(invalid="ignore"):
            return sums / bootstrap.sum_values(self.compute_gains(inputs))

    def compute_gains(self, inputs: MetricInput) -> Array:
        """Return what an alert on each row adds to the metric's sum."""
        if self.get_alert_gains is None:
            raise ValueError(f"The metric {self.name!r} is not a sum over alerts.")
        return self.get_alert_gains(inputs).astype(float)

    def resample(self, bootstrap: Bootstrap, inputs: MetricInput) -> Array:
        """Return the metric's value in each resample of `bootstrap`."""
        if self.compute_resampled is not None:
            return self.compute_resampled(bootstrap, inputs)
        resamples = (replace(inputs, weights=bootstrap.get_weights(index)) for index in range(RESAMPLE_COUNT))
        return np.array([self.compute(resample) for resample in resamples])
