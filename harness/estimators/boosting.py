"""The three boosting libraries, through their native interfaces rather than their scikit-learn wrappers."""

import importlib
import json
from abc import abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_consistent_length, validate_data

from harness.estimators.base import BaseAdapter
from harness.exceptions import TaskError
from harness.utils.typing import Array

_WARM_UP_TREE_COUNT = 2
_INPUT_DTYPES = np.float64, np.float32
INPUT_CHECKS = {"dtype": _INPUT_DTYPES, "ensure_all_finite": False}


@dataclass(frozen=True, kw_only=True)
class TrainingDataset:
    """Training rows in a library's own binned format. Boosters with equal `get_dataset_key` can share it."""

    handle: Any
    target: Array
    classes: Array
    feature_count: int


class BoostingClassifier(BaseAdapter):
    """Gradient-boosted trees.

    Parameters
    ----------
    balanced : bool
        Whether both classes get the same total weight.
    soft_labels : bool
        Whether `y` holds probabilities rather than classes. There are then no class weights.
    library_params : mapping or None
        Parameters under the library's own names. They override all others.
    device : str
        "cpu" or "cuda:N". It applies to training. The fitted model predicts on the CPU.
    """

    library_name: ClassVar[str]
    shares_datasets: ClassVar[bool] = True
    """Whether building a training dataset bins the rows, so that sharing it saves time."""

    def __init__(
        self,
        *,
        n_estimators: int = 200,
        max_depth: int = 6,
        learning_rate: float = 0.1,
        balanced: bool = True,
        soft_labels: bool = False,
        library_params: Mapping[str, Any] | None = None,
        device: str = "cpu",
        random_state: int = 0,
        n_jobs: int = 1,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.balanced = balanced
        self.soft_labels = soft_labels
        self.library_params = library_params
        self.device = device
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def prepare(self) -> None:
        """Import the library."""
        self._import_library()

    def warm_up(self, X: Any, y: Array) -> None:
        """Fit and predict with two trees."""
        clone(self).set_params(n_estimators=_WARM_UP_TREE_COUNT).fit(X, y).predict_scores(X)

    def get_dataset_key(self) -> Hashable:
        """Return the parameters that `build_training_dataset` depends on."""
        params = self.balanced, self.soft_labels, repr(self.library_params), self.device, self.random_state, self.n_jobs
        return self.library_name, params

    def build_training_dataset(self, X: Any, y: Any, sample_weight: Any = None) -> TrainingDataset:
        """Validate and bin the training rows."""
        X, y = validate_data(self, X, y, **INPUT_CHECKS)
        if sample_weight is not None:
            sample_weight = check_array(sample_weight, ensure_2d=False, dtype=np.float64)
            check_consistent_length(X, sample_weight)
            if sample_weight.ndim != 1 or not sample_weight.any():
                raise ValueError("sample_weight must have one dimension and at least one non-zero weight.")
        target = y if self.soft_labels else self._encode_labels(y)
        classes = np.arange(2) if self.soft_labels else self.classes_
        handle = self._create_handle(X, target, sample_weight)
        return TrainingDataset(handle=handle, target=target, classes=classes, feature_count=X.shape[1])

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array of shape (row count, feature count), or TrainingDataset
            A `TrainingDataset` already holds the target and the weights.
        y : array of shape (row count,)
        sample_weight : array of shape (row count,) or None
            Multiplies the class weights.
        """
        dataset = X if isinstance(X, TrainingDataset) else self.build_training_dataset(X, y, sample_weight)
        self.classes_, self.n_features_in_ = dataset.classes, dataset.feature_count
        self.model_ = self._train_model(dataset)
        return self

    def fit_with_early_stopping(self, dataset: TrainingDataset, X: Array, target: Array, stopping_rounds: int) -> int:
        """Fit at most `n_estimators` trees, keep those up to the lowest validation loss, and return their count.

        Parameters
        ----------
        dataset : TrainingDataset
        X, target : array
            The validation rows, and their labels as 0 and 1.
        stopping_rounds : int
            Training stops after this many trees without a lower validation loss.
        """
        self.classes_, self.n_features_in_ = dataset.classes, dataset.feature_count
        self.model_, tree_count = self._train_with_validation(dataset, X, target, stopping_rounds)
        return tree_count

    def predict_scores(self, X: Any) -> Array:
        """Return the probabilities of `classes_[1]`."""
        # On one row, scikit-learn's validation takes about as long as the prediction.
        if not self._is_validated_row(X):
            X = validate_data(self, X, reset=False, **INPUT_CHECKS)
        return self.predict_matrix(X)

    def _is_validated_row(self, X: Any) -> bool:
        """Return whether `X` is one row that `validate_data` would return unchanged and without a warning."""
        if type(X) is not np.ndarray or hasattr(self, "feature_names_in_"):
            return False
        return X.dtype in _INPUT_DTYPES and X.shape == (1, getattr(self, "n_features_in_", None))

    @property
    def _uses_class_weights(self) -> bool:
        return self.balanced and not self.soft_labels

    @property
    def _gpu_index(self) -> int | None:
        return None if self.device == "cpu" else int(self.device.removeprefix("cuda:"))

    def _import_library(self) -> ModuleType:
        return importlib.import_module(self.library_name)

    def _merge_params(self, params: dict[str, Any], target: Array | None = None) -> dict[str, Any]:
        """Add the weight of the positive class if `target` is given, and apply `library_params`."""
        if target is not None and self._uses_class_weights:
            params = params | {"scale_pos_weight": float((target == 0).sum() / (target == 1).sum())}
        return params | dict(self.library_params or {})

    @abstractmethod
    def _create_handle(self, X: Array, target: Array, sample_weight: Array | None) -> Any: ...

    @abstractmethod
    def _train_model(self, dataset: TrainingDataset, **options: Any) -> Any:
        """Return the library's model. `options` are passed to its training function."""

    @abstractmethod
    def _train_with_validation(
        self, dataset: TrainingDataset, X: Array, target: Array, stopping_rounds: int
    ) -> tuple[Any, int]:
        """Return a model that predicts with the trees up to the lowest validation loss, and their count."""

    @abstractmethod
    def predict_matrix(self, X: Array) -> Array:
        """Return the scores of a float matrix with `n_features_in_` columns, which is not validated."""


class XGBoostClassifier(BoostingClassifier):
    """XGBoost. With `soft_labels` it minimizes the log loss against them."""

    library_name = "xgboost"

    def _create_handle(self, X: Array, target: Array, sample_weight: Array | None) -> Any:
        max_bin = self._merge_params({}).get("max_bin")
        return self._import_library().QuantileDMatrix(
            X, target, weight=sample_weight, nthread=self.n_jobs, max_bin=max_bin
        )

    def _train_model(self, dataset: TrainingDataset, **options: Any) -> Any:
        params = {
            "objective": "binary:logistic",
            "device": self.device,
            "max_depth": self.max_depth,
            "learning_rate": self.learning_rate,
            "seed": self.random_state,
            "nthread": self.n_jobs,
        }
        model = self._import_library().train(
            self._merge_params(params, dataset.target), dataset.handle, self.n_estimators, **options
        )
        if self._gpu_index is not None:
            # Without a usable GPU, XGBoost only warns and trains on the CPU.
            used_device = json.loads(model.save_config())["learner"]["generic_param"]["device"]
            if used_device != self.device:
                raise TaskError(f"xgboost trained on {used_device} instead of {self.device}.")
            model.set_param("device", "cpu")
        return model

    def _train_with_validation(
        self, dataset: TrainingDataset, X: Array, target: Array, stopping_rounds: int
    ) -> tuple[Any, int]:
        evals = [(self._import_library().DMatrix(X, target, nthread=self.n_jobs), "validation")]
        model = self._train_model(dataset, evals=evals, early_stopping_rounds=stopping_rounds, verbose_eval=False)
        tree_count = model.best_iteration + 1
        return model[:tree_count], tree_count

    def predict_matrix(self, X: Array) -> Array:
        """Return the scores, without building a DMatrix."""
        return self.model_.inplace_predict(X)


class LightGBMClassifier(BoostingClassifier):
    """LightGBM. With `soft_labels` it is a least-squares regressor, clipped to [0, 1]."""

    library_name = "lightgbm"

    def _get_library_params(self) -> dict[str, Any]:
        params = {
            "objective": "regression" if self.soft_labels else "binary",
            "max_depth": self.max_depth,
            "learning_rate": self.learning_rate,
            "seed": self.random_state,
            "num_threads": self.n_jobs,
            "deterministic": True,
            "force_row_wise": True,
            "verbosity": -1,
        }
        if self._gpu_index is not None:
            params |= {"device_type": "cuda", "gpu_device_id": self._gpu_index}
        return self._merge_params(params)

    def _create_handle(self, X: Array, target: Array, sample_weight: Array | None) -> Any:
        if self._uses_class_weights:
            class_weights = (len(target) / (2 * np.bincount(target)))[target]
            sample_weight = class_weights if sample_weight is None else class_weights * sample_weight
        params = self._get_library_params()
        return self._import_library().Dataset(X, target, weight=sample_weight, params=params).construct()

    def _train_model(self, dataset: TrainingDataset, **options: Any) -> Any:
        # Without keep_training_booster, train() serializes the model as text and parses it again.
        return self._import_library().train(
            self._get_library_params(), dataset.handle, self.n_estimators, keep_training_booster=True, **options
        )

    def _train_with_validation(
        self, dataset: TrainingDataset, X: Array, target: Array, stopping_rounds: int
    ) -> tuple[Any, int]:
        callback = self._import_library().early_stopping(stopping_rounds, verbose=False)
        model = self._train_model(dataset, valid_sets=[dataset.handle.create_valid(X, target)], callbacks=[callback])
        return model, model.best_iteration

    def predict_matrix(self, X: Array) -> Array:
        """Return the scores, clipped to [0, 1]."""
        return self.model_.predict(X, num_threads=self.n_jobs).clip(0, 1)


class CatBoostClassifier(BoostingClassifier):
    """CatBoost. With `soft_labels` it is a least-squares regressor, clipped to [0, 1]."""

    library_name = "catboost"
    shares_datasets = False

    def _create_handle(self, X: Array, target: Array, sample_weight: Array | None) -> Any:
        return self._import_library().Pool(X, target, weight=sample_weight, thread_count=self.n_jobs)

    def _train_model(self, dataset: TrainingDataset, **options: Any) -> Any:
        params = {
            "loss_function": "RMSE" if self.soft_labels else "Logloss",
            "iterations": self.n_estimators,
            "depth": self.max_depth,
            "learning_rate": self.learning_rate,
            "random_seed": self.random_state,
            "thread_count": self.n_jobs,
            "metric_period": 1 if "eval_set" in options else self.n_estimators,  # only early stopping reads a loss
            "logging_level": "Silent",
            "allow_writing_files": False,
            "allow_const_label": True,
        }
        params = self._merge_params(params, dataset.target)
        if self._gpu_index is not None:
            params |= {"task_type": "GPU", "devices": str(self._gpu_index)}
        return self._import_library().CatBoost(params).fit(dataset.handle, **options)

    def _train_with_validation(
        self, dataset: TrainingDataset, X: Array, target: Array, stopping_rounds: int
    ) -> tuple[Any, int]:
        eval_set = self._create_handle(X, target, None)
        model = self._train_model(
            dataset, eval_set=eval_set, early_stopping_rounds=stopping_rounds, use_best_model=True
        )
        return model, model.tree_count_

    def predict_matrix(self, X: Array) -> Array:
        """Return the probabilities, or the clipped regression values."""
        if self.soft_labels:
            return self.model_.predict(X, prediction_type="RawFormulaVal", thread_count=self.n_jobs).clip(0, 1)
        return self.model_.predict(X, prediction_type="Probability", thread_count=self.n_jobs)[:, 1]


BOOSTER_CLASSES: dict[str, type[BoostingClassifier]] = {
    booster_class.library_name: booster_class
    for booster_class in (XGBoostClassifier, LightGBMClassifier, CatBoostClassifier)
}
