"""The hooks of the one process that sees the whole run. It writes the results and sets the exit status."""

import gc
import threading
from collections.abc import Generator
from importlib import import_module
from pathlib import Path
from typing import Any

import pytest

from harness.config.options import RawOptions
from harness.exceptions import ConfigError, get_first_line
from harness.execution.measurement import suspend_gc
from harness.execution.runner import create_empty_result
from harness.execution.tasks import Case
from harness.plugin._benchmark_compat import BenchmarkSessionAdapter, get_machine_id
from harness.plugin.output import Output
from harness.results.baseline import Baseline, find_baseline, load_baseline, sanitize_benchmark_json
from harness.results.models import CaseResult
from harness.session.outcome import finish_run
from harness.session.request import RunRequest
from harness.session.state import RunState
from harness.utils.io import write_atomic

_REPORT_MODULES = ("harness.report.writer", "scipy.sparse", "scipy.special")
_IMPORT_TIMEOUT = 120


class ControllerPlugin:
    """Adapts pytest's reports and pytest-benchmark's session to a `RunState`."""

    def __init__(
        self,
        config: pytest.Config,
        raw_options: RawOptions,
        request: RunRequest,
        adapter: BenchmarkSessionAdapter,
        output: Output,
    ) -> None:
        self._output = output
        self._adapter = adapter
        # xdist's workers call the state from execnet's threads.
        self._lock = threading.RLock()
        # It runs while the subprocesses import their libraries, before any fit is timed.
        self._import_thread = threading.Thread(target=_import_report_modules, daemon=True)
        self._summary_lines: list[str] = []
        self._problems: list[str] = []
        self._lost_test_ids: set[str] = set()
        self.state = RunState(
            request,
            load_baseline=self._load_baseline,
            listener=output.show_event,
            on_start=self._import_thread.start,
        )
        if config.pluginmanager.hasplugin("xdist"):
            from harness.plugin.distribution import DistributionPlugin

            distribution = DistributionPlugin(config, raw_options, self.state, self._lock)
            config.pluginmanager.register(distribution, "fraudbench-distribution")
            self._lost_test_ids = distribution.lost_test_ids

    def _load_baseline(self) -> Baseline:
        storage = self._adapter.storage.removeprefix("file://")
        if "://" in storage:
            raise ConfigError("fraudbench reads baselines from files only. Set --benchmark-storage to a directory.")
        name = self._adapter.compare if isinstance(self._adapter.compare, str) else None
        return load_baseline(find_baseline(name, Path(storage), get_machine_id()))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        """Offer a case's tasks to idle workers."""
        with self._lock:
            if nodeid in self.state.collection.cases:
                self.state.started_cases.append(self.state.collection.cases[nodeid])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Record a failed test, and a case whose test ended without running it."""
        with self._lock:
            if report.failed:
                self.state.failed_test_ids.add(report.nodeid)
            case = self.state.collection.cases.get(report.nodeid)
            if case and not report.passed and case.id not in self.state.tested_case_ids:
                self.state.record_case_result(self._create_unrun_result(case, report))

    def _create_unrun_result(self, case: Case, report: pytest.TestReport) -> CaseResult:
        """Return a result with a fixed reason, because the report's own text can quote cells and paths."""
        if report.nodeid in self._lost_test_ids:
            reason = "Its worker was lost. Finish the run with --fraud-resume."
        elif report.failed:
            reason = "Its test failed without running the case."
        else:
            reason = "Its test was skipped. pytest's -rs option shows why."
        protocol = self.state.request.settings.protocol
        return create_empty_result(case, protocol, "failed" if report.failed else "skipped", reason)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, object, object]:
        """Finish the run before pytest-benchmark's hook, which saves and tabulates the entries."""
        try:
            with self._lock:
                self._finish_session(session)
            self._output.stop_progress()
            return (yield)
        finally:
            self.state.output.release()

    def _finish_session(self, session: pytest.Session) -> None:
        state, adapter = self.state, self._adapter
        adapter.redirect_saving(lambda path, content: self._save_file(session, path, content))
        if state.collection.is_empty and state.collection.has_other_benchmarks and not state.start_error:
            adapter.restore_comparison_options()
        if not state.started_at:
            return
        self._import_thread.join(_IMPORT_TIMEOUT)
        outcome = finish_run(state, is_interrupted=session.exitstatus == pytest.ExitCode.INTERRUPTED)
        self._summary_lines += outcome.summary_lines
        self._problems += outcome.problems
        if outcome.failed:
            _fail_session(session)

        baseline, invalid_reason = state.baseline_lookup.baseline, outcome.run.invalid_baseline_reason
        if baseline:
            adapter.set_comparison(baseline)
        if invalid_reason and adapter.cancel_saving(baseline):
            self._problems.append(f"This run was not saved as a baseline, because {invalid_reason}.")
        for case in outcome.run.cases:
            if case.is_measured and case.id in state.tested_case_ids:
                adapter.add_case(case, invalid_reason)

    def _save_file(self, session: pytest.Session, path: Path, content: bytes) -> bool:
        """Write one of pytest-benchmark's files atomically, since a partial one would hide the last good baseline."""
        try:
            if path.exists() and not path.is_file():
                path.write_bytes(content)  # a device or a pipe, such as /dev/stdout, must not be replaced
            else:
                write_atomic(path.resolve(), content)
        except OSError as error:
            self._problems.append(f"Cannot save {path}: {error.strerror or get_first_line(error)}.")
            _fail_session(session)
            return False
        return True

    def pytest_benchmark_update_machine_info(self, machine_info: dict[str, Any]) -> None:
        """Omit the host name here too, or pytest-benchmark would warn that it differs from the saved one."""
        sanitize_benchmark_json({"machine_info": machine_info})

    def pytest_benchmark_update_json(self, output_json: dict[str, Any]) -> None:
        """Keep the host name and the branch out of files that get committed."""
        sanitize_benchmark_json(output_json)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_terminal_summary(self) -> Generator[None, object, object]:
        """Write the summary after pytest-benchmark's tables, even if it raises for a regression."""
        try:
            return (yield)
        finally:
            self._output.show_summary(self.state, self._summary_lines, self._problems)

    def pytest_unconfigure(self) -> None:
        """Spare the exiting process a garbage collection of the report's objects."""
        if self.state.started_at:
            gc.freeze()


def _fail_session(session: pytest.Session) -> None:
    if session.exitstatus == pytest.ExitCode.OK:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def _import_report_modules() -> None:
    with suspend_gc():
        for name in _REPORT_MODULES:
            import_module(name)
        import_module("harness.report.html.page").load_templates()
