"""Turns a case into a result."""

import contextlib
import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from harness.analysis.gate_measures import add_gate_measures
from harness.datasets.registry import Configuration, DatasetSpec
from harness.datasets.sizes import get_train_row_count, parse_reduction
from harness.datasets.table import Table
from harness.exceptions import FraudbenchError, UnavailableError
from harness.execution import aggregation, graph, jobs
from harness.execution.case_plan import CasePlan
from harness.execution.context import WorkerContext
from harness.execution.feasibility import check_feasibility
from harness.execution.jobs import SplitSummary
from harness.execution.scheduler import TaskScheduler
from harness.execution.tasks import Case, FitTask, SampleSpec, Stage
from harness.methods.availability import check_packages
from harness.methods.spec import MethodSpec
from harness.metrics.decision import DecisionPolicy
from harness.results.models import CaseResult, Flag, Predictions, Record, SampleShape, Status
from harness.splitting.plan import describe_protocol
from harness.splitting.protocol import EvaluationProtocol
from harness.utils.hashing import hash_values


def create_empty_result(case: Case, protocol: EvaluationProtocol, status: Status, reason: str | None) -> CaseResult:
    """Return a result without measurements. `reason` is stored, so it must hold no cell value or absolute path."""
    dataset, method = case.configuration.dataset, case.method
    flags = []
    if dataset.origin == "synthetic":
        flags.append(Flag.SYNTHETIC)
    compositions = [dependency.composition for dependency in method.iter_dependencies() if dependency.composition]
    if any(composition.training_scores == "in_sample" for composition in compositions):
        flags.append(Flag.LEAK)
    return CaseResult(
        dataset=dataset.name,
        size=case.configuration.size,
        method=method.name,
        family=method.family,
        status=status,
        reason=reason,
        factory=None if method.is_declared else method.factory,
        records=tuple(Record(seed=seed, flags=tuple(flags)) for seed in protocol.seeds),
        protocol=describe_protocol(None, dataset, protocol),
    )


