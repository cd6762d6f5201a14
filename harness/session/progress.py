"""Renders progress events as lines of text."""

from collections.abc import Callable

from harness.events import CaseProgress, ConversionProgress, ConversionStarted, DownloadProgress, Notice
from harness.session.activities import Activity, ActivityTracker, format_download_size, format_megabytes
from harness.session.run_events import RunEvent

CASE_INTERVAL_SECONDS = 30
TRANSFER_INTERVAL_SECONDS = 10
MIN_RUN_INTERVAL_SECONDS = 10
MAX_RUN_INTERVAL_SECONDS = 60
MIN_ANNOUNCED_CONVERSION_BYTES = 50 * 2**20
_RUN_INTERVAL_FRACTION = 0.1


class ProgressRenderer:
    """A listener that writes each notice once, and the progress of long work at intervals.

    Parameters
    ----------
    write_line : callable
        Receives each line, without a line break.
    tracker : ActivityTracker
        Receives every event.
    writes_progress : bool
        False to write notices only, because something else shows the activities of `tracker`.
    """

    def __init__(
        self, write_line: Callable[[str], None], tracker: ActivityTracker, *, writes_progress: bool = True
    ) -> None:
        self._write_line = write_line
        self._tracker = tracker
        self._writes_progress = writes_progress
        self._written_lines: set[str] = set()
        self._last_line_times: dict[str, float] = {}
        self._start_time = tracker.get_time()
        self._next_run_line_time = self._start_time + MIN_RUN_INTERVAL_SECONDS

    def __call__(self, event: RunEvent) -> None:
        """Write the lines that are due after `event`."""
        self._tracker.record_event(event)
        lines: list[str | None] = []
        if isinstance(event, Notice):
            lines = [event.message]
        elif self._writes_progress:
            lines = [self._format_event(event), self._format_run_progress(event)]
        for line in lines:
            if line and line not in self._written_lines:
                self._written_lines.add(line)
                self._write_line(line)

    def _format_event(self, event: RunEvent) -> str | None:
        match event:
            case ConversionStarted() if event.byte_count >= MIN_ANNOUNCED_CONVERSION_BYTES:
                return f"converting {event.dataset} ({format_megabytes(event.byte_count)}); later runs use the cache"
            case ConversionProgress() if not event.finished:
                # The first event only starts the interval, so a quick conversion writes nothing.
                is_first = event.dataset not in self._last_line_times
                if self._is_due(event.dataset, TRANSFER_INTERVAL_SECONDS) and not is_first:
                    return self._format_activity(self._tracker.list_transfers()[-1])
            case DownloadProgress() if event.finished:
                return f"downloaded {event.label}: {format_download_size(event)}"
            case DownloadProgress() if self._is_due(event.label, TRANSFER_INTERVAL_SECONDS):
                return self._format_activity(self._tracker.list_transfers()[-1])
            case CaseProgress() if event.elapsed_seconds >= CASE_INTERVAL_SECONDS:
                if self._is_due(event.case_id, CASE_INTERVAL_SECONDS):
                    tasks = f" ({event.finished_task_count} of {event.task_count} tasks)" if event.task_count else ""
                    return f"{event.case_id}: still working after {event.elapsed_seconds:.0f} s{tasks}"
        return None

    def _format_run_progress(self, event: RunEvent) -> str | None:
        """Return the progress of all fits, at intervals that grow with the length of the run."""
        now = self._tracker.get_time()
        if not isinstance(event, CaseProgress) or now < self._next_run_line_time:
            return None
        interval_seconds = max(MIN_RUN_INTERVAL_SECONDS, _RUN_INTERVAL_FRACTION * (now - self._start_time))
        self._next_run_line_time = now + min(interval_seconds, MAX_RUN_INTERVAL_SECONDS)
        activity = self._tracker.get_main_activity()
        return self._format_activity(activity) if activity else None

    def _format_activity(self, activity: Activity) -> str:
        parts = activity.detail, activity.describe_time(self._tracker.get_time())
        return f"{activity.label}: {', '.join(filter(None, parts))}"

    def _is_due(self, subject: str, interval_seconds: float) -> bool:
        """Return whether `subject` has had no line within the interval, and if so start a new interval."""
        now = self._tracker.get_time()
        if subject in self._last_line_times and now - self._last_line_times[subject] < interval_seconds:
            return False
        self._last_line_times[subject] = now
        return True
