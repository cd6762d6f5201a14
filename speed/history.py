"""CPU time and peak memory of the history features on synthetic card payments."""

import argparse
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from harness.history.events import Events
from harness.history.features import iter_features
from harness.history.plan import create_history_plan
from harness.utils.typing import Array

DAY = 86_400
GAP = 7 * DAY
SPAN = 58 * DAY
ROWS_PER_ENTITY = {"customer": 110, "terminal": 55}


def create_events(row_count: int) -> Events:
    """Return time-ordered payments whose number of entities grows with `row_count`."""
    generator = np.random.default_rng(0)
    return Events(
        times=np.sort(generator.integers(SPAN, size=row_count)).astype(np.float64),
        entities={
            name: generator.integers(row_count // size + 1, size=row_count, dtype=np.int32)
            for name, size in ROWS_PER_ENTITY.items()
        },
        labels=(generator.random(row_count) < 0.01).astype(np.int8),
        amounts=generator.lognormal(3.5, 1, row_count).round(2),
    )


def iter_engine_columns(events: Events) -> Iterator[Array]:
    """Yield the history features, including the time to plan them."""
    plan = create_history_plan(events, gap=GAP, has_time_unit=True)
    return (column for _, column in iter_features(plan, events))


def iter_baseline_columns(events: Events) -> Iterator[Array]:
    """Yield windowed counts and sums from plain numpy: one sort per entity column and searches in row order."""
    seconds = events.times.astype(np.int64)
    for codes in events.entities.values():
        keys = codes.astype(np.int64) * 10 * SPAN + seconds
        order = np.argsort(keys)
        sorted_keys = keys[order]
        for values, lag in ((events.amounts, 0), (events.labels, GAP)):
            if values is not None:
                sums = np.append(0, values[order].cumsum())
                stop = np.searchsorted(sorted_keys, keys - lag)
                for days in (1, 7, 30):
                    start = np.searchsorted(sorted_keys, keys - lag - days * DAY)
                    yield (stop - start).astype(np.float32)
                    yield (sums[stop] - sums[start]).astype(np.float32)


def measure_cpu_time(iter_columns: Callable[[], Iterator[Array]], repeat_count: int) -> tuple[float, int]:
    """Return the lowest CPU time in seconds and the number of columns."""
    measurements = []
    for _ in range(repeat_count):
        start_time = time.process_time()
        column_count = sum(1 for _ in iter_columns())
        measurements.append((time.process_time() - start_time, column_count))
    return min(measurements)


def measure_peak_memory(row_count: int) -> int:
    """Return the peak of allocated bytes, including the input arrays."""
    tracemalloc.start()
    for _ in iter_engine_columns(create_events(row_count)):
        pass
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def main() -> None:
    """Print one Markdown table row per row count."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row_counts", type=int, nargs="*", default=[500_000, 5_000_000, 20_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print("| Rows | Features | CPU time | Per feature and row | Plain numpy | Peak memory |")
    print("|---|---|---|---|---|---|")
    for row_count in arguments.row_counts:
        events = create_events(row_count)
        seconds, feature_count = measure_cpu_time(partial(iter_engine_columns, events), arguments.repeats)
        baseline_seconds, baseline_count = measure_cpu_time(partial(iter_baseline_columns, events), 1)
        print(
            f"| {row_count:,} | {feature_count} | {seconds:.2f} s | {seconds / feature_count / row_count * 1e9:.1f} ns "
            f"| {baseline_seconds / baseline_count / row_count * 1e9:.1f} ns "
            f"| {measure_peak_memory(row_count) / 1e9:.2f} GB |"
        )


if __name__ == "__main__":
    main()
