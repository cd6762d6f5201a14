"""The memory management that the foundation models share: caching, chunking and retrying."""

import importlib
import logging
import math
import traceback
from abc import abstractmethod
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np
import psutil
import torch
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from harness.estimators import devices
from harness.estimators.base import BaseAdapter, FitMetadata
from harness.estimators.resource_model import MIN_CHUNK_ROWS, Architecture
from harness.exceptions import ConfigError, TaskError
from harness.utils.typing import Array

logger = logging.getLogger(__name__)


class FoundationAdapter(BaseAdapter):
    """A pretrained network that predicts from the training rows in its context. No row is subsampled.

    Parameters
    ----------
    checkpoint_path : Path
        The weights. Each process reads a file once.
    device : str
        A torch device, such as "cpu" or "cuda:0".
    n_jobs : int
        The thread count.
    memory_limit : int or None
        The bytes of host memory to plan for. None means those that are available.
    repeated_prediction : bool
        Whether `predict_scores` will be called more than once. If so, and if memory allows, `fit` processes the
        training rows and caches their keys and values. Otherwise every prediction processes them.

    Attributes
    ----------
    uses_cache_ : bool
        Whether the fitted model has a key-value cache.
    """

    package: ClassVar[str]
    extra_pass_count: ClassVar[int] = 0
    """How often a fit processes the training rows beyond what a prediction needs."""

    def __init__(
        self,
        *,
        checkpoint_path: Path,
        device: str = "cpu",
        random_state: int = 0,
        n_jobs: int = 1,
        memory_limit: int | None = None,
        repeated_prediction: bool = False,
    ) -> None:
        self.checkpoint_path = checkpoint_path
        self.device = device
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit
        self.repeated_prediction = repeated_prediction

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def prepare(self) -> None:
        """Import the library and read the checkpoint."""
        self._load_weights()
        torch.set_num_threads(self.n_jobs)

    def describe_architecture(self) -> Architecture:
        """Return the dimensions of the checkpoint's network."""
        return self._import_compat().describe_architecture(self._load_weights())

    def warm_up(self, X: Any, y: Array) -> None:
        """Run the code paths of a fit and a prediction with one ensemble member."""
        self.run_single_member(X, y)

    def run_single_member(self, X: Any, y: Array) -> None:
        """Fit one member of the pretrained ensemble, and predict its training rows."""
        self.prepare()
        self._create_classifier(X, use_cache=self.repeated_prediction, n_estimators=1).fit(X, y).predict_proba(X)

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model. If the key-value cache exhausts the device's memory, fit it again without one."""
        self.prepare()
        X, y = validate_data(self, X, y, skip_check_array=True)
        labels = self._encode_labels(y)
        self.train_row_count_ = len(labels)
        if self.device.startswith("cuda"):
            torch.cuda.reset_peak_memory_stats(self.device)
        self.architecture_ = self.describe_architecture()
        self.uses_cache_ = self.repeated_prediction and self.architecture_.can_hold_cache(
            *X.shape, value_bytes=4 if self.device == "cpu" else 2, free_bytes=self._get_free_memory()
        )
        self._fit_with_retries(X, labels)
        if self.device != "cpu":
            torch.accelerator.synchronize(self.device)
        return self

    def predict_scores(self, X: Any) -> Array:
        """Return the probabilities of `classes_[1]`, in chunks that are halved when one exhausts the memory."""
        check_is_fitted(self, "model_")
        chunk_rows = self.architecture_.compute_chunk_rows(
            0 if self.uses_cache_ else self.train_row_count_,
            self.n_features_in_,
            free_bytes=self._get_free_memory(),
            host_bytes=self._get_host_memory(),
        )
        scores = np.empty(len(X))
        start = 0
        while start < len(X):
            chunk = X[start : start + chunk_rows]
            try:
                scores[start : start + len(chunk)] = self.model_.predict_proba(chunk)[:, 1]
            except Exception as error:
                if not devices.is_out_of_memory(error):
                    raise
                if len(chunk) <= MIN_CHUNK_ROWS:
                    raise self._create_memory_error(error) from None
                chunk_rows = math.ceil(len(chunk) / 2)
                logger.warning("Out of memory on %s. Retrying in chunks of %d rows.", self.device, chunk_rows)
            else:
                start += len(chunk)
                continue
            # Outside the handler, whose traceback references the failed call's tensors.
            devices.release_memory(self.device)
        return scores

    def get_fit_metadata(self) -> FitMetadata:
        """Return the peak of allocated GPU memory since the start of `fit`."""
        if self.device.startswith("cuda"):
            return FitMetadata(gpu_memory=torch.cuda.max_memory_allocated(self.device))
        return FitMetadata()

    def release_resources(self) -> None:
        """Delete the fitted model, and return its device memory to the driver."""
        if hasattr(self, "model_"):
            del self.model_
        devices.release_memory(self.device)

    @abstractmethod
    def _create_classifier(self, X: Any, *, use_cache: bool, **options: Any) -> Any:
        """Return the library's unfitted classifier for the training features `X`."""

    def _fit_model(self, X: Any, labels: Array) -> Any:
        return self._create_classifier(X, use_cache=self.uses_cache_).fit(X, labels)

    def _reduce_fit_memory(self) -> bool:
        """Change a setting so that the next fit needs less memory, and return whether there was one."""
        had_cache, self.uses_cache_ = self.uses_cache_, False
        if had_cache:
            logger.warning("Out of memory on %s. Retrying without the key-value cache.", self.device)
        return had_cache

    def _fit_with_retries(self, X: Any, labels: Array) -> None:
        while True:
            try:
                self.model_ = self._fit_model(X, labels)
                return
            except Exception as error:
                if not devices.is_out_of_memory(error):
                    raise
                if not self._reduce_fit_memory():
                    raise self._create_memory_error(error) from None
            devices.release_memory(self.device)

    def _create_memory_error(self, error: Exception) -> TaskError:
        traceback.clear_frames(error.__traceback__)  # they reference tensors for as long as the error is handled
        message = (
            f"{self.package} ran out of memory on {self.device} with {self.train_row_count_:,} training rows and "
            f"{self.n_features_in_:,} features. Pass a smaller --fraud-sizes or another --fraud-device."
        )
        return TaskError(message, str(error))

    def _import_compat(self) -> ModuleType:
        # Each library takes seconds to import, so a process imports only the one that it runs.
        return importlib.import_module(f"harness.estimators._{self.package}_compat")

    def _load_weights(self) -> Any:
        compat = self._import_compat()
        try:
            return compat.load_weights(self.checkpoint_path)
        except Exception as error:
            message = f"{self.checkpoint_path.name} is not a {self.package} checkpoint ({type(error).__name__})."
            raise ConfigError(message, str(error)) from None

    def _get_host_memory(self) -> int:
        return self.memory_limit or psutil.virtual_memory().available

    def _get_free_memory(self) -> int:
        if self.device.startswith(("cuda", "mps")):
            return devices.get_free_memory(self.device)
        return self._get_host_memory()
