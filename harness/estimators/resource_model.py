"""Estimates of a foundation model's memory and run time: its architecture gives the growth, a probe the speed."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from harness.utils.typing import Array

ENSEMBLE_SIZE = 8
MIN_CHUNK_ROWS = 64
LIVE_ACTIVATION_COUNT = 8
"""How many tensors of a layer's width are allocated at once."""

_FLOAT_BYTES = 4
_HOST_BYTES_PER_CELL = 2 * ENSEMBLE_SIZE * 8  # two float64 copies for each ensemble member
_USABLE_MEMORY_FRACTION = 0.75
# The libraries concatenate the members' caches, which holds two copies for a moment.
_MAX_CACHE_FRACTION = 1 / 3

_PROBE_SECONDS = 0.5
_PROBE_BASELINE_ROWS = 16
_PROBE_ROW_COUNTS = [2**power for power in range(6, 14)]
MAX_PROBE_FEATURES = 64


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The dimensions of a transformer over cells that is followed by one over rows.

    Attributes
    ----------
    cells_attend_to_rows : bool
        Whether each cell attends to all training rows, as in TabPFN v2, which has no transformer over rows.
    resident_values_per_cell : int
        The values that a forward pass holds for every cell of its input.
    chunk_cell_count : int
        The cells that the library's own chunking processes at once.
    cache_values_per_row, cache_values_per_feature, cache_values_per_cell : int
        The size of one ensemble member's key-value cache, by the training table's dimensions.
    """

    cell_width: int
    cell_layer_count: int
    row_width: int = 0
    row_layer_count: int = 0
    cells_attend_to_rows: bool = False
    resident_values_per_cell: int = 0
    chunk_cell_count: int = 0
    cache_values_per_row: int = 0
    cache_values_per_feature: int = 0
    cache_values_per_cell: int = 0

    def count_operations(self, train_row_count: int, test_row_count: int, feature_count: int) -> float:
        """Return the multiplications that one ensemble member needs for a fit and a prediction."""
        attended_cells = feature_count + (train_row_count if self.cells_attend_to_rows else 0)
        per_cell = self.cell_width * self.cell_layer_count * (8 * self.cell_width + attended_cells)
        per_row = self.row_width * self.row_layer_count * (8 * self.row_width + 2 * train_row_count)
        return float(train_row_count + test_row_count) * (feature_count * per_cell + per_row)

    def estimate_activation_bytes(self, row_count: int, feature_count: int) -> int:
        """Return the memory of a forward pass over `row_count` rows."""
        chunk_cells = min(self.chunk_cell_count, row_count * feature_count)
        chunk_bytes = _FLOAT_BYTES * LIVE_ACTIVATION_COUNT * chunk_cells * self.cell_width
        return chunk_bytes + row_count * self._get_bytes_per_row(feature_count)

    def estimate_cache_bytes(self, train_row_count: int, feature_count: int, *, value_bytes: int) -> int:
        """Return the size of the whole ensemble's key-value cache, at `value_bytes` bytes per value."""
        per_row = self.cache_values_per_row + feature_count * self.cache_values_per_cell
        return ENSEMBLE_SIZE * value_bytes * (train_row_count * per_row + feature_count * self.cache_values_per_feature)

    def estimate_host_bytes(self, train_row_count: int, test_row_count: int, feature_count: int) -> int:
        """Return the memory that a fit and a prediction need on a CPU, without a cache and in the smallest chunks."""
        row_count = train_row_count + min(test_row_count, max(train_row_count, MIN_CHUNK_ROWS))
        input_bytes = row_count * feature_count * _HOST_BYTES_PER_CELL
        return input_bytes + self.estimate_activation_bytes(row_count, feature_count)

    def can_hold_cache(self, train_row_count: int, feature_count: int, *, value_bytes: int, free_bytes: int) -> bool:
        """Return whether the key-value cache, and the forward pass that fills it, fit in `free_bytes`."""
        cache_bytes = self.estimate_cache_bytes(train_row_count, feature_count, value_bytes=value_bytes)
        total_bytes = cache_bytes + self.estimate_activation_bytes(train_row_count, feature_count)
        return cache_bytes <= _MAX_CACHE_FRACTION * free_bytes and total_bytes <= _USABLE_MEMORY_FRACTION * free_bytes

    def compute_chunk_rows(
        self, uncached_row_count: int, feature_count: int, *, free_bytes: int, host_bytes: int
    ) -> int:
        """Return how many rows to predict in one call.

        Parameters
        ----------
        uncached_row_count : int
            The training rows that every call processes again: all of them, or 0 with a cache. A chunk is never
            smaller, so that the repetition at most doubles the work.
        free_bytes, host_bytes : int
            The free memory of the device, and of the host, where the libraries prepare their inputs.
        """
        chunk_bytes = _FLOAT_BYTES * LIVE_ACTIVATION_COUNT * self.chunk_cell_count * self.cell_width
        device_rows = (_USABLE_MEMORY_FRACTION * free_bytes - chunk_bytes) / self._get_bytes_per_row(feature_count)
        host_rows = (1 - _USABLE_MEMORY_FRACTION) * host_bytes / (feature_count * _HOST_BYTES_PER_CELL)
        return max(int(min(device_rows, host_rows)) - uncached_row_count, uncached_row_count, MIN_CHUNK_ROWS)

    def _get_bytes_per_row(self, feature_count: int) -> int:
        return _FLOAT_BYTES * (feature_count * self.resident_values_per_cell + LIVE_ACTIVATION_COUNT * self.row_width)


def measure_seconds_per_operation(
    architecture: Architecture, run_member: Callable[[Array, Array], object], feature_count: int
) -> float:
    """Time `run_member`, which fits one ensemble member and predicts its training rows, on random tables.

    The row count doubles until the rows, and not the fixed costs, determine the time.
    """
    feature_count = min(feature_count, MAX_PROBE_FEATURES)
    generator = np.random.default_rng(0)

    def measure_seconds(row_count: int) -> float:
        features = generator.standard_normal((row_count, feature_count), dtype=np.float32)
        start_time = time.perf_counter()
        run_member(features, np.arange(row_count) % 2)
        return time.perf_counter() - start_time

    def count_operations(row_count: int) -> float:
        return architecture.count_operations(row_count, row_count, feature_count)

    # The smaller of two timings counts, because one stall would change the estimate by orders of magnitude.
    fixed_seconds = min(measure_seconds(_PROBE_BASELINE_ROWS), measure_seconds(_PROBE_BASELINE_ROWS))
    for row_count in _PROBE_ROW_COUNTS:
        seconds = measure_seconds(row_count) - fixed_seconds
        if seconds >= _PROBE_SECONDS:
            seconds = min(seconds, measure_seconds(row_count) - fixed_seconds)
        if seconds >= _PROBE_SECONDS:
            break
    return max(seconds, 0.0) / (count_operations(row_count) - count_operations(_PROBE_BASELINE_ROWS))
