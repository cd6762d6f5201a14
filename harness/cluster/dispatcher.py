"""Runs one job on a worker: it takes a slot, sends the missing assets, and repeats the job if the worker is lost."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.cluster import worker_session
from harness.cluster.assets import Asset, AssetCatalog, iter_arguments, map_arguments
from harness.cluster.connection import GPU_RESOURCE, Connection
from harness.cluster.membership import Membership
from harness.cluster.slots import RemoteWorker, Slot, SlotRequest
from harness.cluster.worker_session import JobReport, SessionClosedError
from harness.events import Listener, Notice
from harness.exceptions import FraudbenchError, TaskError, get_first_line
from harness.execution.executor import Job, JobResult
from harness.execution.resources import ResourceLimits
from harness.execution.tasks import FitContext, FitRequest, TaskResult

MAX_ATTEMPTS = 3
_POLL_SECONDS = 0.5
# The worker enforces a job's timeouts. This factor allows for the queue of a worker that other clients use too.
_REPLY_TIMEOUT_FACTOR = 2
_RESUME_HINT = "Finish the run with --fraud-resume."


class _WorkerError(Exception):
    """A worker did not return the outcome of a call. With `is_faulty`, it is still running and must not be used."""

    def __init__(self, cause: str, *, is_faulty: bool = False) -> None:
        super().__init__(cause)
        self.is_faulty = is_faulty


@dataclass
class DispatchStatistics:
    """Totals of a run. `overhead_seconds` is the time of the jobs' round trips, less their time on the workers."""

    job_count: int = 0
    overhead_seconds: float = 0.0
    asset_bytes: int = 0


