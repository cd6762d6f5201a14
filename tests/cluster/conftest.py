"""One Dask scheduler for all tests, with worker processes on the loopback interface."""

import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.project import Project, wait_until
from tests.session.conftest import session_project  # noqa: F401

STARTUP_TIMEOUT = 200


@dataclass(frozen=True)
class DaskWorker:
    """A worker process, whose working directory holds no table, no cache and no model."""

    directory: Path
    process: subprocess.Popen

    def list_session_files(self):
        return [path for path in self.directory.glob("**/fraudbench-*/**/*") if path.is_file()]

    def read_fit_log(self):
        return Project(self.directory).read_fit_log()


@dataclass(frozen=True)
class DaskCluster:
    scheduler: object
    directory: Path
    workers: list = field(default_factory=list)

    @property
    def address(self):
        return self.scheduler.address

    def start_worker(self, *options, **environment):
        directory = self.directory / f"worker-{len(list(self.directory.iterdir()))}"
        directory.mkdir()
        arguments = [
            *("worker", self.address, "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"),
            *("--no-nanny", "--nthreads=1", "--memory-limit=4GiB", f"--local-directory={directory}", *options),
        ]
        # Nothing reads the worker's output, which must not fill its pipe.
        environment["DASK_LOGGING__DISTRIBUTED"] = "error"
        process = Project(directory).start_process(*arguments, module="dask", **environment)
        self.workers.append(DaskWorker(directory, process))
        return self.workers[-1]

    def kill_worker(self, worker):
        worker.process.kill()
        worker.process.communicate()
        self.workers.remove(worker)

    def wait_for_workers(self):
        wait_until(lambda: len(self.scheduler.workers) == len(self.workers), STARTUP_TIMEOUT)


def start_scheduler():
    distributed = pytest.importorskip("distributed")
    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=options)


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with start_scheduler() as local_cluster:
        cluster = DaskCluster(local_cluster.scheduler, tmp_path_factory.mktemp("cluster"))
        yield cluster
        for worker in list(cluster.workers):
            cluster.kill_worker(worker)


@pytest.fixture
def cluster(shared_cluster):
    """The shared cluster with at least one worker, and without the fit logs of earlier tests."""
    if not shared_cluster.workers:
        shared_cluster.start_worker()
    for worker in shared_cluster.workers:
        (worker.directory / "fits.log").unlink(missing_ok=True)
    shared_cluster.wait_for_workers()
    return shared_cluster


@pytest.fixture
def short_connect_timeout():
    pytest.importorskip("distributed")  # the end of `set` would remove the defaults that a later import adds
    with pytest.importorskip("dask.config").set({"distributed.comm.timeouts.connect": "1s"}):
        yield
