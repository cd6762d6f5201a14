"""Runs one fit task. This module is imported only where model code runs."""

import atexit
import inspect
import pkgutil
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from harness.estimators.base import BaseAdapter
from harness.estimators.boosting import BoostingClassifier
from harness.estimators.user import resolve_factory
from harness.estimators.wrapper import ClassifierAdapter
from harness.exceptions import ConfigError, TaskError, UnavailableError
from harness.execution import graph, measurement
from harness.execution.executor import Monitor
from harness.execution.inputs import TaskInputs, assemble_pipeline, build_inputs, build_reference_features, take_rows
from harness.execution.latency import measure_pipeline_latency
from harness.execution.measurement import TimedValue, measure_call
from harness.execution.samples import Sample, ViewData, load_sample
from harness.execution.tasks import FitContext, FitRequest, TaskResult
from harness.methods.pipeline import FittedPipeline
from harness.methods.spec import VIEWS, MethodSpec
from harness.splitting.protocol import FOLD_COUNT
from harness.utils.typing import Array

_WARM_UP_ROWS_PER_CLASS = 30
_MAX_SHARED_DATASET_CELLS = 5_000_000
_MAX_SHARED_DATASETS = 3 * FOLD_COUNT

_shared_datasets: dict[Hashable, TimedValue[Any]] = {}
_warmed_up_estimators: set[Hashable] = set()
_retained_memory = measurement.RetainedMemoryCounter()
atexit.register(_shared_datasets.clear)  # XGBoost cannot free a matrix once the interpreter has unloaded its library


def create_estimator(
    method: MethodSpec, context: FitContext, *, seed: int, repeated_prediction: bool = False
) -> BaseAdapter:
    """Return a method's own estimator, unfitted, with its libraries and weights loaded."""
    estimator_class = pkgutil.resolve_name(method.estimator)
    offered_params = vars(context) | {"random_state": seed, "repeated_prediction": repeated_prediction}
    declared_names = inspect.signature(estimator_class).parameters
    params = {name: value for name, value in offered_params.items() if name in declared_names}
    estimator = estimator_class(**params, **method.params)
    adapter = estimator if isinstance(estimator, BaseAdapter) else ClassifierAdapter(estimator)
    adapter.prepare()
    return adapter


def _get_view(method: MethodSpec, sample: Sample) -> ViewData | None:
    """Return the features of a method's estimator, if it has any. A user's factory can have an attribute `view`."""
    if not method.uses_features:
        return None
    view = method.view or getattr(resolve_factory(method.factory or ""), "view", "standard")
    if view not in VIEWS:
        raise ConfigError(f"{view!r} is not a view. Choose one of {', '.join(VIEWS)}.")
    return sample.get_view(view, sample.select_columns(method), keeps_raw_text=method.factory is not None)


def run_task(request: FitRequest, monitor: Monitor) -> TaskResult:
    """Fit, predict and measure."""
    task, method = request.task, request.task.method
    with measurement.suspend_gc():
        estimator = _create_task_estimator(request)
    sample = load_sample(request.table_directory, task.sample, request.context.n_jobs)
    view = _get_view(method, sample)
    inputs = build_inputs(request, sample, view)
    if not inputs.is_usable:
        if task.predicted_rows == "evaluation":
            raise UnavailableError(f"{task.sample.configuration.id} has too few frauds for out-of-fold labels.")
        return TaskResult(scores=np.full(len(inputs.predict_features), np.nan))

    monitor.start_timer()
    try:
        _warm_up_estimator(request, inputs)
        baseline_rss = measurement.reset_peak_rss()
        monitor.start_memory_sampling(baseline_rss)
        dataset = _get_training_dataset(request, estimator, inputs)
        fit_params = _get_fit_params(estimator, sample, task.fold_path)
        rss_before_fit = measurement.get_rss()
        result = _measure_estimator(estimator, dataset, inputs, fit_params, baseline_rss)
        if task.scores_reference_rows:
            result = replace(result, reference_scores=_score_reference_rows(request, sample, estimator, view))
        if request.measures_latency:
            latency, pickled_pipeline = measure_pipeline_latency(request, sample, estimator, view)
            result = replace(result, latency=latency, pickled_pipeline=pickled_pipeline)
    finally:
        estimator.release_resources()
    del estimator, dataset
    # What a foundation model retains is compiled kernels, which a new process would only have to build again.
    retains_memory = method.requirements.runtime != "torch" and _retained_memory.exceeds_limit(rss_before_fit)
    # A CUDA context lasts as long as its process, and would be attributed to the next model.
    if retains_memory or result.device is not None:
        monitor.request_restart()
    return replace(result, thread_count=request.context.n_jobs, preprocess_time=view.preprocess_time if view else 0.0)


