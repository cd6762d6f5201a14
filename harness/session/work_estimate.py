"""Estimates which fraction of a run's work is finished.

Cases share fits, as a stack does with its base methods, so the unit of work is the task and each counts once.
"""

import math
from collections.abc import Hashable, Mapping
from functools import cache

from harness.datasets.registry import Configuration, DatasetSpec
from harness.datasets.sizes import get_train_row_count
from harness.execution.graph import list_case_tasks
from harness.execution.tasks import Case
from harness.methods.spec import MethodSpec

# Reading the rows and scoring them, in units of XGB_default's fit time.
_TASK_OVERHEAD = 0.3
_NOMINAL_ROW_COUNT = 20_000

type TaskCosts = Mapping[Hashable, float]


@cache
def _compute_method_costs(method: MethodSpec) -> TaskCosts:
    configuration = Configuration(dataset=DatasetSpec(name="", target=""), size="full")
    tasks = list_case_tasks(Case(configuration=configuration, method=method))
    return {task.key: task.method.relative_fit_time + _TASK_OVERHEAD for task in tasks}


def compute_task_costs(case: Case, table_row_count: int | None) -> TaskCosts:
    """Return the nominal cost of each task of `case`. Cases that share a task have the same key for it."""
    configuration = case.configuration
    row_count = get_train_row_count(configuration.size) or table_row_count or _NOMINAL_ROW_COUNT
    factor = math.sqrt(row_count) * configuration.dataset.window_count
    return {(configuration.id, key): factor * cost for key, cost in _compute_method_costs(case.method).items()}


class WorkEstimate:
    """The progress of the cases in `task_costs`, weighted by the cost of their tasks."""

    def __init__(self, task_costs: Mapping[str, TaskCosts]) -> None:
        self._pending_cases = dict(task_costs)
        self._finished_tasks: dict[Hashable, float] = {}
        self._case_fractions: dict[str, float] = {}

    def update_case(self, case_id: str, fraction: float) -> None:
        """Record the finished fraction of a running case. It never falls, although a case can add tasks."""
        self._case_fractions[case_id] = max(fraction, self._case_fractions.get(case_id, 0))

    def finish_case(self, case_id: str, *, is_measured: bool) -> None:
        """Count the tasks of a measured case as finished, and those of any other case as never needed."""
        task_costs = self._pending_cases.pop(case_id, {})
        if is_measured:
            self._finished_tasks |= task_costs

    def compute_fraction(self) -> float:
        """Return the finished fraction of the total cost."""
        costs = dict(self._finished_tasks)
        finished_costs = dict(self._finished_tasks)
        for case_id, task_costs in self._pending_cases.items():
            costs |= task_costs
            if fraction := self._case_fractions.get(case_id):
                finished_costs |= {
                    key: max(fraction * cost, finished_costs.get(key, 0)) for key, cost in task_costs.items()
                }
        return math.fsum(finished_costs.values()) / math.fsum(costs.values()) if costs else 1.0
