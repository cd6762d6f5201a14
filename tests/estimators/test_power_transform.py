import numpy as np
import pytest
from sklearn.preprocessing import PowerTransformer

from harness.estimators.power_transform import BlockPowerTransformer


@pytest.mark.parametrize(("feature_count", "thread_count"), [(1, 4), (5, 1), (5, 3)])
def test_block_power_transformer_equals_scikit_learn(feature_count, thread_count):
    features = np.random.default_rng(0).lognormal(size=(2, 300, feature_count)).astype(np.float32) - 1
    train, test = features
    transformer, reference = BlockPowerTransformer(thread_count=thread_count), PowerTransformer()
    np.testing.assert_array_equal(transformer.fit_transform(train), reference.fit_transform(train))
    np.testing.assert_array_equal(transformer.transform(test), reference.transform(test))
