from harness.events import CaseProgress, ConversionProgress, ConversionStarted, DownloadProgress, Notice
from harness.session.activities import ActivityTracker
from harness.session.progress import ProgressRenderer
from harness.session.run_events import CaseFinished, RunStarted


def render_events(events_by_time, **keywords):
    lines, clock = [], [0.0]
    renderer = ProgressRenderer(lines.append, ActivityTracker(lambda: clock[0]), **keywords)
    for clock[0], event in events_by_time:
        renderer(event)
    return lines


def test_notice_is_written_once():
    assert render_events(enumerate([Notice("a"), Notice("b"), Notice("a")])) == ["a", "b"]


def test_case_progress_is_written_every_30_seconds():
    events = [(seconds, CaseProgress("case", seconds // 10, 9, seconds)) for seconds in range(0, 80, 5)]
    assert render_events(events) == [
        "case: still working after 30 s (3 of 9 tasks)",
        "case: still working after 60 s (6 of 9 tasks)",
    ]


def test_download_progress_is_throttled_and_its_end_is_written():
    events = [(seconds, DownloadProgress("data", seconds * 2**20, 12 * 2**20)) for seconds in range(1, 12)]
    events.append((12, DownloadProgress("data", 12 * 2**20, None, finished=True)))
    assert render_events(events) == [
        "downloading data: 1.0 MB of 12.0 MB, 0 s elapsed",
        "downloading data: 11.0 MB of 12.0 MB, about 1 s left",
        "downloaded data: 12.0 MB",
    ]


def test_only_large_conversion_is_announced():
    events = [ConversionStarted("small", 2**20), ConversionStarted("large", 2**30)]
    assert render_events(enumerate(events)) == ["converting large (1,024.0 MB); later runs use the cache"]


def test_conversion_is_written_only_if_it_is_slow():
    events = [(seconds, ConversionProgress("data", 100 * seconds, 4000)) for seconds in range(15)]
    assert render_events(events[:10]) == []
    assert render_events(events) == ["converting data: 1,000 rows, about 30 s left"]


def test_run_progress_estimates_remaining_time_from_task_costs():
    events = [
        (0, RunStarted({"small": {"a": 1}, "large": {"b": 3}})),
        (5, CaseProgress("small", 1, 2, 5)),
        (12, CaseFinished("small", is_measured=True)),
        (12, CaseProgress("large", 0, 2, 0)),
        (13, CaseProgress("large", 1, 2, 1)),
    ]
    assert render_events(events) == ["fitting: 1 of 2 cases, about 36 s left"]


def test_only_notices_are_written_beside_progress_bars():
    events = [(0, Notice("a")), (60, CaseProgress("case", 1, 2, 60)), (90, DownloadProgress("data", 1, 2))]
    assert render_events(events, writes_progress=False) == ["a"]
