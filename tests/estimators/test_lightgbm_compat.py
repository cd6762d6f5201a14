import lightgbm
import numpy as np
import pytest

from harness.estimators._lightgbm_compat import RowPredictor


@pytest.fixture(scope="module")
def matrix():
    rng = np.random.default_rng(0)
    return np.where(rng.random((200, 4)) < 0.1, np.nan, rng.normal(size=(200, 4))).astype(np.float32)


@pytest.fixture(scope="module")
def booster(matrix):
    dataset = lightgbm.Dataset(matrix[:, :3], matrix[:, 0] > matrix[:, 2])
    return lightgbm.train({"objective": "binary", "verbosity": -1, "num_threads": 1}, dataset, 10)


@pytest.mark.parametrize("raw_score", [False, True])
def test_row_prediction_equals_batch_prediction(booster, matrix, raw_score):
    predictor = RowPredictor(booster, raw_score=raw_score)
    expected = booster.predict(matrix[:, :3], raw_score=raw_score, num_threads=1)
    np.testing.assert_array_equal([predictor.predict_row(row) for row in matrix], expected)


@pytest.mark.parametrize("row", [np.zeros(2, np.float32), np.zeros(3)])
def test_short_or_float64_row_is_rejected(booster, row):
    with pytest.raises(ValueError, match="row needs 3 float32 features"):
        RowPredictor(booster, raw_score=True).predict_row(row)
