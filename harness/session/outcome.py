"""The outcome of a run: its output, its exit status and whether it may become a baseline."""

from dataclasses import dataclass, replace

from harness.analysis.gate import compare_runs
from harness.exceptions import FraudbenchError, get_first_line
from harness.export.run_inputs import RunInputs, write_run_inputs
from harness.results.layout import HTML_REPORT_FILE
from harness.results.models import CaseResult, GateResult, Run
from harness.session.run_events import StepStarted
from harness.session.state import RunState


@dataclass(frozen=True, kw_only=True)
class RunOutcome:
    """A finished run.

    Attributes
    ----------
    summary_lines : tuple of str
        The terminal summary.
    problems : tuple of str
        Failures of the run as a whole, beside those of its tests.
    has_failed_test : bool
        Whether a case or a finding failed as a test.
    """

    run: Run
    summary_lines: tuple[str, ...]
    problems: tuple[str, ...]
    has_failed_test: bool

    @property
    def failed(self) -> bool:
        """Whether the exit status must be nonzero. A failed gate counts even if its tests are marked `xfail`."""
        return self.has_failed_test or bool(self.problems) or (self.run.gate is not None and self.run.gate.failed)


def finish_run(state: RunState, *, is_interrupted: bool = False) -> RunOutcome:
    """Assemble the run, write its results and its report, and decide its outcome."""
    state.listener(StepStarted("writing the report"))
    run = _assemble_run(state, is_interrupted=is_interrupted)
    summary_lines, write_problems = _write_output(state, run)
    problems = list(write_problems)
    failed_ids = [case.id for case in run.cases if case.status == "failed"]
    if failed_ids and not state.failed_test_ids:
        problems.append(f"{failed_ids[0]} failed.")
    if run.is_complete and not any(case.is_measured for case in run.cases):
        problems.append("Nothing was measured, so this run fails.")
    if state.request.is_gated and not run.is_complete:
        problems.append("The run stopped early, so the gate has not passed.")
    return RunOutcome(
        run=run,
        summary_lines=tuple(summary_lines),
        problems=tuple(problems),
        has_failed_test=bool(state.failed_test_ids),
    )


def _assemble_run(state: RunState, *, is_interrupted: bool) -> Run:
    collection = state.collection
    cases = state.list_results()
    run = Run(
        cases=cases,
        verdicts=[state.verdicts[test_id] for test_id in collection.finding_test_ids if test_id in state.verdicts],
        started_at=state.started_at or "",
        is_complete=not is_interrupted and not state.count_pending_cases(),
        gate=_compare_with_baseline(state, cases),
        importances=state.importances,
    )
    invalid_reason = run.diagnose_invalid_baseline()
    if invalid_reason is None and not state.failed_test_ids.isdisjoint(collection.cases):
        invalid_reason = "a case failed"
    return replace(run, invalid_baseline_reason=invalid_reason)


def _compare_with_baseline(state: RunState, cases: list[CaseResult]) -> GateResult | None:
    lookup = state.baseline_lookup
    if lookup.baseline is None:
        return None
    return compare_runs(
        lookup.baseline.path.name,
        lookup.cases,
        {case.id: case for case in cases if case.id in state.tested_case_ids},
        state.request.policy,
        unselected_ids=lookup.cases.keys() - state.collection.case_ids,
    )


def _collect_run_inputs(state: RunState) -> RunInputs:
    settings = state.request.settings
    # A factory that only the baseline names is not among the known methods.
    collected_methods = {case.method.name: case.method for case in state.collection.cases.values()}
    return RunInputs(
        datasets=settings.known_datasets,
        methods={**settings.known_methods, **collected_methods},
        protocol=settings.protocol,
        project_directory=settings.project_directory,
        dataset_cache=settings.dataset_cache,
        limits=settings.create_resource_limits(worker_count=1, worker_index=0, single_threaded=False),
    )


def _write_output(state: RunState, run: Run) -> tuple[list[str], list[str]]:
    """Write the output directory. Return the summary lines, and the problems that kept it from being complete."""
    # The report imports matplotlib, which collection must not.
    from harness.report.comparison import render_gate_lines
    from harness.report.writer import format_path, write_report

    output = state.output
    lines, problems = [], []
    try:
        output.write_run(run)
        write_run_inputs(output, run, _collect_run_inputs(state))
        lines += write_report(output, run)
        measured_count = sum(case.is_measured for case in run.cases)
        report_path = format_path(output.path / HTML_REPORT_FILE)
        lines.append(f"{measured_count} of {len(run.cases)} cases measured. Report: {report_path}")
        if state.coordinator.store.write_error:
            raise state.coordinator.store.write_error
    except OSError as error:
        problems.append(
            f"Cannot write to {output.path}: {error.strerror or get_first_line(error)}. "
            "Free some disk space, then finish with --fraud-resume."
        )
    except FraudbenchError as error:
        problems.append(str(error))
    if run.gate:
        lines += render_gate_lines(run.gate, omits_long_table=True)
    return lines, problems
