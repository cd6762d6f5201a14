import sys
from types import SimpleNamespace

import numpy as np
import pytest

from harness.execution import measurement


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_peak_is_reset_without_malloc_trim(monkeypatch):
    monkeypatch.setattr(measurement.ctypes, "CDLL", lambda name: object())
    np.ones(200 * 2**20, np.uint8)
    baseline_rss = measurement.reset_peak_rss()
    assert measurement.get_peak_rss() - baseline_rss < 100 * 2**20


@pytest.mark.parametrize(("call_seconds", "expected_call_count"), [(0.125, 9), (0.5, 5), (2, 3), (12, 1)])
def test_latency_call_count_falls_with_call_duration(monkeypatch, call_seconds, expected_call_count):
    calls = []
    monkeypatch.setattr(measurement, "time", SimpleNamespace(perf_counter=lambda: call_seconds * len(calls)))
    assert measurement.measure_latency(calls.append, range(200)) == (call_seconds, call_seconds)
    assert len(calls) == expected_call_count
