"""TabM, an ensemble of multilayer perceptrons that share most weights, from its authors' package."""

import contextlib
import copy
import itertools
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import tabm
import torch
from rtdl_num_embeddings import PiecewiseLinearEmbeddings
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import validate_data

from harness.estimators import devices
from harness.estimators.base import BaseAdapter, FitMetadata
from harness.estimators.validation_folds import select_validation_folds
from harness.splitting.holdout import Fold
from harness.utils.typing import Array

_BIN_COUNT = 48
_EMBEDDING_SIZE = 8
_LEARNING_RATE = 2e-3
_WEIGHT_DECAY = 3e-4
_MAX_GRADIENT_NORM = 1.0
_MAX_BATCH_SIZE = 256
_MIN_BATCHES_PER_EPOCH = 16
_PREDICTION_BATCH_SIZE = 512
_STOPPING_EPOCHS = 5
_UNVALIDATED_EPOCH_COUNT = 10


@contextlib.contextmanager
def _use_one_thread() -> Iterator[None]:
    """Limit torch to one thread. It sums in another order on more, and no score may depend on the thread count."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)


class TabMClassifier(BaseAdapter):
    """TabM-mini with piecewise-linear embeddings, trained without class weights.

    It trains on one fold and keeps the weights of the epoch with the lowest log loss on that fold's validation rows.
    If no fold has both classes on both sides, it trains on all rows for ten epochs.

    Parameters
    ----------
    member_count : int
        The number of perceptrons, `k` in the package.
    width : int
        The size of each of the two hidden layers.
    device : str
        A torch device.

    Attributes
    ----------
    epoch_count_ : int
        The number of epochs that the kept weights were trained for.
    """

    needs_folds = True

    def __init__(
        self,
        *,
        member_count: int = 16,
        width: int = 128,
        max_epoch_count: int = 100,
        device: str = "cpu",
        random_state: int = 0,
    ) -> None:
        self.member_count = member_count
        self.width = width
        self.max_epoch_count = max_epoch_count
        self.device = device
        self.random_state = random_state

    def warm_up(self, X: Any, y: Array) -> None:
        """Fit and predict with one epoch."""
        clone(self).set_params(max_epoch_count=1).fit(X, y).predict_scores(X)

    @_use_one_thread()
    def fit(self, X: Any, y: Any, folds: Sequence[Fold] | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array of shape (row count, feature count)
        y : array of shape (row count,)
        folds : sequence of (array, array), or None
            The row indices to fit on and to validate on, earliest fold first. None means stratified random folds.
        """
        X, y = validate_data(self, X, y)
        labels = self._encode_labels(y)
        selected_folds = select_validation_folds(labels, folds, self.random_state)
        fit_indices, validation_indices = selected_folds[0] if selected_folds else (np.arange(len(labels)), None)
        if self.device.startswith("cuda"):
            torch.cuda.reset_peak_memory_stats(self.device)
        torch.manual_seed(self.random_state)
        fit_features, fit_labels = X[fit_indices], labels[fit_indices]
        self.feature_bounds_ = fit_features.min(axis=0), fit_features.max(axis=0)
        self.scaler_ = StandardScaler().fit(fit_features)
        fit_features = self._scale_features(fit_features)
        self.model_ = self._create_network(fit_features, float(fit_labels.mean())).to(self.device)
        epochs = self._iter_epochs(fit_features, fit_labels)
        if validation_indices is None:
            self.epoch_count_ = max(itertools.islice(epochs, _UNVALIDATED_EPOCH_COUNT))
        else:
            self.epoch_count_ = self._train_with_early_stopping(
                epochs, X[validation_indices], labels[validation_indices]
            )
        return self

    @_use_one_thread()
    def predict_scores(self, X: Any) -> Array:
        """Return the members' mean probability of `classes_[1]`."""
        return self._predict_matrix(validate_data(self, X, reset=False))

    def get_fit_metadata(self) -> FitMetadata:
        """Return the epoch count, and the peak of allocated GPU memory since the start of `fit`."""
        gpu_memory = torch.cuda.max_memory_allocated(self.device) if self.device.startswith("cuda") else None
        return FitMetadata(tuned_params={"epoch_count": self.epoch_count_}, gpu_memory=gpu_memory)

    def release_resources(self) -> None:
        """Delete the fitted network, and return its device memory to the driver."""
        if hasattr(self, "model_"):
            del self.model_
        devices.release_memory(self.device)

    def _predict_matrix(self, X: Array) -> Array:
        batches = torch.from_numpy(self._scale_features(X)).split(_PREDICTION_BATCH_SIZE)
        self.model_.eval()
        with torch.no_grad():
            logits = torch.cat([self.model_(batch.to(self.device)).squeeze(-1).cpu() for batch in batches])
        return logits.double().sigmoid().mean(dim=1).numpy()

    def _scale_features(self, X: Array) -> Array:
        """Return z-scores within the training range. The embeddings would extrapolate without bound beyond it."""
        return np.ascontiguousarray(self.scaler_.transform(X.clip(*self.feature_bounds_)), dtype=np.float32)

    def _create_network(self, features: Array, fraud_rate: float) -> Any:
        bins = [torch.from_numpy(_compute_bin_edges(column)) for column in features.T]
        with warnings.catch_warnings(action="ignore"):  # a binary column has one bin, which the package warns about
            embeddings = PiecewiseLinearEmbeddings(bins, _EMBEDDING_SIZE, activation=False, version="B")
        network = tabm.TabM.make(
            n_num_features=len(bins),
            num_embeddings=embeddings,
            d_out=1,
            arch_type="tabm-mini",
            k=self.member_count,
            d_block=self.width,
        )
        torch.nn.init.constant_(network.output.bias, math.log(fraud_rate / (1 - fraud_rate)))
        return network

    def _iter_epochs(self, features: Array, labels: Array) -> Iterator[int]:
        """Train for one epoch per iteration, and yield the number of epochs so far."""
        inputs = torch.from_numpy(features).to(self.device)
        targets = torch.from_numpy(labels.astype(np.float32)).to(self.device)
        optimizer = torch.optim.AdamW(self.model_.parameters(), lr=_LEARNING_RATE, weight_decay=_WEIGHT_DECAY)
        batch_size = min(_MAX_BATCH_SIZE, math.ceil(len(labels) / _MIN_BATCHES_PER_EPOCH))
        for epoch_count in range(1, self.max_epoch_count + 1):
            self.model_.train()
            for batch_indices in torch.randperm(len(labels)).to(self.device).split(batch_size):
                logits = self.model_(inputs[batch_indices]).squeeze(-1)
                # The mean of the members' losses, not the loss of their mean, so that they train independently.
                member_targets = targets[batch_indices].unsqueeze(1).expand_as(logits)
                optimizer.zero_grad()
                torch.nn.functional.binary_cross_entropy_with_logits(logits, member_targets).backward()
                torch.nn.utils.clip_grad_norm_(self.model_.parameters(), _MAX_GRADIENT_NORM)
                optimizer.step()
            yield epoch_count

    def _train_with_early_stopping(self, epochs: Iterator[int], X: Array, labels: Array) -> int:
        """Load the weights of the epoch with the lowest log loss on the rows `X`, and return that epoch's number."""
        best_loss, best_epoch_count, best_state = math.inf, 0, {}
        for epoch_count in epochs:
            loss = log_loss(labels, self._predict_matrix(X))
            if loss < best_loss:
                best_loss, best_epoch_count, best_state = loss, epoch_count, copy.deepcopy(self.model_.state_dict())
            elif epoch_count - best_epoch_count >= _STOPPING_EPOCHS:
                break
        self.model_.load_state_dict(best_state)
        return best_epoch_count


def _compute_bin_edges(column: Array) -> Array:
    """Return the distinct quantiles of `column`. The package's own function rejects constant and short columns."""
    edges = np.unique(np.quantile(column, np.linspace(0, 1, _BIN_COUNT + 1), method="nearest"))
    return edges if len(edges) > 1 else np.append(edges, edges + 1)
