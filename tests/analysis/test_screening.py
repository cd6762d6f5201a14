import numpy as np
import pytest

from harness.analysis.screening import screen_methods
from harness.analysis.validation import partition_validation_rows
from harness.metrics.decision import DecisionPolicy
from harness.results.models import Predictions
from harness.splitting.protocol import EvaluationRows


def create_predictions(separations, *, seed=0, row_count=2000, fraud_count=100):
    rng = np.random.default_rng(seed)
    rows = EvaluationRows(labels=(np.arange(row_count) < fraud_count).astype(np.int8))
    return {
        name: Predictions(rows, (separation * rows.labels + rng.normal(size=row_count))[np.newaxis])
        for name, separation in separations.items()
    }


def test_weak_methods_are_dropped_and_runner_up_stays():
    result = screen_methods(create_predictions({"a": 0, "b": 4, "c": 0.5, "d": 2}), DecisionPolicy(), "20k")
    assert list(result.values)[:2] == ["b", "d"]
    assert result.dropped_methods == {"a", "c"}
    assert result.describe_drop("d") is None
    assert "behind b" in result.describe_drop("a")
    assert result.format_summary().endswith("Continuing with b, d")


def test_best_method_is_never_dropped_for_a_slightly_weaker_one():
    separations = {"best": 2.2, "second": 2, "third": 2, "fourth": 2}
    results = [screen_methods(create_predictions(separations, seed=seed), DecisionPolicy(), "") for seed in range(10)]
    assert not any("best" in result.dropped_methods for result in results)


def test_legitimate_rows_of_threshold_half_decide_nothing():
    predictions = create_predictions({"a": 0, "b": 4, "c": 0.5, "d": 2})
    expected = screen_methods(predictions, DecisionPolicy(), "20k")
    rows = predictions["b"].rows
    indices = partition_validation_rows(rows, method_count=4, min_half_size=100).threshold_indices
    predictions["b"].scores[0, indices[rows.labels[indices] == 0]] = 100
    assert screen_methods(predictions, DecisionPolicy(), "20k") == expected


@pytest.mark.parametrize("sizes", [{"fraud_count": 19}, {"row_count": 150}])
def test_too_few_validation_rows_drop_nothing(sizes):
    assert screen_methods(create_predictions({"a": 0, "b": 4, "c": 0}, **sizes), DecisionPolicy(), "full") is None
