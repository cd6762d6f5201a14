"""Computes the aggregates behind the report's charts, tables and operating-point control."""

import numpy as np

from harness.analysis.decision_rules import get_test_predictions
from harness.analysis.diagnostic_types import CurvePoint, Diagnostics, OperatingPointResult, Reliability, ReliabilityBin
from harness.analysis.estimates import BootstrapCache, Estimate
from harness.analysis.operating_point import OperatingPoint, compute_cumulative_gains
from harness.analysis.recommendation import Recommendation, Selection
from harness.analysis.score_comparison import compare_scores
from harness.analysis.slices import SliceEvaluator
from harness.analysis.thresholds import MetricInterval, compute_wilson_interval, evaluate_threshold
from harness.metrics.registry import get_metric
from harness.results.models import EXISTING_SCORE_FAMILY, Predictions

MAX_CURVE_POINT_COUNT = 120

_GRID_FPRS = (0.001, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.015, 0.02, 0.03, 0.05, 0.075, 0.1)
_RELIABILITY_BIN_EDGES = (0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8)
_MIN_RELIABILITY_BIN_ROWS = 20


def _evaluate_operating_points(selection: Selection, cache: BootstrapCache) -> tuple[OperatingPointResult, ...]:
    predictions = selection.threshold_predictions
    inputs = cache.create_input(predictions)
    fpr, net_savings = get_metric("fpr"), get_metric("net_savings")
    has_savings = inputs.review_cost is not None
    legitimate_count = np.sum(~inputs.fraud_mask)
    thresholds = {
        OperatingPoint(max_fpr=max_fpr).choose_threshold(inputs)
        for max_fpr in _GRID_FPRS
        if max_fpr * legitimate_count >= 1
    }
    thresholds.add(selection.raw_threshold)
    most_profitable = None
    if has_savings:
        most_profitable = OperatingPoint(max_fpr=1.0, maximizes_savings=True).choose_threshold(inputs)
        thresholds.add(most_profitable)

    results = []
    for threshold in sorted(thresholds, reverse=True):
        validation = cache.create_input(predictions, threshold)
        results.append(
            OperatingPointResult(
                threshold=selection.convert_threshold(threshold),
                validation_fpr=fpr.compute(validation),
                validation_net_savings=net_savings.compute(validation) if has_savings else None,
                test=evaluate_threshold(
                    get_test_predictions(selection.case), threshold, cache, with_ranking_metrics=False
                ),
                is_recommended=threshold == selection.raw_threshold,
                maximizes_savings=threshold == most_profitable,
            )
        )
    return tuple(results)


def _compute_curve(test: Predictions, selection: Selection | None, cache: BootstrapCache) -> tuple[CurvePoint, ...]:
    """Return points that are spread evenly over recall, and over the logarithm of the alert count."""
    inputs = cache.create_input(test)
    curve = inputs.curve
    if curve.true_positives[-1] == 0:
        return ()
    alert_counts, recall = curve.true_positives + curve.false_positives, curve.recall
    point_count = MAX_CURVE_POINT_COUNT // 2
    by_recall = np.searchsorted(recall, np.linspace(0, 1, point_count + 1)[1:])
    by_alert_count = np.searchsorted(alert_counts, np.geomspace(1, alert_counts[-1], point_count).round())
    indices = np.union1d(by_recall, by_alert_count)
    thresholds = curve.thresholds[indices]
    if selection:
        thresholds = selection.transform_scores(thresholds)
    savings = None if inputs.review_cost is None else compute_cumulative_gains(get_metric("net_savings"), inputs)
    return tuple(
        CurvePoint(
            threshold=float(threshold),
            alert_count=int(alert_counts[index]),
            recall=float(recall[index]),
            precision=float(curve.true_positives[index] / alert_counts[index]),
            net_savings=None if savings is None else float(savings[index]),
        )
        for index, threshold in zip(indices, thresholds, strict=True)
    )


def _compute_reliability(selection: Selection, cache: BootstrapCache) -> Reliability | None:
    if selection.calibration is None:
        return None
    test = get_test_predictions(selection.case)
    labels, raw_scores = test.rows.labels, test.scores[0].astype(float)
    probabilities = selection.transform_scores(raw_scores)
    errors, bootstrap = (probabilities - labels) ** 2, cache.get_bootstrap(test.rows)
    resampled_values = bootstrap.sum_values(errors) / (bootstrap.fraud_weights + bootstrap.legitimate_weights)
    brier_score = Estimate.from_values("Brier score", [errors.mean()], resampled_values[None], (0.0, 1.0))

    bin_indices = np.digitize(probabilities, _RELIABILITY_BIN_EDGES)
    masks = [bin_indices == index for index in range(len(_RELIABILITY_BIN_EDGES) + 1)]
    is_probability = raw_scores.min() >= 0 and raw_scores.max() <= 1
    return Reliability(
        brier_score=MetricInterval.from_estimate(brier_score),
        raw_brier_score=float(np.mean((raw_scores - labels) ** 2)) if is_probability else None,
        constant_brier_score=float(labels.var()),
        mean_probability=float(probabilities.mean()),
        fraud_rate=float(labels.mean()),
        bins=tuple(
            ReliabilityBin(
                mean_probability=float(probabilities[mask].mean()),
                fraud_rate=compute_wilson_interval(float(labels[mask].mean()), int(mask.sum())),
                row_count=int(mask.sum()),
            )
            for mask in masks
            if mask.sum() >= _MIN_RELIABILITY_BIN_ROWS
        ),
    )


def compute_diagnostics(recommendation: Recommendation) -> Diagnostics | None:
    """Return the details of the recommended method or else of the leader, or None if there is neither."""
    selection = recommendation.selection
    subject = selection or recommendation.leader
    if subject is None:
        return None
    case, threshold = subject.case, selection.raw_threshold if selection else None
    test, cache = get_test_predictions(case), BootstrapCache(case.protocol.decision)
    slices = SliceEvaluator(test, threshold, cache)
    return Diagnostics(
        case=case,
        operating_points=_evaluate_operating_points(selection, cache) if selection else (),
        curve=_compute_curve(test, selection, cache),
        reliability=_compute_reliability(selection, cache) if selection else None,
        existing_scores={
            other.method: compare_scores(test, get_test_predictions(other), threshold, cache)
            for other in recommendation.cases
            if other.family == EXISTING_SCORE_FAMILY and other is not case
        },
        history=compare_scores(test, case.without_history, threshold, cache) if case.without_history else None,
        backtest=slices.evaluate_windows(),
        timeline=slices.evaluate_periods(),
        segments=tuple(slices.evaluate_segments(*item) for item in test.rows.segments.items()),
    )
