import numpy as np
import pytest

from harness.estimators.boosting import BOOSTER_CLASSES


@pytest.mark.parametrize("booster_class", BOOSTER_CLASSES.values())
def test_single_row_scores_as_in_batch_and_needs_fitted_width(booster_class):
    features = np.random.default_rng(0).standard_normal((100, 3)).astype(np.float32)
    booster = booster_class(n_estimators=3).fit(features, features[:, 0] > 0)
    expected = booster.predict_scores(features)[0]
    for row in (features[:1], features[:1].astype(object), features[:1].tolist()):
        assert booster.predict_scores(row).tolist() == [expected]
    with pytest.raises(ValueError, match="expecting 3 features"):
        booster.predict_scores(features[:1, :2])