def fit_pipeline(requests: Sequence[FitRequest]) -> tuple[FittedPipeline, Sample]:
    """Fit the tasks that prediction needs, given in dependency order, and assemble the last one's pipeline."""
    pipelines: dict[str, FittedPipeline] = {}
    results: dict[str, TaskResult] = {}
    sample = load_sample(requests[0].table_directory, requests[0].task.sample, requests[0].context.n_jobs)
    for request in requests:
        task = request.task
        base_keys = [dependency.key for dependency in graph.get_predict_dependencies(task)]
        view = _get_view(task.method, sample)
        inputs = build_inputs(replace(request, base_results=[results[key] for key in base_keys]), sample, view)
        if not inputs.is_usable:
            raise UnavailableError(f"{task.sample.configuration.id} has too few frauds for out-of-fold labels.")
        estimator = _create_task_estimator(request)
        dataset = TimedValue(inputs.fit_features, 0.0, 0.0)
        fit_params = _get_fit_params(estimator, sample, task.fold_path)
        results[task.key] = _measure_estimator(estimator, dataset, inputs, fit_params, 0)
        pipelines[task.key] = assemble_pipeline(task.method, estimator, view, [pipelines[key] for key in base_keys])
    return pipelines[requests[-1].task.key], sample


def _create_task_estimator(request: FitRequest) -> BaseAdapter:
    task = request.task
    return create_estimator(task.method, request.context, seed=task.sample.seed, repeated_prediction=task.is_deployable)


def _warm_up_estimator(request: FitRequest, inputs: TaskInputs) -> None:
    """Run each kind of estimator once per process on a few rows, so that one-time costs are not measured."""
    method = request.task.method
    key = method.estimator, method.factory, method.view, request.context.checkpoint_path
    if key in _warmed_up_estimators:
        return
    _warmed_up_estimators.add(key)
    order = np.argsort(inputs.target, kind="stable")
    row_indices = np.union1d(order[:_WARM_UP_ROWS_PER_CLASS], order[-_WARM_UP_ROWS_PER_CLASS:])
    _create_task_estimator(request).warm_up(take_rows(inputs.fit_features, row_indices), inputs.target[row_indices])


def _get_training_dataset(request: FitRequest, estimator: BaseAdapter, inputs: TaskInputs) -> TimedValue[Any]:
    """Return what `fit` receives. A fold is binned once for all boosters that can share it, and each is charged."""
    task = request.task
    is_plain_fold = bool(task.fold_path) and task.method.composition is None
    is_small = inputs.fit_features.size <= _MAX_SHARED_DATASET_CELLS
    if not (isinstance(estimator, BoostingClassifier) and estimator.shares_datasets and is_plain_fold and is_small):
        return TimedValue(inputs.fit_features, 0.0, 0.0)
    key = request.table_directory, task.sample, task.fold_path, task.method.view, estimator.get_dataset_key()
    if key not in _shared_datasets:
        _shared_datasets[key] = measure_call(
            lambda: estimator.build_training_dataset(inputs.fit_features, inputs.target)
        )
    if len(_shared_datasets) > _MAX_SHARED_DATASETS:
        del _shared_datasets[next(iter(_shared_datasets))]
    return _shared_datasets[key]


def _get_fit_params(estimator: BaseAdapter, sample: Sample, fold_path: tuple[int, ...]) -> dict[str, Any]:
    """Return the keyword arguments of `fit`. Its `folds` index the rows that the task fits on, not the sample."""
    if not estimator.needs_folds:
        return {}
    fit_indices = sample.get_fit_indices(fold_path)
    local_indices = np.empty(len(sample.labels), dtype=np.intp)
    local_indices[fit_indices] = np.arange(len(fit_indices))
    return {"folds": [tuple(local_indices[indices] for indices in fold) for fold in sample.get_folds(fold_path)]}


def _measure_estimator(
    estimator: BaseAdapter, dataset: TimedValue[Any], inputs: TaskInputs, fit_params: dict[str, Any], baseline_rss: int
) -> TaskResult:
    fitting = measure_call(lambda: estimator.fit(dataset.value, inputs.target, **fit_params))
    prediction = measure_call(lambda: estimator.predict_scores(inputs.predict_features))
    peak_memory = max(0, measurement.get_peak_rss() - baseline_rss)
    return TaskResult(
        scores=_validate_scores(prediction.value, len(inputs.predict_features)),
        fit_time=dataset.wall_time + fitting.wall_time,
        fit_cpu_time=dataset.cpu_time + fitting.cpu_time,
        predict_time=prediction.wall_time,
        predict_cpu_time=prediction.cpu_time,
        peak_memory=peak_memory,
        **vars(estimator.get_fit_metadata()),
    )


def _score_reference_rows(request: FitRequest, sample: Sample, estimator: BaseAdapter, view: ViewData | None) -> Array:
    rows = sample.reference_rows
    # An existing score has no fit, so its scale never changes.
    if rows is None or request.task.method.input_column is not None:
        return np.empty(0)
    return _validate_scores(estimator.predict_scores(build_reference_features(request, rows, view)), len(rows))


def _validate_scores(output: Any, row_count: int) -> Array:
    scores = np.asarray(output, dtype=np.float64)
    if scores.shape != (row_count,):
        raise TaskError(f"The model returned scores of shape {scores.shape} for {row_count:,} rows.")
    invalid_count = np.count_nonzero(~np.isfinite(scores))
    if invalid_count:
        raise TaskError(
            f"The model returned non-finite scores (NaN or infinity) for {invalid_count:,} of {row_count:,} rows."
        )
    return scores
