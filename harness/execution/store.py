"""Assigns each task to one worker, and stores its result at once so that a run can be resumed.

There is one coordinator, in the controller. Workers reach it by message, so they need no shared disk.
"""

import io
import json
import logging
import zipfile
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from harness.events import Event
from harness.exceptions import FraudbenchError
from harness.execution.tasks import TaskFailure, TaskResult
from harness.results.output_directory import OutputDirectory

logger = logging.getLogger(__name__)

_RETRY_TIMEOUT_FACTOR = 1.1
# zipfile raises NotImplementedError and RuntimeError for damaged header flags.
_READ_ERRORS = (OSError, ValueError, KeyError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile)


@dataclass(frozen=True, kw_only=True)
class TaskLease:
    """The answer to a worker that asks for a task. With neither field set, another worker is running it.

    Attributes
    ----------
    is_granted : bool
        Whether the worker must call `complete_task`.
    outcome : TaskResult, TaskFailure or None
        The task's outcome in this run. If `is_granted`, an earlier run's result for the worker to validate.
    """

    is_granted: bool = False
    outcome: TaskResult | TaskFailure | None = None


class CoordinatorClient(Protocol):
    """The controller, as a worker sees it."""

    def acquire_task(self, key: str, storage_key: str | None, remaining_seconds: float) -> TaskLease:
        """Call `TaskCoordinator.acquire_task` for this worker."""

    def complete_task(self, key: str, outcome: TaskResult | TaskFailure, storage_key: str | None) -> None:
        """Call `TaskCoordinator.complete_task`."""

    def emit_event(self, event: Event) -> None:
        """Send `event` to the run's listener."""


class TaskStore:
    """Task results in an output directory. Only with `resume` are an earlier run's results returned.

    Attributes
    ----------
    write_error : OSError, FraudbenchError or None
        The last failure to store a result. The run continues, and reports it at the end.
    """

    def __init__(self, output_directory: OutputDirectory, *, resume: bool) -> None:
        self._output_directory = output_directory
        self._resume = resume
        self.write_error: OSError | FraudbenchError | None = None

    def load_result(self, storage_key: str) -> TaskResult | None:
        """Return an earlier run's result, or None if there is none or it is damaged."""
        content = self._output_directory.read_task_file(f"{storage_key}.npz") if self._resume else None
        if content is None:
            return None
        try:
            with np.load(io.BytesIO(content)) as arrays:
                measurements = json.loads(str(arrays["measurements"]))
                scores = {name: arrays[name] for name in arrays if name != "measurements"}
            fields: dict[str, Any] = {
                name: tuple(value) if isinstance(value, list) else value for name, value in measurements.items()
            }
            return replace(TaskResult(**fields, **scores), reused=True)
        except _READ_ERRORS:
            logger.debug("Ignoring the damaged task result %s.", storage_key, exc_info=True)
            return None

    def save_result(self, storage_key: str, result: TaskResult) -> None:
        """Store the scores and measurements of `result`."""
        fields = vars(result) | {"pickled_pipeline": None}
        scores = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
        measurements = json.dumps({name: value for name, value in fields.items() if name not in scores})
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, measurements=measurements, **scores)
        try:
            self._output_directory.write_task_file(f"{storage_key}.npz", buffer.getvalue())
        except (OSError, FraudbenchError) as error:
            self.write_error = error


class TaskCoordinator:
    """Grants each task to the first worker that asks for it, and keeps its outcome for the others."""

    def __init__(self, store: TaskStore) -> None:
        self.store = store
        self._outcomes: dict[str, TaskResult | TaskFailure] = {}
        self._worker_ids: dict[str, str] = {}

    def acquire_task(self, worker_id: str, key: str, storage_key: str | None, remaining_seconds: float) -> TaskLease:
        """Return the task's outcome, or grant the task to `worker_id` unless another worker is running it.

        Parameters
        ----------
        key : str
            Identifies the task within this run.
        storage_key : str or None
            Identifies it across runs, so it also covers the software. None if it is never reused.
        remaining_seconds : float
            The time that the worker's case has left.
        """
        outcome = self._outcomes.get(key)
        if outcome is not None and not _should_retry(outcome, remaining_seconds):
            return TaskLease(outcome=outcome)
        if self._worker_ids.setdefault(key, worker_id) != worker_id:
            return TaskLease()
        return TaskLease(is_granted=True, outcome=self.store.load_result(storage_key) if storage_key else None)

    def complete_task(self, key: str, outcome: TaskResult | TaskFailure, storage_key: str | None) -> None:
        """Record the outcome of a granted task."""
        self._outcomes[key] = outcome
        self._worker_ids.pop(key, None)
        if storage_key and isinstance(outcome, TaskResult) and not outcome.reused:
            self.store.save_result(storage_key, outcome)

    def release_worker(self, worker_id: str) -> None:
        """Let other workers run the tasks that were granted to a worker that has exited."""
        self._worker_ids = {key: owner for key, owner in self._worker_ids.items() if owner != worker_id}


def _should_retry(outcome: TaskResult | TaskFailure, remaining_seconds: float) -> bool:
    if not isinstance(outcome, TaskFailure) or outcome.timeout is None:
        return False
    return remaining_seconds > _RETRY_TIMEOUT_FACTOR * outcome.timeout
