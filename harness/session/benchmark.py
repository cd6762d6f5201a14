"""A whole run in one process, without pytest."""

import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.analysis.findings import Finding
from harness.analysis.gate_policy import TimeLimit
from harness.config.settings import Settings
from harness.exceptions import FraudbenchError
from harness.execution.subprocess_executor import SubprocessExecutor
from harness.results.baseline import Baseline
from harness.session.explanation import explain_recommendations
from harness.session.finding_targets import FindingTarget, list_finding_targets
from harness.session.outcome import RunOutcome, finish_run
from harness.session.request import RunRequest
from harness.session.run_events import RunListener
from harness.session.state import ControllerClient, RunState
from harness.session.status import ItemStatus
from harness.session.worker import ExecutorFactory, SessionWorker, WorkerLayout


@dataclass(frozen=True, kw_only=True)
class BenchmarkResult:
    """The outcome of a run, and the status of each case and finding by its id."""

    outcome: RunOutcome
    statuses: Mapping[str, ItemStatus]


def run_benchmark(
    settings: Settings,
    *,
    findings: Mapping[str, Finding] | None = None,
    baseline: Baseline | None = None,
    time_limits: Sequence[TimeLimit] = (),
    create_executor: ExecutorFactory = SubprocessExecutor,
    listener: RunListener = lambda event: None,
) -> BenchmarkResult:
    """Run the selected cases and then the findings, apply the gate, and write the output directory.

    Parameters
    ----------
    settings : Settings
        The result of `parse_settings`.
    findings : mapping of str to Finding, optional
        The findings by name.
    baseline : Baseline, optional
        The run to compare with. A gate in `settings` requires one.
    time_limits : sequence of TimeLimit
        Further limits on the times. Any of them turns the gate on.
    create_executor : callable
        Takes the `ResourceLimits` and returns the `Executor` of the models.
    listener : callable
        Receives the progress events.

    Raises
    ------
    FraudbenchError
        If the run must not start, for example because a table cannot be read.
    """

    def load_baseline() -> Baseline:
        if baseline is None:
            raise FraudbenchError("There is no baseline, and the gate needs one.")
        return baseline

    request = RunRequest(
        settings=settings,
        explicit_options=settings.command_line_options,
        time_limits=tuple(time_limits),
        compares=baseline is not None,
    )
    state = RunState(request, load_baseline=load_baseline, listener=listener)
    client = ControllerClient(state, worker_id="main")
    allows_pool = create_executor is SubprocessExecutor
    worker = SessionWorker(
        request, client, create_executor=create_executor, layout=WorkerLayout(), allows_pool=allows_pool
    )
    try:
        cases = worker.selection.cases
        targets = {
            target.verdict_id: target
            for name, finding in (findings or {}).items()
            for target in list_finding_targets(finding, name, settings, worker.selection.configurations)
        }
        if not (cases or targets):
            raise FraudbenchError("No case and no finding is selected.")
        worker.register_collection(cases, targets)
        statuses = {case_id: worker.run_case(case)[1] for case_id, case in cases.items()}
        statuses |= {test_id: _run_finding(worker, test_id, target) for test_id, target in targets.items()}
        state.failed_test_ids.update(test_id for test_id, status in statuses.items() if status.name == "failed")
        explain_recommendations(state, worker.list_idle_runners)
        return BenchmarkResult(outcome=finish_run(state), statuses=statuses)
    finally:
        worker.shutdown()
        state.output.release()


def _run_finding(worker: SessionWorker, test_id: str, target: FindingTarget) -> ItemStatus:
    try:
        return worker.run_finding(test_id, target)
    except Exception as error:
        return ItemStatus("failed", "".join(traceback.format_exception(error)))
