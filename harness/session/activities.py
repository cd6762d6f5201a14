"""Turns progress events into the activities that are under way, each with an estimate of its remaining time."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from harness.events import CaseProgress, ConversionProgress, DownloadProgress
from harness.session.run_events import CaseFinished, RunEvent, RunStarted, StepStarted
from harness.session.work_estimate import WorkEstimate

_MIN_EXTRAPOLATED_SECONDS = 2
_MINUTE_SECONDS = 60
_HOUR_SECONDS = 3600
# A row count that is estimated from the start of a file can be too low.
_MAX_CONVERSION_FRACTION = 0.99


@dataclass(frozen=True, kw_only=True)
class Activity:
    """One download, conversion or step, or all the fits.

    Attributes
    ----------
    fraction : float or None
        None if the total is unknown.
    start_fraction : float
        The fraction at `start_time`.
    """

    label: str
    start_time: float
    fraction: float | None = None
    start_fraction: float = 0
    detail: str = ""

    def describe_time(self, now: float) -> str:
        """Return the remaining time at the rate so far, or else the elapsed time."""
        elapsed_seconds = now - self.start_time
        if (
            self.fraction is None
            or not self.start_fraction < self.fraction < 1
            or elapsed_seconds < _MIN_EXTRAPOLATED_SECONDS
        ):
            return f"{format_duration(elapsed_seconds)} elapsed"
        remaining_seconds = elapsed_seconds * (1 - self.fraction) / (self.fraction - self.start_fraction)
        return f"about {format_duration(max(1, remaining_seconds))} left"


def format_duration(seconds: float) -> str:
    """Return a duration in the unit that suits its size."""
    if seconds < 1.5 * _MINUTE_SECONDS:
        return f"{seconds:.0f} s"
    if seconds < 1.5 * _HOUR_SECONDS:
        return f"{seconds / _MINUTE_SECONDS:.0f} min"
    return f"{seconds / _HOUR_SECONDS:.1f} h"


def format_download_size(event: DownloadProgress) -> str:
    """Return the received bytes, with the total if it is known."""
    total = f" of {format_megabytes(event.total_bytes)}" if event.total_bytes else ""
    return f"{format_megabytes(event.received_bytes)}{total}"


def format_megabytes(byte_count: int) -> str:
    """Return a size such as `1,024.0 MB`."""
    return f"{byte_count / 2**20:,.1f} MB"


class ActivityTracker:
    """Holds the state of a run's progress. One thread may read it while another records events.

    Parameters
    ----------
    get_time : callable
        Returns a monotonic time in seconds.
    """

    def __init__(self, get_time: Callable[[], float] = time.monotonic) -> None:
        self.get_time = get_time
        self._lock = threading.Lock()
        self._step: Activity | None = None
        self._transfers: dict[tuple[type, str], Activity] = {}
        self._estimate: WorkEstimate | None = None
        self._fit_start_time = 0.0
        self._case_ids: frozenset[str] = frozenset()
        self._finished_case_ids: set[str] = set()
        self._running_cases: dict[str, CaseProgress] = {}

    def record_event(self, event: RunEvent) -> None:
        """Apply `event`. This is cheap, because events also arrive while a fit is timed."""
        with self._lock:
            match event:
                case StepStarted():
                    self._step, self._estimate = Activity(label=event.description, start_time=self.get_time()), None
                    self._running_cases.clear()
                    self._transfers.clear()
                case RunStarted():
                    self._step, self._estimate = None, WorkEstimate(event.task_costs)
                    self._case_ids, self._fit_start_time = frozenset(event.task_costs), self.get_time()
                case CaseProgress() if self._estimate and event.case_id in self._case_ids - self._finished_case_ids:
                    self._running_cases[event.case_id] = event
                    self._estimate.update_case(event.case_id, event.finished_task_count / max(event.task_count, 1))
                case CaseFinished() if self._estimate and event.case_id in self._case_ids:
                    self._running_cases.pop(event.case_id, None)
                    self._finished_case_ids.add(event.case_id)
                    self._estimate.finish_case(event.case_id, is_measured=event.is_measured)
                case DownloadProgress():
                    fraction = event.received_bytes / event.total_bytes if event.total_bytes else None
                    self._update_transfer(event, event.label, "downloading", fraction, format_download_size(event))
                case ConversionProgress():
                    self._update_conversion(event)

    def _update_conversion(self, event: ConversionProgress) -> None:
        fraction = None
        if event.total_row_count:
            fraction = min(event.row_count / event.total_row_count, _MAX_CONVERSION_FRACTION)
        verb = "checking" if event.is_read else "converting"
        self._update_transfer(
            event, event.dataset, verb, None if event.is_read else fraction, f"{event.row_count:,} rows"
        )

    def _update_transfer(
        self, event: DownloadProgress | ConversionProgress, name: str, verb: str, fraction: float | None, detail: str
    ) -> None:
        key = type(event), name
        previous = self._transfers.pop(key, None)
        if event.finished:
            return
        # The rate is measured from the first known fraction, which excludes the time to connect or to open the file.
        if previous is None or (previous.fraction is None) != (fraction is None):
            previous = Activity(label="", start_time=self.get_time(), start_fraction=fraction or 0)
        self._transfers[key] = replace(previous, label=f"{verb} {name}", fraction=fraction, detail=detail)

    def list_transfers(self) -> list[Activity]:
        """Return the downloads and conversions that are under way."""
        with self._lock:
            return list(self._transfers.values())

    def get_main_activity(self) -> Activity | None:
        """Return the current step, or the fits of all cases as one activity."""
        with self._lock:
            if self._estimate is None or not self._case_ids:
                return self._step
            finished_count, case_count = len(self._finished_case_ids), len(self._case_ids)
            return Activity(
                label="fitting" if finished_count < case_count else "evaluating findings",
                start_time=self._fit_start_time,
                fraction=self._estimate.compute_fraction(),
                detail=f"{finished_count} of {case_count} cases",
            )

    def list_running_cases(self) -> list[CaseProgress]:
        """Return the last event of each case that has started and not finished."""
        with self._lock:
            return list(self._running_cases.values())
