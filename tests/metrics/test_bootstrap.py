import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import mean_squared_error

from harness.metrics.base import MetricInput
from harness.metrics.bootstrap import RESAMPLE_COUNT, Bootstrap
from harness.metrics.registry import METRICS, THRESHOLD_METRICS
from tests.metrics.reference import SQUARED_ERROR, compute_reference_metrics

ROW_COUNT = 3000
LABELS = np.tile(np.repeat([1, 0], [1, 9]), ROW_COUNT // 10)
SCORES = np.random.RandomState(0).randn(ROW_COUNT) + LABELS
GROUPS = np.arange(ROW_COUNT) // 4
WINDOWS = np.repeat([0, 1, 2], [200, 800, 2000])


def get_weight_matrix(bootstrap):
    return np.array([bootstrap.get_weights(index) for index in range(RESAMPLE_COUNT)])


def assert_resamples_match_scikit_learn(bootstrap, labels, scores, resample_count):
    inputs = MetricInput(labels=labels, scores=scores)
    resampled = {name: metric.resample(bootstrap, inputs) for name, metric in METRICS.items()}
    for index in range(resample_count):
        expected = compute_reference_metrics(labels, scores, bootstrap.get_weights(index))
        assert {name: values[index] for name, values in resampled.items()} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("level_count", [4, 10**9])
@pytest.mark.parametrize(("groups", "windows"), [(None, None), (GROUPS, None), (GROUPS, WINDOWS)])
def test_resample_matches_scikit_learn_with_same_weights(level_count, groups, windows):
    bootstrap = Bootstrap(LABELS, groups, windows)
    weights = get_weight_matrix(bootstrap)
    assert (weights.mean(), weights.var()) == pytest.approx((1, 1), abs=0.02)
    assert_resamples_match_scikit_learn(bootstrap, LABELS, np.round(level_count * SCORES), 20)


def test_resample_matches_scikit_learn_with_large_high_scoring_group():
    # A resample without this group has its operating point far down the ranking.
    members = np.flatnonzero(LABELS == 0)[:1200]
    groups, scores = np.arange(ROW_COUNT), SCORES.copy()
    groups[members] = members[0]
    scores[members] += 10
    assert_resamples_match_scikit_learn(Bootstrap(LABELS, groups), LABELS, scores, 20)


@pytest.mark.parametrize("tied_count", [300, 70_000])
def test_resample_does_not_overflow_with_many_ties(tied_count):
    counts = [100, tied_count, 100]
    inputs = MetricInput(labels=np.repeat([1, 0, 1], counts), scores=np.repeat([2.0, 1.0, 0.0], counts))
    assert METRICS["roc_auc"].resample(Bootstrap(inputs.labels), inputs).mean() == pytest.approx(0.5, abs=0.01)


def test_resample_defaults_to_weighted_compute():
    bootstrap = Bootstrap(LABELS)
    resampled = SQUARED_ERROR.resample(bootstrap, MetricInput(labels=LABELS, scores=SCORES))
    for index in (0, RESAMPLE_COUNT - 1):
        expected = mean_squared_error(LABELS, SCORES, sample_weight=bootstrap.get_weights(index))
        assert resampled[index] == pytest.approx(expected)


@pytest.mark.parametrize("metric", (METRICS | THRESHOLD_METRICS).values(), ids=lambda metric: metric.name)
def test_fast_resample_matches_default(metric):
    money_fields = {"amounts": 50 * SCORES[400:800], "review_cost": 2.0, "fraud_cost": 5.0, "day_count": 3.0}
    inputs = MetricInput(labels=LABELS[:400], scores=SCORES[:400].round(1), threshold=1.0, **money_fields)
    bootstrap = Bootstrap(inputs.labels, windows=WINDOWS[:400])
    expected = replace(metric, compute_resampled=None).resample(bootstrap, inputs)
    assert metric.resample(bootstrap, inputs) == pytest.approx(expected, abs=1e-6)


def test_bootstrap_draws_group_together():
    weights = get_weight_matrix(Bootstrap(LABELS, GROUPS)).reshape(RESAMPLE_COUNT, -1, 4)
    assert (weights == weights[:, :, :1]).all()


def test_bootstrap_keeps_window_sizes():
    weights = get_weight_matrix(Bootstrap(LABELS, windows=WINDOWS))
    for window, row_count in enumerate([200, 800, 2000]):
        assert weights[:, window == WINDOWS].sum(axis=1) == pytest.approx(row_count)


def test_bootstrap_of_million_rows_has_bounded_memory_and_binomial_variance():
    rng = np.random.default_rng(0)
    labels = (rng.random(1_000_000) < 0.05).astype(np.int8)
    inputs = MetricInput(labels=labels, scores=rng.normal(size=len(labels)) + labels, threshold=1.0)
    tracemalloc.start()
    try:
        bootstrap = Bootstrap(labels)
        METRICS["roc_auc"].resample(bootstrap, inputs)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 300e6
    recalls = THRESHOLD_METRICS["recall"].resample(bootstrap, inputs)
    assert recalls.std() == pytest.approx(np.sqrt(0.25 / labels.sum()), rel=0.07)
    assert max(abs(np.corrcoef(recalls[lag:], recalls[:-lag])[0, 1]) for lag in range(1, 60)) < 0.15
