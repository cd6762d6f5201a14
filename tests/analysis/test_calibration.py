import json
from dataclasses import asdict

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import rankdata

from harness.analysis.calibration import Calibration, fit_calibration

SCALES = {
    "probability": expit,
    "class-weighted probability": lambda log_odds: expit(log_odds + 3).astype(np.float32),
    "overconfident probability": lambda log_odds: expit(8 * log_odds),
    "decision function": lambda log_odds: 0.01 * log_odds,
    "vendor points": lambda log_odds: np.round(500 + 60 * log_odds).astype(int),
    "heavy tail": lambda log_odds: 1e9 * np.exp(2 * log_odds),
}


def draw_rows(seed, row_count=5000):
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(-4.5, 2, row_count)
    return (rng.random(row_count) < expit(log_odds)).astype(np.int8), log_odds


@pytest.mark.parametrize("scale", SCALES)
def test_calibration_recovers_true_probability(scale):
    labels, log_odds = draw_rows(0)
    calibration = fit_calibration(labels, SCALES[scale](log_odds), 0.5)
    assert calibration.transform(SCALES[scale](log_odds)).mean() == pytest.approx(labels.mean(), abs=0.001)
    _, new_log_odds = draw_rows(1)
    errors = calibration.transform(SCALES[scale](new_log_odds)) - expit(new_log_odds)
    # The true probabilities themselves have a Brier score of 0.03.
    assert np.mean(errors**2) < 0.0005


@pytest.mark.parametrize(
    "create_scores",
    [
        *SCALES.values(),
        lambda log_odds: -log_odds,
        lambda log_odds: 0 * log_odds,
        lambda log_odds: np.exp(70 * log_odds - 300),
        lambda log_odds: 1e307 * log_odds.clip(-17, 17),
    ],
)
def test_transform_keeps_order_ties_and_alerts(create_scores):
    labels, log_odds = draw_rows(0, 1000)
    scores = create_scores(log_odds).astype(float)
    raw_threshold = np.sort(scores)[-20]
    calibration = fit_calibration(labels, scores, raw_threshold)
    extremes = [-np.inf, -1e308, -1e307, 0, 5e-324, 1e307, 1e308, np.inf]
    scores = np.concatenate([scores, scores, np.nextafter(scores, np.inf), np.nextafter(scores, -np.inf), extremes])
    probabilities = calibration.transform(scores)
    assert np.array_equal(rankdata(probabilities), rankdata(scores))
    assert np.array_equal(probabilities >= calibration.threshold, scores >= raw_threshold)
    assert 0 < probabilities.min() <= probabilities.max() < 1
    for score, probability in zip(scores[::97], probabilities[::97], strict=True):
        assert calibration.transform(np.array([score]))[0] == pytest.approx(probability, abs=1e-12)
    assert calibration.transform(np.array([np.nextafter(raw_threshold, -np.inf)]))[0] < calibration.threshold


def test_calibration_of_binary_rule_gives_its_fraud_rates():
    labels, scores = np.repeat([1, 0, 1, 0], [60, 40, 20, 1980]), np.repeat([1, 0], [100, 2000])
    assert fit_calibration(labels, scores, 0.5).transform(np.array([0, 1])) == pytest.approx([0.01, 0.6], abs=0.01)


def test_calibration_of_separable_classes_is_sharp():
    labels = np.repeat([1, 0], [100, 2000])
    scores = np.random.default_rng(0).normal(size=2100) + 12 * labels
    assert np.mean((fit_calibration(labels, scores, 6).transform(scores) - labels) ** 2) < 0.001


def test_calibration_round_trips_through_json():
    calibration = fit_calibration(*draw_rows(0, 1000), 0.5)
    assert Calibration.from_dict(json.loads(json.dumps(asdict(calibration)))) == calibration
    assert calibration.transform(np.zeros((2, 3))).shape == (2, 3)
    assert calibration.transform(np.array([])).shape == (0,)


def test_single_score_has_probability_of_batch():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=500)
    calibration = fit_calibration(scores + rng.normal(size=500) > 1, scores, raw_threshold=1.25)
    new_scores = [*calibration.knots, *rng.normal(size=200) * 3, -1e308, 1e308, 1.25, np.nextafter(1.25, 0)]
    expected = [calibration.transform(np.array([score]))[0] for score in new_scores]
    assert [calibration.transform_score(float(score)) for score in new_scores] == expected
