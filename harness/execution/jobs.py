"""The functions that workers send to model subprocesses.

Each imports its implementation when it is called, so that a worker can refer to it without loading scikit-learn.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.datasets.registry import DatasetSpec
from harness.execution.executor import Monitor
from harness.execution.measurement import suspend_gc
from harness.execution.tasks import FitContext, FitRequest, SampleSpec, TaskResult
from harness.methods.spec import MethodSpec
from harness.results.models import SampleShape
from harness.splitting.protocol import EvaluationProtocol, EvaluationRows, ProtocolInfo


@dataclass(frozen=True, kw_only=True)
class SplitSummary:
    """What a worker needs to know about a dataset's split. `pool_row_count` is that of the smallest window."""

    protocol: ProtocolInfo
    pool_row_count: int
    test_rows: EvaluationRows
    validation_rows: EvaluationRows | None


def preload_method(method: MethodSpec) -> None:
    """Import the libraries that `method` needs."""
    with suspend_gc():
        from harness.execution import fit

        fit.create_estimator(method, FitContext(), seed=0)


def describe_split(table_directory: Path, dataset: DatasetSpec, protocol: EvaluationProtocol) -> SplitSummary:
    """Split a table, and return the evaluation rows."""
    with suspend_gc():
        from harness.execution import samples

    plan = samples.load_split_plan(table_directory, dataset, protocol)
    test_holdouts = [split.test for split in plan.splits]
    # Later windows validate on earlier windows' test rows, whose labels must decide nothing.
    validation_holdout = plan.splits[0].validation
    return SplitSummary(
        protocol=plan.info,
        pool_row_count=min(len(holdout.train_pool_indices) for holdout in test_holdouts),
        test_rows=plan.get_evaluation_rows(test_holdouts),
        validation_rows=plan.get_evaluation_rows([validation_holdout]) if validation_holdout else None,
    )


def describe_sample(table_directory: Path, spec: SampleSpec, thread_count: int) -> SampleShape:
    """Draw a training sample, and return its shape with that of the test rows of all windows."""
    with suspend_gc():
        from harness.execution import samples

    return samples.load_sample(table_directory, spec, thread_count).describe_shape()


def hash_user_model(factory: str, seed: int) -> str:
    """Return a hash that changes with the factory's file and with the parameters of the model that it returns."""
    with suspend_gc():
        from harness.estimators import user

        return user.hash_model(factory, seed)


def call_with_pipeline[T](requests: list[FitRequest], function: Callable[..., T], args: tuple[Any, ...]) -> T:
    """Fit and assemble a pipeline, and return `function(pipeline, sample, *args)`."""
    with suspend_gc():
        from harness.execution import fit

    return function(*fit.fit_pipeline(requests), *args)


def run_fit_task(request: FitRequest, monitor: Monitor) -> TaskResult:
    """Fit, predict and measure."""
    with suspend_gc():
        from harness.execution import fit

    return fit.run_task(request, monitor)
