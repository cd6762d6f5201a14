from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.estimators import resource_model
from harness.estimators.resource_model import MIN_CHUNK_ROWS, Architecture

GIGABYTE = 10**9
SECONDS_PER_OPERATION = 1e-11
TABICL = Architecture(
    cell_width=128,
    cell_layer_count=6,
    row_width=512,
    row_layer_count=12,
    resident_values_per_cell=140,
    chunk_cell_count=4096,
    cache_values_per_row=2 * 12 * 512,
    cache_values_per_feature=2 * 3 * 128 * 128,
)


@pytest.mark.parametrize("stalled_call", range(10))
def test_probe_ignores_one_stall(stalled_call, monkeypatch):
    durations = []

    def run_member(features, labels):
        row_count, feature_count = features.shape
        stall = 3 if len(durations) == stalled_call else 0
        operation_count = TABICL.count_operations(row_count, row_count, feature_count)
        durations.append(0.05 + SECONDS_PER_OPERATION * operation_count + stall)

    monkeypatch.setattr(resource_model, "time", SimpleNamespace(perf_counter=lambda: sum(durations)))
    measured = resource_model.measure_seconds_per_operation(TABICL, run_member, 10)
    assert measured / SECONDS_PER_OPERATION == pytest.approx(1)


@pytest.mark.parametrize("gigabytes", [16, 32])
def test_chunk_holds_all_test_rows_of_ieee_cis(gigabytes):
    chunk_rows = TABICL.compute_chunk_rows(20_000, 432, free_bytes=gigabytes * GIGABYTE, host_bytes=32 * GIGABYTE)
    assert chunk_rows >= 20_000
    assert TABICL.estimate_activation_bytes(20_000 + chunk_rows, 432) < gigabytes * GIGABYTE


@pytest.mark.parametrize(("gigabytes", "expected"), [(8, False), (32, True)])
def test_cache_depends_on_free_memory(gigabytes, expected):
    assert TABICL.can_hold_cache(20_000, 432, value_bytes=2, free_bytes=gigabytes * GIGABYTE) is expected


@given(st.integers(0, 50_000), st.integers(1, 2000), st.integers(1, 100 * GIGABYTE))
def test_chunk_above_minimum_fits_in_free_memory(train_row_count, feature_count, free_bytes):
    chunk_rows = TABICL.compute_chunk_rows(train_row_count, feature_count, free_bytes=free_bytes, host_bytes=free_bytes)
    minimum = max(train_row_count, MIN_CHUNK_ROWS)
    assert chunk_rows >= minimum
    if chunk_rows > minimum:
        assert TABICL.estimate_activation_bytes(train_row_count + chunk_rows, feature_count) <= free_bytes
