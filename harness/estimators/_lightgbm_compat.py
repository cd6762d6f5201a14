"""LightGBM's single-row C interface, which its Python package does not wrap.

The C functions are public. The library's handle, `Booster._handle` and `_safe_call` are not.
"""

import ctypes
import weakref
from typing import Any

import numpy as np

from harness.utils.typing import Array

_PREDICT_NORMAL, _PREDICT_RAW_SCORE = 0, 1
_DTYPE_FLOAT32 = 0


class RowPredictor:
    """Predicts single rows without the set-up that `Booster.predict` repeats in every call. It is thread-safe.

    Parameters
    ----------
    booster : lightgbm.Booster
        Has one output, and is not trained further.
    raw_score : bool
        Whether to return the margin in place of the objective's output.
    """

    def __init__(self, booster: Any, *, raw_score: bool) -> None:
        from lightgbm.basic import _LIB, _safe_call  # type: ignore[attr-defined]

        if booster.num_model_per_iteration() != 1:
            raise ValueError(f"booster has {booster.num_model_per_iteration()} outputs, expected 1.")
        self._booster = booster  # The C object holds a pointer to it.
        self._feature_count = booster.num_feature()
        self._check_status = _safe_call
        self._predict = _LIB.LGBM_BoosterPredictForMatSingleRowFast
        self._handle = ctypes.c_void_p()
        status = _LIB.LGBM_BoosterPredictForMatSingleRowFastInit(
            booster._handle,
            _PREDICT_RAW_SCORE if raw_score else _PREDICT_NORMAL,
            0,
            booster.best_iteration,
            _DTYPE_FLOAT32,
            self._feature_count,
            b"num_threads=1",
            ctypes.byref(self._handle),
        )
        _safe_call(status)
        # A daemon thread may still predict while the interpreter exits.
        weakref.finalize(self, _LIB.LGBM_FastConfigFree, self._handle).atexit = False

    def predict_row(self, row: Array) -> float:
        """Return the prediction from the leading features of the float32 array `row`."""
        if row.dtype != np.float32 or row.size < self._feature_count:
            raise ValueError(f"row needs {self._feature_count} float32 features, got {row.size} of {row.dtype}.")
        output_count, output = ctypes.c_int64(), ctypes.c_double()
        self._check_status(self._predict(self._handle, row.tobytes(), ctypes.byref(output_count), ctypes.byref(output)))
        return output.value
