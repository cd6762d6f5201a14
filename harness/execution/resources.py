"""The limits of one worker."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

DEFAULT_MEMORY_FRACTION = 0.75
_MIN_STARTUP_TIMEOUT = 120.0


@dataclass(frozen=True, kw_only=True)
class ResourceLimits:
    """One worker's share of a machine.

    Attributes
    ----------
    timeout : float
        Seconds for the fits and predictions of one case.
    device : str
        The value of the `device` option.
    worker_count, worker_index : int
        The number of workers on the machine, and this worker's index among them.
    """

    thread_count: int
    memory_bytes: int
    timeout: float
    device: str = "auto"
    checkpoint_paths: Mapping[str, Path] = field(default_factory=dict)
    worker_count: int = 1
    worker_index: int = 0

    @property
    def startup_timeout(self) -> float:
        """Seconds for the work before a fit: imports, splitting and preprocessing."""
        return max(_MIN_STARTUP_TIMEOUT, self.timeout)
