"""Runs a task graph on one worker, sharing results with the other workers through the coordinator."""

import functools
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import xxhash

from harness.events import CaseProgress
from harness.exceptions import FraudbenchError, TaskError, TaskTimeoutError, UnavailableError
from harness.execution import graph, jobs
from harness.execution.context import WorkerContext
from harness.execution.executor import Job
from harness.execution.tasks import Case, FitRequest, FitTask, TaskFailure, TaskResult
from harness.utils.hashing import hash_file, hash_source, hash_values
from harness.utils.system import list_installed_distributions

SCORE_AFFECTING_PACKAGES = (
    "datasets",
    "estimators",
    "execution",
    "history",
    "methods",
    "metrics",
    "preprocessing",
    "schema",
    "splitting",
)
_MAX_CACHED_GRAPHS = 1024

type _ScheduledTask = tuple[FitTask, frozenset[str]]


class TasksPendingError(Exception):
    """All remaining tasks belong to other workers, and the scheduler was told not to wait."""


class TaskScheduler:
    """Runs the tasks of one case. It passes over a task that another worker is running until no other is ready.

    Parameters
    ----------
    latency_seed : int or None
        The seed whose deployable models are timed on single rows.
    attempt : int
        Above 0, no result is shared with another case or another run.
    waits : bool
        Whether to wait for other workers. If not, TasksPendingError is raised instead.

    Attributes
    ----------
    results : dict of str to TaskResult
        The finished tasks, by key.
    """

    def __init__(
        self,
        context: WorkerContext,
        case: Case,
        table_directory: Path,
        *,
        latency_seed: int | None = None,
        attempt: int = 0,
        waits: bool = True,
    ) -> None:
        self.results: dict[str, TaskResult] = {}
        self._context = context
        self._case = case
        self._table_directory = table_directory
        self._latency_seed = latency_seed
        self._attempt = attempt
        self._waits = waits
        self._start_time = time.monotonic()
        self._task_count = 0
        self._software_hash = hash_values(list_installed_distributions(), hash_source(*SCORE_AFFECTING_PACKAGES))

    def run_tasks(self, root_tasks: Sequence[FitTask]) -> None:
        """Run `root_tasks` and their dependencies within the case's timeout, and add them to `results`."""
        pending = self._list_pending_tasks(root_tasks)
        self._task_count = len(self.results) + len(pending)
        remaining_seconds = self._context.limits.timeout
        last_progress_time = time.monotonic()
        while pending:
            pending_count = len(pending)
            for task, dependency_keys in list(pending.values()):
                if not dependency_keys <= self.results.keys():
                    continue
                outcome = self._get_or_run_task(task, remaining_seconds)
                if isinstance(outcome, TaskFailure):
                    raise self._describe_failure(task, outcome)
                if outcome is not None:
                    self.results[task.key] = outcome
                    del pending[task.key]
                    remaining_seconds -= outcome.fit_time + outcome.predict_time
                    if remaining_seconds < 0:
                        raise self._create_timeout_error()
            if len(pending) < pending_count:
                self._emit_progress()
                last_progress_time = time.monotonic()
            else:
                self._wait_for_other_workers(last_progress_time)

    def prepare_inference_requests(self, root_task: FitTask) -> list[FitRequest]:
        """Run the tasks that provide training scores, and return the requests of the models that score a new row."""
        inference_keys = {task.key for task in graph.iter_inference_tasks(root_task)}
        tasks = [task for task in graph.build_task_graph(root_task) if task.key in inference_keys]
        self.run_tasks([each for task in tasks for group in graph.get_fit_dependencies(task) for each in group])
        return [self._create_request(task, base_tasks=[]) for task in tasks]

    def _list_pending_tasks(self, root_tasks: Sequence[FitTask]) -> dict[str, _ScheduledTask]:
        """Return each unfinished task with the keys of the tasks that it waits for, in a valid order."""
        pending: dict[str, _ScheduledTask] = {}
        for root_task in root_tasks:
            for task, dependency_keys in _list_scheduled_tasks(root_task):
                pending.setdefault(task.key, (task, dependency_keys))
        return {key: entry for key, entry in pending.items() if key not in self.results}

    def _wait_for_other_workers(self, last_progress_time: float) -> None:
        if not self._waits:
            raise TasksPendingError
        if time.monotonic() - last_progress_time > self._context.wait_timeout:
            raise TaskTimeoutError(f"No result came from another worker within {self._context.wait_timeout:g} s.")
        self._context.on_wait()

    def _emit_progress(self) -> None:
        elapsed_seconds = time.monotonic() - self._start_time
        self._context.client.emit_event(
            CaseProgress(self._case.id, len(self.results), self._task_count, elapsed_seconds)
        )

    def _create_timeout_error(self, detail: str = "") -> TaskTimeoutError:
        timeout = self._context.limits.timeout
        return TaskTimeoutError(f"The case's fits and predictions exceeded --fraud-timeout={timeout:g} s.", detail)

    def _describe_failure(self, task: FitTask, failure: TaskFailure) -> FraudbenchError:
        error = failure.error
        if failure.timeout is not None:
            return self._create_timeout_error(error.detail)
        if task.method == self._case.method or isinstance(error, UnavailableError):
            return error
        return TaskError(f"The base method {task.method.name} failed. {error.public_message}", error.detail)

    def _get_or_run_task(self, task: FitTask, remaining_seconds: float) -> TaskResult | TaskFailure | None:
        """Return the task's outcome, or None while another worker is running it."""
        client = self._context.client
        if self._attempt:
            request = self._create_request(task, graph.get_predict_dependencies(task))
            return self._run_request(request, remaining_seconds)
        # Most tasks are finished or running, so the request and the storage key wait until this one is granted.
        lease = client.acquire_task(task.key, None, remaining_seconds)
        if not lease.is_granted:
            return lease.outcome
        try:
            request = self._create_request(task, graph.get_predict_dependencies(task))
            storage_key = self._compute_storage_key(request)
        except FraudbenchError as error:
            client.complete_task(task.key, TaskFailure(error), None)
            return TaskFailure(error)
        outcome = client.acquire_task(task.key, storage_key, remaining_seconds).outcome if storage_key else None
        if not isinstance(outcome, TaskResult) or not _is_stored_result_valid(outcome, request):
            outcome = self._run_request(request, remaining_seconds)
        client.complete_task(task.key, outcome, storage_key)
        return outcome

    def _create_request(self, task: FitTask, base_tasks: list[FitTask]) -> FitRequest:
        fit_dependencies = graph.get_fit_dependencies(task)
        return FitRequest(
            task=task,
            table_directory=self._table_directory,
            context=self._context.create_fit_context(task.method),
            training_scores=[[self.results[each.key].scores for each in group] for group in fit_dependencies],
            base_results=[self.results[base_task.key] for base_task in base_tasks],
            measures_latency=task.is_deployable and task.sample.seed == self._latency_seed,
        )

    def _run_request(self, request: FitRequest, remaining_seconds: float) -> TaskResult | TaskFailure:
        context = self._context
        context.on_poll = self._emit_progress
        self._emit_progress()
        job = Job(
            function=jobs.run_fit_task,
            args=(request,),
            runtime=request.task.method.requirements.runtime,
            startup_timeout=context.limits.startup_timeout,
            timeout=remaining_seconds,
        )
        try:
            with context.lock_device(request.context.device):
                job_result = context.executor.run_job(job, context.client.emit_event, context.on_poll)
        except TaskTimeoutError as error:
            return TaskFailure(error, timeout=remaining_seconds)
        except FraudbenchError as error:
            return TaskFailure(error)
        result: TaskResult = job_result.value
        return replace(result, peak_memory=max(result.peak_memory, job_result.peak_memory))

    def _compute_storage_key(self, request: FitRequest) -> str | None:
        """Return a hash of all that the task's scores depend on, or None if the task must run in every run."""
        context, task = self._context, request.task
        input_scores = [scores for group in request.training_scores for scores in group]
        input_scores.extend(result.scores for result in request.base_results)
        model_identity: object = context.get_device(task.method).label
        if checkpoint_name := task.method.requirements.checkpoint:
            model_identity = model_identity, context.get_checkpoint(checkpoint_name).info.sha256
        if canary := _get_canary_task(task):
            if canary.key == task.key:
                return None
            input_scores.append(self.results[canary.key].scores)
            args = task.method.factory, task.sample.seed
            model_identity = context.get_or_compute(
                ("user model", *args), lambda: context.call_function("user", jobs.hash_user_model, *args)
            )
        input_hash = xxhash.xxh3_128()
        for scores in input_scores:
            input_hash.update(scores.tobytes())
        return hash_values(self._software_hash, task.key, model_identity, input_hash.hexdigest())


