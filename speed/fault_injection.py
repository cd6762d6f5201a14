"""An XGBoost model for speed/gate.py, whose times and scores can be degraded through the environment."""

import os
import time
from typing import Self

import numpy as np
import xgboost

from harness.utils.typing import Array

SLOWDOWN_VARIABLE = "INJECTED_SLOWDOWN"
NOISE_VARIABLE = "INJECTED_NOISE"
LATENCY_VARIABLE = "INJECTED_LATENCY"
SCALE_VARIABLE = "INJECTED_SCALE"
MISSED_AMOUNT_VARIABLE = "INJECTED_MISSED_AMOUNT_FRACTION"

_TREE_COUNT = 260
# In units of normalized rank. On ieee-synthetic at 1k it costs about 0.01 AUC.
_NOISE_SCALE = 0.122
_AMOUNT_INDEX = 1  # of TransactionAmt among ieee-synthetic's features
# Below the threshold for an FPR of 1%, and high enough to leave the AUC almost as it was.
_MISSED_ROW_RANK = 0.97


def _read_number(variable: str, default: float) -> float:
    return float(os.environ.get(variable, default))


def _keep_core_busy(deadline: float) -> None:
    while time.perf_counter() < deadline:
        pass


class FaultInjectingModel:
    """Injects the faults that the environment names.

    INJECTED_SLOWDOWN multiplies the fit time, and INJECTED_LATENCY adds seconds to each prediction call.
    INJECTED_NOISE adds noise to the scores, and INJECTED_SCALE multiplies them, which changes no ranking.
    INJECTED_MISSED_AMOUNT_FRACTION keeps that fraction of the rows, those with the largest amounts, from alerting.
    """

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, features: Array, labels: Array) -> Self:
        """Fit on one thread, then keep the core busy for the injected time."""
        start = time.perf_counter()
        params = {
            "objective": "binary:logistic",
            "max_depth": 6,
            "learning_rate": 0.1,
            "scale_pos_weight": float((labels == 0).sum() / (labels == 1).sum()),
            "seed": self.seed,
            "nthread": 1,
        }
        self.booster = xgboost.train(params, xgboost.QuantileDMatrix(features, labels, nthread=1), _TREE_COUNT)
        _keep_core_busy(start + _read_number(SLOWDOWN_VARIABLE, 1) * (time.perf_counter() - start))
        return self

    def decision_function(self, features: Array) -> Array:
        """Return the normalized ranks of the booster's scores, with the injected noise and scale."""
        _keep_core_busy(time.perf_counter() + _read_number(LATENCY_VARIABLE, 0))
        ranks = self.booster.inplace_predict(features).argsort().argsort() / len(features)
        amounts = features[:, _AMOUNT_INDEX]
        is_missed = amounts > np.quantile(amounts, 1 - _read_number(MISSED_AMOUNT_VARIABLE, 0))
        ranks[is_missed] = np.minimum(ranks[is_missed], _MISSED_ROW_RANK)
        noise = _NOISE_SCALE * _read_number(NOISE_VARIABLE, 0) * np.random.RandomState(0).randn(len(features))
        return _read_number(SCALE_VARIABLE, 1) * (ranks + noise)
