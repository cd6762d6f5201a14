"""Runs on a real scheduler with separate worker processes."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest

from harness.cluster.executor import ClusterExecutor
from harness.events import ignore_event
from harness.exceptions import FraudbenchError, TaskError
from harness.execution.executor import InProcessExecutor, Job
from harness.execution.resources import ResourceLimits
from harness.execution.tasks import FitContext
from harness.results.layout import TASKS_DIRECTORY
from tests.project import wait_for_exit, wait_until

pytestmark = pytest.mark.end_to_end

# The fourth fit of all hangs, after writing the ids of its process and of the Dask worker.
HANGING_MODEL = """
import os, pathlib, time

def hang_once(seed):
    path = pathlib.Path({path!r})
    with path.with_name("fit-count").open("a") as counter:
        counter.write("x")
        counter.flush()
        fit_count = counter.tell()
    if fit_count == 4:
        path.write_text(f"{{os.getpid()}} {{os.getppid()}}\\n")
        time.sleep(300)

def make_model(seed):
    import models
    return models.LinearModel(seed, hang_once)
"""


def write_hanging_model(project):
    """Write `hanging:make_model`, and return a function that waits until it hangs and returns both process ids."""
    path = project.directory / "pids"
    project.write_file("hanging.py", HANGING_MODEL.format(path=str(path)))

    def wait_for_pids():
        wait_until(lambda: path.exists() and path.read_text().endswith("\n"), timeout=90)
        return map(int, path.read_text().split())

    return wait_for_pids


def wait_for_cleanup(cluster):
    for worker in cluster.workers:
        wait_until(lambda worker=worker: not list(worker.directory.glob("*/*/fraudbench-*")))
        assert not psutil.Process(worker.process.pid).children()


def create_executor(cluster, timeout=60):
    limits = ResourceLimits(thread_count=1, memory_bytes=2**30, timeout=timeout)
    return ClusterExecutor(
        cluster.address,
        limits,
        create_executor=lambda limits: InProcessExecutor(),
        thread_count=1,
        memory_bytes=None,
        methods=[],
    )


def get_worker_context(executor, context):
    """Return the fields of `context` as a job on a worker receives them."""
    job = Job(function=vars, args=(context,), runtime="torch", startup_timeout=120)
    return executor.run_job(job, ignore_event, lambda: None).value


def test_gpu_job_runs_on_gpu_worker_which_receives_checkpoint_once(cluster, tmp_path):
    gpu_worker = cluster.start_worker("--resources=GPU=1")
    cluster.wait_for_workers()
    checkpoint_path = tmp_path / "weights.ckpt"
    checkpoint_path.write_bytes(os.urandom(9 * 2**20))
    executor = create_executor(cluster)
    try:
        for _ in range(2):
            fields = get_worker_context(executor, FitContext(device="cuda:3", checkpoint_path=checkpoint_path))
        assert fields["checkpoint_path"].is_relative_to(gpu_worker.directory)
        assert fields["checkpoint_path"].read_bytes() == checkpoint_path.read_bytes()
        assert (fields["device"], fields["memory_limit"]) == ("cuda:0", 3 * 2**30)
        assert executor.dispatcher.statistics.asset_bytes == 9 * 2**20
    finally:
        executor.shutdown()
    wait_until(lambda: not fields["checkpoint_path"].exists())


def test_cluster_run_equals_local_run_although_worker_is_killed(cluster, session_project):
    if len(cluster.workers) == 1:
        cluster.start_worker()
        cluster.wait_for_workers()
    wait_for_pids = write_hanging_model(session_project)

    def kill_hanging_worker():
        _, worker_pid = wait_for_pids()
        cluster.kill_worker(next(worker for worker in cluster.workers if worker.process.pid == worker_pid))

    methods = "hanging:make_model,LGB_fast"
    with ThreadPoolExecutor() as thread_pool:
        killing = thread_pool.submit(kill_hanging_worker)
        remote = session_project.run(methods=methods, cluster=cluster.address).outcome
        killing.result()
    assert not remote.failed
    assert any("was lost. Its tasks run again" in notice for notice in session_project.notices)
    assert not session_project.read_fit_log()
    assert cluster.workers[0].read_fit_log()
    wait_for_cleanup(cluster)

    local = session_project.run(methods=methods).outcome
    for remote_case, local_case in zip(remote.run.cases, local.run.cases, strict=True):
        np.testing.assert_array_equal(remote_case.test.scores, local_case.test.scores)
        np.testing.assert_array_equal(remote_case.validation.scores, local_case.validation.scores)
        assert remote_case.machine.system == "Dask cluster"
    assert remote.run.importances
    assert remote.run.importances == local.run.importances


def test_crash_timeout_and_memory_limit_fail_only_their_cases(cluster, session_project):
    methods = "models:make_segfaulting_model,models:make_hanging_model,models:make_oom_model,linear"
    result = session_project.run(methods=methods, cluster=cluster.address, seeds="42", timeout="8", memory="700M")
    messages = {case_id.removeprefix("claims-full-"): status.message for case_id, status in result.statuses.items()}
    assert "SIGSEGV" in messages["make_segfaulting_model"]
    assert "exceeded --fraud-timeout=8 s" in messages["make_hanging_model"]
    assert "exceeded --fraud-memory" in messages["make_oom_model"]
    assert result.statuses["claims-full-linear"].name == "passed"


def test_killed_run_leaves_nothing_on_workers_and_resumes(cluster, project):
    wait_for_pids = write_hanging_model(project)
    arguments = f"--fraud-cluster={cluster.address}", "--fraud-methods=hanging:make_model", "--fraud-seeds=41,42,43"
    process = project.start_process(*arguments)
    try:
        model_pid, _ = wait_for_pids()
        assert any(worker.list_session_files() for worker in cluster.workers)
        wait_until(lambda: len(list((project.output_directory / TASKS_DIRECTORY).glob("*.npz"))) == 2)
    finally:
        process.kill()
        wait_for_exit(process)
    wait_for_cleanup(cluster)
    assert not psutil.pid_exists(model_pid)

    project.run_pytest(*arguments, "--fraud-resume").assert_success()
    assert [record["status"] for record in project.read_records()] == ["ok"] * 3
    # Of three seeds and the validation fit, two are reused. The last fit is that of the importances.
    assert (project.directory / "fit-count").stat().st_size == 4 + 2 + 1


def test_worker_with_other_version_is_refused_at_start(cluster, session_project, tmp_path):
    metadata_path = tmp_path / "packages" / "lightgbm-0.1.dist-info" / "METADATA"
    metadata_path.parent.mkdir(parents=True)
    metadata_path.write_text("Metadata-Version: 2.1\nName: lightgbm\nVersion: 0.1\n")
    search_path = os.pathsep.join([str(tmp_path / "packages"), str(Path(__file__).parents[2])])
    worker = cluster.start_worker(PYTHONPATH=search_path)
    cluster.wait_for_workers()
    try:
        with pytest.raises(FraudbenchError, match=r"cannot be used: lightgbm is 0\.1 there and \S+ here"):
            session_project.run(cluster=cluster.address)
    finally:
        cluster.kill_worker(worker)
    assert not session_project.output_directory.exists()
    assert not any(worker.read_fit_log() for worker in cluster.workers)


def test_job_fails_after_timeout_without_workers(cluster):
    executor = create_executor(cluster, timeout=1)
    try:
        for worker in list(cluster.workers):
            cluster.kill_worker(worker)
        with pytest.raises(TaskError, match="no usable worker for --fraud-timeout=1 s"):
            get_worker_context(executor, FitContext())
    finally:
        executor.shutdown()
