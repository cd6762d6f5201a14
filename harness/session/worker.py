"""The part of a session that runs cases and findings. Each xdist worker has one, and so does a serial run."""

import sys
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from harness.analysis.gate import compare_case
from harness.cluster.context import ClusterContext
from harness.datasets.registry import DatasetSpec
from harness.events import Notice
from harness.exceptions import ConfigError, FraudbenchError, UnavailableError
from harness.execution.context import WorkerContext
from harness.execution.executor import Executor
from harness.execution.graph import estimate_case_cost
from harness.execution.resources import ResourceLimits
from harness.execution.runner import CaseRunner
from harness.execution.scheduler import TasksPendingError
from harness.execution.tasks import Case
from harness.results.models import CaseResult
from harness.session.case_selection import CaseSelection
from harness.session.collection import CollectionSummary
from harness.session.concurrency import divide_threads, plan_process_count
from harness.session.environment import hash_environment
from harness.session.finding_targets import FindingTarget
from harness.session.findings import FindingRunner
from harness.session.pool import CasePool
from harness.session.preflight import format_protocol_notes, is_case_available, plan_task_costs, run_preflight
from harness.session.remeasurement import MAX_REMEASUREMENTS, remeasure_slow_case
from harness.session.request import RunRequest
from harness.session.screening import Screening
from harness.session.state import ControllerClient
from harness.session.status import ItemStatus, get_case_status
from harness.splitting.plan import list_default_sizes

_IDLE_POLL_SECONDS = 0.05
_REMOTE_POLL_SECONDS = 0.2
_REVISIT_SECONDS = 1

type ExecutorFactory = Callable[[ResourceLimits], Executor]


@dataclass(frozen=True, kw_only=True)
class WorkerLayout:
    """The number of workers on this machine, this worker's index among them, and whether any worker is remote."""

    worker_count: int = 1
    worker_index: int = 0
    is_remote: bool = False


