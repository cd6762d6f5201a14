import numpy as np
import pytest

from harness.analysis.score_scale import convert_score_scale


@pytest.mark.parametrize("seed", range(5))
def test_map_is_strictly_increasing_beyond_reference_and_across_ties(seed):
    rng = np.random.default_rng(seed)
    source, target = rng.normal(size=300).round(1), rng.exponential(size=300).round()
    converted = convert_score_scale(np.linspace(-9, 9, 1000), source_reference=source, target_reference=target)
    assert (np.diff(converted) > 0).all()


@pytest.mark.parametrize("seed", range(5))
def test_converted_threshold_raises_same_number_of_alerts(seed):
    rng = np.random.default_rng(seed)
    source, target = rng.normal(size=1000), rng.beta(0.3, 5, size=1000)
    thresholds = rng.uniform(-2, 2, size=20)
    converted = convert_score_scale(thresholds, source_reference=source, target_reference=target)
    assert [(target >= each).sum() for each in converted] == [(source >= each).sum() for each in thresholds]


def test_equal_models_keep_their_scores():
    reference, scores = np.array([0.1, 0.1, 0.1, 0.4, 0.4, 0.9]), np.linspace(0, 1, 11)
    converted = convert_score_scale(scores, source_reference=reference, target_reference=reference)
    np.testing.assert_allclose(converted, scores, atol=1e-15)


def test_threshold_within_tie_of_target_leaves_it_without_alerts():
    source, target = np.arange(10.0), np.array([0, 0, 0, 0, 5, 5, 5, 5, 5, 9.0])
    (threshold,) = convert_score_scale(np.array([6.5]), source_reference=source, target_reference=target)
    assert (target >= threshold).sum() == 1


def test_constant_target_leaves_scores_unchanged():
    scores = np.array([0.2, 0.7])
    converted = convert_score_scale(scores, source_reference=np.arange(5.0), target_reference=np.ones(5))
    np.testing.assert_array_equal(converted, scores)
