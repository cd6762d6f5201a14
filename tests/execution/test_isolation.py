"""Faults, interruptions and work sharing, through real subprocesses."""

import json
import signal

import psutil
import pytest

from harness.execution.subprocess_executor import SubprocessExecutor
from tests.project import wait_for_exit, wait_until

EXPECTED_REASONS = {
    "segfaulting": "crashed with SIGSEGV",
    "exiting": "exit code 3",
    "hanging": "--fraud-timeout",
    "oom": "out of memory",
    "raising": "raised ValueError",
    "nan": "non-finite scores",
    "absent": "has no 'make_absent_model'",
}


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def declare_composites(project, **like_by_name):
    lines = [f'models.{name} = {{ like = "{like}", parts = ["linear"] }}' for name, like in like_by_name.items()]
    with (project.directory / "pyproject.toml").open("a") as file:
        file.write("\n".join(lines))
    return f"--fraud-methods={','.join(like_by_name)}"


@pytest.mark.parametrize("worker_option", ["-n0", "-n2"])
def test_model_failure_fails_only_its_case(worker_option, project):
    names = [*EXPECTED_REASONS, "constant", "inverted", "linear"]
    methods = ",".join(f"models:make_{name}_model" for name in names)
    run = project.run_pytest(worker_option, f"--fraud-methods={methods}", "--fraud-timeout=3", "--fraud-memory=700M")
    run.assert_failure("7 failed, 3 passed", "ValueError: injected fit error")
    records = project.read_records_by_method()
    for name, expected_reason in EXPECTED_REASONS.items():
        assert records[f"make_{name}_model"]["status"] == "failed"
        assert expected_reason in records[f"make_{name}_model"]["reason"]
    assert [records[f"make_{name}_model"]["flags"] for name in names[-3:]] == [
        ["constant scores"],
        ["below chance"],
        [],
    ]
    assert "crashed with SIGSEGV" in project.read_report()
    assert "injected" not in project.read_report()


@pytest.mark.end_to_end
def test_retained_memory_does_not_hide_later_peaks(workspace):
    (result,) = workspace.run_methods("leaking", executor=SubprocessExecutor)
    assert [record.peak_memory / 2**20 for record in result.records] == pytest.approx([200] * 3, abs=20)


@pytest.mark.parametrize("worker_option", ["-n0", "-n2"])
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_run_leaves_no_process_and_resumes(signal_number, worker_option, project, workspace):
    process = project.start_process(worker_option, HANG_SEED=44)
    pid_path = project.directory / "pids"
    wait_until(lambda: pid_path.exists() and pid_path.read_text())
    pids = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
    process.send_signal(signal_number)
    wait_for_exit(process).assert_failure()
    wait_until(lambda: not any(map(is_alive, pids)), 30)

    project.run_pytest("--fraud-resume").assert_success()
    # The resumed run repeats the first seed to check the model, then runs the last seed and the validation fit.
    # The importances fit the validation model once more.
    assert [line.split()[0] for line in project.read_fit_log()] == ["42", "43", "44", "42", "44", "42", "42"]
    assert [record["reused"] for record in project.read_records()] == [False, True, False]
    assert list(project.read_aucs().values()) == workspace.run_methods("linear")[0].get_values("roc_auc")


def test_concurrent_runs_need_separate_output_directories(project):
    process = project.start_process(HANG_SEED=42)
    try:
        wait_until((project.directory / "pids").exists)
        project.run_pytest().assert_failure("Another run is writing")
        project.run_pytest("--fraud-out=elsewhere").assert_success()
    finally:
        process.kill()
        wait_for_exit(process)


def test_full_disk_is_reported_and_resume_completes_the_run(project, workspace):
    project.write_file(
        "conftest.py",
        "import errno, itertools, pathlib\n"
        "write_bytes, counter = pathlib.Path.write_bytes, itertools.count()\n"
        "def write_until_full(path, content):\n"
        "    if 'parts' in path.parts and next(counter) > 1 or path.parent.name == 'v4':\n"
        "        write_bytes(path, content[:10])\n"
        "        raise OSError(errno.ENOSPC, 'No space left on device')\n"
        "    return write_bytes(path, content)\n"
        "pathlib.Path.write_bytes = write_until_full\n",
    )
    assert "Traceback" not in project.run_pytest().assert_failure("No space left", "--fraud-resume").output
    (project.directory / "conftest.py").unlink()
    project.run_pytest("--fraud-resume").assert_success()
    assert len(project.read_fit_log()) == 4 + 2 + 2  # each run fits once more for the importances
    assert "linear (reused times)" in project.read_report()
    assert list(project.read_aucs().values()) == workspace.run_methods("linear")[0].get_values("roc_auc")


def test_two_workers_run_no_task_twice(project):
    methods = declare_composites(
        project, a="LogisticMeta_5", b="WeightedAvg", c="XGB_soft_distill_pfn", d="XGB_teacher_as_feature"
    )
    project.run_pytest("-n2", methods, "--fraud-methods=linear", FIT_DELAY=0.05).assert_success()
    # Three seeds and the validation stage, each with five folds and one fit on all training rows.
    # The importances refit the recommended method's validation model, which includes `linear` unless it is a student.
    (recommendation,) = json.loads((project.output_directory / "recommendation.json").read_bytes())
    refit_count = int(recommendation["method"] != "c")
    assert len(project.read_fit_log()) - refit_count == len(set(project.read_fit_log())) == 4 * 6
    records = project.read_records_by_method()
    assert records["b"]["weights"] == {"linear": 1.0}
    assert all(records[name]["fit_time"] > 0.05 * 6 for name in "abd")
    assert records["c"]["fit_time"] > 0.05 * 5


def test_idle_worker_runs_tasks_of_another_workers_stack(project):
    project.replace_text("models.py", "self.seed, len(labels),", "os.getpid(), len(labels),")
    project.run_pytest("-n2", declare_composites(project, stack="LogisticMeta_5"), FIT_DELAY=0.3).assert_success()
    # The last fit is the controller's, for the importances.
    pids = [line.split()[0] for line in project.read_fit_log()[:-1]]
    assert (len(pids), len(set(pids))) == (4 * 6, 2)
