"""Runs jobs in supervised subprocesses, so that nothing a model does can end the run."""

import contextlib
import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any, cast

import psutil

from harness.events import Listener, Notice
from harness.exceptions import FraudbenchError, TaskError, TaskTimeoutError, UnavailableError
from harness.execution.executor import Job, JobResult
from harness.execution.resources import ResourceLimits
from harness.execution.subprocess_main import (
    THREAD_VARIABLES,
    MessageType,
    import_shared_libraries,
    main,
    reconfigure_process,
)
from harness.utils.environment import NON_INTERACTIVE_ENVIRONMENT, is_offline

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.05
_POLLS_PER_PROCESS_SCAN = 10
_EXIT_TIMEOUT = 60
_MAX_OUTPUT_BYTES = 4000
# One thread, which `reconfigure_process` can raise. No job is awaited under these limits.
_SPARE_LIMITS = ResourceLimits(thread_count=1, memory_bytes=0, timeout=0)
# torch maps each large tensor anew. On Linux this makes it ask for huge pages, which avoids most page faults.
_DEFAULT_ENVIRONMENT = {"THP_MEM_ALLOC_ENABLE": "1"}
_BOOTSTRAP_CODE = (
    f"import sys; sys.path.append({str(Path(__file__).parents[2])!r}); from {main.__module__} import main; main()"
)

type _Message = tuple[MessageType, Any]


class SubprocessExecutor:
    """An `Executor` with one subprocess per runtime. A subprocess is replaced after a failure.

    Parameters
    ----------
    environment : mapping of str to str
        The variables that the subprocesses inherit.
    import_directory : Path or None
        A directory that they search before this process's `sys.path`.
    spare_process : SpareProcess or None
        Adopted in place of the first new subprocess.
    """

    def __init__(
        self,
        limits: ResourceLimits,
        *,
        environment: Mapping[str, str] = os.environ,
        import_directory: Path | None = None,
        spare_process: SpareProcess | None = None,
    ) -> None:
        self._spare_process = spare_process
        self._limits = limits
        self._environment = environment
        self._import_directory = import_directory
        self._processes: dict[str, _SupervisedProcess] = {}

    def run_job(self, job: Job, listener: Listener, on_poll: Callable[[], None]) -> JobResult:
        """Run `job` within its timeouts and the worker's memory limit."""
        process = self._get_process(job.runtime)
        try:
            process.send_job(job, expects_reply=True)
            result = process.wait_for_result(job, listener, on_poll)
        except UnavailableError:
            raise
        except BaseException:
            process.terminate()  # a failed model may have left its process in any state
            raise
        if process.needs_restart:
            process.terminate()
        return result

    def start_job(self, job: Job) -> None:
        """Start `job` without waiting for it."""
        self._get_process(job.runtime).send_job(job, expects_reply=False)

    def shutdown(self) -> None:
        """Kill all subprocesses and their descendants."""
        while self._processes:
            self._processes.popitem()[1].terminate()

    def _get_process(self, runtime: str) -> _SupervisedProcess:
        process = self._processes.get(runtime)
        if process is not None and process.is_alive():
            return process
        if process is not None:
            process.terminate()
        arguments = self._limits, self._environment, self._import_directory
        process = self._spare_process.adopt(*arguments) if self._spare_process else None
        if process is None:
            logger.debug("Starting a subprocess for the %s runtime.", runtime)
            process = _SupervisedProcess(*arguments)
        self._processes[runtime] = process
        return process


class SpareProcess:
    """A subprocess that imports the libraries of every runtime before the limits of a run are known."""

    def __init__(self) -> None:
        self._process: _SupervisedProcess | None = None
        self._inherited_state: tuple[dict[str, str], Path] | None = None
        self._lock = threading.Lock()

    def start(self) -> None:
        """Start the subprocess. Only the first call has an effect."""
        if self._inherited_state is None:
            self._inherited_state = dict(os.environ), Path.cwd()
            self._process = _SupervisedProcess(_SPARE_LIMITS, os.environ, None)
            self._process.send_job(_create_setup_job(import_shared_libraries), expects_reply=False)

    def adopt(
        self, limits: ResourceLimits, environment: Mapping[str, str], import_directory: Path | None
    ) -> _SupervisedProcess | None:
        """Hand the subprocess over once. Return None if a new one would inherit something else."""
        with self._lock:
            process, self._process = self._process, None
        if process is None:
            return None
        # A conftest.py may have set a variable that a library reads when it loads.
        if not process.is_alive() or import_directory or self._inherited_state != (dict(environment), Path.cwd()):
            process.terminate()
            return None
        process.memory_limit = limits.memory_bytes
        job = _create_setup_job(reconfigure_process, _list_import_paths(None), limits.thread_count)
        process.send_job(job, expects_reply=False)
        return process

    def discard(self) -> None:
        """Stop the subprocess, unless it has been adopted."""
        with self._lock:
            process, self._process = self._process, None
        if process is not None:
            process.terminate()


def _create_setup_job(function: Callable[..., None], *args: object) -> Job:
    return Job(function=function, args=args, runtime="spare", startup_timeout=_SPARE_LIMITS.startup_timeout)


def _list_import_paths(import_directory: Path | None) -> list[str]:
    leading_paths = [str(import_directory)] if import_directory else []
    return [*leading_paths, *sys.path, str(Path.cwd())]


