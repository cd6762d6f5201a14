import numpy as np
import pytest
from scipy import stats

from harness.analysis.estimates import BootstrapCache
from harness.analysis.operating_point import OperatingPoint
from harness.analysis.thresholds import evaluate_threshold
from harness.metrics.base import MetricInput
from harness.results.models import Predictions
from harness.splitting.protocol import EvaluationRows
from tests.metrics.reference import compute_reference_metrics


def choose_threshold(labels, scores):
    return OperatingPoint().choose_threshold(MetricInput(labels=labels, scores=scores))


def evaluate_scores(labels, scores, threshold, groups=None):
    predictions = Predictions(EvaluationRows(labels=labels, groups=groups), scores[None])
    return evaluate_threshold(predictions, threshold, BootstrapCache())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("level_count", [0, 1, 4, 10**6])
def test_threshold_reaches_highest_recall_within_budget(level_count, dtype):
    rng = np.random.default_rng(0)
    labels = np.repeat([1, 0], [100, 900])
    scores = np.round(level_count * (rng.normal(size=1000) + 2 * labels)).astype(dtype)
    alerts = scores >= choose_threshold(labels, scores)
    assert alerts[labels == 0].mean() <= 0.01
    assert alerts[labels == 1].mean() == compute_reference_metrics(labels, scores)["recall_at_1pct_fpr"]


def test_threshold_is_midway_between_scores():
    labels = np.repeat([1, 0], [20, 100])
    assert choose_threshold(labels, 0.2 + 0.6 * labels) == pytest.approx(0.5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_threshold_separates_adjacent_floats(dtype):
    labels = np.repeat([1, 0], [20, 100])
    scores = np.where(labels, np.nextafter(dtype(1), dtype(2)), dtype(1))
    threshold = choose_threshold(labels, scores)
    assert ((scores >= threshold) == labels).all()
    assert ((scores.astype(float) >= threshold) == labels).all()


def test_threshold_from_small_sample_meets_budget_on_average():
    rng = np.random.default_rng(0)
    labels = np.repeat([1, 0], [20, 650])
    thresholds = [choose_threshold(labels, rng.normal(size=670) + 1.5 * labels) for _ in range(500)]
    assert stats.norm.sf(thresholds).mean() == pytest.approx(0.01, abs=0.001)


def test_evaluate_threshold_counts_scores_at_threshold_as_alerts():
    labels, scores = np.repeat([1, 1, 0, 0], [30, 70, 10, 890]), np.repeat([0.5, 0.1, 0.9, 0.1], [30, 70, 10, 890])
    result = evaluate_scores(labels, scores, 0.5)
    assert (result.true_positives, result.false_positives) == (30, 10)
    assert (result.fraud_count, result.legitimate_count) == (100, 900)
    for name, (count, total) in {"recall": (30, 100), "fpr": (10, 900), "precision": (30, 40)}.items():
        metric, expected = result.metrics[name], stats.binomtest(count, total).proportion_ci(method="wilson")
        assert metric.value == count / total
        assert (metric.low, metric.high) == pytest.approx(expected, rel=0.05)


def test_evaluate_threshold_has_interval_at_range_bounds():
    labels = np.repeat([1, 0], [30, 300])
    metrics = evaluate_scores(labels, labels * 1.0, 0.5).metrics
    assert (metrics["recall"].low, metrics["recall"].high) == pytest.approx((0.886, 1), abs=0.001)
    assert (metrics["fpr"].low, metrics["fpr"].high) == pytest.approx((0, 0.0126), abs=0.001)
    assert metrics.pop("alert_count").value == 30
    assert all(0 <= metric.low <= metric.high <= 1 for metric in metrics.values())


def test_evaluate_threshold_omits_precision_without_alerts():
    labels = np.repeat([1, 0], [30, 300])
    metrics = evaluate_scores(labels, labels * 1.0, 2).metrics
    assert metrics["recall"].value == 0
    assert "precision" not in metrics


def test_evaluate_threshold_counts_group_as_one_trial():
    labels, scores = np.repeat([1, 1, 0], [200, 200, 600]), np.repeat([1.0, 0.0, 0.0], [200, 200, 600])
    recall = evaluate_scores(labels, scores, 0.5, groups=np.arange(1000) // 10).metrics["recall"]
    assert (recall.low, recall.high) == pytest.approx(stats.binomtest(20, 40).proportion_ci(method="wilson"), abs=0.015)
