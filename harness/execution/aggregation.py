"""Sums task results into a record. A method is charged for every task that it needs, shared or not."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from harness.execution.graph import build_task_graph, iter_inference_tasks
from harness.execution.tasks import FitTask, TaskResult
from harness.metrics.registry import compute_metrics
from harness.results.models import Flag, Record
from harness.utils.typing import Array

type TaskResults = Mapping[str, TaskResult]
"""By task key."""


def concatenate_scores(root_tasks: Sequence[FitTask], results: TaskResults) -> Array:
    """Return one seed's scores for the evaluation rows of all windows."""
    return np.concatenate([results[task.key].scores for task in root_tasks])


def aggregate_measurements(
    root_tasks: Sequence[FitTask], results: TaskResults, labels: Array, flags: Sequence[str]
) -> Record:
    """Return one seed's record.

    Parameters
    ----------
    root_tasks : sequence of FitTask
        One per window. Fit times are their mean and predict times their sum. The last one gives the latency
        and the tuned parameters.
    labels : array
        The labels of the test rows of all windows.
    flags : sequence of str
        The flags that apply to every seed.
    """
    all_results = [results[task.key] for root_task in root_tasks for task in build_task_graph(root_task)]
    last_result = results[root_tasks[-1].key]
    scores = concatenate_scores(root_tasks, results)
    metrics = compute_metrics(labels, scores)
    is_reused = any(result.reused for result in all_results)

    record_flags = list(flags)
    if np.ptp(scores) == 0:
        record_flags.append(Flag.CONSTANT)
    elif metrics["roc_auc"] < 0.5:
        record_flags.append(Flag.BELOW_CHANCE)
    if is_reused:
        record_flags.append(Flag.REUSED)

    wall_times = [_sum_times(task, results, "fit_time", "predict_time") for task in root_tasks]
    cpu_times = [_sum_times(task, results, "fit_cpu_time", "predict_cpu_time") for task in root_tasks]
    latency_p50, latency_p99 = last_result.latency or (None, None)
    base_names = [base.name for base in root_tasks[-1].method.base_methods]
    return Record(
        seed=root_tasks[0].sample.seed,
        flags=tuple(record_flags),
        metrics=metrics,
        fit_time=statistics.fmean(fit_time for fit_time, _ in wall_times),
        predict_time=sum(predict_time for _, predict_time in wall_times),
        preprocess_time=max(result.preprocess_time for result in all_results),
        fit_cpu_time=statistics.fmean(fit_time for fit_time, _ in cpu_times),
        predict_cpu_time=sum(predict_time for _, predict_time in cpu_times),
        latency_p50=latency_p50,
        latency_p99=latency_p99,
        peak_memory=max(result.peak_memory for result in all_results),
        gpu_memory=max(result.gpu_memory or 0 for result in all_results) or None,
        thread_count=last_result.thread_count,
        reused=is_reused,
        weights=dict(zip(base_names, last_result.weights, strict=True)) if last_result.weights else None,
        tuned_params=last_result.tuned_params,
        libraries={name: version for result in all_results for name, version in result.libraries.items()},
    )


def _sum_times(root_task: FitTask, results: TaskResults, fit_field: str, predict_field: str) -> tuple[float, float]:
    """Return the fit time and the predict time. Scoring training rows for another fit counts as fit time."""
    tasks = build_task_graph(root_task)
    task_keys = {task.key for task in tasks}
    inference_keys = {task.key for task in iter_inference_tasks(root_task)}
    fit_time = predict_time = 0.0
    for task in tasks:
        result = results[task.key]
        # In-sample scores come from the same model as the scores of the evaluation rows, so that fit counts once.
        held_out_task = replace(task, predicted_rows="fold" if task.fold_path else "evaluation")
        repeats_fit = task.predicted_rows == "training" and held_out_task.key in task_keys
        if not repeats_fit:
            fit_time += getattr(result, fit_field)
        if task.key in inference_keys:
            predict_time += getattr(result, predict_field)
        else:
            fit_time += getattr(result, predict_field)
    return fit_time, predict_time
