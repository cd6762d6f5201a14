"""Skips a foundation model's case that would only run into its time or memory limit."""

import contextlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.estimators.devices import CPU
from harness.estimators.resource_model import (
    ENSEMBLE_SIZE,
    MAX_PROBE_FEATURES,
    Architecture,
    measure_seconds_per_operation,
)
from harness.exceptions import UnavailableError
from harness.execution import graph
from harness.execution.context import WorkerContext
from harness.execution.measurement import suspend_gc
from harness.execution.tasks import Case, FitContext, FitTask
from harness.methods.spec import MethodSpec
from harness.results.models import SampleShape
from harness.splitting.protocol import FOLD_COUNT, EvaluationProtocol
from harness.utils.hashing import hash_values
from harness.utils.io import read_json, write_json

# Several times slower than one core of a laptop. A case that fits its timeout at this speed needs no probe.
_PESSIMISTIC_SECONDS_PER_OPERATION = 5e-10
_GIBIBYTE = 2**30


@dataclass(frozen=True, kw_only=True)
class ModelDescription:
    """What the cost of a foundation model depends on, besides the data and the machine."""

    architecture: Architecture
    extra_pass_count: int


def check_feasibility(case: Case, shape: SampleShape, protocol: EvaluationProtocol, context: WorkerContext) -> None:
    """Raise UnavailableError, naming the option value that overrides it, if `case` is estimated to exceed a limit.

    GPU memory is never a reason: the models adapt to it, and retry with less.
    """
    operation_counts: dict[MethodSpec, float] = {}
    for task in graph.list_case_tasks(case):
        method = task.method
        if not method.requirements.checkpoint:
            continue
        description = _get_description(method, context)
        architecture = description.architecture
        train_row_count, test_row_count = _count_rows(task, shape)
        if context.get_device(method) == CPU:
            memory_bytes = architecture.estimate_host_bytes(train_row_count, test_row_count, shape.feature_count)
            _check_memory(memory_bytes, context.limits.memory_bytes)
        per_member = architecture.count_operations(train_row_count, test_row_count, shape.feature_count)
        per_member += description.extra_pass_count * architecture.count_operations(
            train_row_count, 0, shape.feature_count
        )
        operation_counts[method] = operation_counts.get(method, 0) + len(protocol.seeds) * ENSEMBLE_SIZE * per_member
    _check_time(operation_counts, min(shape.feature_count, MAX_PROBE_FEATURES), context)


def describe_model(method: MethodSpec, fit_context: FitContext) -> ModelDescription:
    """Read a method's checkpoint. It runs in the model subprocess."""
    adapter = _create_adapter(method, fit_context)
    return ModelDescription(architecture=adapter.describe_architecture(), extra_pass_count=adapter.extra_pass_count)


def probe_speed(method: MethodSpec, fit_context: FitContext, feature_count: int) -> float:
    """Return the measured seconds per operation. It runs in the model subprocess."""
    adapter = _create_adapter(method, fit_context)
    try:
        return measure_seconds_per_operation(adapter.describe_architecture(), adapter.run_single_member, feature_count)
    finally:
        adapter.release_resources()


def _create_adapter(method: MethodSpec, fit_context: FitContext) -> Any:
    with suspend_gc():
        from harness.execution import fit

        adapter = fit.create_estimator(method, fit_context, seed=0)
        adapter.prepare()
    return adapter


def _get_description(method: MethodSpec, context: WorkerContext) -> ModelDescription:
    args = method, context.create_fit_context(method)
    return context.get_or_compute(("model", method.key), lambda: context.call_function("torch", describe_model, *args))


def _count_rows(task: FitTask, shape: SampleShape) -> tuple[int, int]:
    """Return the numbers of rows that `task` fits on and predicts."""
    if task.predicted_rows == "fold":
        held_out_count = shape.train_row_count // FOLD_COUNT
        return shape.train_row_count - held_out_count, held_out_count
    if task.predicted_rows == "training":
        return shape.train_row_count, shape.train_row_count
    return shape.train_row_count, shape.test_row_count


def _check_memory(estimated_bytes: int, limit_bytes: int) -> None:
    if estimated_bytes > limit_bytes:
        raise UnavailableError(
            f"Estimated to need {estimated_bytes / _GIBIBYTE:.3g} GB, and {limit_bytes / _GIBIBYTE:.3g} GB is allowed. "
            f"Pass --fraud-memory={math.ceil(estimated_bytes / _GIBIBYTE)}G to run it."
        )


def _check_time(operation_counts: dict[MethodSpec, float], feature_count: int, context: WorkerContext) -> None:
    """Admit a case on stored or pessimistic speeds, but skip it only on speeds that this run has measured."""
    timeout = context.limits.timeout
    for get_speed in (_read_stored_speed, _measure_speed):
        seconds = sum(count * get_speed(method, feature_count, context) for method, count in operation_counts.items())
        if seconds <= timeout:
            return
    device = context.get_device(next(iter(operation_counts)))
    raise UnavailableError(
        f"Estimated to take {seconds:,.0f} s on {device.label}, and {timeout:g} s is allowed. "
        f"Pass --fraud-timeout={int(2 * seconds) + 1} to run it."
    )


def _get_speed_path(method: MethodSpec, feature_count: int, context: WorkerContext) -> Path:
    architecture = _get_description(method, context).architecture
    key = hash_values(context.describe_machine(), context.get_device(method).label, architecture, feature_count)
    return context.dataset_cache.cache_directory / "probes" / f"{key}.json"


def _read_stored_speed(method: MethodSpec, feature_count: int, context: WorkerContext) -> float:
    with contextlib.suppress(OSError, ValueError, TypeError):
        return float(read_json(_get_speed_path(method, feature_count, context)))
    return _PESSIMISTIC_SECONDS_PER_OPERATION


def _measure_speed(method: MethodSpec, feature_count: int, context: WorkerContext) -> float:
    path = _get_speed_path(method, feature_count, context)

    def run_probe() -> float:
        fit_context = context.create_fit_context(method)
        with context.lock_device(fit_context.device):
            speed = context.call_function("torch", probe_speed, method, fit_context, feature_count)
        write_json(path, speed)
        return speed

    return context.get_or_compute(path, run_probe)
