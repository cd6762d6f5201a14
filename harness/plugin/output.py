"""What the controller shows: lines among pytest's own output, or the fraudbench command's output in place of it."""

from collections.abc import Callable, Sequence
from typing import Protocol

import pytest

from harness.plugin._pytest_compat import list_given_options, write_live_line
from harness.session.activities import ActivityTracker
from harness.session.progress import ProgressRenderer
from harness.session.run_events import RunEvent
from harness.session.state import RunState

# By attribute of pytest's namespace: the options that ask for something in the output of pytest or pytest-benchmark.
_PYTEST_OUTPUT_OPTIONS = frozenset(
    {"reportchars", "durations", "tbstyle", "fulltrace", "showlocals", "usepdb", "trace", "setupshow", "log_cli_level"}
    | {"collectonly", "setupplan", "setuponly", "showfixtures", "show_fixtures_per_test", "cacheshow", "no_summary"}
    | {"benchmark_columns", "benchmark_sort", "benchmark_group_by", "benchmark_name", "benchmark_time_unit"}
    | {"benchmark_histogram", "benchmark_verbose"}
)


class Output(Protocol):
    """Shows the progress and the summary of a run."""

    def show_event(self, event: RunEvent) -> None:
        """Show `event` now, or with the next refresh."""

    def stop_progress(self) -> None:
        """Remove any progress display, so that others can write to the terminal."""

    def show_summary(self, state: RunState, lines: Sequence[str], problems: Sequence[str]) -> None:
        """Show the summary lines and the failures of the run as a whole."""


class PytestOutput:
    """Adds lines to pytest's output, which shows the tests and their failures."""

    def __init__(self, config: pytest.Config, format_message: Callable[[str], str]) -> None:
        self._config = config
        self._format_message = format_message
        self._renderer = ProgressRenderer(self._write_progress, ActivityTracker())

    def _write_progress(self, line: str) -> None:
        write_live_line(self._config, f"fraudbench: {self._format_message(line)}")

    def show_event(self, event: RunEvent) -> None:
        """Write the lines that are due after `event`."""
        self._renderer(event)

    def stop_progress(self) -> None:
        """Do nothing, because lines stay on the screen."""

    def show_summary(self, state: RunState, lines: Sequence[str], problems: Sequence[str]) -> None:
        """Write a section at the end of pytest's summary."""
        writer = self._config.get_terminal_writer()
        if lines or problems:
            writer.sep("=", "fraudbench")
        for line in lines:
            writer.line(self._format_message(line))
        for line in problems:
            writer.line(self._format_message(line), red=True)


def requests_pytest_output(config: pytest.Config) -> bool:
    """Return whether the command line asks for pytest's own output, as `-v` and `--benchmark-columns` do."""
    return config.get_verbosity() > 0 or not _PYTEST_OUTPUT_OPTIONS.isdisjoint(list_given_options(config))
