"""Draws a run's activities as progress bars on a terminal."""

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from harness.session.activities import Activity, ActivityTracker

REFRESH_SECONDS = 1
TIMED_REFRESH_SECONDS = 5
_MAX_LISTED_CASES = 8
_BAR_WIDTH_DIVISOR = 5


class ProgressBars:
    """Redraws at a fixed interval, however many events arrive, and leaves nothing on the screen when it stops."""

    def __init__(self, console: Console, tracker: ActivityTracker, *, refresh_seconds: float) -> None:
        self._console = console
        self._tracker = tracker
        self._live = Live(
            console=console,
            get_renderable=self.render_activities,
            refresh_per_second=1 / refresh_seconds,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def start(self) -> None:
        """Start drawing. The cursor stays visible, because a killed process could not restore it."""
        self._live.start(refresh=True)
        self._console.show_cursor()

    def stop(self) -> None:
        """Erase the bars, if they are drawn."""
        self._live.stop()

    def render_activities(self) -> RenderableType:
        """Return one bar per activity, and one line per running case."""
        grid = Table.grid(padding=(0, 2))
        grid.add_column(overflow="ellipsis")
        for _ in ("bar", "detail", "time"):
            grid.add_column(no_wrap=True)
        for activity in filter(None, [self._tracker.get_main_activity(), *self._tracker.list_transfers()]):
            grid.add_row(*self._render_cells(activity))
        case_lines = [
            Text(f"  {case.case_id}: {case.finished_task_count} of {case.task_count} fits", "dim", no_wrap=True)
            for case in self._tracker.list_running_cases()[:_MAX_LISTED_CASES]
        ]
        return Group(grid, *case_lines)

    def _render_cells(self, activity: Activity) -> tuple[RenderableType, ...]:
        bar: RenderableType = ""
        if activity.fraction is not None:
            width = self._console.width // _BAR_WIDTH_DIVISOR
            bar = ProgressBar(total=1, completed=activity.fraction, width=width, complete_style="cyan")
        time_text = activity.describe_time(self._tracker.get_time())
        return Text(activity.label, no_wrap=True), bar, Text(activity.detail), Text(time_text, "dim")
