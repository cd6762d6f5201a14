"""A simulated Dask cluster, whose workers wait for a recorded run's times instead of fitting.

Everything on the client is real: task graphs, the coordinator, the pool, slots, serialization and metrics.
"""

import concurrent.futures
import pickle
import threading
import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from harness.cluster import worker_session
from harness.cluster.connection import WorkerResources
from harness.cluster.versions import read_versions
from harness.datasets.registry import DATASETS, Configuration
from harness.execution.executor import Job, JobResult
from harness.execution.graph import build_task_graph, get_dependencies
from harness.execution.tasks import FitTask, SampleSpec, TaskResult
from harness.methods.registry import METHODS
from harness.results.models import CaseResult
from harness.splitting.protocol import FOLD_COUNT, EvaluationProtocol
from harness.utils.system import describe_machine


def _get_task_id(task: FitTask) -> Hashable:
    return task.sample.configuration.id, task.sample.seed, task.method.key, task.predicted_rows, task.fold_path


class Recording:
    """The time of each task of a run on the study's datasets.

    A record holds the sum over its task graph. What the smaller graphs do not explain is divided among the remaining
    tasks by their nominal fit times, so a base method's time is exact and a fold's is apportioned.
    """

    def __init__(self, cases: Iterable[CaseResult]) -> None:
        self.cases = [
            case for case in cases if case.is_measured and case.dataset in DATASETS and case.method in METHODS
        ]
        self.task_seconds: dict[Hashable, float] = {}
        self.preprocess_seconds: dict[Hashable, float] = {}
        self.shapes = {case.configuration_id: case.shape for case in self.cases if case.shape}
        self._finish_times: dict[Hashable, float] = {}
        graphs = []
        for case in self.cases:
            configuration = Configuration(DATASETS[case.dataset], case.size)
            for record in case.records:
                sample = SampleSpec(configuration=configuration, protocol=EvaluationProtocol(), seed=record.seed)
                root_task = FitTask(sample=sample, method=METHODS[case.method])
                graphs.append((build_task_graph(root_task), (record.fit_time or 0) + (record.predict_time or 0)))
                view_id = configuration.id, record.seed, root_task.method.view
                self.preprocess_seconds.setdefault(view_id, record.preprocess_time or 0)
        for tasks, seconds in sorted(graphs, key=lambda entry: len(entry[0])):
            self._add_graph(tasks, seconds)

    def _add_graph(self, tasks: list[FitTask], total_seconds: float) -> None:
        new_tasks = [task for task in tasks if _get_task_id(task) not in self.task_seconds]
        known_seconds = sum(self.task_seconds.get(_get_task_id(task), 0) for task in tasks)
        total_weight = sum(task.method.relative_fit_time for task in new_tasks)
        for task in new_tasks:
            share = task.method.relative_fit_time / total_weight if total_weight else 1 / len(new_tasks)
            seconds = share * max(0, total_seconds - known_seconds)
            start_time = max((self._finish_times[_get_task_id(each)] for each in get_dependencies(task)), default=0)
            self.task_seconds[_get_task_id(task)] = seconds
            self._finish_times[_get_task_id(task)] = start_time + seconds

    def compute_lower_bound(self, worker_count: int) -> float:
        """Return the seconds that no schedule can beat: the even share, or the longest chain of dependencies."""
        return max(sum(self.task_seconds.values()) / worker_count, *self._finish_times.values())


@dataclass(frozen=True)
class _SimulatedCall:
    future: concurrent.futures.Future[Any]

    def wait(self, timeout: float) -> bool:
        return bool(concurrent.futures.wait([self.future], timeout).done)

    def get_result(self) -> Any:
        return self.future.result()

    def release(self) -> None:
        """Do nothing, since no scheduler holds the call."""


@dataclass(kw_only=True)
class SimulatedConnection:
    """Replaces `Connection`. Each worker has one thread.

    Attributes
    ----------
    round_trip_seconds : float
        Added to every call.
    process_start_seconds : float
        Added to a worker's first task.
    bytes_per_second : float
        The client's uplink, which all workers share.
    busy_seconds : float
        The sum of the recorded times of the tasks that have run.
    """

    recording: Recording
    worker_count: int
    round_trip_seconds: float
    process_start_seconds: float
    bytes_per_second: float
    timeout: float = 30
    sent_bytes: int = 0
    received_bytes: int = 0
    busy_seconds: float = 0
    _uplink_free_time: float = 0
    _cached_views: dict[str, set[Hashable]] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _machine: dict[str, Any] = field(default_factory=lambda: vars(describe_machine(thread_count=0, worker_count=0)))
    _versions: dict[str, str] = field(default_factory=dict)

    def list_workers(self) -> dict[str, WorkerResources]:
        """Return the workers by address."""
        resources = WorkerResources(thread_count=1, memory_bytes=0, gpu_count=0)
        return {f"worker-{index}": resources for index in range(self.worker_count)}

    def submit_call(self, address: str, function: Callable[..., Any], *args: Any, **options: Any) -> _SimulatedCall:
        """Return a call that ends when the real one would."""
        byte_count = len(pickle.dumps(args))
        value: Any = None
        seconds = 0.0
        with self._lock:
            now = time.monotonic()
            self.sent_bytes += byte_count
            self._uplink_free_time = max(now, self._uplink_free_time) + byte_count / self.bytes_per_second
            if function is worker_session.open_session:
                self._versions = self._versions or read_versions(args[1])
                value = {"directory": address, "versions": self._versions, "machine": self._machine}
            elif function is worker_session.run_job:
                value = self._simulate_job(address, args[1])
                seconds = value.seconds
                self.received_bytes += value.outcome.value.scores.nbytes
            delay = self._uplink_free_time - now + self.round_trip_seconds + seconds
        future: concurrent.futures.Future[Any] = concurrent.futures.Future()
        threading.Timer(delay, future.set_result, [value]).start()
        return _SimulatedCall(future)

    def _simulate_job(self, address: str, job: Job) -> worker_session.JobReport:
        task: FitTask = job.args[0].task
        seconds = self.recording.task_seconds.get(_get_task_id(task), 0.0)
        self.busy_seconds += seconds
        if address not in self._cached_views:
            seconds += self.process_start_seconds
        view_id = task.sample.configuration.id, task.sample.seed, task.method.view
        if view_id not in self._cached_views.setdefault(address, set()) and task.method.uses_features:
            self._cached_views[address].add(view_id)
            seconds += self.recording.preprocess_seconds.get(view_id, 0)
        shape = self.recording.shapes[task.sample.configuration.id]
        row_count = shape.test_row_count if task.predicted_rows == "evaluation" else shape.train_row_count // FOLD_COUNT
        result = TaskResult(scores=np.random.default_rng(0).random(row_count))
        return worker_session.JobReport(outcome=JobResult(result), events=(), seconds=seconds)

    def close(self) -> None:
        """Do nothing, since there is no scheduler."""
