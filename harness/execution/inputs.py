"""Builds what a task's estimator is fitted on and what it predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.estimators.base import BaseAdapter
from harness.execution.samples import Sample, ViewData
from harness.execution.tasks import FitRequest
from harness.methods.pipeline import FittedPipeline, stack_scores
from harness.methods.spec import MethodSpec
from harness.preprocessing.rows import TableRows
from harness.utils.typing import Array


@dataclass(frozen=True, kw_only=True)
class TaskInputs:
    """The arguments of `fit` and `predict_scores`.

    Attributes
    ----------
    is_usable : bool
        False if there are no rows or only one class to fit on, or if a base method could not score the rows.
    """

    fit_features: Any
    target: Array
    predict_features: Any
    is_usable: bool


def take_rows(features: Any, row_indices: Any) -> Any:
    """Return a copy of some rows of an array or a data frame."""
    if isinstance(features, np.ndarray):
        return features[row_indices]
    return features.iloc[row_indices].reset_index(drop=True)


def build_inputs(request: FitRequest, sample: Sample, view: ViewData | None) -> TaskInputs:
    """Return a task's inputs. `view` is None if the method's estimator receives only base scores."""
    task, composition = request.task, request.task.method.composition
    fit_indices = predict_indices = sample.get_fit_indices(task.fold_path)
    if task.predicted_rows == "fold":
        predict_indices = sample.get_folds(task.fold_path[:-1])[task.fold_path[-1]][1]
    labels = sample.labels.astype(np.int64)
    is_user_model = task.method.factory is not None  # it may write to its input, so it gets copies

    def get_fit_features() -> Any:
        features = view and view.train_features
        return features if len(fit_indices) == len(labels) and not is_user_model else take_rows(features, fit_indices)

    def get_predict_features() -> Any:
        if task.predicted_rows != "evaluation":
            return take_rows(view and view.train_features, predict_indices)
        features: Any = view and view.evaluation_features
        return features.copy() if is_user_model else features

    if composition is None:
        fit_features, target, predict_features = get_fit_features(), labels[fit_indices], get_predict_features()
        is_usable = len(np.unique(target)) == 2 and len(predict_features) > 0
        return TaskInputs(
            fit_features=fit_features, target=target, predict_features=predict_features, is_usable=is_usable
        )

    training_scores = _assemble_training_scores(request, sample)
    # Forward folds never score the earliest rows.
    fit_indices = fit_indices[np.isfinite(training_scores[fit_indices]).all(axis=1)]
    base_scores = stack_scores([result.scores for result in request.base_results])
    predict_features = composition.build_input(get_predict_features, base_scores)
    target = composition.build_target(labels[fit_indices], training_scores[fit_indices])
    can_fit = len(np.unique(target)) >= (1 if target.dtype.kind == "f" else 2)
    return TaskInputs(
        fit_features=composition.build_input(get_fit_features, training_scores[fit_indices]),
        target=target,
        predict_features=predict_features,
        is_usable=can_fit and len(predict_features) > 0 and bool(np.isfinite(base_scores).all()),
    )


def build_reference_features(request: FitRequest, rows: TableRows, view: ViewData | None) -> Any:
    """Return the estimator's input for the reference rows."""

    def get_features() -> Any:
        return view and view.preprocessor.transform(rows)

    composition = request.task.method.composition
    if composition is None:
        return get_features()
    base_scores = [result.reference_scores for result in request.base_results if result.reference_scores is not None]
    return composition.build_input(get_features, stack_scores(base_scores))


def assemble_pipeline(
    method: MethodSpec, estimator: BaseAdapter, view: ViewData | None, bases: Sequence[FittedPipeline]
) -> FittedPipeline:
    """Return the pipeline that builds the fitted `estimator`'s input from raw rows, as `build_inputs` does."""
    return FittedPipeline(
        estimator=estimator,
        view_key=view.key if view else "",
        preprocessor=view.preprocessor if view else None,
        composition=method.composition,
        bases=bases,
    )


def _assemble_training_scores(request: FitRequest, sample: Sample) -> Array:
    """Return the base methods' scores for the training rows, NaN where there is none, or zeros if none is needed."""
    method, fold_path = request.task.method, request.task.fold_path
    shape = len(sample.labels), len(method.base_methods)
    if not request.training_scores:
        return np.zeros(shape)
    if method.composition and method.composition.training_scores == "in_sample":
        scored_indices = sample.get_fit_indices(fold_path)
    else:
        scored_indices = np.concatenate([predict_indices for _, predict_indices in sample.get_folds(fold_path)])
    scores = np.full(shape, np.nan)
    scores[scored_indices] = stack_scores([np.concatenate(group) for group in request.training_scores])
    return scores
