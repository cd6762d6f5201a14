"""Threads that share one worker's tasks."""

import threading
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from harness.events import Notice, ignore_event
from harness.execution.context import WorkerContext
from harness.execution.executor import InProcessExecutor
from harness.execution.resources import ResourceLimits
from harness.execution.store import TaskCoordinator, TaskStore
from harness.execution.tasks import TaskResult
from harness.session import concurrency
from harness.session.benchmark import run_benchmark
from harness.session.case_selection import CaseSelection
from harness.session.pool import CasePool
from harness.session.state import ControllerClient, RunState
from harness.session.worker import SessionWorker, WorkerLayout

TIMEOUT = 60
CASES = [SimpleNamespace(id=f"case{index}") for index in range(5)]


def create_context(dataset_cache=None, *, emit_event=ignore_event, **limits):
    coordinator = TaskCoordinator(TaskStore(None, resume=False))
    client = SimpleNamespace(
        acquire_task=lambda *args: coordinator.acquire_task("worker", *args),
        complete_task=coordinator.complete_task,
        emit_event=emit_event,
    )
    limits = ResourceLimits(**{"thread_count": 8, "memory_bytes": 64 * 2**30, "timeout": TIMEOUT} | limits)
    return WorkerContext(dataset_cache=dataset_cache, limits=limits, client=client, executor=InProcessExecutor())


def test_concurrent_threads_run_each_task_once():
    barrier, run_counts = threading.Barrier(3, timeout=TIMEOUT), Counter()

    def visit_case(context, case):
        lease = context.client.acquire_task(case.id, None, TIMEOUT)
        if lease.is_granted:
            run_counts[case.id] += 1
            if case in CASES[:3]:
                barrier.wait()  # passes only while three tasks are in progress
            context.client.complete_task(case.id, TaskResult(scores=np.zeros(1)), None)
        return lease.is_granted or lease.outcome is not None

    context = create_context()
    pool = CasePool(context, [InProcessExecutor(), InProcessExecutor()], visit_case)
    pool.start(CASES)
    while len(run_counts) < len(CASES):
        context.on_wait()
    pool.wait_until_idle()
    assert not barrier.broken
    assert run_counts == dict.fromkeys((case.id for case in CASES), 1)


def test_task_of_crashed_thread_is_granted_again_and_its_events_reach_main_thread():
    has_acquired, event_threads = threading.Event(), []

    def visit_case(context, case):
        context.client.acquire_task(case.id, None, TIMEOUT)
        context.client.emit_event(Notice("acquired"))
        has_acquired.set()
        raise RuntimeError

    context = create_context(emit_event=lambda event: event_threads.append(threading.current_thread()))
    pool = CasePool(context, [InProcessExecutor()], visit_case)
    pool.start(CASES)
    assert has_acquired.wait(TIMEOUT)
    pool.wait_until_idle()
    assert context.client.acquire_task(CASES[0].id, None, TIMEOUT).is_granted
    assert event_threads == [threading.current_thread()]


@pytest.mark.parametrize(
    ("options", "limits", "expected"),
    [
        ({"methods": "LogisticMeta_GBM"}, {"thread_count": 4}, 4),
        ({"methods": "LogisticMeta_GBM"}, {"thread_count": 1}, 1),
        ({"methods": "LogisticMeta_GBM"}, {"memory_bytes": 4 * 2**30}, 3),
        ({"methods": "LogisticMeta_GBM,linear"}, {}, 1),
        ({"methods": "FraudGBM"}, {}, 1),
        ({"methods": "XGB_fast,LGB_fast,CB_fast"}, {}, 1),
    ],
)
def test_process_count_is_bounded_by_cores_memory_and_work(options, limits, expected, session_project):
    request = session_project.create_request(options)
    cases = CaseSelection(request, {}, lambda dataset: ("full",)).cases.values()
    context = create_context(request.settings.dataset_cache, **limits)
    assert concurrency.plan_process_count(context, cases, request.settings.protocol) == expected


@pytest.mark.end_to_end
def test_pool_gives_scores_of_serial_run(session_project, monkeypatch):
    monkeypatch.setattr("harness.config.settings.get_core_count", lambda: 2)
    monkeypatch.setattr(concurrency, "_MIN_COST_PER_PROCESS", 1)
    options = {"methods": "XGB_fast,LGB_fast,XGB_default"}
    serial_run = session_project.run(**options).outcome.run
    pooled_run = run_benchmark(session_project.create_settings(**options)).outcome.run
    assert {(case.machine.worker_count, case.machine.thread_count) for case in pooled_run.cases} == {(2, 1)}
    for serial_case, pooled_case in zip(serial_run.cases, pooled_run.cases, strict=True):
        np.testing.assert_array_equal(serial_case.test.scores, pooled_case.test.scores)
        np.testing.assert_array_equal(serial_case.validation.scores, pooled_case.validation.scores)
    assert pooled_run.importances == serial_run.importances != {}


@pytest.mark.parametrize("fields", [{"saves_baseline": True}, {"saves_json": True}, {"options": {"threads": "2"}}, {}])
def test_saved_times_and_explicit_threads_use_one_process(fields, session_project, monkeypatch):
    monkeypatch.setattr("harness.config.settings.get_core_count", lambda: 2)
    monkeypatch.setattr(CasePool, "start", lambda self, cases: None)
    request = session_project.create_request({"methods": "LogisticMeta_GBM"} | fields.get("options", {}))
    request = replace(request, **{name: value for name, value in fields.items() if name != "options"})
    state = RunState(request, load_baseline=None, listener=ignore_event)
    worker = SessionWorker(
        request,
        ControllerClient(state, "main"),
        create_executor=lambda limits: InProcessExecutor(),
        layout=WorkerLayout(),
        allows_pool=True,
    )
    worker.register_collection(worker.selection.cases, {})
    state.output.release()
    assert len(worker.list_idle_runners()) == (1 if fields else 2)
