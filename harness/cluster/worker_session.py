"""The part of a run that lives in a Dask worker: its copies of the assets, and one `SubprocessExecutor` per slot.

A session lasts as long as the client holds the future of `open_session`. The scheduler releases that future when the
client disconnects, so the files and the subprocesses do not outlive a run that was killed.
"""

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.cluster.assets import SOURCE_DIRECTORY
from harness.cluster.versions import read_versions
from harness.events import Event
from harness.exceptions import FraudbenchError
from harness.execution.executor import Job, JobResult
from harness.execution.resources import ResourceLimits
from harness.execution.subprocess_executor import SubprocessExecutor
from harness.execution.tasks import TaskResult
from harness.utils.system import describe_machine

_LEASE_POLL_SECONDS = 0.2
# Dask's nanny sets it for the worker. It makes each large allocation of a fit a system call.
_NANNY_VARIABLE = "MALLOC_TRIM_THRESHOLD_"

_sessions: dict[str, _Session] = {}


class SessionClosedError(Exception):
    """The worker no longer has the session, because it was restarted or the lease was released."""


@dataclass(frozen=True, kw_only=True)
class JobReport:
    """The outcome of a job, the events that it emitted, and the seconds that it spent on the worker."""

    outcome: JobResult | FraudbenchError
    events: Sequence[Event]
    seconds: float


class _Session:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._is_closed = False
        self._executors: dict[int, SubprocessExecutor] = {}
        # By slot index. The lock of index -1 covers the files.
        self._locks: dict[int, threading.Lock] = {}
        (directory / SOURCE_DIRECTORY).mkdir()

    def _check_open(self) -> None:
        if self._is_closed:
            raise SessionClosedError

    def write_chunk(self, relative_path: str, offset: int, content: bytes) -> None:
        path = self.directory / relative_path
        with self._locks.setdefault(-1, threading.Lock()):
            self._check_open()
            path.parent.mkdir(parents=True, exist_ok=True)
            # Not truncated: two models can share a source file, which a subprocess may be importing.
            path.touch()
            with path.open("r+b") as file:
                file.seek(offset)
                file.write(content)

    def run_job(self, job: Job, slot_index: int, limits: ResourceLimits, events: list[Event]) -> JobResult:
        source_directory = self.directory / SOURCE_DIRECTORY
        with self._locks.setdefault(slot_index, threading.Lock()):
            self._check_open()
            if slot_index not in self._executors:
                environment = {name: value for name, value in os.environ.items() if name != _NANNY_VARIABLE}
                self._executors[slot_index] = SubprocessExecutor(
                    limits, environment=environment, import_directory=source_directory
                )
            # An error from `on_poll` terminates the subprocess.
            return self._executors[slot_index].run_job(job, events.append, on_poll=self._check_open)

    def close(self) -> None:
        self._is_closed = True
        for slot_index, lock in list(self._locks.items()):
            with lock:
                if slot_index in self._executors:
                    self._executors[slot_index].shutdown()
        shutil.rmtree(self.directory, ignore_errors=True)


def open_session(lease_key: str, distribution_names: list[str]) -> dict[str, Any]:
    """Start a session, and describe the worker as plain data, which any version of the client can read.

    `lease_key` is the Dask key of this call. The session's `directory` identifies it in later calls.
    """
    from distributed import get_worker

    worker = get_worker()
    directory = tempfile.mkdtemp(prefix="fraudbench-", dir=Path(worker.local_directory).absolute())
    _sessions[directory] = _Session(Path(directory))
    threading.Thread(target=_close_when_released, args=(worker, lease_key, directory), daemon=True).start()
    machine = describe_machine(thread_count=0, worker_count=0)
    return {"directory": directory, "versions": read_versions(distribution_names), "machine": vars(machine)}


def _close_when_released(worker: Any, lease_key: str, directory: str) -> None:
    while lease_key in worker.state.tasks and worker.status.name not in ("closing", "closed", "failed"):
        time.sleep(_LEASE_POLL_SECONDS)
    _sessions.pop(directory).close()


def _get_session(directory: str) -> _Session:
    try:
        return _sessions[directory]
    except KeyError:
        raise SessionClosedError from None


def write_chunk(directory: str, relative_path: str, offset: int, content: bytes) -> None:
    """Write part of an asset's file in the session's directory."""
    _get_session(directory).write_chunk(relative_path, offset, content)


def run_job(directory: str, job: Job, slot_index: int, limits: ResourceLimits) -> JobReport:
    """Run `job` in a subprocess of the slot. A result names its source files relative to `SOURCE_DIRECTORY`."""
    start_time = time.perf_counter()
    events: list[Event] = []
    outcome: JobResult | FraudbenchError
    try:
        outcome = _get_session(directory).run_job(job, slot_index, limits, events)
    except FraudbenchError as error:
        outcome = error
    if isinstance(outcome, JobResult) and isinstance(outcome.value, TaskResult):
        source_hashes = {
            _relativize_path(Path(path), Path(directory, SOURCE_DIRECTORY)): sha256
            for path, sha256 in outcome.value.source_hashes.items()
        }
        outcome = replace(outcome, value=replace(outcome.value, source_hashes=source_hashes))
    return JobReport(outcome=outcome, events=events, seconds=time.perf_counter() - start_time)


def _relativize_path(path: Path, directory: Path) -> str:
    return path.relative_to(directory).as_posix() if path.is_relative_to(directory) else str(path)
