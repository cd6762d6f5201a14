import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from harness import FraudGBM
from harness.methods import fraudgbm_training

ROW_COUNT = 12_000


@pytest.fixture(autouse=True)
def enable_sampling_of_short_tables(monkeypatch):
    monkeypatch.setattr(fraudgbm_training, "_MIN_SAMPLED_ROW_COUNT", 1000)


def create_rare_frauds(seed):
    generator = np.random.default_rng(seed)
    features = generator.standard_normal((ROW_COUNT, 3))
    return features, generator.random(ROW_COUNT) < expit(1.5 * features[:, 0] - 5.5)


@pytest.mark.parametrize("fraud_label", [0, 1])
def test_sampled_model_stays_calibrated(fraud_label):
    features, is_fraud = create_rare_frauds(0)
    model = FraudGBM(n_jobs=1, pos_label=fraud_label).fit(features, np.where(is_fraud, fraud_label, 1 - fraud_label))
    root_row_counts = [booster.trees_to_dataframe()["count"][0] for _, booster in model.models_]
    assert max(root_row_counts) < ROW_COUNT / 4
    test_features, is_test_fraud = create_rare_frauds(1)
    scores = model.predict_fraud_proba(test_features)
    assert scores.mean() == pytest.approx(is_fraud.mean(), rel=0.25)
    assert roc_auc_score(is_test_fraud, scores) > roc_auc_score(is_test_fraud, test_features[:, 0]) - 0.05


def test_sampling_keeps_sample_weights():
    features, is_fraud = create_rare_frauds(0)
    weights = np.where(features[:, 0] > 0, 1.0, 5.0) * np.where(is_fraud, 4, 1)
    scores = FraudGBM(n_jobs=1).fit(features, is_fraud, weights).predict_fraud_proba(features)
    assert np.average(scores, weights=weights) == pytest.approx(np.average(is_fraud, weights=weights), rel=0.15)


def test_sampled_scores_do_not_depend_on_thread_count():
    features, is_fraud = create_rare_frauds(0)
    serial, parallel = (FraudGBM(n_jobs=count).fit(features, is_fraud).set_params(n_jobs=1) for count in (1, 2))
    assert np.array_equal(serial.decision_function(features), parallel.decision_function(features))


def test_sorted_batch_scores_equal_unsorted_batch_scores():
    features, is_fraud = create_rare_frauds(0)
    model = FraudGBM(n_jobs=1).fit(features, is_fraud)
    assert np.array_equal(model.decision_function(features)[:200], model.decision_function(features[:200]))
