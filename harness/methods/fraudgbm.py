"""FraudGBM: deep and shallow LightGBM models, weighted by a short cross-validation on the training rows."""

from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from harness.methods.encoding import Encoder
from harness.methods.fraudgbm_training import MEMBERS, Trainer, predict_ensemble_margin
from harness.schema.labels import select_fraud_label
from harness.utils.typing import Array


class FraudGBM(ClassifierMixin, BaseEstimator):
    """A binary classifier with nothing to tune, for numbers, missing values, text, categories and dates.

    Parameters
    ----------
    random_state : int, RandomState or None, default=0
        Seeds the folds and the row and column sampling.
    n_jobs : int or None, default=None
        The number of threads; None or -1 for all cores. The scores do not depend on it.
    pos_label : label or None, default=None
        The class that `predict_fraud_proba` scores. By default it is selected as in a table's target column:
        a word such as "fraud" or "yes", or else the rarer class.
    parse_text : bool, default=True
        Whether to infer the type of text columns. With False, each distinct string is a category, which suits a
        frame that the table reader has already typed.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels in sorted order, which is the column order of `predict_proba`.
    deep_share_ : float
        The weight of the deep models, from 0 to 1.
    """

    # These defaults serve models that were pickled before the attributes existed.
    pos_label: Any = None
    parse_text = True
    _target_name = ""
    _class_1_share: float | None = None

    def __init__(
        self, random_state: Any = 0, n_jobs: int | None = None, *, pos_label: Any = None, parse_text: bool = True
    ) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.pos_label = pos_label
        self.parse_text = parse_text

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Infer the type of each text column, and train the ensemble.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Text columns of a DataFrame are parsed as the table reader parses them. An array must be numeric.
        y : array-like of shape (n_samples,)
            Two distinct labels.
        sample_weight : array-like of shape (n_samples,), optional
            Non-negative weights of the loss and of the fraud-rate features. Only their ratios matter, and a row
            of weight 0 is ignored.
        """
        self._target_name = str(getattr(y, "name", ""))
        y = validate_data(self, y=column_or_1d(y, warn=True) if y is not None else y)
        frame = self._validate_features(X, reset=True)
        check_consistent_length(frame, y)
        check_classification_targets(y)
        if sample_weight is not None:
            sample_weight = _validate_sample_weight(sample_weight, len(y))
            is_used = sample_weight > 0
            frame, y, sample_weight = frame[is_used], y[is_used], sample_weight[is_used]
            sample_weight = sample_weight / sample_weight.mean()
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            class_count = "one class" if len(self.classes_) == 1 else f"{len(self.classes_)} classes"
            raise ValueError(f"Only binary classification is supported, and y has {class_count}.")
        self._class_1_share = float(labels.mean())  # Unweighted: class weights must not change which class is rare.
        if self.pos_label is not None:
            self._get_fraud_index()  # Fails before training if pos_label is not a class.

        seed = int(check_random_state(self.random_state).randint(2**30))
        self.encoder_ = Encoder(frame, labels, sample_weight, parse_text=self.parse_text)
        trainer = Trainer(
            self.encoder_.transform_training_rows(frame, labels, seed, sample_weight),
            labels,
            sample_weight=sample_weight,
            widths=self.encoder_.widths,
            seed=seed,
            thread_count=self._get_thread_count(),
        )
        self.deep_share_ = trainer.estimate_deep_share()
        shares = {member: self.deep_share_ if member.is_deep else 1 - self.deep_share_ for member in MEMBERS}
        members = [member for member in MEMBERS if shares[member]]
        boosters = trainer.train_members(members)
        self.models_ = [(shares[member] / 2, booster) for member, booster in zip(members, boosters, strict=True)]
        return self

    def decision_function(self, X: Any) -> Array:
        """Return the log odds of `classes_[1]` for each row."""
        check_is_fitted(self, "models_")
        matrix = self.encoder_.transform(self._validate_features(X, reset=False))
        return predict_ensemble_margin(self.models_, matrix, self._get_thread_count())

    def predict_proba(self, X: Any) -> Array:
        """Return an array of shape (n_samples, 2) with the probability of each of `classes_`."""
        probabilities = expit(self.decision_function(X))
        return np.column_stack([1 - probabilities, probabilities])

    def predict_fraud_proba(self, X: Any) -> Array:
        """Return each row's probability of fraud, wherever `get_fraud_label()` sorts in `classes_`.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The columns that `fit` saw, in the same order and notation.

        Raises
        ------
        ValueError
            If a column's type has changed, or if the fraud label is ambiguous and `pos_label` is None.
        """
        return self.predict_proba(X)[:, self._get_fraud_index()]

    def predict(self, X: Any) -> Array:
        """Return the more probable label of each row."""
        class_indices = (self.decision_function(X) > 0).astype(int)
        return self.classes_[class_indices]

    def get_fraud_label(self) -> Any:
        """Return the element of `classes_` that means fraud."""
        check_is_fitted(self, "models_")
        return self.classes_[self._get_fraud_index()]

    def _get_fraud_index(self) -> int:
        classes = self.classes_.tolist()
        if self.pos_label is not None:
            if self.pos_label not in classes:
                raise ValueError(f"pos_label={self.pos_label!r} is not one of the classes {classes}.")
            return classes.index(self.pos_label)
        labels = [str(label) for label in classes]
        share = self.encoder_.class_1_share if self._class_1_share is None else self._class_1_share
        selection = select_fraud_label(self._target_name, {labels[0]: 1 - share, labels[1]: share})
        if selection is None:
            raise ValueError(f"Either of the classes {classes} could mean fraud. Set pos_label.")
        return labels.index(selection[0])

    def _get_thread_count(self) -> int:
        return self.n_jobs if self.n_jobs and self.n_jobs > 0 else joblib.cpu_count(only_physical_cores=True)

    def _validate_features(self, X: Any, *, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            if X.empty:
                raise ValueError(f"X has shape {X.shape}, and needs at least one row and one column.")
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return pd.DataFrame(validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False))


def _validate_sample_weight(sample_weight: Any, row_count: int) -> Array:
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (row_count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, expected {(row_count,)}.")
    if (weights < 0).any() or not weights.any():
        raise ValueError("sample_weight must not be negative, and must hold at least one non-zero weight.")
    return weights
