"""Measures the overhead of `--fraud-cluster` on real workers, and simulates a recorded run on many."""

import argparse
import contextlib
import logging
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

from harness.config.loader import load_options
from harness.config.settings import parse_settings
from harness.events import Notice
from harness.results.baseline import load_baseline
from harness.session.benchmark import run_benchmark
from harness.session.run_events import RunEvent, RunStarted, StepStarted
from speed.cluster_simulation import Recording, SimulatedConnection
from speed.measure import print_header, print_row

_BITS_PER_BYTE = 8


class _CasesFinishedError(Exception):
    """Ends a run before its report, which does not depend on the cluster."""


def _time_cases(options: dict[str, Any], directory: Path) -> tuple[float, float, list[str]]:
    """Return the wall and CPU seconds of this process from the first fit to the last case, and the notices."""
    times: list[tuple[float, float]] = []
    notices = []

    def record_event(event: RunEvent) -> None:
        if isinstance(event, Notice):
            notices.append(event.message)
        elif isinstance(event, RunStarted | StepStarted):
            times.append((time.perf_counter(), time.process_time()))
            if isinstance(event, StepStarted):
                raise _CasesFinishedError

    raw_options = load_options({"out": str(directory / "out"), **options}, directory)
    assert raw_options is not None  # options were given
    settings = parse_settings(raw_options)
    with contextlib.suppress(_CasesFinishedError):
        run_benchmark(settings, listener=record_event)
    return times[-1][0] - times[0][0], times[-1][1] - times[0][1], notices


def measure_overhead(worker_count: int, directory: Path) -> None:
    """Print the totals of a stack on synthetic data, with worker processes on the loopback interface."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=directory,
        silence_logs=logging.ERROR,
    ) as cluster:
        options = {"datasets": "ieee-synthetic", "sizes": "1k", "methods": "LogisticMeta_GBM"}
        notices = _time_cases(options | {"cluster": cluster.scheduler_address}, directory)[2]
    print(notices[-1])


def simulate_run(arguments: argparse.Namespace, directory: Path) -> None:
    """Print the time of the recorded run's cases on each number of simulated workers."""
    recording = Recording(load_baseline(arguments.output_directory).cases.values())
    if not recording.cases:
        raise SystemExit(f"{arguments.output_directory} has no measured case of a built-in dataset and method.")
    options = {
        "cluster": "local",
        "data-dir": str(arguments.data.absolute()),
        "datasets": list({case.dataset: None for case in recording.cases}),
        "methods": list({case.method: None for case in recording.cases}),
        "seeds": list(recording.cases[0].protocol.seeds),
    }
    total_seconds = sum(recording.task_seconds.values())
    print(f"Recorded: {len(recording.cases)} cases, {len(recording.task_seconds)} tasks, {total_seconds:.0f} s")
    print_header("Workers", "Lower bound", "Simulated", "Speed-up", "Client CPU", "Sent")
    for worker_count in arguments.workers:
        connection = SimulatedConnection(
            recording=recording,
            worker_count=worker_count,
            round_trip_seconds=arguments.round_trip / 1000,
            process_start_seconds=arguments.process_start,
            bytes_per_second=arguments.uplink * 1e9 / _BITS_PER_BYTE,
        )
        with mock.patch("harness.cluster.executor.Connection", return_value=connection):
            seconds, cpu_seconds, _ = _time_cases(options, directory)
        print_row(
            worker_count,
            f"{recording.compute_lower_bound(worker_count):.1f} s",
            f"{seconds:.1f} s",
            f"{connection.busy_seconds / seconds:.1f}×",
            f"{cpu_seconds:.1f} s",
            f"{connection.sent_bytes / 2**20:,.0f} MB",
        )


def main() -> None:
    """Run one of the two benchmarks."""
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    overhead = commands.add_parser("overhead", help="the scheduling overhead per task, and the bytes sent")
    overhead.add_argument("--workers", type=int, default=1, help="worker processes; leave a core for the client")
    simulate = commands.add_parser("simulate", help="replay a run of the study, with default sizes, in real time")
    simulate.add_argument("output_directory", type=Path, help="the recorded run, such as reports/example")
    simulate.add_argument("--data", type=Path, required=True, help="the data directory of that run")
    simulate.add_argument("--workers", type=int, nargs="+", default=[8, 64])
    simulate.add_argument("--round-trip", type=float, default=20, help="milliseconds added to each call")
    simulate.add_argument("--process-start", type=float, default=2, help="seconds added to a worker's first task")
    simulate.add_argument("--uplink", type=float, default=10, help="the client's bandwidth in Gbit/s")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        if arguments.command == "overhead":
            measure_overhead(arguments.workers, Path(directory))
        else:
            simulate_run(arguments, Path(directory))


if __name__ == "__main__":
    main()
