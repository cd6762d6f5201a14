"""Two workers that share one controller."""

import pytest

from harness.analysis.findings import Finding
from harness.events import ignore_event
from harness.session.finding_targets import list_finding_targets
from harness.session.outcome import finish_run
from harness.session.state import ControllerClient, RunState
from harness.session.worker import SessionWorker, WorkerLayout
from tests.session.projects import FixedTimeExecutor

FINDING = Finding(function=lambda evidence: evidence.auc("linear") > 0.6, targets=("claims-full",), kind="user")


@pytest.fixture
def start_workers(session_project, baseline):
    states = []

    def start(*, are_unlike=False, **options):
        request = session_project.create_request({"threads": "1", **options})
        state = RunState(request, load_baseline=lambda: baseline, listener=ignore_event)
        states.append(state)
        (target,) = list_finding_targets(FINDING, "test_true", request.settings, [])
        workers = []
        for worker_id in ("first", "second"):
            worker = SessionWorker(
                request,
                ControllerClient(state, worker_id),
                create_executor=lambda limits: FixedTimeExecutor(),
                layout=WorkerLayout(is_remote=are_unlike),
            )
            worker.register_collection(worker.selection.cases, {"finding": target})
            if are_unlike:
                session_project.replace_text("models.py", "RIDGE_PENALTY = ", "RIDGE_PENALTY = 1 * ")
            workers.append(worker)
        return state, workers, target

    yield start
    for state in states:
        state.output.release()


@pytest.fixture
def short_stall_timeout(monkeypatch):
    monkeypatch.setattr(SessionWorker, "_stall_timeout", 0)


def test_remote_finding_does_not_wait_for_stopped_run(start_workers, session_project):
    state, (worker, _), target = start_workers(are_unlike=True)
    state.is_stopping = True
    assert worker.run_finding("finding", target).name == "skipped"
    assert not session_project.read_fit_log()


@pytest.mark.usefixtures("short_stall_timeout")
def test_remote_finding_runs_its_cases_after_timeout(start_workers):
    state, (worker, _), target = start_workers(are_unlike=True)
    assert worker.run_finding("finding", target).name == "passed"
    assert state.count_pending_cases() == 1


@pytest.mark.usefixtures("short_stall_timeout")
def test_idle_worker_steals_tasks_and_stops_waiting_after_timeout(start_workers, session_project):
    state, (idle_worker, busy_worker), _ = start_workers()
    (case,) = state.collection.cases.values()
    state.started_cases.append(case)
    idle_worker.steal_work()
    fit_log = session_project.read_fit_log()
    assert {line.split()[0] for line in fit_log} == {"42", "43", "44"}
    assert busy_worker.run_case(case)[1].name == "passed"
    assert session_project.read_fit_log() == fit_log


def test_gate_fails_run_that_stopped_early(start_workers):
    state, (worker, _), _ = start_workers(gate_quality=True)
    worker.run_case(state.collection.cases["claims-full-linear"])
    outcome = finish_run(state)
    assert outcome.failed
    assert outcome.problems == ("The run stopped early, so the gate has not passed.",)
    assert outcome.run.invalid_baseline_reason is not None
    assert not outcome.run.is_complete
