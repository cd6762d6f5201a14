"""The interface through which a worker runs model code."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from harness.events import Listener
from harness.exceptions import FraudbenchError, TaskError


class Monitor:
    """A running job's channel to its executor. This base class ignores every call."""

    def start_timer(self) -> None:
        """Replace the job's `startup_timeout` by its `timeout`."""

    def start_memory_sampling(self, baseline_rss: int) -> None:
        """Start recording the peak resident memory above `baseline_rss`."""

    def request_restart(self) -> None:
        """Ask for the process to be replaced after this job."""


@dataclass(frozen=True, kw_only=True)
class Job:
    """A call of a module-level function.

    Attributes
    ----------
    runtime : str
        Jobs with different runtimes never share a process.
    startup_timeout : float
        Seconds until the function returns or calls `Monitor.start_timer`.
    timeout : float or None
        Seconds from `Monitor.start_timer`. If it is set, the function receives a `Monitor` as its last argument.
    """

    function: Callable[..., Any]
    args: tuple[Any, ...]
    runtime: str
    startup_timeout: float
    timeout: float | None = None

    def call_function(self, monitor: Monitor) -> Any:
        """Call the function in this process. Any exception is raised as a FraudbenchError."""
        args = self.args if self.timeout is None else (*self.args, monitor)
        try:
            return self.function(*args)
        except FraudbenchError:
            raise
        except (Exception, SystemExit) as error:
            raise _convert_exception(error) from None


@dataclass(frozen=True)
class JobResult:
    """A function's return value, and the sampled peak of its process tree's memory above the baseline."""

    value: Any
    peak_memory: int = 0


class Executor(Protocol):
    """Runs one job at a time."""

    def run_job(self, job: Job, listener: Listener, on_poll: Callable[[], None]) -> JobResult:
        """Run `job`, calling `on_poll` about twice a second.

        Raises
        ------
        FraudbenchError
            The function's own, or TaskError if it raised anything else, crashed or exceeded a limit.
        """

    def start_job(self, job: Job) -> None:
        """Start a job that only prepares its process for later ones, without waiting for it."""

    def shutdown(self) -> None:
        """Stop all processes. A later job starts a new one."""


class InProcessExecutor:
    """Runs jobs in the calling process, with no isolation and no limits. It suits tests and debuggers."""

    def run_job(self, job: Job, listener: Listener, on_poll: Callable[[], None]) -> JobResult:
        """Run `job`."""
        return JobResult(job.call_function(Monitor()))

    def start_job(self, job: Job) -> None:
        """Do nothing, since no work can overlap."""

    def shutdown(self) -> None:
        """Do nothing, since there is no process to stop."""


def _convert_exception(error: BaseException) -> TaskError:
    """Keep the exception's text out of the message, because it can quote cells and paths."""
    detail = "".join(traceback.format_exception(error)).rstrip()
    if isinstance(error, MemoryError) or "OutOfMemory" in type(error).__name__ or "bad_alloc" in str(error):
        return TaskError("The model ran out of memory.", detail)
    return TaskError(f"The model raised {type(error).__name__}. The terminal output has the traceback.", detail)