class Dispatcher:
    """Runs jobs on the workers of `membership`. Any number of threads may call it."""

    def __init__(self, connection: Connection, membership: Membership, limits: ResourceLimits) -> None:
        self.statistics = DispatchStatistics()
        self._connection = connection
        self._membership = membership
        self._limits = limits
        self._catalog = AssetCatalog()
        self._lock = threading.Lock()

    def run_job(self, job: Job, listener: Listener, on_poll: Callable[[], None], *, needs_gpu: bool) -> JobResult:
        """Run `job` as `Executor.run_job` does. An exception from `on_poll` abandons it."""
        assets = self._list_assets(job)
        request = SlotRequest(
            needs_gpu=needs_gpu,
            sample_key=next(((job.runtime, each.task.sample) for each in iter_arguments(job.args, FitRequest)), None),
            asset_keys=frozenset(asset.key for asset in assets),
        )
        causes = []
        for _ in range(MAX_ATTEMPTS):
            slot = self._acquire_slot(request, on_poll)
            try:
                for asset in assets:
                    self._send_asset(asset, slot.worker, on_poll)
                report = self._run_on_slot(job, slot, on_poll)
            except _WorkerError as error:
                cause = f"The Dask worker {slot.worker.address} {error}."
                causes.append(cause)
                self._membership.drop_worker(slot.worker, refusal=cause if error.is_faulty else None)
                listener(Notice(f"{cause} Its tasks run again."))
            else:
                return self._unpack_report(report, listener)
            finally:
                self._membership.slots.release_slot(slot)
        # Addresses are in the detail only, because the message is stored.
        raise TaskError(f"The task lost its Dask worker {MAX_ATTEMPTS} times. {_RESUME_HINT}", "\n".join(causes))

    def _list_assets(self, job: Job) -> list[Asset]:
        requests = list(iter_arguments(job.args, FitRequest))
        paths = [request.table_directory for request in requests]
        paths += [
            context.checkpoint_path for context in iter_arguments(job.args, FitContext) if context.checkpoint_path
        ]
        factories = [request.task.method.factory for request in requests if request.task.method.factory]
        try:
            return [*map(self._catalog.get_file_asset, paths), *map(self._catalog.get_source_asset, factories)]
        except OSError as error:
            raise TaskError("Cannot read a file that the Dask workers need.", str(error)) from None

    def _acquire_slot(self, request: SlotRequest, on_poll: Callable[[], None]) -> Slot:
        """Wait while any suitable worker exists, since each of its jobs has a timeout."""
        while (slot := self._membership.slots.acquire_slot(request, _POLL_SECONDS)) is None:
            on_poll()
            if self._membership.get_absence_seconds(needs_gpu=request.needs_gpu) > self._limits.timeout:
                kind = f"worker with a {GPU_RESOURCE} resource" if request.needs_gpu else "worker"
                raise TaskError(
                    f"The Dask cluster has had no usable {kind} for --fraud-timeout={self._limits.timeout:g} s. "
                    f"{_RESUME_HINT}",
                    "\n".join(self._membership.list_refusals()),
                )
        return slot

    def _send_asset(self, asset: Asset, worker: RemoteWorker, on_poll: Callable[[], None]) -> None:
        lock = worker.upload_locks.setdefault(asset.key, threading.Lock())
        while not lock.acquire(timeout=_POLL_SECONDS):  # its holder has a timeout for each chunk
            on_poll()
        try:
            if asset.key in worker.asset_keys:
                return
            timeout = self._limits.startup_timeout + self._limits.timeout
            for relative_path, offset, content in asset.iter_chunks():
                args = relative_path, offset, content
                self._call_worker(worker, worker_session.write_chunk, args, timeout=timeout, on_poll=on_poll)
                with self._lock:
                    self.statistics.asset_bytes += len(content)
            worker.asset_keys.add(asset.key)
        except OSError as error:
            raise TaskError("Cannot read a file that the Dask workers need.", str(error)) from None
        finally:
            lock.release()

    def _run_on_slot(self, job: Job, slot: Slot, on_poll: Callable[[], None]) -> JobReport:
        start_time = time.perf_counter()
        report: JobReport = self._call_worker(
            slot.worker,
            worker_session.run_job,
            (self._relocate_job(job, slot), slot.index, slot.worker.limits),
            timeout=job.startup_timeout + (job.timeout or 0),
            on_poll=on_poll,
            uses_gpu=slot.gpu_index is not None,
        )
        with self._lock:
            self.statistics.job_count += 1
            self.statistics.overhead_seconds += time.perf_counter() - start_time - report.seconds
        return report

    def _relocate_job(self, job: Job, slot: Slot) -> Job:
        """Return `job` with the paths, the memory limit and the GPU of `slot`."""

        def map_directory(path: Path) -> Path:
            return Path(slot.worker.directory, self._catalog.get_file_asset(path).directory)

        def map_context(context: FitContext) -> FitContext:
            path = context.checkpoint_path
            selects_gpu = context.device.startswith("cuda") and self._limits.device in ("auto", "cuda")
            return replace(
                context,
                memory_limit=slot.worker.limits.memory_bytes,
                device=f"cuda:{slot.gpu_index}" if selects_gpu else context.device,
                checkpoint_path=map_directory(path) / path.name if path else None,
            )

        return replace(job, args=map_arguments(job.args, map_directory, map_context))

    def _call_worker(
        self,
        worker: RemoteWorker,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        *,
        timeout: float,
        on_poll: Callable[[], None],
        uses_gpu: bool = False,
    ) -> Any:
        reply_timeout = _REPLY_TIMEOUT_FACTOR * timeout
        deadline = time.monotonic() + reply_timeout
        try:
            call = self._connection.submit_call(worker.address, function, worker.directory, *args, uses_gpu=uses_gpu)
        except ConnectionError:
            raise _WorkerError("was lost") from None
        try:
            while not call.wait(_POLL_SECONDS):
                on_poll()
                if worker.is_lost:
                    raise _WorkerError("was lost")
                if time.monotonic() > deadline:
                    raise _WorkerError(f"did not answer within {reply_timeout:g} s", is_faulty=True)
            try:
                return call.get_result()
            except ConnectionError, SessionClosedError:
                raise _WorkerError("was lost") from None
            except Exception as error:  # such as a full disk
                raise _WorkerError(f"raised {type(error).__name__}: {get_first_line(error)}", is_faulty=True) from None
        finally:
            call.release()

    def _unpack_report(self, report: JobReport, listener: Listener) -> JobResult:
        for event in report.events:
            listener(event)
        if isinstance(report.outcome, FraudbenchError):
            raise report.outcome
        result = report.outcome.value
        if not isinstance(result, TaskResult):
            return report.outcome
        # A resumed run validates these against this machine's files.
        source_paths = self._catalog.source_paths
        source_hashes = {str(source_paths.get(name, name)): sha256 for name, sha256 in result.source_hashes.items()}
        return replace(report.outcome, value=replace(result, source_hashes=source_hashes))
