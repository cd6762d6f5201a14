"""Measures a command's wall time and the peak memory of all its processes together, and prints Markdown tables."""

import contextlib
import os
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from harness.utils.system import describe_machine

ROOT_DIRECTORY = Path(__file__).parents[1]

_SAMPLING_INTERVAL = 0.25
_TESTS_FAILED_EXIT_CODE = 1
_MAXRSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024
# Bytecode is cached, as it is for an installed package.
_ENVIRONMENT = {"FRAUDBENCH_OFFLINE": "1", "PYTHONPATH": str(ROOT_DIRECTORY), "PYTHONDONTWRITEBYTECODE": ""}


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """The wall time and the peak resident memory of a command."""

    seconds: float
    peak_bytes: int

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak_bytes / 2**30:.2f} GB"


def _sample_memory(process: psutil.Process, samples: list[int], finished: threading.Event) -> None:
    while not finished.wait(_SAMPLING_INTERVAL):
        with contextlib.suppress(psutil.Error):
            samples.append(sum(member.memory_info().rss for member in [process, *process.children(recursive=True)]))


def measure_python(
    *arguments: object,
    cwd: Path = ROOT_DIRECTORY,
    allow_test_failure: bool = False,
    environment: dict[str, str] | None = None,
) -> Measurement:
    """Run this interpreter with `arguments`. If it fails, exit with its output.

    `allow_test_failure` accepts the exit code with which pytest reports a failed test.
    """
    samples: list[int] = []
    finished = threading.Event()
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = psutil.Popen(
            [sys.executable, *map(str, arguments)],
            cwd=cwd,
            env=os.environ | _ENVIRONMENT | (environment or {}),
            stdout=log,
            stderr=subprocess.STDOUT,
        )
        threading.Thread(target=_sample_memory, args=(process, samples, finished), daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        finished.set()
        exit_code = os.waitstatus_to_exitcode(status)
        if exit_code != 0 and not (allow_test_failure and exit_code == _TESTS_FAILED_EXIT_CODE):
            log.seek(0)
            sys.exit(log.read())
    # The kernel's figure for the largest single process includes the peaks that fall between samples.
    return Measurement(seconds=seconds, peak_bytes=max([*samples, usage.ru_maxrss * _MAXRSS_UNIT_BYTES]))


def list_directory_options(directory: Path) -> tuple[str, str]:
    """Return the pytest options that put a run's output and cache in `directory`, as out/ and cache/."""
    return f"--fraud-out={directory / 'out'}", f"--fraud-cache-dir={directory / 'cache'}"


def print_row(*cells: object) -> None:
    """Print one row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*columns: str) -> None:
    """Print the hardware, and the header of a Markdown table."""
    machine = describe_machine(thread_count=0, worker_count=0)
    print(f"{machine.processor}, {machine.core_count} cores, {machine.memory_bytes / 2**30:.0f} GB\n")
    print_row(*columns)
    print_row(*("---" for _ in columns))


def print_comparison(workload: str, reference: Measurement, candidate: Measurement) -> None:
    """Print both measurements, the candidate's speed-up and its share of the reference's memory."""
    speedup, memory_ratio = reference.seconds / candidate.seconds, candidate.peak_bytes / reference.peak_bytes
    print_row(workload, reference, candidate, f"{speedup:.2f}×", f"{memory_ratio:.0%}")
