"""TabPFN and TabICL as scikit-learn classifiers."""

import copy
import importlib
import logging
import warnings
from typing import Any, Self

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.model_selection import train_test_split

from harness.estimators.foundation_base import FoundationAdapter
from harness.estimators.resource_model import ENSEMBLE_SIZE
from harness.exceptions import UnavailableError
from harness.utils.typing import Array

logger = logging.getLogger(__name__)

# Ensemble members share a forward pass up to this many training cells. Beyond it one member saturates a GPU.
_GPU_BATCH_CELLS = 1_000_000
# The fraction of free GPU memory that the cell embeddings may take before tabicl moves them to the host.
_OFFLOAD_THRESHOLD = 0.7
# tabicl's defaults: the rows of one fine-tuning step, and the fraction of rows that it holds out for early stopping.
_FINE_TUNING_BATCH_ROWS = 10_000
_VALIDATION_FRACTION = 0.1
_MIN_FINE_TUNING_BATCH_ROWS = 100
_MIN_FINE_TUNING_ROWS = 20


class TabPFNAdapter(FoundationAdapter):
    """TabPFN, of the version that the checkpoint holds."""

    package = "tabpfn"

    def _create_classifier(self, X: Any, *, use_cache: bool, **options: Any) -> Any:
        from tabpfn import TabPFNClassifier

        categorical_indices = [index for index, dtype in enumerate(getattr(X, "dtypes", ())) if dtype == "category"]
        if use_cache:
            # The default precision rounds the cache to 8 bits, which changes the scores.
            options |= {"fit_mode": "fit_with_cache", "kv_cache_precision": "auto"}
        return TabPFNClassifier(
            model_path=copy.deepcopy(self._load_weights()),
            device=self.device,
            random_state=self.random_state,
            categorical_features_indices=categorical_indices or None,
            ignore_pretraining_limits=True,
            n_preprocessing_jobs=self.n_jobs,
            **options,
        )


class TabICLAdapter(FoundationAdapter):
    """TabICL."""

    package = "tabicl"

    def _create_classifier(self, X: Any, *, use_cache: bool, **options: Any) -> Any:
        from harness.estimators._tabicl_compat import PreloadedClassifier

        return PreloadedClassifier(
            **self._get_model_options(), **self._get_inference_options(X, use_cache=use_cache), **options
        )

    def _get_model_options(self) -> dict[str, Any]:
        return {"model_path": self.checkpoint_path, "device": self.device, "random_state": self.random_state}

    def _get_inference_options(self, X: Any, *, use_cache: bool) -> dict[str, Any]:
        batch_size = 1 if self.device == "cpu" else min(max(_GPU_BATCH_CELLS // X.size, 1), ENSEMBLE_SIZE)
        return {
            "kv_cache": use_cache,
            "batch_size": batch_size,
            "inference_config": {"COL_CONFIG": {"auto_offload_threshold": _OFFLOAD_THRESHOLD}},
        }


class FineTunedTabICLAdapter(TabICLAdapter):
    """TabICL, fine-tuned on the training rows with its library's defaults.

    Early stopping monitors the log loss if the validation rows hold one class, for which the AUC is undefined.

    Attributes
    ----------
    batch_rows_ : int
        The rows of one training step. It is halved after an out-of-memory error, which changes the fitted model.
    """

    # At least 9 epochs before early stopping, on 2 of 8 members, at three times the cost for the backward pass.
    extra_pass_count = 7

    def prepare(self) -> None:
        """Import the library with its training code, and read the checkpoint."""
        super().prepare()
        importlib.import_module("harness.estimators._tabicl_finetuning_compat")

    def warm_up(self, X: Any, y: Array) -> None:
        """Run one epoch, because torch imports more modules for its first optimizer."""
        self.prepare()
        if _can_fine_tune(y):
            self._fine_tune(X, y, use_cache=self.repeated_prediction, epochs=1).predict_proba(X)

    def fit(self, X: Any, y: Any) -> Self:
        """Fine-tune the network, and fit the model."""
        self.batch_rows_ = min(_FINE_TUNING_BATCH_ROWS, len(X))
        return super().fit(X, y)

    def _fit_model(self, X: Any, labels: Array) -> Any:
        if not _can_fine_tune(labels):
            raise UnavailableError(
                f"Fine-tuning needs {_MIN_FINE_TUNING_ROWS} training rows, with 2 of each class. "
                "Pass a larger --fraud-sizes."
            )
        return self._fine_tune(X, labels, use_cache=self.uses_cache_, max_data_size=self.batch_rows_)

    def _fine_tune(self, X: Any, labels: Array, *, use_cache: bool, **options: Any) -> Any:
        from harness.estimators._tabicl_finetuning_compat import PreloadedFineTuner

        _, validation_labels = train_test_split(
            labels, test_size=_VALIDATION_FRACTION, random_state=self.random_state, stratify=labels
        )
        fine_tuner = PreloadedFineTuner(
            **self._get_model_options(),
            validation_split_ratio=_VALIDATION_FRACTION,
            eval_metric="roc_auc" if np.ptp(validation_labels) else "log_loss",
            extra_classifier_kwargs=self._get_inference_options(X, use_cache=use_cache),
            **options,
        )
        # tabicl computes the AUC even when it monitors the log loss.
        with warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning):
            return fine_tuner.fit(X, labels)

    def _reduce_fit_memory(self) -> bool:
        if self.batch_rows_ // 2 < _MIN_FINE_TUNING_BATCH_ROWS:
            return False
        self.batch_rows_ //= 2
        self.uses_cache_ = False
        logger.warning("Out of memory on %s. Fine-tuning again with %d rows per step.", self.device, self.batch_rows_)
        return True


def _can_fine_tune(labels: Array) -> bool:
    """Return whether tabicl can draw its stratified validation split."""
    return len(labels) >= _MIN_FINE_TUNING_ROWS and bool(np.bincount(labels, minlength=2).min() >= 2)
