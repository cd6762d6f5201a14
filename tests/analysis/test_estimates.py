import math

import numpy as np
import pytest
from scipy import stats

from harness.analysis.estimates import BootstrapCache, Estimate
from harness.exceptions import FraudbenchError
from harness.metrics.registry import METRICS
from harness.results.models import Predictions
from harness.splitting.protocol import EvaluationRows
from tests.factories import create_case

LABELS = np.repeat([1, 0], [100, 900])


def simulate_rejection_rate(gap, seed_noise, row_noise, trial_count):
    """Compare two methods that each have their own error per row, and a better or worse model per seed."""
    rng, cache, rows = np.random.RandomState(7), BootstrapCache(), EvaluationRows(labels=LABELS)
    rejection_count = 0
    for _ in range(trial_count):
        shared_errors, estimates = rng.randn(1000), []
        for advantage in (gap, 0):
            errors = shared_errors + row_noise * rng.randn(1000)
            scores = [errors + LABELS * (1.2 + advantage + seed_noise * rng.randn()) for _ in range(3)]
            estimates.append(cache.estimate_metric(Predictions(rows, np.array(scores)), METRICS["roc_auc"]))
        rejection_count += (estimates[0] > estimates[1]).verdict != "inconclusive"
    return rejection_count / trial_count


@pytest.mark.parametrize(
    ("seed_noise", "row_noise"), [(0.3, 0.02), (0.005, 0.5), (0.1, 0.4)], ids=["seeds", "rows", "both"]
)
@pytest.mark.usefixtures("few_resamples")
def test_comparison_of_equal_methods_has_nominal_error_rate(seed_noise, row_noise):
    # 0.075 is two standard errors above 5% in this many trials.
    assert 0.01 < simulate_rejection_rate(0, seed_noise, row_noise, 300) < 0.075


@pytest.mark.usefixtures("few_resamples")
def test_comparison_detects_real_difference():
    assert simulate_rejection_rate(0.5, 0.05, 0.3, 50) > 0.9


def test_interval_without_resamples_is_student_t():
    values = [0.81, 0.84, 0.80]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert Estimate.from_values("", values).interval == pytest.approx(expected)


def test_interval_stays_inside_metric_range():
    cache, aucs = BootstrapCache(), [0.51, 0.999, 0.6]
    first = cache.estimate_measure(create_case("t-1k", "a", aucs), "recall_at_1pct_fpr", "a")
    second = cache.estimate_measure(create_case("t-1k", "b", [0.999, 0.51, 0.6]), "recall_at_1pct_fpr", "b")
    assert first.interval == (0, 1)
    assert (first - second).interval == (-1, 1)
    assert (first + 1).interval == (1, 2)
    assert "(95%: 0.0000 to 1.0000)" in (first >= 0.2).text


def test_interval_of_single_time_is_positive_half_line():
    assert BootstrapCache().estimate_measure(create_case("t-1k", "a", [0.8]), "fit_time", "a").interval == (0, math.inf)


@pytest.mark.parametrize(("name", "message"), [("expected_cost", "no metric"), ("precision", "not recorded")])
def test_estimate_measure_rejects_unavailable_metric(name, message):
    with pytest.raises(FraudbenchError, match=message):
        BootstrapCache().estimate_measure(create_case("t-1k", "a", [0.8]), name, "a")


def test_bootstrap_cache_shares_bootstrap_only_between_equal_rows():
    cache, halves = BootstrapCache(), np.arange(1000) % 2
    bootstrap = cache.get_bootstrap(EvaluationRows(labels=LABELS))
    assert cache.get_bootstrap(EvaluationRows(labels=LABELS.copy())) is bootstrap
    assert cache.get_bootstrap(EvaluationRows(labels=LABELS, groups=halves)) is not bootstrap
    assert cache.get_bootstrap(EvaluationRows(labels=LABELS, windows=halves)) is not bootstrap
