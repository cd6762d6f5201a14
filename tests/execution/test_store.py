import numpy as np
import pytest

from harness.exceptions import TaskTimeoutError
from harness.execution.store import TaskCoordinator, TaskStore
from harness.execution.tasks import TaskFailure, TaskResult
from harness.results.output_directory import OutputDirectory


@pytest.fixture
def coordinator(tmp_path):
    output_directory = OutputDirectory(tmp_path / "output")
    output_directory.acquire(keep_tasks=False)
    yield TaskCoordinator(TaskStore(output_directory, resume=True))
    output_directory.release()


def test_task_is_granted_to_one_worker_until_it_exits(coordinator):
    assert coordinator.acquire_task("first", "key", None, 1).is_granted
    assert not coordinator.acquire_task("second", "key", None, 1).is_granted
    coordinator.release_worker("first")
    assert coordinator.acquire_task("second", "key", None, 1).is_granted


def test_timed_out_task_is_granted_again_only_with_more_time(coordinator):
    failure = TaskFailure(TaskTimeoutError("timeout"), timeout=10)
    coordinator.complete_task("key", failure, None)
    assert coordinator.acquire_task("worker", "key", None, 10).outcome is failure
    assert coordinator.acquire_task("worker", "key", None, 20).is_granted


def test_stored_result_round_trips_without_its_pipeline(coordinator):
    result = TaskResult(scores=np.array([0.1, 0.9]), fit_time=2.0, latency=(1.0, 3.0), pickled_pipeline=b"cell")
    coordinator.complete_task("key", result, "stored")
    loaded = coordinator.store.load_result("stored")
    assert (loaded.scores.tolist(), loaded.fit_time, loaded.latency) == ([0.1, 0.9], 2.0, (1.0, 3.0))
    assert (loaded.reused, loaded.pickled_pipeline) == (True, None)