class _SupervisedProcess:
    def __init__(self, limits: ResourceLimits, inherited: Mapping[str, str], import_directory: Path | None) -> None:
        environment = _DEFAULT_ENVIRONMENT | dict(inherited) | NON_INTERACTIVE_ENVIRONMENT
        environment |= dict.fromkeys(THREAD_VARIABLES, str(limits.thread_count))
        if is_offline():
            environment["HF_HUB_OFFLINE"] = "1"
        self.needs_restart = False
        self.memory_limit = limits.memory_bytes
        self._output_file = tempfile.TemporaryFile()  # noqa: SIM115
        self._output_offset = 0
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOTSTRAP_CODE],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output_file,
            env=environment,
            start_new_session=True,  # Ctrl-C reaches only the parent, which then kills this process
        )
        self._request_pipe = cast("IO[bytes]", self._process.stdin)
        self._process_tree = [psutil.Process(self._process.pid)]
        self._messages: queue.SimpleQueue[_Message] = queue.SimpleQueue()
        threading.Thread(target=_read_messages, args=(self._process.stdout, self._messages), daemon=True).start()
        self._write_request(_list_import_paths(import_directory))

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send_job(self, job: Job, *, expects_reply: bool) -> None:
        self._output_offset = os.fstat(self._output_file.fileno()).st_size
        # Pickled twice, so that the subprocess's reader thread never imports anything.
        self._write_request(pickle.dumps((job, expects_reply)))

    def _write_request(self, request: object) -> None:
        with contextlib.suppress(OSError):  # the reader thread reports a dead process
            pickle.dump(request, self._request_pipe)
            self._request_pipe.flush()

    def wait_for_result(self, job: Job, listener: Listener, on_poll: Callable[[], None]) -> JobResult:
        timeout = job.startup_timeout
        deadline = time.monotonic() + timeout
        baseline_rss = peak_rss = poll_count = 0
        while True:
            try:
                message_type, value = self._messages.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                poll_count += 1
                if poll_count % _POLLS_PER_PROCESS_SCAN == 0:
                    self._process_tree[1:] = self._list_descendants()
                    on_poll()
                peak_rss = max(peak_rss, self._check_memory())
                if time.monotonic() > deadline:
                    message = f"The model's process exceeded --fraud-timeout: no result after {timeout:.3g} s."
                    raise TaskTimeoutError(message, self._read_output()) from None
                continue
            match message_type:
                case MessageType.TIMER_STARTED if job.timeout is not None:
                    timeout = job.timeout
                    deadline = time.monotonic() + timeout
                case MessageType.SAMPLING_STARTED:
                    baseline_rss = peak_rss = value
                case MessageType.RESTART_REQUESTED:
                    self.needs_restart = True
                case MessageType.WARNING:
                    listener(Notice(value))
                case MessageType.RETURNED:
                    return JobResult(value, peak_rss - baseline_rss)
                case MessageType.RAISED:
                    raise self._attach_output(value)
                case MessageType.EXITED:
                    raise TaskError(self._describe_exit_status(), self._read_output())

    def _check_memory(self) -> int:
        """Return the resident memory of the process tree, or raise TaskError if it exceeds the limit."""
        rss = 0
        for process in self._process_tree:
            with contextlib.suppress(psutil.Error):
                rss += process.memory_info().rss
        if rss > self.memory_limit:
            message = f"The model ran out of memory: it exceeded --fraud-memory={self.memory_limit / 2**30:.3g}G."
            raise TaskError(message, self._read_output())
        return rss

    def _attach_output(self, error: FraudbenchError) -> FraudbenchError:
        if not isinstance(error, TaskError):
            return error
        return type(error)(error.message, f"{self._read_output()}\n{error.detail}".strip())

    def _read_output(self) -> str:
        """Return the end of what the current job has printed."""
        size = os.fstat(self._output_file.fileno()).st_size
        self._output_file.seek(max(self._output_offset, size - _MAX_OUTPUT_BYTES))
        return self._output_file.read().decode(errors="replace").strip()

    def _describe_exit_status(self) -> str:
        try:
            exit_code = self._process.wait(_EXIT_TIMEOUT)
        except subprocess.TimeoutExpired:
            return "The model closed its process's connection to the worker."
        if exit_code >= 0:
            return f"The model's process crashed with exit code {exit_code}."
        signal_name = signal.Signals(-exit_code).name
        suffix = ", as it does when memory runs out" if signal_name == "SIGKILL" else ""
        return f"The model's process crashed with {signal_name}{suffix}."

    def _list_descendants(self) -> list[psutil.Process]:
        try:
            return self._process_tree[0].children(recursive=True)
        except psutil.Error:
            return []

    def terminate(self) -> None:
        if self._output_file.closed:
            return
        for descendant in self._list_descendants():
            with contextlib.suppress(psutil.Error):
                descendant.kill()
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)  # the group includes a crashed process's orphans
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_TIMEOUT)
        with contextlib.suppress(OSError):
            self._request_pipe.close()
        self._output_file.close()


def _read_messages(pipe: IO[bytes], messages: queue.SimpleQueue[_Message]) -> None:
    with pipe, contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            messages.put(pickle.load(pipe))
    messages.put((MessageType.EXITED, None))
