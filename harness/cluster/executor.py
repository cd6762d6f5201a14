"""The executor of a run with `--fraud-cluster`."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from harness.cluster.assets import iter_arguments
from harness.cluster.connection import GPU_RESOURCE, LOCAL_ADDRESS, TIMEOUT_VARIABLE, Connection
from harness.cluster.dispatcher import Dispatcher
from harness.cluster.membership import Membership
from harness.cluster.versions import list_required_distributions
from harness.estimators.booster_devices import resolve_booster_device
from harness.estimators.devices import CPU, list_cuda_device_names, resolve_device
from harness.events import Event, Listener, Notice, ignore_event
from harness.exceptions import FraudbenchError, TaskError
from harness.execution.executor import Executor, Job, JobResult
from harness.execution.resources import ResourceLimits
from harness.execution.tasks import FitContext
from harness.methods.spec import MethodSpec

MAX_THREAD_COUNT = 512
_MEBIBYTE = 2**20
_STARTUP_POLL_SECONDS = 0.05
_MONITOR_POLL_SECONDS = 0.5


class ClusterExecutor:
    """An `Executor` that any number of threads share. After `shutdown` it runs no further job.

    A job that creates an estimator or probes a GPU runs on a Dask worker. The others split a table or fetch a
    checkpoint, and run in a subprocess on this machine.

    Parameters
    ----------
    address : str
        A scheduler's address, or `local`.
    limits : ResourceLimits
        Those of this machine's subprocesses. Their timeout and device also apply to the fits.
    listener : callable
        Receives the run's totals, from the thread that calls `shutdown`.
    create_executor : callable
        Takes `limits` and returns an executor for this machine.
    thread_count, memory_bytes : int, int or None
        Those of one fit. None divides each worker's memory among its slots.
    methods : iterable of MethodSpec
        The methods whose packages every worker must have.

    Raises
    ------
    FraudbenchError
        If the scheduler cannot be reached, has no suitable worker, or has one with other software.
    """

    def __init__(
        self,
        address: str,
        limits: ResourceLimits,
        *,
        listener: Listener = ignore_event,
        create_executor: Callable[[ResourceLimits], Executor],
        thread_count: int,
        memory_bytes: int | None,
        methods: Iterable[MethodSpec],
    ) -> None:
        self._local_executors: dict[str, tuple[Executor, threading.Lock]] = {}
        self._create_local_executor = partial(create_executor, limits)
        self._listener = listener
        self._stop_event = threading.Event()
        self._events: deque[Event] = deque()
        self._add_thread: Callable[[Executor], None] | None = None
        self._thread_count = 0
        self._monitor = threading.Thread(target=self._monitor_workers, daemon=True)
        local_gpu_count = _count_local_gpus(limits.device) if address == LOCAL_ADDRESS else 0
        self.connection = Connection(address, local_gpu_count=local_gpu_count)
        fit_limits = replace(limits, thread_count=thread_count, checkpoint_paths={})
        try:
            self.membership = Membership(
                self.connection,
                limits=fit_limits,
                memory_bytes=memory_bytes,
                distribution_names=list_required_distributions(methods),
            )
            self._wait_for_workers(address, limits.device)
        except BaseException:
            self.connection.close()
            raise
        self.dispatcher = Dispatcher(self.connection, self.membership, fit_limits)
        self._monitor.start()

    def _wait_for_workers(self, address: str, device: str) -> None:
        """Wait for one suitable worker, and for the versions of all that are listed."""
        membership, timeout = self.membership, self.connection.timeout
        needs_gpu = device not in ("auto", CPU.name)
        deadline = time.monotonic() + timeout
        while True:
            membership.update_workers(ignore_event)
            if refusals := membership.list_refusals():
                raise FraudbenchError(refusals[0])
            is_usable = bool(membership.slots.list_workers(needs_gpu=needs_gpu))
            is_answered = not membership.count_pending_workers()
            # No worker joins a local cluster later.
            is_final = time.monotonic() > deadline or (address == LOCAL_ADDRESS and is_answered)
            if is_usable and (is_answered or is_final):
                return
            if is_final:
                raise FraudbenchError(self._describe_missing_worker(address, device))
            time.sleep(_STARTUP_POLL_SECONDS)

    def _describe_missing_worker(self, address: str, device: str) -> str:
        if self.membership.slots.list_workers():
            remedy = f"Start one with `dask worker --resources {GPU_RESOURCE}=1`, or pass --fraud-device=cpu"
            if address == LOCAL_ADDRESS:
                remedy = "This machine has no GPU. Pass --fraud-device=cpu"
            return f"--fraud-device={device} needs a Dask worker that declares a {GPU_RESOURCE} resource. {remedy}."
        state = "no free worker" if self.membership.count_pending_workers() else "no worker"
        return (
            f"The Dask scheduler of --fraud-cluster={address} has {state} after {self.connection.timeout:g} s. "
            f"Start one with `dask worker {address}`, or wait longer with {TIMEOUT_VARIABLE}=10m."
        )

    def request_threads(self, add_thread: Callable[[Executor], None]) -> None:
        """Have `add_thread(self)` called once for each thread that keeps a slot busy, also as workers join."""
        self._add_thread = add_thread

    def _monitor_workers(self) -> None:
        while not self._stop_event.is_set():
            self.membership.update_workers(self._events.append)
            useful_count = min(MAX_THREAD_COUNT, self.membership.slots.count_useful_threads())
            while self._add_thread and self._thread_count < useful_count:
                self._thread_count += 1
                self._add_thread(self)
            self._stop_event.wait(_MONITOR_POLL_SECONDS)

    def run_job(self, job: Job, listener: Listener, on_poll: Callable[[], None]) -> JobResult:
        """Run `job` within its timeouts and its memory limit."""

        def poll() -> None:
            if self._stop_event.is_set():
                raise TaskError("The run has stopped.")
            on_poll()

        if self._stop_event.is_set():
            raise TaskError("The run has stopped.")
        with contextlib.suppress(IndexError):
            while True:
                listener(self._events.popleft())
        devices = [context.device for context in iter_arguments(job.args, FitContext)]
        probes_gpu = job.function in (resolve_device, resolve_booster_device) and CPU.name not in job.args
        if devices or probes_gpu:
            needs_gpu = probes_gpu or any(device != CPU.name for device in devices)
            return self.dispatcher.run_job(job, listener, poll, needs_gpu=needs_gpu)
        executor, lock = self._local_executors.setdefault(
            job.runtime, (self._create_local_executor(), threading.Lock())
        )
        while not lock.acquire(timeout=_MONITOR_POLL_SECONDS):  # its holder's job has a timeout
            poll()
        try:
            return executor.run_job(job, listener, poll)
        finally:
            lock.release()

    def start_job(self, job: Job) -> None:
        """Do nothing, since it is not known which slot would gain from it."""

    def shutdown(self) -> None:
        """Stop this machine's subprocesses and disconnect. The workers then stop theirs and delete their copies."""
        is_connected = not self._stop_event.is_set()
        self._stop_event.set()
        for executor, _ in list(self._local_executors.values()):
            executor.shutdown()
        if is_connected:
            self._monitor.join(self.connection.timeout)
            self.membership.close_sessions()
            self.connection.close()
            if self.dispatcher.statistics.job_count:
                self._listener(Notice(self._describe_totals()))

    def _describe_totals(self) -> str:
        statistics, connection = self.dispatcher.statistics, self.connection
        overhead_milliseconds = 1000 * statistics.overhead_seconds / statistics.job_count
        return (
            f"tasks on the cluster: {statistics.job_count:,}, with {overhead_milliseconds:.0f} ms of overhead each; "
            f"sent {connection.sent_bytes / _MEBIBYTE:,.1f} MB "
            f"({statistics.asset_bytes / _MEBIBYTE:,.1f} MB of files), "
            f"received {connection.received_bytes / _MEBIBYTE:,.1f} MB"
        )


def _count_local_gpus(device: str) -> int:
    if device == CPU.name:
        return 0
    return 1 if device == "mps" else len(list_cuda_device_names())
