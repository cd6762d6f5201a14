from dataclasses import replace
from unittest.mock import Mock

import pytest

from harness.analysis.gate_policy import GatePolicy
from harness.session.remeasurement import remeasure_slow_case


def set_latency(case, seconds):
    first_record = replace(case.records[0], latency_p50=seconds, latency_p99=2 * seconds)
    return replace(case, records=(first_record, *case.records[1:]))


@pytest.mark.parametrize(("latencies", "expected"), [([0.001], 0.001), ([0.05, 0.2], 0.05), ([0.3, 0.2], 0.1)])
def test_slow_latency_is_replaced_by_its_best_measurement(latencies, expected, baseline):
    case = set_latency(baseline.cases["claims-full-linear"], 0.001)
    runner = Mock()
    runner.run_case.side_effect = [set_latency(case, seconds) for seconds in latencies]
    policy = GatePolicy(gates_quality=True, uses_default_time_limit=True)
    result = remeasure_slow_case(runner, Mock(), baseline=case, candidate=set_latency(case, 0.1), policy=policy)
    assert result.records == set_latency(case, expected).records
    assert runner.run_case.call_count == len(latencies)
