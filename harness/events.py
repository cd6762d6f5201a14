"""Progress events. Any process can emit them; only the controller renders them."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Notice:
    """A message for the user, shown once per run."""

    message: str


@dataclass(frozen=True)
class DownloadProgress:
    """Bytes received so far. `total_bytes` is None if the server does not state it."""

    label: str
    received_bytes: int
    total_bytes: int | None
    finished: bool = False


@dataclass(frozen=True)
class ConversionStarted:
    """A dataset's files are being converted into the cache."""

    dataset: str
    byte_count: int


@dataclass(frozen=True)
class ConversionProgress:
    """The rows of a dataset that have been read. After the last, `is_read` is set while its columns are checked."""

    dataset: str
    row_count: int
    total_row_count: int | None = None
    is_read: bool = False
    finished: bool = False


@dataclass(frozen=True)
class CaseProgress:
    """A case is running. Emitted after each of its tasks, and periodically during a long one."""

    case_id: str
    finished_task_count: int
    task_count: int
    elapsed_seconds: float


type Event = Notice | DownloadProgress | ConversionStarted | ConversionProgress | CaseProgress
type Listener = Callable[[Event], None]


def ignore_event(event: Event) -> None:
    """Discard `event`. This is the listener for callers that show no progress."""
