"""scikit-learn's checks, and the parameters that the adapters promise."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from harness.estimators.boosting import CatBoostClassifier, LightGBMClassifier, XGBoostClassifier
from harness.estimators.ensemble import LogisticClassifier

BOOSTERS = [XGBoostClassifier, LightGBMClassifier, CatBoostClassifier]
FEATURES = np.random.RandomState(0).randn(300, 3)
LABELS = (FEATURES[:, 0] + np.random.RandomState(1).randn(300) > 1).astype(int)


def list_expected_failures(estimator):
    return {"check_sample_weight_equivalence_on_dense_data": "class weights and bin edges count rows, not weights"}


@parametrize_with_checks(
    [*(booster(n_estimators=10, max_depth=3) for booster in BOOSTERS), LogisticClassifier()],
    expected_failed_checks=list_expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("booster", BOOSTERS)
def test_library_params_override_defaults(booster):
    overridden = booster(n_estimators=5, library_params={"learning_rate": 0.5})
    expected, default = booster(n_estimators=5, learning_rate=0.5), booster(n_estimators=5)
    scores = [model.fit(FEATURES, LABELS).predict_scores(FEATURES) for model in (overridden, expected, default)]
    assert np.array_equal(scores[0], scores[1])
    assert not np.allclose(scores[0], scores[2])
    assert overridden.get_dataset_key() != default.get_dataset_key()


@pytest.mark.parametrize("booster", BOOSTERS)
def test_sample_weight_shifts_scores(booster):
    plain, weighted = (
        booster(n_estimators=20, balanced=False).fit(FEATURES, LABELS, weights).predict_scores(FEATURES).mean()
        for weights in (None, 1 + 9 * LABELS)
    )
    assert weighted > plain + 0.1
