"""Measures time and memory within a model subprocess."""

import contextlib
import ctypes
import gc
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

MAX_LATENCY_CALLS = 200
_MIN_LATENCY_CALLS = 5
_LATENCY_BUDGET_SECONDS = 1.0
# Overrides the minimum call count: without its cache, a foundation model processes all training rows in every call.
_MAX_LATENCY_SECONDS = 5.0
_MAX_RETAINED_BYTES = 64 * 2**20


@dataclass(frozen=True)
class TimedValue[T]:
    """A return value, with the wall and CPU seconds of its call."""

    value: T
    wall_time: float
    cpu_time: float


def measure_call[T](function: Callable[[], T]) -> TimedValue[T]:
    """Call `function` and time it."""
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    value = function()
    return TimedValue(value, time.perf_counter() - wall_start, time.process_time() - cpu_start)


def measure_latency[T](predict: Callable[[T], object], rows: Iterable[T]) -> tuple[float, float]:
    """Return the median and the 99th percentile of the seconds that `predict` takes on each of `rows`."""
    times: list[float] = []
    for row in rows:
        start = time.perf_counter()
        predict(row)
        times.append(time.perf_counter() - start)
        budget_seconds = _LATENCY_BUDGET_SECONDS if len(times) >= _MIN_LATENCY_CALLS else _MAX_LATENCY_SECONDS
        if sum(times) > budget_seconds:
            break
    median, percentile_99 = np.percentile(times, [50, 99])
    return float(median), float(percentile_99)


def get_rss() -> int:
    """Return this process's resident memory in bytes."""
    return psutil.Process().memory_info().rss


def get_peak_rss() -> int:
    """Return the kernel's high-water mark on Linux. Elsewhere the parent's samples have to find the peak."""
    path = Path("/proc/self/status")
    match = re.search(r"VmHWM:\s*(\d+)", path.read_text()) if path.exists() else None
    return int(match[1]) * 1024 if match else get_rss()


def reset_peak_rss() -> int:
    """Reset the high-water mark, and return the resident memory from which the next peak is measured."""
    if sys.platform == "linux":
        # Memory that an earlier fit freed would hide this one's. musl has no malloc_trim.
        with contextlib.suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
        with contextlib.suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")
    return get_rss()


class RetainedMemoryCounter:
    """Sums the memory that fits leave in this process.

    An allocator such as CatBoost's keeps freed memory. That hides its own next peak, and adds to every other model's.
    """

    def __init__(self) -> None:
        self._retained_bytes = 0

    def exceeds_limit(self, rss_before_fit: int) -> bool:
        """Add what the last fit left, and return whether the process should be replaced. If so, restart the sum."""
        increase = reset_peak_rss() - rss_before_fit
        if self._retained_bytes + increase > _MAX_RETAINED_BYTES:
            gc.collect()
            increase = reset_peak_rss() - rss_before_fit
        self._retained_bytes += increase
        if self._retained_bytes <= _MAX_RETAINED_BYTES:
            return False
        self._retained_bytes = 0
        return True


@contextlib.contextmanager
def suspend_gc() -> Iterator[None]:
    """Keep the garbage collector from traversing libraries' objects, while they load and later in a timed fit."""
    module_count = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > module_count:
            gc.freeze()
        gc.enable()
