"""The controller's state, and the calls through which workers read and change it."""

from collections.abc import Callable
from datetime import UTC, datetime

from harness.config.settings import Settings
from harness.datasets.sizes import get_train_row_count, parse_reduction
from harness.events import Event, Notice
from harness.exceptions import FraudbenchError
from harness.execution.store import TaskCoordinator, TaskLease, TaskStore
from harness.execution.tasks import Case, TaskFailure, TaskResult
from harness.results.baseline import Baseline, validate_baseline
from harness.results.models import CaseResult, ColumnImportances, Verdict
from harness.results.output_directory import OutputDirectory
from harness.session.collection import CollectionSummary
from harness.session.preconditions import BaselineLookup, check_preconditions
from harness.session.request import RunRequest
from harness.session.run_events import CaseFinished, RunListener, RunStarted

_UNLIKE_WORKERS_MESSAGE = (
    "the workers differ in hardware, versions, data or model source, so a configuration's cases stay on one worker"
)


class RunState:
    """Everything that the controller knows about a run. It is not thread-safe.

    Parameters
    ----------
    load_baseline : callable
        Returns the baseline. It is called only if the request needs one.
    on_start : callable
        Called once the run owns the output directory.

    Attributes
    ----------
    started_at : str or None
        Set once the run owns the output directory.
    start_error : str or None
        Why the run was refused.
    results : dict of str to CaseResult
        By case id, including the cases that ran only because a finding needed them.
    tested_case_ids : set of str
        The cases that have finished as tests. Only these are gated and saved.
    has_remote_workers : bool
        Whether the models run on other machines, so that this one must fit none.
    environment_hashes : set of str
        Those of the workers that have collected.
    is_stopping : bool
        Whether the run is ending early, so that no worker should wait for another.
    """

    def __init__(
        self,
        request: RunRequest,
        *,
        load_baseline: Callable[[], Baseline],
        listener: RunListener,
        on_start: Callable[[], None] = lambda: None,
    ) -> None:
        self.request = request
        self.listener = listener
        self._on_start = on_start
        self.output = OutputDirectory(request.settings.output_directory)
        self.coordinator = TaskCoordinator(TaskStore(self.output, resume=request.settings.resume))
        self.baseline_lookup = _look_up_baseline(load_baseline) if request.needs_baseline else BaselineLookup()
        self.collection = CollectionSummary()
        self.is_collected = False
        self.started_at: str | None = None
        self.start_error: str | None = None
        self.results: dict[str, CaseResult] = {}
        self.tested_case_ids: set[str] = set()
        self.importances: dict[str, ColumnImportances] = {}
        self.verdicts: dict[str, Verdict] = {}
        self.failed_test_ids: set[str] = set()
        self.started_cases: list[Case] = []
        self.busy_worker_ids: set[str] = set()
        self.has_remote_workers = False
        self.environment_hashes: set[str] = set()
        self.is_stopping = False

    @property
    def has_unlike_workers(self) -> bool:
        """Whether times or scores depend on the worker, so that a configuration's cases must stay on one."""
        return len(self.environment_hashes) > 1

    def count_pending_cases(self) -> int:
        """Return the number of collected cases that have not finished as tests."""
        return len(self.collection.case_ids - self.tested_case_ids)

    def record_case_result(self, result: CaseResult) -> None:
        """Record the result of a case that has finished as a test."""
        self.results[result.id] = result
        self.tested_case_ids.add(result.id)
        self.listener(CaseFinished(result.id, result.is_measured))

    def list_results(self) -> list[CaseResult]:
        """Return the results in an order that does not depend on how the cases were scheduled."""
        return sorted(self.results.values(), key=lambda case: _get_sort_key(case, self.request.settings))

    def remove_worker(self, worker_id: str) -> None:
        """Forget a worker that has exited, so that no other waits for it."""
        self.coordinator.release_worker(worker_id)
        self.busy_worker_ids.discard(worker_id)

    def start_run(self, collection: CollectionSummary) -> None:
        """Check the preconditions and acquire the output directory, or set `start_error`."""
        self.collection, self.is_collected = collection, True
        if collection.error:
            self.start_error = collection.error
            return
        settings = self.request.settings
        try:
            gate_notice = check_preconditions(self.request, collection, self.baseline_lookup)
            settings.check_tolerance_methods(case.method for case in self.baseline_lookup.cases.values())
            if self.request.runs_cases and not collection.is_empty:
                self._acquire_output()
        except FraudbenchError as error:
            self.start_error = str(error)
            return
        if gate_notice:
            self.listener(Notice(gate_notice))

    def _acquire_output(self) -> None:
        settings, baseline = self.request.settings, self.baseline_lookup.baseline
        baseline_files = [baseline.path] if baseline and baseline.path.is_file() else []
        self.output.acquire(
            keep_tasks=settings.resume,
            protected_paths=[*settings.input_paths, *baseline_files],
            configuration_ids={case.configuration.id for case in self.collection.cases.values()},
        )
        self.started_at = datetime.now(UTC).isoformat(timespec="seconds")
        self._on_start()
        self.listener(RunStarted(self.collection.task_costs))


