import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import precision_score, recall_score

from harness.exceptions import FraudbenchError
from harness.metrics.base import MetricInput
from harness.metrics.registry import METRICS, THRESHOLD_METRICS, compute_metrics, get_metric
from tests.metrics.reference import EXPECTED_SAVINGS, compute_reference_metrics


@settings(deadline=None, max_examples=40, derandomize=True)
@given(st.integers(0, 2**31), st.integers(2, 2000), st.sampled_from([1, 2, 5, 50, 10**9]), st.floats(0.01, 0.9))
def test_compute_metrics_matches_scikit_learn_with_ties(seed, row_count, level_count, fraud_rate):
    rng = np.random.RandomState(seed)
    labels = np.append([0, 1], rng.rand(row_count - 2) < fraud_rate).astype(np.int8)
    scores = np.floor(level_count * (rng.rand(row_count) + 0.3 * labels) / 1.3)
    assert compute_metrics(labels, scores) == pytest.approx(compute_reference_metrics(labels, scores), abs=1e-9)


def test_recall_allows_exact_fpr_and_does_not_split_ties():
    labels = np.array([0] * 100 + [1] * 4)
    scores = np.array([0.8, 0.5] + [0.1] * 98 + [0.9, 0.7, 0.5, 0.5])
    assert compute_metrics(labels, scores)["recall_at_1pct_fpr"] == 0.5


def test_threshold_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(2, size=300), rng.poisson(size=300)
    scores = rng.integers(5, size=300) + labels
    inputs = MetricInput(labels=labels, scores=scores, weights=weights, threshold=3)
    expected = {
        "recall": recall_score(labels, scores >= 3, sample_weight=weights),
        "fpr": 1 - recall_score(labels, scores >= 3, sample_weight=weights, pos_label=0),
        "precision": precision_score(labels, scores >= 3, sample_weight=weights),
    }
    assert {name: THRESHOLD_METRICS[name].compute(inputs) for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "fields", "expected"),
    [
        ("value_recall", {}, 100 / 400),
        ("net_savings", {"review_cost": 4.0}, 100 - 5 * 4),
        ("net_savings", {"review_cost": 4.0, "fraud_cost": 10.0}, 100 + 4 * 10 - 5 * 4),
        ("net_savings", {"review_cost": 4.0, "fraud_cost": 10.0, "amounts": None}, 4 * 10 - 5 * 4),
        ("net_savings", {"review_cost": 4.0, "threshold": 2.0}, 0),
        ("value_recall", {"amounts": np.array([0, -1, np.nan, 0, 0, 9, 9])}, math.nan),
        ("alert_count", {}, 5),
        ("alerts_per_day", {"day_count": 2.0}, 2.5),
    ],
)
def test_money_metrics_match_hand_computed_values(name, fields, expected):
    rows = {
        "labels": np.array([1, 1, 1, 1, 1, 0, 0]),
        "scores": np.array([0.9, 0.5, 0.6, 0.7, 0.1, 0.8, 0.2]),
        "amounts": np.array([100, -40, np.nan, np.inf, 300, 1000, 70]),
        "threshold": 0.5,
    }
    assert get_metric(name).compute(MetricInput(**rows | fields)) == pytest.approx(expected, nan_ok=True)


def test_compute_metrics_includes_metric_only_with_its_inputs(monkeypatch):
    monkeypatch.setitem(METRICS, "expected_savings", EXPECTED_SAVINGS)
    labels, scores = np.array([1, 0, 0]), np.array([0.5, 1.0, 1.0])
    assert "expected_savings" not in compute_metrics(labels, scores)
    assert compute_metrics(labels, scores, amounts=np.array([20, 5, 5]))["expected_savings"] == -15


@pytest.mark.parametrize(
    ("metric", "value", "expected"),
    [
        (METRICS["roc_auc"], 1 + 1e-15, True),
        (METRICS["roc_auc"], 1.1, False),
        (METRICS["roc_auc"], -0.1, False),
        (METRICS["roc_auc"], math.nan, False),
        (EXPECTED_SAVINGS, -1e6, True),
        (EXPECTED_SAVINGS, math.inf, False),
    ],
)
def test_is_valid_value_follows_range(metric, value, expected):
    assert metric.is_valid_value(value) == expected


def test_get_metric_rejects_unknown_name():
    with pytest.raises(FraudbenchError, match=r"no metric 'roc_auk'\. The nearest is 'roc_auc'"):
        get_metric("roc_auk")
