"""Measures the effect of a fixed alert threshold, with intervals."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from harness.analysis.claims import ALPHA
from harness.analysis.estimates import BootstrapCache, Estimate
from harness.metrics.base import Metric, MetricInput
from harness.metrics.bootstrap import Bootstrap
from harness.metrics.registry import METRICS, THRESHOLD_METRICS
from harness.results.models import Predictions


@dataclass(frozen=True, kw_only=True)
class MetricInterval:
    """A metric's value and its 95% confidence interval, which lies inside the metric's range."""

    value: float
    low: float
    high: float

    @classmethod
    def from_estimate(cls, estimate: Estimate) -> MetricInterval:
        """Return the mean and the interval of `estimate`."""
        low, high = estimate.interval
        return cls(value=estimate.mean, low=low, high=high)


@dataclass(frozen=True, kw_only=True)
class ThresholdEvaluation:
    """What a fixed threshold does with the first seed's scores.

    Attributes
    ----------
    unvalued_fraud_count : int
        The frauds whose amount is blank or negative, and counts as 0.
    metrics : mapping of str to MetricInterval
        Those of `THRESHOLD_METRICS`, and those that need no threshold, such as `roc_auc`. A metric is absent if it
        lacks an input or is undefined, as `precision` is when no row alerts.
    """

    true_positives: int
    false_positives: int
    fraud_count: int
    legitimate_count: int
    unvalued_fraud_count: int = 0
    metrics: Mapping[str, MetricInterval]


def compute_wilson_interval(proportion: float, trial_count: float) -> MetricInterval:
    """Return the interval of a binomial proportion."""
    z = NormalDist().inv_cdf(1 - ALPHA / 2)
    shrinkage = z**2 / trial_count
    center = (proportion + shrinkage / 2) / (1 + shrinkage)
    half_width = math.sqrt(shrinkage * proportion * (1 - proportion) + shrinkage**2 / 4) / (1 + shrinkage)
    low, high = np.clip([center - half_width, center + half_width], [0, proportion], [proportion, 1])
    return MetricInterval(value=proportion, low=float(low), high=float(high))


def _estimate_interval(metric: Metric, inputs: MetricInput, bootstrap: Bootstrap) -> MetricInterval:
    value, resampled_values = metric.compute(inputs), metric.resample(bootstrap, inputs)
    if metric.count_trials is None:
        estimate = Estimate.from_values(metric.label, [value], resampled_values[None], metric.value_range)
        return MetricInterval.from_estimate(estimate)
    trial_count = metric.count_trials(inputs)
    if 0 < value < 1:
        # Grouped rows are fewer independent trials, which shows as a bootstrap variance above the binomial one.
        binomial_variance = value * (1 - value) / trial_count
        trial_count /= max(1.0, float(np.nanvar(resampled_values)) / binomial_variance)
    return compute_wilson_interval(value, trial_count)


def estimate_intervals(
    metrics: Iterable[Metric], inputs: MetricInput, bootstrap: Bootstrap
) -> dict[str, MetricInterval]:
    """Return the interval of each metric that has its inputs and is defined, by name."""
    return {
        metric.name: _estimate_interval(metric, inputs, bootstrap)
        for metric in metrics
        if metric.is_computable(inputs) and not math.isnan(metric.compute(inputs))
    }


def evaluate_threshold(
    predictions: Predictions, threshold: float, cache: BootstrapCache, *, with_ranking_metrics: bool = True
) -> ThresholdEvaluation:
    """Apply `threshold` to the first seed's raw scores. A row alerts if `score >= threshold`."""
    inputs = cache.create_input(predictions, threshold)
    metrics = THRESHOLD_METRICS | METRICS if with_ranking_metrics else THRESHOLD_METRICS
    fraud_mask, alert_mask = inputs.fraud_mask, inputs.alert_mask
    return ThresholdEvaluation(
        true_positives=int(np.sum(alert_mask & fraud_mask)),
        false_positives=int(np.sum(alert_mask & ~fraud_mask)),
        fraud_count=int(np.sum(fraud_mask)),
        legitimate_count=int(np.sum(~fraud_mask)),
        unvalued_fraud_count=0 if inputs.amounts is None else int(np.sum(fraud_mask & ~(inputs.amounts >= 0))),
        metrics=estimate_intervals(metrics.values(), inputs, cache.get_bootstrap(predictions.rows)),
    )
