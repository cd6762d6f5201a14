import math

import numpy as np
import pytest

from harness import Estimate
from harness.analysis.statistics import compute_cohens_d, estimate_correlation


def test_cohens_d_uses_pooled_deviation():
    assert compute_cohens_d([2, 4, 6], [1, 2, 3]) == pytest.approx(2 / math.sqrt((4 + 1) / 2))


@pytest.mark.parametrize(("other", "expected"), [([1, 1], 0), ([0, 0], math.inf), ([2, 2], -math.inf)])
def test_cohens_d_without_variance(other, expected):
    assert compute_cohens_d([1, 1], other) == expected


def test_correlation_is_computed_per_seed():
    x, y = np.random.default_rng(0).random((2, 5, 3))
    correlation = estimate_correlation(*([Estimate.from_values("", row) for row in side] for side in (x, y)))
    assert correlation.seed_values == pytest.approx([np.corrcoef(x[:, seed], y[:, seed])[0, 1] for seed in range(3)])
