"""The ways in which a method uses the scores of its base methods."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from harness.exceptions import TaskError
from harness.utils.typing import Array


@dataclass(frozen=True)
class Composition(ABC):
    """Defines what a composite method's final estimator learns from, and what it predicts from.

    Attributes
    ----------
    training_scores : {"out_of_fold", "in_sample"} or None
        Which scores of the base methods cover the training rows. None if the fit needs no scores.
    predicts_with_bases : bool
        Whether scoring a new row runs the base methods.
    uses_features : bool
        Whether the final estimator receives the preprocessed features.
    """

    predicts_with_bases: ClassVar[bool] = True
    uses_features: ClassVar[bool] = True

    @property
    def training_scores(self) -> Literal["out_of_fold", "in_sample"] | None:
        """Which scores of the base methods cover the training rows."""
        return "out_of_fold"

    @abstractmethod
    def build_input(self, get_features: Callable[[], Any], base_scores: Array) -> Any:
        """Return the final estimator's input.

        Parameters
        ----------
        get_features : callable
            Returns the preprocessed features of the rows.
        base_scores : array of shape (row count, base method count)
            The base methods' scores for the same rows.
        """

    def build_target(self, labels: Array, base_scores: Array) -> Array:
        """Return what the final estimator learns, given the training rows' `labels` and `base_scores`."""
        return labels


@dataclass(frozen=True)
class Distillation(Composition):
    """The student learns the teachers' mean out-of-fold probability in place of the labels."""

    predicts_with_bases = False

    def build_input(self, get_features: Callable[[], Any], base_scores: Array) -> Any:
        """Return the features alone."""
        return get_features()

    def build_target(self, labels: Array, base_scores: Array) -> Array:
        """Return the soft labels."""
        soft_labels = base_scores.mean(axis=1)
        if ((soft_labels < 0) | (soft_labels > 1)).any():
            raise TaskError("A soft student needs probabilities, but its teacher's scores are outside [0, 1].")
        return soft_labels


@dataclass(frozen=True)
class TeacherFeatures(Composition):
    """The teachers' scores join the features. With `in_sample`, they leak the training labels on purpose."""

    in_sample: bool = False

    @property
    def training_scores(self) -> Literal["out_of_fold", "in_sample"]:
        """Which scores of the teachers cover the training rows."""
        return "in_sample" if self.in_sample else "out_of_fold"

    def build_input(self, get_features: Callable[[], Any], base_scores: Array) -> Array:
        """Return the features, followed by one column per teacher."""
        return np.column_stack([get_features(), base_scores.astype(np.float32)])


@dataclass(frozen=True)
class Stacking(Composition):
    """The base methods' out-of-fold scores are the only features."""

    uses_features = False

    def build_input(self, get_features: Callable[[], Any], base_scores: Array) -> Array:
        """Return the base scores alone."""
        return base_scores


@dataclass(frozen=True)
class Averaging(Stacking):
    """The base methods' scores are combined by a rule that learns nothing."""

    @property
    def training_scores(self) -> None:
        """None, since there is nothing to fit."""
        return None
