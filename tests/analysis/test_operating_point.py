from dataclasses import replace

import numpy as np
import pytest

from harness.analysis.operating_point import OperatingPoint
from harness.metrics.base import MetricInput
from harness.metrics.bootstrap import Bootstrap
from harness.metrics.registry import get_metric


@pytest.mark.parametrize(
    ("operating_point", "expected"),
    [
        (OperatingPoint(max_fpr=1.0, maximizes_savings=True), 3.5),
        (OperatingPoint(max_fpr=0.25, maximizes_savings=True), 7.5),
        (OperatingPoint(max_fpr=0.25), 5.5),
        (OperatingPoint(max_fpr=1.0), 1),
        (OperatingPoint(max_fpr=None, alerts_per_day=2), 4.5),
    ],
)
def test_threshold_matches_hand_computed_value(operating_point, expected):
    # The net savings of the highest 1 to 8 scores are 40, 30, 20, 10, 100, 90, 80 and 70.
    inputs = MetricInput(
        labels=np.array([1, 0, 1, 0, 1, 0, 1, 0]),
        scores=np.arange(8.0, 0, -1),
        amounts=np.array([50, 900, -70, 900, 100, 900, np.nan, 900]),
        review_cost=10,
        day_count=2,
    )
    assert operating_point.choose_threshold(inputs) == expected


@pytest.mark.parametrize(
    ("name", "operating_point", "decimal_count"),
    [
        ("value_recall", OperatingPoint(), 0),
        ("recall", OperatingPoint(max_fpr=None, alerts_per_day=20), 1),
        ("net_savings", OperatingPoint(max_fpr=0.8), 9),
        ("net_savings", OperatingPoint(max_fpr=0.8, maximizes_savings=True), 9),
    ],
)
def test_bound_metric_resamples_as_it_computes(name, operating_point, decimal_count):
    rng = np.random.default_rng(0)
    labels = (rng.random(1500) < 0.1).astype(int)
    scores, amounts = (rng.normal(size=1500) + labels).round(decimal_count), rng.normal(50, 40, 1500)
    inputs = MetricInput(labels=labels, scores=scores, amounts=amounts, review_cost=1, day_count=3)
    bootstrap, metric = (
        Bootstrap(labels, windows=np.arange(1500) // 1000),
        operating_point.bind_metric(get_metric(name)),
    )
    expected = [metric.compute(replace(inputs, weights=bootstrap.get_weights(index))) for index in range(40)]
    assert metric.resample(bootstrap, inputs)[:40] == pytest.approx(expected)
