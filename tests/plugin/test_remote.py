"""Two socket workers on the loopback interface, each with its own directory."""

import re
import socket
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen

import execnet
import pytest

from tests.project import Project, wait_for_exit, wait_until

SERVER_SCRIPT = Path(execnet.__file__).parent / "script" / "socketserver.py"
FINDING = 'from harness import finding\n@finding("claims-500")\ndef test_true(e): return e.auc("linear") > 0.6'
SELECTION = "--fraud-sizes=300,500", "--fraud-methods=linear,models:make_second_model"


@dataclass(frozen=True)
class RemoteWorker:
    project: Project
    server: Popen
    option: str


@pytest.fixture
def start_worker(tmp_path, project):
    project.write_file("test_findings.py", FINDING)
    servers = []

    def start(name, *, is_unlike=False, **environment):
        remote = Project.create(tmp_path / name)
        if is_unlike:
            remote.replace_text("models.py", "RIDGE_PENALTY = 1.0", "RIDGE_PENALTY = 1.00")
        remote.write_file("test_findings.py", FINDING)
        server = remote.start_process("-u", SERVER_SCRIPT, "127.0.0.1:0", module=None, **environment)
        servers.append(server)
        port = next(match[1] for line in server.stdout if (match := re.search(r"127.0.0.1', (\d+)", line)))
        return RemoteWorker(remote, server, f"--tx=socket=127.0.0.1:{port}")

    yield start
    for server in servers:
        server.kill()
        server.communicate()


def test_like_workers_share_a_configuration_and_equal_serial_run(start_worker, project):
    selection = "--fraud-sizes=500", "--fraud-methods=linear,models:make_second_model"
    project.run_pytest(*selection).assert_success()
    expected = project.read_aucs(), project.read_verdicts(), project.read_fit_log()
    first, second = start_worker("first"), start_worker("second")
    project.run_pytest(*selection, "-d", first.option, second.option).assert_success()
    assert (project.read_aucs(), project.read_verdicts(), project.read_fit_log()) == expected
    assert first.project.read_fit_log()
    assert second.project.read_fit_log()
    assert not first.project.output_directory.exists()


def test_unlike_workers_keep_a_configuration_each(start_worker, project):
    first, second = start_worker("first"), start_worker("second", is_unlike=True)
    result = project.run_pytest(*SELECTION, "-d", first.option, second.option).assert_success()
    assert "a configuration's cases stay on one worker" in result.output
    row_counts = [{line.split()[1] for line in worker.project.read_fit_log()} for worker in (first, second)]
    assert sorted(map(sorted, row_counts)) == [["300"], ["500"]]


def test_lost_worker_fails_its_cases_and_resume_completes_them(start_worker, project):
    first, second = start_worker("first", HANG_SEED=43, is_unlike=True), start_worker("second")
    process = project.start_process(*SELECTION, "test_cases.py", "-d", first.option, second.option)
    wait_until((first.project.directory / "pids").exists, timeout=200)
    first.server.kill()
    wait_for_exit(process).assert_failure("Its worker was lost")
    assert {record["status"] for record in project.read_records()} == {"ok", "failed"}
    project.run_pytest(*SELECTION, "test_cases.py", "--fraud-resume").assert_success()
    records = project.read_records()
    assert [record["status"] for record in records] == ["ok"] * 12
    # The first seed of a user's model is always refitted. The surviving worker had stored the other two, twice.
    assert sum(record["reused"] for record in records) == 4


def test_exit_on_first_failure_does_not_wait_for_stopped_worker(start_worker, project):
    first, second = start_worker("first"), start_worker("second", is_unlike=True)
    # The finding follows the smaller configuration, and waits for the larger one, whose second case never runs.
    for worker in (first, second):
        worker.project.write_file(
            "test_cases.py",
            "import pathlib, time\n"
            "def test_case(fraud_case):\n"
            "    if '500' in fraud_case.id:\n"
            f"        while not pathlib.Path({str(project.directory / 'done')!r}).exists(): time.sleep(0.05)\n"
            "        assert False\n"
            "    fraud_case.run()\n"
            f"    if 'second' in fraud_case.id: pathlib.Path({str(project.directory / 'done')!r}).touch()\n",
        )
    result = project.run_pytest(*SELECTION, "-x", "-rs", "-d", first.option, second.option)
    result.assert_failure("1 failed, 2 passed, 1 skipped", "The run stopped before its cases had finished")


def test_worker_needs_no_checkout_for_built_in_benchmarks(start_worker, project):
    first, second = start_worker("first"), start_worker("second")
    options = "--datasets=ieee-synthetic", "--methods=LGB_fast", "--seeds=42"
    project.run_fraudbench("run", *options, "-d", first.option, second.option).assert_success()
    assert len(project.read_aucs()) == 2
    assert project.read_verdicts()["no_method_is_below_chance[ieee-synthetic-5k]"]["verdict"] == "reproduced"


def test_unreachable_worker_is_usage_error(project):
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        result = project.run_pytest("-d", f"--tx=socket=127.0.0.1:{bound_socket.getsockname()[1]}")
    result.assert_failure("Cannot start a worker of --tx")
