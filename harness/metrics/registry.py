"""The built-in metrics. Records, tolerances, the gate, intervals and validation all derive from these entries."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from harness.exceptions import FraudbenchError, format_suggestion
from harness.metrics.base import InputName, Metric, MetricInput
from harness.metrics.bootstrap import Bootstrap
from harness.metrics.ranking import resample_average_precision, resample_recall, resample_roc_auc
from harness.utils.typing import Array

__all__ = [
    "METRICS",
    "MONEY_METRIC_NAMES",
    "RANKING_METRIC_NAMES",
    "THRESHOLD_METRICS",
    "Metric",
    "compute_metrics",
    "create_recall_metric",
    "get_metric",
]


@cache
def create_recall_metric(max_fpr: float) -> Metric:
    """Return the metric for the highest recall of any threshold whose FPR is at most `max_fpr`."""
    percent = f"{100 * max_fpr:g}"
    return Metric(
        name=f"recall_at_{percent}pct_fpr",
        label=f"recall at {percent}% FPR",
        short_label=f"Recall {percent}%",
        default_tolerance=0.02,
        compute=lambda inputs: inputs.curve.compute_recall(max_fpr),
        compute_resampled=lambda bootstrap, inputs: resample_recall(bootstrap, inputs.scores, max_fpr),
    )


def _create_proportion_metric(
    name: str,
    label: str,
    *,
    numerator: Callable[[MetricInput], Array],
    denominator: Callable[[MetricInput], Array],
    default_tolerance: float = 0.02,
    greater_is_better: bool = True,
    get_class_weights: Callable[[Bootstrap], Array] | None = None,
) -> Metric:
    """Return the metric for the fraction of the rows in the `denominator` mask that are in the `numerator` mask.

    If `denominator` is a whole class, `get_class_weights` returns its resampled weights, which saves summing them.
    """

    def count_trials(inputs: MetricInput) -> float:
        return inputs.sum_rows(denominator(inputs))

    def compute_proportion(inputs: MetricInput) -> float:
        trial_count = count_trials(inputs)
        return inputs.sum_rows(numerator(inputs) & denominator(inputs)) / trial_count if trial_count else math.nan

    def resample_proportion(bootstrap: Bootstrap, inputs: MetricInput) -> Array:
        mask = denominator(inputs)
        trial_weights = get_class_weights(bootstrap) if get_class_weights else bootstrap.sum_values(mask)
        with np.errstate(invalid="ignore"):
            return bootstrap.sum_values(numerator(inputs) & mask) / trial_weights

    return Metric(
        name=name,
        label=label,
        short_label=label[0].upper() + label[1:],
        default_tolerance=default_tolerance,
        greater_is_better=greater_is_better,
        requires=("threshold",),
        compute=compute_proportion,
        compute_resampled=resample_proportion,
        count_trials=count_trials,
    )


def _create_sum_metric(
    name: str,
    label: str,
    *,
    get_gains: Callable[[MetricInput], Array],
    requires: tuple[InputName, ...] = (),
    is_share: bool = False,
    value_range: tuple[float, float] = (0.0, math.inf),
) -> Metric:
    """Return the metric for the sum of `get_gains` over the rows that alert, or for its share of the total."""

    def compute_sum(inputs: MetricInput) -> float:
        return metric.compute_total(inputs, metric.compute_gains(inputs) * inputs.alert_mask)

    def resample_sum(bootstrap: Bootstrap, inputs: MetricInput) -> Array:
        sums = bootstrap.sum_values(metric.compute_gains(inputs) * inputs.alert_mask)
        return metric.normalize_resampled(bootstrap, inputs, sums)

    metric = Metric(
        name=name,
        label=label,
        short_label=label.capitalize(),
        default_tolerance=0.02,
        value_range=(0.0, 1.0) if is_share else value_range,
        requires=("threshold", *requires),
        compute=compute_sum,
        compute_resampled=resample_sum,
        get_alert_gains=get_gains,
        is_share=is_share,
    )
    return metric


_RECALL = _create_proportion_metric(
    "recall", "recall", numerator=lambda inputs: inputs.alert_mask, denominator=lambda inputs: inputs.fraud_mask
)
_REGISTRY = (
    Metric(
        name="roc_auc",
        label="ROC AUC",
        short_label="AUC",
        default_tolerance=0.005,
        compute=lambda inputs: inputs.curve.compute_roc_auc(),
        compute_resampled=lambda bootstrap, inputs: resample_roc_auc(bootstrap, inputs.scores),
    ),
    Metric(
        name="average_precision",
        label="average precision",
        short_label="AP",
        default_tolerance=0.005,
        compute=lambda inputs: inputs.curve.compute_average_precision(),
        compute_resampled=lambda bootstrap, inputs: resample_average_precision(bootstrap, inputs.scores),
    ),
    create_recall_metric(0.01),
    create_recall_metric(0.05),
    replace(_RECALL, get_alert_gains=lambda inputs: inputs.fraud_mask, is_share=True),
    _create_proportion_metric(
        "fpr",
        "FPR",
        numerator=lambda inputs: inputs.alert_mask,
        denominator=lambda inputs: ~inputs.fraud_mask,
        default_tolerance=0.002,
        greater_is_better=False,
        get_class_weights=lambda bootstrap: bootstrap.legitimate_weights,
    ),
    _create_proportion_metric(
        "precision",
        "precision",
        numerator=lambda inputs: inputs.fraud_mask,
        denominator=lambda inputs: inputs.alert_mask,
    ),
    _create_sum_metric("alert_count", "alerts", get_gains=lambda inputs: np.ones(len(inputs.labels))),
    _create_sum_metric(
        "alerts_per_day",
        "alerts per day",
        get_gains=lambda inputs: np.full(len(inputs.labels), 1 / (inputs.day_count or math.nan)),
        requires=("day_count",),
    ),
    _create_sum_metric(
        "value_recall",
        "value recall",
        get_gains=lambda inputs: inputs.fraud_amounts,
        requires=("amounts",),
        is_share=True,
    ),
    _create_sum_metric(
        "net_savings",
        "net savings",
        get_gains=lambda inputs: inputs.fraud_losses - (inputs.review_cost or 0.0),
        requires=("review_cost",),
        value_range=(-math.inf, math.inf),
    ),
)

# Recorded for every seed of every case, and gated.
METRICS = {metric.name: metric for metric in _REGISTRY if "threshold" not in metric.requires}
# Reported for the recommended method, which alone has a threshold.
THRESHOLD_METRICS = {metric.name: metric for metric in _REGISTRY if "threshold" in metric.requires}
# Also recorded for every seed, and gated, with the threshold that meets the operating point on the test rows.
MONEY_METRIC_NAMES = ("value_recall", "net_savings")
RANKING_METRIC_NAMES = ("average_precision", "roc_auc")


def get_metric(name: str) -> Metric:
    """Return the registered metric called `name`, or raise FraudbenchError."""
    metrics = METRICS | THRESHOLD_METRICS
    if name not in metrics:
        raise FraudbenchError(f"There is no metric {name!r}.{format_suggestion(name, metrics)}")
    return metrics[name]


def compute_metrics(labels: Array, scores: Array, *, amounts: Array | None = None) -> dict[str, float]:
    """Return the value of each of `METRICS` whose required inputs are given."""
    inputs = MetricInput(labels=labels, scores=scores, amounts=amounts)
    return {name: metric.compute(inputs) for name, metric in METRICS.items() if metric.is_computable(inputs)}
