"""Decides how many fits a run without `-n` executes at once. Boosters gain more from processes than from threads."""

from collections.abc import Callable, Collection
from dataclasses import replace

from harness.datasets.registry import Configuration
from harness.datasets.sizes import get_train_row_count
from harness.exceptions import FraudbenchError
from harness.execution.context import WorkerContext
from harness.execution.executor import Executor
from harness.execution.graph import list_case_tasks
from harness.execution.resources import ResourceLimits
from harness.execution.tasks import Case
from harness.session.preflight import is_case_available, plan_task_costs
from harness.splitting.protocol import EvaluationProtocol

_MIN_TASKS_PER_PROCESS = 4
# In the unit of `compute_task_costs`: about two seconds of fitting, which repays the start of a process.
_MIN_COST_PER_PROCESS = 400
# A process holds its libraries, its cached samples, and a fit's copies of the sample.
_PROCESS_BYTES = 2**30
_BYTES_PER_CELL = 48
_BYTES_PER_TABLE_ROW = 200
# History and text add features that the table's own count omits.
_MAX_DERIVED_FEATURES = 150


def plan_process_count(context: WorkerContext, cases: Collection[Case], protocol: EvaluationProtocol) -> int:
    """Return the number of model subprocesses among which the threads of `context.limits` are divided.

    It is 1 if any case needs torch or a user's model, whose use of memory and of threads is not known.
    """
    tasks = {
        (case.configuration.id, task.key): task
        for case in cases
        if is_case_available(context, case)
        for task in list_case_tasks(case)
    }
    seed_count = len(protocol.seeds)
    process_count = min(context.limits.thread_count, seed_count * len(tasks) // _MIN_TASKS_PER_PROCESS)
    if process_count < 2 or any(task.method.requirements.runtime != "boosting" for task in tasks.values()):
        return 1
    try:
        task_costs = {key: cost for costs in plan_task_costs(context, cases).values() for key, cost in costs.items()}
        configurations = {task.sample.configuration for task in tasks.values()}
        process_bytes = max(_estimate_process_bytes(context, each, protocol) for each in configurations)
    except FraudbenchError:
        return 1  # the preflight check or the case reports the error
    cost_bound = int(seed_count * sum(task_costs.values()) // _MIN_COST_PER_PROCESS)
    return max(1, min(process_count, cost_bound, context.limits.memory_bytes // process_bytes))


def divide_threads(
    context: WorkerContext, process_count: int, create_executor: Callable[[ResourceLimits], Executor]
) -> list[Executor]:
    """Give `context` a new executor with its share of the threads, and return the executors of the other shares."""
    thread_count = context.limits.thread_count // process_count
    context.limits = replace(context.limits, thread_count=thread_count, worker_count=process_count)
    context.executor.shutdown()
    context.executor, *other_executors = (create_executor(context.limits) for _ in range(process_count))
    return other_executors


def _estimate_process_bytes(context: WorkerContext, configuration: Configuration, protocol: EvaluationProtocol) -> int:
    dataset = configuration.dataset
    if dataset.shapes and not dataset.path:
        row_count, feature_count = max(dataset.shapes)
    else:
        info = context.open_table(dataset).info
        row_count, feature_count = info.row_count, info.feature_count
    sample_row_count = min(row_count, (get_train_row_count(configuration.size) or row_count) + protocol.max_test_rows)
    cell_count = sample_row_count * (feature_count + _MAX_DERIVED_FEATURES)
    return _PROCESS_BYTES + _BYTES_PER_CELL * cell_count + _BYTES_PER_TABLE_ROW * row_count
