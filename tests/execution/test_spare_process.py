"""A subprocess that starts before its limits are known."""

import os
from pathlib import Path

import psutil
import pytest
from threadpoolctl import threadpool_info

from harness.events import ignore_event
from harness.execution.executor import Job
from harness.execution.resources import ResourceLimits
from harness.execution.subprocess_executor import SpareProcess, SubprocessExecutor

pytestmark = pytest.mark.end_to_end

LIMITS = ResourceLimits(thread_count=2, memory_bytes=2**31, timeout=60)


def list_child_pids():
    return {child.pid for child in psutil.Process().children()}


def call_function(executor, function, *args, runtime="boosting"):
    job = Job(function=function, args=args, runtime=runtime, startup_timeout=120)
    return executor.run_job(job, ignore_event, lambda: None).value


@pytest.fixture
def start_spare():
    """A function that starts a spare process, and returns it with an executor that may adopt it and its pid."""
    spare = SpareProcess()
    executor = SubprocessExecutor(LIMITS, spare_process=spare)

    def start_process():
        known_pids = list_child_pids()
        spare.start()
        spare.start()
        (pid,) = list_child_pids() - known_pids
        return spare, executor, pid

    yield start_process
    spare.discard()
    executor.shutdown()


def test_adopted_process_gets_current_threads_and_import_paths(start_spare, tmp_path, monkeypatch):
    spare, executor, pid = start_spare()
    monkeypatch.syspath_prepend(tmp_path)
    assert call_function(executor, os.getpid) == pid
    spare.discard()
    assert {library["num_threads"] for library in call_function(executor, threadpool_info)} == {2}
    assert call_function(executor, os.getenv, "OMP_NUM_THREADS") == "2"
    assert call_function(executor, eval, "__import__('sys').path[0]") == str(tmp_path)
    assert call_function(executor, os.getpid, runtime="user") != pid


def test_spare_process_is_replaced_after_environment_change(start_spare, monkeypatch):
    _, executor, pid = start_spare()
    monkeypatch.setenv("MODEL_VARIANT", "large")
    assert call_function(executor, os.getenv, "MODEL_VARIANT") == "large"
    assert not psutil.pid_exists(pid)


def test_spare_process_is_replaced_after_directory_change(start_spare, tmp_path, monkeypatch):
    _, executor, pid = start_spare()
    monkeypatch.chdir(tmp_path)
    assert call_function(executor, Path.cwd) == tmp_path
    assert not psutil.pid_exists(pid)


def test_discard_stops_unadopted_process(start_spare):
    spare, _, pid = start_spare()
    spare.discard()
    assert not psutil.pid_exists(pid)
