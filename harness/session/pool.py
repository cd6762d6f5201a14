"""Threads that run the tasks of a worker's cases ahead of its tests, each through an executor of its own."""

import itertools
import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence

from harness.events import Event
from harness.execution.context import WorkerContext
from harness.execution.executor import Executor
from harness.execution.store import CoordinatorClient, TaskLease
from harness.execution.tasks import Case, TaskFailure, TaskResult

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.05
_REVISIT_SECONDS = 1
_PREFERRED_VISITOR_COUNT = 3
_JOIN_TIMEOUT = 10

# Runs those tasks of a case that nobody has acquired. Returns whether the case needs no further visit.
type CaseVisitor = Callable[[WorkerContext, Case], bool]


class _PoolStoppedError(Exception):
    """A thread asked for a task after the pool was stopped."""


class _SharedClient:
    """Lets threads share one worker's client. The coordinator would grant a task to that worker twice.

    Only the thread that created it passes events on, because pytest's output capture is not thread-safe.
    """

    def __init__(self, client: CoordinatorClient, stop_event: threading.Event) -> None:
        self._client = client
        self._stop_event = stop_event
        self._lock = threading.Lock()
        self._main_thread_id = threading.get_ident()
        self._thread_ids: dict[str, int] = {}
        self._events: deque[Event] = deque()
        self._local = threading.local()

    def acquire_task(self, key: str, storage_key: str | None, remaining_seconds: float) -> TaskLease:
        thread_id = threading.get_ident()
        if self._stop_event.is_set() and thread_id != self._main_thread_id:
            raise _PoolStoppedError
        with self._lock:
            if self._thread_ids.get(key, thread_id) != thread_id:
                vars(self._local).setdefault("denied_keys", set()).add(key)
                return TaskLease()
            lease = self._client.acquire_task(key, storage_key, remaining_seconds)
            if lease.is_granted:
                self._thread_ids[key] = thread_id
            return lease

    def complete_task(self, key: str, outcome: TaskResult | TaskFailure, storage_key: str | None) -> None:
        with self._lock:
            self._client.complete_task(key, outcome, storage_key)
            del self._thread_ids[key]

    def pop_denied_keys(self) -> set[str]:
        """Return the tasks that this thread was denied since the last call, because another was running them."""
        return vars(self._local).pop("denied_keys", set())

    def count_running_tasks(self, keys: set[str]) -> int:
        """Return how many of the tasks of `keys` are running. It takes no lock, since the answer is only a hint."""
        return sum(key in self._thread_ids for key in keys)

    def release_tasks(self) -> None:
        """Let other threads acquire the tasks that this one has not completed."""
        with self._lock:
            thread_id = threading.get_ident()
            self._thread_ids = {key: owner for key, owner in self._thread_ids.items() if owner != thread_id}

    def emit_event(self, event: Event) -> None:
        self._events.append(event)
        self.flush_events()

    def flush_events(self) -> None:
        while threading.get_ident() == self._main_thread_id and self._events:
            self._client.emit_event(self._events.popleft())


class CasePool:
    """Keeps several executors busy although pytest runs one case at a time.

    The thread that runs the tests keeps `context`, and visits other cases whenever its own has to wait. Each of
    `executors` gets a thread with a copy of `context`. Results reach the tests through the coordinator.

    Attributes
    ----------
    contexts : list of WorkerContext
        One for each of `executors`.
    """

    def __init__(self, context: WorkerContext, executors: Sequence[Executor], visit_case: CaseVisitor) -> None:
        self._stop_event = threading.Event()
        self._client = _SharedClient(context.client, self._stop_event)
        self._main_context = context
        self._visit_case = visit_case
        self._pending_cases: dict[str, Case] = {}
        self._visitor_counts: Counter[str] = Counter()
        self._last_visits: dict[str, tuple[float, set[str]]] = {}
        self._threads: list[threading.Thread] = []
        self._is_started = False
        self._lock = threading.Lock()
        context.client = self._client
        self.contexts = [context.copy_with_executor(executor) for executor in executors]
        context.on_wait = self._use_waiting_time

    def start(self, cases: Sequence[Case]) -> None:
        """Start visiting `cases`, in that order."""
        self._pending_cases = {case.id: case for case in cases}
        with self._lock:
            self._is_started = True
            for context in self.contexts:
                self._start_thread(context)

    def add_executor(self, executor: Executor) -> None:
        """Add a thread with `executor`. Any thread may call it, before or after `start`."""
        with self._lock:
            self.contexts.append(self._main_context.copy_with_executor(executor))
            if self._is_started:
                self._start_thread(self.contexts[-1])

    def _start_thread(self, context: WorkerContext) -> None:
        thread = threading.Thread(target=self._visit_until_finished, args=(context,), daemon=True)
        thread.start()
        self._threads.append(thread)

    def wait_until_idle(self) -> None:
        """Start no further visit, and wait for those in progress, so that the caller may use `contexts`."""
        self._pending_cases.clear()
        for thread in self._threads:
            thread.join(self._main_context.wait_timeout)
        self._client.flush_events()

    def shutdown(self) -> None:
        """Stop the threads and their executors."""
        self._stop_event.set()
        deadline = time.monotonic() + _JOIN_TIMEOUT
        while True:
            is_running = any(thread.is_alive() for thread in self._threads)
            # Repeated, because a thread can start a job just after the first shutdown.
            for context in self.contexts:
                context.executor.shutdown()
            if not is_running or time.monotonic() > deadline:
                return
            time.sleep(_POLL_SECONDS)

    def _visit_until_finished(self, context: WorkerContext) -> None:
        try:
            while self._pending_cases and not self._stop_event.is_set():
                self._visit_cases(context)
                self._stop_event.wait(_POLL_SECONDS)
        except Exception:
            # The case's test runs the same code, and reports the error.
            logger.debug("A thread of the case pool stopped.", exc_info=True)
        finally:
            self._client.release_tasks()

    def _visit_cases(self, context: WorkerContext, *, max_seconds: float = float("inf")) -> None:
        deadline = time.monotonic() + max_seconds
        while not self._stop_event.is_set() and time.monotonic() < deadline and (case := self._enter_case()):
            self._client.pop_denied_keys()
            try:
                if self._visit_case(context, case):
                    self._pending_cases.pop(case.id, None)
                self._last_visits[case.id] = time.monotonic(), self._client.pop_denied_keys()
            finally:
                with self._lock:
                    self._visitor_counts[case.id] -= 1

    def _enter_case(self) -> Case | None:
        """Return the first case that has work and few threads, or else the first that has work.

        Each thread that enters a case prepares its samples again, and on a cluster needs a copy of its table.
        """
        with self._lock:
            cases = list(self._pending_cases.values())
            uncrowded_cases = (case for case in cases if self._visitor_counts[case.id] < _PREFERRED_VISITOR_COUNT)
            for case in itertools.chain(uncrowded_cases, cases):
                if not self._is_blocked(case):
                    self._visitor_counts[case.id] += 1
                    return case
        return None

    def _is_blocked(self, case: Case) -> bool:
        """Return whether a visit would find little or nothing new. Visits by all idle threads would take a core."""
        visit_time, denied_keys = self._last_visits.get(case.id, (0.0, set()))
        running_count = self._client.count_running_tasks(denied_keys)
        is_recent = time.monotonic() - visit_time < _REVISIT_SECONDS
        return running_count > 0 and (is_recent or running_count == len(denied_keys))

    def _use_waiting_time(self) -> None:
        self._visit_cases(self._main_context, max_seconds=_POLL_SECONDS * 10)
        self._client.flush_events()
        time.sleep(_POLL_SECONDS)
