import io

import pytest
from rich.console import Console

from harness.events import CaseProgress, ConversionProgress, DownloadProgress
from harness.plugin.progress_bars import ProgressBars
from harness.session.activities import ActivityTracker
from harness.session.run_events import RunStarted

CASE_ID = "claims-full-[red]score"


@pytest.mark.parametrize("width", [80, 120])
def test_bars_fit_terminal_and_show_time_estimates(width):
    clock = [0]
    tracker = ActivityTracker(lambda: clock[0])
    tracker.record_event(RunStarted({CASE_ID: {"task": 1}}))
    for clock[0] in (0, 10):
        tracker.record_event(CaseProgress(CASE_ID, 1, 4, clock[0]))
        tracker.record_event(DownloadProgress("long name " * 20, clock[0] * 2**25, 20 * 2**25))
        tracker.record_event(ConversionProgress("claims", 100 * clock[0], 100_000))
    console = Console(file=io.StringIO(), width=width)
    console.print(ProgressBars(console, tracker, refresh_seconds=1).render_activities())
    fit_line, download_line, conversion_line, case_line = map(str.strip, console.file.getvalue().splitlines())
    assert fit_line.endswith("about 30 s left")
    assert download_line.endswith("about 10 s left")
    assert conversion_line.endswith("about 16 min left")
    assert case_line == f"{CASE_ID}: 1 of 4 fits"


def test_events_do_not_redraw_bars():
    console = Console(file=io.StringIO(), force_terminal=True, force_interactive=True, _environ={"TERM": "xterm"})
    tracker = ActivityTracker()
    tracker.record_event(RunStarted({CASE_ID: {"task": 1}}))
    bars = ProgressBars(console, tracker, refresh_seconds=3600)
    bars.start()
    first_frame = console.file.getvalue()
    for task_index in range(100):
        tracker.record_event(CaseProgress(CASE_ID, task_index, 100, 0))
    output = console.file.getvalue()
    bars.stop()
    assert "0 of 1 cases" in first_frame
    assert output == first_frame