def _get_sort_key(case: CaseResult, settings: Settings) -> tuple[object, ...]:
    def get_rank(name: str, known_names: list[str]) -> tuple[int, str]:
        return known_names.index(name) if name in known_names else len(known_names), name

    return (
        get_rank(case.dataset, list(settings.known_datasets)),
        parse_reduction(case.size) or ("", 0),
        get_train_row_count(case.size) or float("inf"),
        get_rank(case.method, list(settings.known_methods)),
    )


def _look_up_baseline(load_baseline: Callable[[], Baseline]) -> BaselineLookup:
    try:
        baseline = load_baseline()
        validate_baseline(baseline)
    except FraudbenchError as error:
        return BaselineLookup(error=str(error))
    return BaselineLookup(baseline=baseline)


class ControllerClient:
    """One worker's calls to the controller. Under xdist it lives in the controller, and the worker has a proxy."""

    def __init__(self, state: RunState, worker_id: str) -> None:
        self._state = state
        self._worker_id = worker_id

    def get_baseline_cases(self) -> dict[str, CaseResult] | None:
        """Return the baseline's measured cases by id, or None if there is no baseline."""
        lookup = self._state.baseline_lookup
        return None if lookup.baseline is None else lookup.cases

    def check_collection(self, collection: CollectionSummary) -> str | None:
        """Return why the gate refuses `collection`. It changes nothing, so a worker can ask before any slow work."""
        try:
            check_preconditions(self._state.request, collection, self._state.baseline_lookup)
        except FraudbenchError as error:
            return str(error)
        return None

    def register_collection(self, collection: CollectionSummary) -> str | None:
        """Report this worker's collection, of which the first starts the run. Return why it must not start."""
        self._state.busy_worker_ids.add(self._worker_id)
        self._state.environment_hashes.add(collection.environment_hash)
        if not self._state.is_collected:
            self._state.start_run(collection)
        error = self._state.start_error or collection.error
        if not error:
            for message in collection.notices:
                self.emit_event(Notice(message))
            if self._state.has_unlike_workers:
                self.emit_event(Notice(_UNLIKE_WORKERS_MESSAGE))
        return error

    def has_unlike_workers(self) -> bool:
        """Return whether a configuration's cases must stay on one worker. Call it after the collection."""
        return self._state.has_unlike_workers

    def emit_event(self, event: Event) -> None:
        """Send `event` to the run's listener."""
        self._state.listener(event)

    def acquire_task(self, key: str, storage_key: str | None, remaining_seconds: float) -> TaskLease:
        """Return a task's outcome, or a lease to run it."""
        return self._state.coordinator.acquire_task(self._worker_id, key, storage_key, remaining_seconds)

    def complete_task(self, key: str, outcome: TaskResult | TaskFailure, storage_key: str | None) -> None:
        """Record the outcome of a leased task."""
        self._state.coordinator.complete_task(key, outcome, storage_key)

    def get_case_result(self, case_id: str) -> CaseResult | None:
        """Return a case's result if any worker has recorded it."""
        return self._state.results.get(case_id)

    def record_case_result(self, result: CaseResult) -> None:
        """Record the result of a case that ran as a test."""
        self._state.record_case_result(result)

    def record_dependency_result(self, result: CaseResult) -> None:
        """Record the result of a case that ran because a finding needs it."""
        self._state.results.setdefault(result.id, result)

    def record_verdict(self, test_id: str, verdict: Verdict) -> None:
        """Record a finding's verdict."""
        self._state.verdicts[test_id] = verdict

    def count_pending_cases(self) -> int | None:
        """Return the number of cases that have yet to finish, or None if the run is stopping without them."""
        pending_count = self._state.count_pending_cases()
        return None if pending_count and self._state.is_stopping else pending_count

    def mark_worker_idle(self) -> list[Case] | None:
        """Report that this worker has run its tests. Return the cases in progress, or None if it should exit."""
        state = self._state
        state.busy_worker_ids.discard(self._worker_id)
        if state.is_stopping or not state.busy_worker_ids:
            return None
        return [case for case in state.started_cases if case.id not in state.tested_case_ids]