class SessionWorker:
    """Selects cases, runs them and evaluates findings, reporting everything to the controller through `client`.

    Parameters
    ----------
    allows_pool : bool
        Whether threads may call `client` and run executors concurrently. xdist's channel does not allow it.
    """

    def __init__(
        self,
        request: RunRequest,
        client: ControllerClient,
        *,
        create_executor: ExecutorFactory,
        layout: WorkerLayout,
        allows_pool: bool = False,
    ) -> None:
        self._create_executor = create_executor
        self._allows_pool = allows_pool
        self._has_user_findings = False
        self._pool: CasePool | None = None
        self._runners: dict[WorkerContext, CaseRunner] = {}
        self.request = request
        self._client = client
        self._layout = layout
        settings = request.settings
        if str(settings.project_directory) not in sys.path:
            sys.path.append(str(settings.project_directory))  # subprocesses inherit it, and import factories from it
        limits = settings.create_resource_limits(
            worker_count=layout.worker_count,
            worker_index=layout.worker_index,
            single_threaded=request.needs_stable_times,
        )
        self._context = WorkerContext(
            dataset_cache=settings.dataset_cache, limits=limits, client=client, executor=create_executor(limits)
        )
        self._collection = CollectionSummary()

    @cached_property
    def baseline_cases(self) -> dict[str, CaseResult] | None:
        """The baseline's measured cases by id, or None without a baseline."""
        return self._client.get_baseline_cases()

    @cached_property
    def selection(self) -> CaseSelection:
        """The cases that the options and the baseline select."""
        return CaseSelection(self.request, self.baseline_cases or {}, self._list_default_sizes)

    @property
    def runner(self) -> CaseRunner:
        """The runner of this worker's cases."""
        return self._get_runner(self._context)

    def _get_runner(self, context: WorkerContext) -> CaseRunner:
        if context not in self._runners:
            configurations = [case.configuration for case in self._collection.cases.values()]
            self._runners[context] = CaseRunner(context, self.request.settings.protocol, configurations)
        return self._runners[context]

    def list_idle_runners(self) -> list[CaseRunner]:
        """Return runners that may work concurrently, one thread each. Call it after the last test."""
        if self._pool is None:
            return [self.runner]
        self._pool.wait_until_idle()
        return [self.runner, *map(self._get_runner, self._pool.contexts)]

    @cached_property
    def _screening(self) -> Screening:
        # A user's finding may need any case.
        cases = () if self._has_user_findings else self._collection.cases.values()
        screened_cases = [case for case in cases if self.selection.uses_short_list(case.configuration.dataset)]
        return Screening(screened_cases, protected_case_ids=self.baseline_cases or ())

    @cached_property
    def finding_runner(self) -> FindingRunner:
        """The evaluator of this worker's findings."""
        runner = self.runner if self.request.runs_cases else None
        return FindingRunner(self.request.settings, self.selection, runner, self._client)

    def _list_default_sizes(self, dataset: DatasetSpec) -> tuple[str, ...]:
        return list_default_sizes(self._context.open_table(dataset), dataset, self.request.settings.protocol)

    def register_collection(
        self,
        cases: Mapping[str, Case],
        targets: Mapping[str, FindingTarget],
        *,
        excluded_case_ids: Collection[str] | None = None,
        has_other_benchmarks: bool = False,
        has_tests: bool = True,
    ) -> None:
        """Report the collected cases and findings, by test id. Raise FraudbenchError if the run must not start.

        Parameters
        ----------
        excluded_case_ids : collection of str or None
            The cases that test paths and filters on the user's command line exclude. None if they narrow nothing.
        has_tests : bool
            Whether any test is selected. If none is, an unreadable table is the likely cause, and is reported.
        """
        self._has_user_findings = any(target.finding.kind == "user" for target in targets.values())
        self._collection = CollectionSummary(
            cases=dict(cases),
            finding_test_ids=tuple(targets),
            excluded_case_ids=self.selection.excluded_baseline_ids.union(excluded_case_ids or ()),
            is_narrowed=excluded_case_ids is not None,
            has_other_benchmarks=has_other_benchmarks,
        )
        if not self._collection.is_empty and self._client.check_collection(self._collection) is None:
            try:
                self._create_pool()
            except FraudbenchError as cluster_error:
                self._collection = replace(self._collection, error=str(cluster_error))
            else:
                self._collection = self._add_preflight(self._collection, list(targets.values()))
        elif self.selection.table_errors and not has_tests:
            self._collection = replace(self._collection, error=self.selection.table_errors[0])
        error = self._client.register_collection(self._collection)
        if error:
            raise FraudbenchError(error)
        if self._pool:
            # The tests start at the cheap end, so the two meet late and seldom prepare the same samples.
            self._pool.start(sorted(cases.values(), key=estimate_case_cost, reverse=True))

    def _create_pool(self) -> None:
        """Divide the cores among several model subprocesses, unless times must be stable or `threads` is given."""
        request, context = self.request, self._context
        if request.settings.values["cluster"] and request.runs_cases:
            self._join_cluster()
            return
        needs_idle_machine = request.needs_stable_times or self._collection.has_other_benchmarks
        if not (self._allows_pool and request.runs_cases) or needs_idle_machine or request.settings.values["threads"]:
            return
        process_count = plan_process_count(context, self._collection.cases.values(), request.settings.protocol)
        if process_count > 1:
            self._pool = CasePool(
                context, divide_threads(context, process_count, self._create_executor), self._visit_case
            )

    def _join_cluster(self) -> None:
        """Send all fits to a Dask cluster, through a pool that grows with it."""
        if not isinstance(self._client, ControllerClient):  # an xdist worker has a proxy
            raise ConfigError("--fraud-cluster already runs fits in parallel. Remove -n and --tx, or pass -n 0.")
        cases = self._collection.cases.values() or self.selection.cases.values()
        methods = [case.method for case in cases if is_case_available(self._context, case)]
        self._context.executor.shutdown()
        self._context = context = ClusterContext(self._context, self.request.settings, methods, self._create_executor)
        self._client.emit_event(Notice(context.describe_cluster()))
        self._pool = pool = CasePool(context, [], self._visit_case)
        context.executor.request_threads(pool.add_executor)

    def _visit_case(self, context: WorkerContext, case: Case) -> bool:
        """Run the tasks of `case` that nobody has acquired. Return whether none is left."""
        runner = self._get_runner(context)
        try:
            if self._screening.get_drop_reason(runner, case, waits=False) is None:
                runner.run_unclaimed_tasks(case)
        except TasksPendingError:
            return False
        return True

    def _add_preflight(self, collection: CollectionSummary, targets: Sequence[FindingTarget]) -> CollectionSummary:
        notices = []
        if self.request.runs_cases:
            try:
                notices = run_preflight(
                    self.runner,
                    collected_cases=collection.cases.values(),
                    selected_cases=self.selection.cases.values(),
                    targets=targets,
                )
            except FraudbenchError as error:
                return replace(collection, error=str(error))
            collection = replace(collection, task_costs=plan_task_costs(self._context, collection.cases.values()))
            if self._layout.is_remote:
                environment_hash = hash_environment(self._context, collection.cases.values())
                collection = replace(collection, environment_hash=environment_hash)
        short_listed_datasets = {case.configuration.dataset for case in collection.cases.values()}
        if any(map(self.selection.uses_short_list, short_listed_datasets)):
            notices.append("running a short list of methods; --fraud-methods=all runs every method, at more sizes")
        ungated_names = ", ".join(self.selection.ungated_names)
        if ungated_names:
            notices.append(f"not in the baseline, so not run: {ungated_names}. Save a new one to gate them")
        return replace(collection, notices=tuple(notices))

    def run_case(self, case: Case) -> tuple[CaseResult, ItemStatus]:
        """Run a case as a test, and compare it with the baseline."""
        drop_reason = self._screening.get_drop_reason(self.runner, case)
        if drop_reason:
            result = self.runner.create_unmeasured_result(case, UnavailableError(drop_reason))
            self._client.record_case_result(result)
            return result, get_case_status(result, None, strict=False)
        result = self.runner.run_case(case)
        # A table that had to be downloaded was not split before the start.
        for note in format_protocol_notes(case.configuration.dataset, result.protocol):
            self._client.emit_event(Notice(note))
        comparison = None
        if self.baseline_cases is not None:
            baseline, policy = self.baseline_cases.get(case.id), self.request.policy
            result = remeasure_slow_case(self.runner, case, baseline=baseline, candidate=result, policy=policy)
            comparison = compare_case(baseline, result, policy)
        self._client.record_case_result(result)
        return result, get_case_status(result, comparison, strict=self.request.settings.strict)

    def run_finding(self, test_id: str, target: FindingTarget) -> ItemStatus:
        """Evaluate a finding as a test."""
        if self._client.has_unlike_workers() and not self._wait_for_remote_cases():
            return ItemStatus("skipped", "The run stopped before its cases had finished.")
        return self.finding_runner.run_finding(test_id, target)

    @property
    def _stall_timeout(self) -> float:
        """Seconds without a finished case after which a worker no longer waits for the others."""
        return (1 + MAX_REMEASUREMENTS) * self._context.wait_timeout

    def _wait_for_remote_cases(self) -> bool:
        """Wait for the other workers, because a configuration's cases stay on one. Return False if the run stops.

        After a timeout, the finding itself runs the cases that it needs.
        """
        last_count, deadline = 0, 0.0
        while pending_count := self._client.count_pending_cases():
            if pending_count != last_count:
                last_count, deadline = pending_count, time.monotonic() + self._stall_timeout
            if time.monotonic() > deadline:
                break
            time.sleep(_REMOTE_POLL_SECONDS)
        return pending_count is not None

    def steal_work(self) -> None:
        """Run unclaimed tasks of other workers' cases until they finish. One stack can outlast all other cases."""
        can_steal = self.request.runs_cases and not self._collection.is_empty and not self._client.has_unlike_workers()
        # Another worker's case names that worker's files.
        own_cases = {case.id: case for case in self._collection.cases.values()}
        visit_times: dict[str, float] = {}
        deadline = time.monotonic() + self._stall_timeout
        while (running_cases := self._client.mark_worker_idle()) is not None and can_steal:
            for case in running_cases:
                # A case has no unclaimed task while all wait for one, such as the first fit of a user's model.
                start_time = time.monotonic()
                if case.id in visit_times and start_time - visit_times[case.id] < _REVISIT_SECONDS:
                    continue
                self._visit_case(self._context, own_cases[case.id])
                end_time = time.monotonic()
                if case.id not in visit_times or end_time - start_time > _REVISIT_SECONDS:
                    deadline = end_time + self._stall_timeout
                visit_times[case.id] = end_time
            if time.monotonic() > deadline:
                break
            time.sleep(_IDLE_POLL_SECONDS)

    def shutdown(self) -> None:
        """Stop the model subprocesses."""
        if self._pool:
            self._pool.shutdown()
        self._context.executor.shutdown()