@functools.lru_cache(maxsize=_MAX_CACHED_GRAPHS)
def _list_scheduled_tasks(root_task: FitTask) -> tuple[_ScheduledTask, ...]:
    """Return the graph of `root_task` with its canaries. It is cached, because every idle thread visits a case."""
    tasks: list[_ScheduledTask] = []
    for task in graph.build_task_graph(root_task):
        dependency_keys = frozenset(dependency.key for dependency in graph.get_dependencies(task))
        canary = _get_canary_task(task)
        if canary is not None and canary.key != task.key:
            tasks.append((canary, frozenset()))
            dependency_keys |= {canary.key}
        tasks.append((task, dependency_keys))
    return tuple(tasks)


def _get_canary_task(task: FitTask) -> FitTask | None:
    """Return the task that shows whether a user's model has changed, or None for a built-in method.

    A user's model can depend on any file or environment variable. So its first fit is never reused, and the scores
    of that fit are part of the storage key of all its other tasks.
    """
    if task.method.factory is None:
        return None
    sample = replace(task.sample, seed=task.sample.protocol.seeds[0], window_index=0, stage="test")
    return FitTask(sample=sample, method=task.method)


def _is_stored_result_valid(result: TaskResult, request: FitRequest) -> bool:
    if request.measures_latency and result.latency is None:
        return False
    if request.task.scores_reference_rows and result.reference_scores is None:
        return False
    source_hashes = result.source_hashes.items()
    return all(Path(path).is_file() and hash_file(Path(path)) == sha256 for path, sha256 in source_hashes)
