"""Paired comparisons of two sets of scores for the same test rows."""

import math

import numpy as np

from harness.analysis.diagnostic_types import PairedDifference, ScoreComparison
from harness.analysis.estimates import BootstrapCache, Estimate
from harness.analysis.thresholds import MetricInterval
from harness.metrics.base import Metric, MetricInput
from harness.metrics.bootstrap import Bootstrap
from harness.metrics.registry import METRICS, MONEY_METRIC_NAMES, RANKING_METRIC_NAMES, get_metric
from harness.results.models import Predictions
from harness.utils.typing import Array


def _allocate_alerts(scores: Array, alert_count: int) -> Array:
    """Return each row's probability of being among the `alert_count` highest, if ties are broken at random."""
    if alert_count == 0:
        return np.zeros(len(scores))
    cutoff = np.partition(scores, -alert_count)[-alert_count]
    above_mask, tie_mask = scores > cutoff, scores == cutoff
    return above_mask + tie_mask * (alert_count - above_mask.sum()) / tie_mask.sum()


def _estimate_with_alerts(metric: Metric, inputs: MetricInput, alerts: Array, bootstrap: Bootstrap) -> Estimate:
    gains = metric.compute_gains(inputs) * alerts
    resampled_values = metric.normalize_resampled(bootstrap, inputs, bootstrap.sum_values(gains))
    value = metric.compute_total(inputs, gains)
    return Estimate.from_values(metric.label, [value], resampled_values[None], metric.value_range)


def _subtract_estimates(estimate: Estimate, reference: Estimate) -> PairedDifference:
    difference = MetricInterval.from_estimate(estimate - reference)
    return PairedDifference(value=estimate.mean, reference_value=reference.mean, difference=difference)


def compare_scores(
    predictions: Predictions, reference: Predictions, threshold: float | None, cache: BootstrapCache
) -> ScoreComparison:
    """Compare the first seed's scores at the raw `threshold` with `reference` at the same number of alerts."""
    metrics, alert_count = {}, None
    if threshold is not None:
        inputs, bootstrap = cache.create_input(predictions, threshold), cache.get_bootstrap(predictions.rows)
        alert_count = int(inputs.alert_mask.sum())
        alert_sets = inputs.alert_mask, _allocate_alerts(reference.scores[0], alert_count)
        for metric in map(get_metric, ("recall", *MONEY_METRIC_NAMES)):
            if metric.is_computable(inputs) and not math.isnan(metric.compute(inputs)):
                estimates = [_estimate_with_alerts(metric, inputs, alerts, bootstrap) for alerts in alert_sets]
                metrics[metric.name] = _subtract_estimates(*estimates)
    first_seeds = [Predictions(predictions.rows, item.scores[:1]) for item in (predictions, reference)]
    for name in RANKING_METRIC_NAMES:
        metrics[name] = _subtract_estimates(*(cache.estimate_metric(item, METRICS[name]) for item in first_seeds))
    return ScoreComparison(alert_count=alert_count, metrics=metrics)