class CaseRunner:
    """Runs cases on one worker.

    Parameters
    ----------
    selected_configurations : iterable of Configuration
        Latency and validation scores are measured only at each dataset's largest one.
    """

    def __init__(
        self, context: WorkerContext, protocol: EvaluationProtocol, selected_configurations: Iterable[Configuration]
    ) -> None:
        self.context = context
        self.protocol = protocol
        self._selected_configurations = set(selected_configurations)

    def run_case(self, case: Case, *, attempt: int = 0) -> CaseResult:
        """Return the case's result, which may be skipped or failed. An `attempt` above 0 repeats every timed fit."""
        try:
            return self._measure_case(case, attempt)
        except FraudbenchError as error:
            return self.create_unmeasured_result(case, error)

    def run_unclaimed_tasks(self, case: Case) -> None:
        """Run those tasks of a case that no worker has acquired. The case's test reports any failure.

        Raises
        ------
        TasksPendingError
            If other workers are running the rest, or the tasks that the rest depend on.
        """
        with contextlib.suppress(FraudbenchError):
            plan = self._plan_case(case, waits=False)
            stage_tasks = [task for stage in plan.list_stages() for task in plan.list_stage_tasks(stage)]
            plan.scheduler.run_tasks([*plan.list_test_tasks(), *stage_tasks])

    def predict_validation_rows(self, case: Case, *, waits: bool) -> Predictions | None:
        """Return the first seed's validation scores, and fit nothing else. None if there are none."""
        return self._plan_case(case, waits=waits).predict_stage("validation")

    def predict_without_history(self, case: Case) -> Predictions | None:
        """Return the first seed's test scores without history features, or None if there is no such comparison."""
        dataset = case.configuration.dataset
        table = self.context.open_table(dataset)
        split = self.describe_split(dataset, _select_pipeline_runtime(case.method))
        if not (_uses_history(case.method) and split.protocol.entity_columns and table.columns):
            return None
        return self._plan_case(case).predict_stage("without_history")

    def call_with_pipeline[T](self, case: Case, stage: Stage, function: Callable[..., T], *args: Any) -> T:
        """Fit the first seed's pipeline in one model subprocess, and call a function on it there.

        Parameters
        ----------
        stage : Stage
            `validation` uses the first window, and the others the last.
        function : callable
            A module-level function of the `FittedPipeline`, its `Sample` and `args`.
        """
        self._check_requirements(case)
        dataset = case.configuration.dataset
        table = self.context.open_table(dataset)
        runtime = _select_pipeline_runtime(case.method)
        sample = self._create_sample_spec(case.configuration, table, self.describe_split(dataset, runtime))
        sample = replace(sample, stage=stage, window_index=0 if stage == "validation" else sample.window_index)
        scheduler = TaskScheduler(self.context, case, table.directory)
        requests = scheduler.prepare_inference_requests(FitTask(sample=sample, method=case.method))
        timeout = self.context.limits.startup_timeout + self.context.limits.timeout
        return self.context.call_function(runtime, jobs.call_with_pipeline, requests, function, args, timeout=timeout)

    def describe_split(self, dataset: DatasetSpec, runtime: str = "boosting") -> SplitSummary:
        """Return a dataset's split, computed in the process of `runtime`, or raise the error that prevents it."""
        args = self.context.open_table(dataset).directory, dataset, self.protocol
        return self.context.get_or_compute(
            ("split", dataset), lambda: self.context.call_function(runtime, jobs.describe_split, *args)
        )

    def _check_requirements(self, case: Case) -> None:
        """Raise for what is missing, before anything is downloaded or converted."""
        if case.unavailable_reason:
            raise UnavailableError(case.unavailable_reason)
        self.context.find_files(case.configuration.dataset)
        check_packages(case.method)
        for name in case.method.checkpoint_names:
            self.context.get_checkpoint(name)

    def create_unmeasured_result(self, case: Case, error: FraudbenchError) -> CaseResult:
        """Return a skipped result for an UnavailableError, and a failed one for any other."""
        status: Status = "skipped" if isinstance(error, UnavailableError) else "failed"
        detail = error.detail if error.public_message == error.message else str(error)
        result = create_empty_result(case, self.protocol, status, error.public_message)
        result = replace(result, failure_detail=detail, machine=self.context.describe_machine())
        with contextlib.suppress(FraudbenchError):
            self._check_requirements(case)
            dataset = case.configuration.dataset
            table = self.context.open_table(dataset)
            result = replace(result, data=table.info, protocol=describe_protocol(table, dataset, self.protocol))
        return result

    def _plan_case(self, case: Case, *, attempt: int = 0, waits: bool = True) -> CasePlan:
        self._check_requirements(case)
        dataset = case.configuration.dataset
        table = self.context.open_table(dataset)
        runtime = graph.list_case_tasks(case)[0].method.requirements.runtime
        split = self.describe_split(dataset, runtime)
        sample = self._create_sample_spec(case.configuration, table, split)
        shape = self._describe_sample(table, sample, runtime)
        check_feasibility(case, shape, self.protocol, self.context)

        is_largest = self.is_largest(case.configuration)
        latency_seed = self.protocol.seeds[0] if is_largest else None
        scheduler = TaskScheduler(
            self.context, case, table.directory, latency_seed=latency_seed, attempt=attempt, waits=waits
        )
        selects_method = dataset.origin == "user" or split.protocol.decision != DecisionPolicy()
        return CasePlan(
            case=case,
            table=table,
            split=split,
            sample=sample,
            shape=shape,
            scheduler=scheduler,
            is_candidate=is_largest and selects_method and not attempt,
        )

    def _measure_case(self, case: Case, attempt: int) -> CaseResult:
        plan = self._plan_case(case, attempt=attempt)
        plan.scheduler.run_tasks(plan.list_test_tasks())
        result = add_gate_measures(self._create_result(plan))
        predictions = {stage: plan.predict_stage(stage) for stage in plan.list_stages()}
        validation = predictions.get("validation")
        validation = validation and plan.rescale_validation_scores(validation)
        return replace(result, validation=validation, ablation=predictions.get("ablation"))

    def _create_sample_spec(self, configuration: Configuration, table: Table, split: SplitSummary) -> SampleSpec:
        """Return the sample of the first seed in the last window."""
        applied_protocol = replace(split.protocol, seeds=(), detected=(), notes=(), decision=DecisionPolicy())
        return SampleSpec(
            configuration=configuration,
            protocol=self.protocol,
            data_key=hash_values(
                table.info.fingerprint, table.info.input_fingerprint, table.info.origin, applied_protocol
            ),
            seed=self.protocol.seeds[0],
            window_index=split.protocol.window_count - 1,
        )

    def _describe_sample(self, table: Table, sample: SampleSpec, runtime: str) -> SampleShape:
        args = table.directory, sample, self.context.limits.thread_count
        return self.context.get_or_compute(
            sample, lambda: self.context.call_function(runtime, jobs.describe_sample, *args)
        )

    def is_largest(self, configuration: Configuration) -> bool:
        """Return whether `configuration` is the largest of the selected ones for which its dataset has the rows."""
        pool_row_count = self.describe_split(configuration.dataset).pool_row_count

        def get_extent(size: str) -> tuple[int, float]:
            reduction = parse_reduction(size)
            return get_train_row_count(size) or pool_row_count, reduction[1] if reduction else math.inf

        sizes = [other.size for other in self._selected_configurations if other.dataset == configuration.dataset]
        extents = [extent for extent in map(get_extent, sizes) if extent[0] <= pool_row_count]
        return get_extent(configuration.size) == max(extents, default=None)

    def _create_result(self, plan: CasePlan) -> CaseResult:
        case, table, split, tasks_by_seed = plan.case, plan.table, plan.split, plan.list_tasks_by_seed()
        result, results = create_empty_result(case, self.protocol, "ok", None), plan.scheduler.results
        checkpoints = tuple(self.context.get_checkpoint(name).info for name in case.method.checkpoint_names)
        flags = result.flags
        if table.info.is_partial:
            flags.append(Flag.PARTIAL)
        if not all(checkpoint.published for checkpoint in checkpoints):
            flags.append(Flag.UNPUBLISHED)
        devices = [self.context.get_device(method).label for method in case.method.iter_dependencies()]
        devices.extend(task_result.device for task_result in results.values() if task_result.device)
        labels = split.test_rows.labels
        scores = np.array([aggregation.concatenate_scores(tasks, results) for tasks in tasks_by_seed])
        return replace(
            result,
            uses_history=_uses_history(case.method),
            relative_cost=graph.sum_relative_fit_times(case),
            records=tuple(aggregation.aggregate_measurements(tasks, results, labels, flags) for tasks in tasks_by_seed),
            shape=plan.shape,
            device=next((device for device in devices if device != "cpu"), "cpu"),
            checkpoints=checkpoints,
            protocol=split.protocol,
            machine=self.context.describe_machine(),
            data=table.info,
            test=Predictions(split.test_rows, scores),
        )


def _uses_history(method: MethodSpec) -> bool:
    return any(dependency.uses_history and dependency.uses_features for dependency in method.iter_dependencies())


def _select_pipeline_runtime(method: MethodSpec) -> str:
    if method.predicts_with_torch:
        return "torch"
    return "user" if any(dependency.factory for dependency in method.iter_dependencies()) else "boosting"
