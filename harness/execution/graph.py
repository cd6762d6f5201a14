"""The dependencies between fit tasks, as pure functions."""

import math
from collections.abc import Iterator
from dataclasses import replace

from harness.datasets.sizes import get_train_row_count
from harness.execution.tasks import Case, FitTask, SampleSpec
from harness.splitting.protocol import FOLD_COUNT, EvaluationProtocol

_NOMINAL_FULL_ROW_COUNT = 30_000


def get_fit_dependencies(task: FitTask) -> list[list[FitTask]]:
    """Return, for each base method, the tasks whose scores cover the training rows."""
    composition = task.method.composition
    if composition is None or composition.training_scores is None:
        return []
    bases = task.method.base_methods
    if composition.training_scores == "in_sample":
        return [[replace(task, method=base, predicted_rows="training")] for base in bases]
    fold_tasks = [
        replace(task, predicted_rows="fold", fold_path=(*task.fold_path, index)) for index in range(FOLD_COUNT)
    ]
    return [[replace(fold_task, method=base) for fold_task in fold_tasks] for base in bases]


def get_predict_dependencies(task: FitTask) -> list[FitTask]:
    """Return the tasks that score the same rows with the base methods, if prediction needs them."""
    composition = task.method.composition
    if composition is None or not composition.predicts_with_bases:
        return []
    return [replace(task, method=base) for base in task.method.base_methods]


def get_dependencies(task: FitTask) -> list[FitTask]:
    """Return the tasks whose results `task` receives."""
    fit_dependencies = [dependency for group in get_fit_dependencies(task) for dependency in group]
    return fit_dependencies + get_predict_dependencies(task)


def build_task_graph(root_task: FitTask) -> list[FitTask]:
    """Return every task that `root_task` needs, each once and after its dependencies, and `root_task` last."""
    tasks: dict[str, FitTask] = {}

    def add_task(task: FitTask) -> None:
        if task.key not in tasks:
            for dependency in get_dependencies(task):
                add_task(dependency)
            tasks[task.key] = task

    add_task(root_task)
    return list(tasks.values())


def iter_inference_tasks(task: FitTask) -> Iterator[FitTask]:
    """Yield the tasks whose models run when a new row is scored."""
    yield task
    for dependency in get_predict_dependencies(task):
        yield from iter_inference_tasks(dependency)


def list_case_tasks(case: Case) -> list[FitTask]:
    """Return the tasks of one seed and one window of `case`, for planning. Their keys identify no data."""
    sample = SampleSpec(configuration=case.configuration, protocol=EvaluationProtocol())
    return build_task_graph(FitTask(sample=sample, method=case.method))


def estimate_case_cost(case: Case) -> float:
    """Return a weight that orders cases by their expected run time."""
    row_count = get_train_row_count(case.configuration.size) or _NOMINAL_FULL_ROW_COUNT
    return math.sqrt(row_count) * sum_relative_fit_times(case)


def sum_relative_fit_times(case: Case) -> float:
    """Return the nominal fit time of a case's method with all its base fits, in units of XGB_default's."""
    return sum(task.method.relative_fit_time for task in list_case_tasks(case))
