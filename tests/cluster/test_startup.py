"""What `--fraud-cluster` checks before anything is fitted."""

import socket
import sys
from unittest import mock

import psutil
import pytest

from harness.analysis.comparability import diff_timing_environment
from harness.cluster.connection import Connection
from harness.events import ignore_event
from harness.exceptions import ConfigError, FraudbenchError
from harness.execution.executor import InProcessExecutor
from harness.results.baseline import load_baseline
from harness.session.state import ControllerClient, RunState
from harness.session.worker import SessionWorker, WorkerLayout
from tests.cluster.conftest import start_scheduler


@pytest.mark.parametrize("value", ["locl", "tcp://host", "host:0", "host:70000", "tcp://a b:1"])
def test_invalid_address_is_refused(session_project, value):
    with pytest.raises(ConfigError, match="such as tcp://host:8786"):
        session_project.create_settings(cluster=value)


@pytest.mark.parametrize("value", ["local", "head:8786", "tls://10.0.0.1:8786", "tcp://[::1]:8786"])
def test_valid_address_is_kept(session_project, value):
    assert session_project.create_settings(cluster=value).values["cluster"] == value


def test_xdist_worker_refuses_cluster(session_project):
    request = session_project.create_request({"cluster": "local"})
    state = RunState(request, load_baseline=None, listener=ignore_event)
    proxy = mock.Mock(wraps=ControllerClient(state, "gw0"))
    worker = SessionWorker(request, proxy, create_executor=lambda limits: InProcessExecutor(), layout=WorkerLayout())
    with pytest.raises(FraudbenchError, match="Remove -n and --tx"):
        worker.register_collection(worker.selection.cases, {})


def test_missing_dask_names_install_command(session_project, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(FraudbenchError, match=r"pip install '\.\[cluster\]'"):
        session_project.run(cluster="local")


@pytest.mark.usefixtures("short_connect_timeout")
def test_unreachable_scheduler_is_reported(session_project):
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        with pytest.raises(FraudbenchError, match="Cannot connect to the Dask scheduler"):
            session_project.run(cluster=f"127.0.0.1:{bound_socket.getsockname()[1]}")


@pytest.mark.usefixtures("short_connect_timeout")
def test_scheduler_without_workers_is_reported(session_project):
    with start_scheduler() as cluster, pytest.raises(FraudbenchError, match="has no worker after 1 s"):
        session_project.run(cluster=cluster.scheduler_address)


def test_requested_gpu_needs_gpu_worker(session_project, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("harness.cluster.executor.list_cuda_device_names", list)
    with pytest.raises(FraudbenchError, match="--fraud-device=cuda needs a Dask worker that declares a GPU resource"):
        session_project.run(cluster="local", device="cuda")


def test_local_cluster_listens_only_on_loopback_until_closed():
    pytest.importorskip("distributed")

    def list_listeners():
        return {each.laddr for each in psutil.Process().net_connections() if each.status == psutil.CONN_LISTEN}

    earlier_listeners = list_listeners()
    connection = Connection("local")
    try:
        assert {listener.ip for listener in list_listeners() - earlier_listeners} == {"127.0.0.1"}
    finally:
        connection.close()
    assert list_listeners() <= earlier_listeners


@pytest.mark.end_to_end
def test_times_from_cluster_are_never_gated(session_project, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("harness.cluster.connection.get_core_count", lambda: 1)
    (case,) = session_project.run(cluster="local", seeds="42", out="baseline").outcome.run.cases
    baseline = load_baseline(session_project.directory / "baseline")
    assert diff_timing_environment(baseline.cases[case.id], case) == ["measured on a cluster"]
    with pytest.raises(FraudbenchError, match="Times from --fraud-cluster are never gated"):
        session_project.run(cluster="local", seeds="42", baseline=baseline, gate=True)
