"""The output of `fraudbench run`: notices, progress, the causes of failures and the summary, and none of pytest's."""

import sys
from collections.abc import Generator, Sequence

import pytest
from rich.console import Console
from rich.text import Text

from harness.config.options import respell_options
from harness.plugin._pytest_compat import mute_terminal_reporter
from harness.plugin.progress_bars import REFRESH_SECONDS, TIMED_REFRESH_SECONDS, ProgressBars
from harness.session.activities import ActivityTracker
from harness.session.failure_summary import summarize_failures
from harness.session.progress import ProgressRenderer
from harness.session.run_events import RunEvent, StepStarted
from harness.session.state import RunState


class CommandOutput:
    """Replaces pytest's terminal output. It is a plugin, and an `Output`.

    Parameters
    ----------
    needs_stable_times : bool
        Whether times are saved or compared, so that the bars must take as little processor time as possible.
    """

    def __init__(self, config: pytest.Config, *, needs_stable_times: bool) -> None:
        self._config = config
        # `sys.stdout` is replaced while a test runs, so the console keeps the stream itself.
        self._console = Console(
            file=sys.stdout,
            force_terminal=sys.stdout.isatty(),
            color_system=None if config.getoption("color") == "no" else "auto",
        )
        self._bars: ProgressBars | None = None
        self._restore_reporter = lambda: None
        self._failure_messages: dict[str, str] = {}
        self._session: pytest.Session | None = None
        tracker = ActivityTracker()
        if self._console.is_interactive:
            refresh_seconds = TIMED_REFRESH_SECONDS if needs_stable_times else REFRESH_SECONDS
            self._bars = ProgressBars(self._console, tracker, refresh_seconds=refresh_seconds)
        self._renderer = ProgressRenderer(self._write_line, tracker, writes_progress=self._bars is None)

    def show_event(self, event: RunEvent) -> None:
        """Write a notice at once, and progress when it is due."""
        self._renderer(event)

    def stop_progress(self) -> None:
        """Erase the bars."""
        if self._bars:
            self._bars.stop()

    def show_summary(self, state: RunState, lines: Sequence[str], problems: Sequence[str]) -> None:
        """Write the causes of the failures, the summary, and why the run failed or stopped."""
        failure_lines = summarize_failures(state, self._failure_messages)
        for block, style in ((failure_lines, "red"), (lines, ""), ([*problems, *self._list_exit_causes(state)], "red")):
            if block:
                self._write_line("")
            for line in block:
                self._write_line(line, style)

    def _list_exit_causes(self, state: RunState) -> list[str]:
        """Return what pytest's last lines would say. It writes a usage error to standard error itself."""
        assert self._session is not None  # the summary follows `pytest_sessionstart`
        status = self._session.exitstatus
        if status == pytest.ExitCode.NO_TESTS_COLLECTED:
            return ["No case and no finding is selected."]
        if status == pytest.ExitCode.USAGE_ERROR:
            return []
        if state.start_error:
            return [f"ERROR: {state.start_error}"]
        # After the start, the summary itself says that the run is incomplete.
        if status == pytest.ExitCode.INTERRUPTED and not state.started_at:
            return ["The run stopped before its first case."]
        if status == pytest.ExitCode.TESTS_FAILED and self._failure_messages:
            return [f"The run failed, in {len(self._failure_messages)} of its cases and findings. -v shows each."]
        return []

    def _write_line(self, line: str, style: str = "") -> None:
        # A log keeps each sentence on one line, where it can be searched for.
        self._console.print(Text(respell_options(line), style), soft_wrap=not self._console.is_terminal)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> Generator[None]:
        """Mute pytest before it writes its header."""
        self._session = session
        self._restore_reporter = mute_terminal_reporter(self._config)
        self.show_event(StepStarted("preparing the data"))
        if self._bars:
            self._bars.start()
        return (yield)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Record an error during collection."""
        if report.failed:
            self._failure_messages[report.nodeid] = report.longreprtext

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Record the message of a failed case or finding."""
        if report.failed:
            self._failure_messages[report.nodeid] = report.longreprtext

    @pytest.hookimpl(wrapper=True)
    def pytest_internalerror(self) -> Generator[None, object, object]:
        """Let pytest show the traceback of an error that has no message of its own."""
        self.stop_progress()
        self._restore_reporter()
        return (yield)

    def pytest_unconfigure(self) -> None:
        """Erase the bars if the session ended without finishing."""
        self.stop_progress()
