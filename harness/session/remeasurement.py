"""Confirms a suspected slowdown by measuring it again."""

import statistics
from dataclasses import replace

from harness.analysis.comparability import diff_inputs, diff_timing_environment
from harness.analysis.gate_policy import GATED_TIME_MEASURES, LATENCY_MEASURE, GatePolicy, get_times
from harness.events import Notice
from harness.execution.runner import CaseRunner
from harness.execution.tasks import Case
from harness.results.models import CaseResult

MAX_REMEASUREMENTS = 2


def remeasure_slow_case(
    runner: CaseRunner, case: Case, *, baseline: CaseResult | None, candidate: CaseResult, policy: GatePolicy
) -> CaseResult:
    """Return `candidate` with each time that exceeds its limit replaced by its best measurement.

    The best one counts because noise only ever adds time.
    """
    if baseline is None or not candidate.is_measured:
        return candidate
    if diff_inputs(baseline, candidate) or diff_timing_environment(baseline, candidate):
        return candidate

    def rank_times(result: CaseResult, measure: str) -> tuple[int, float]:
        return len(policy.list_slowdowns(baseline, result, measure)), statistics.fmean(get_times(result, measure))

    for attempt in range(1, MAX_REMEASUREMENTS + 1):
        slow_measures = [name for name in GATED_TIME_MEASURES if policy.list_slowdowns(baseline, candidate, name)]
        if not slow_measures:
            break
        message = f"{case.id} looks slower than its baseline; measuring again ({attempt} of {MAX_REMEASUREMENTS})"
        runner.context.client.emit_event(Notice(message))
        runner.context.executor.shutdown()  # a process's memory layout can make it slow for its whole life
        repeated = runner.run_case(case, attempt=attempt)
        if not repeated.is_measured:
            return repeated
        for measure in slow_measures:
            if rank_times(repeated, measure) < rank_times(candidate, measure):
                candidate = _copy_times(repeated, candidate, measure)
    return candidate


def _copy_times(source: CaseResult, destination: CaseResult, measure: str) -> CaseResult:
    """Return `destination` with `measure` from `source`, and with the CPU time or the tail that belongs to it."""
    names = measure, "latency_p99" if measure == LATENCY_MEASURE else measure.replace("_time", "_cpu_time")
    records = tuple(
        replace(record, **{name: getattr(source_record, name) for name in names})
        for record, source_record in zip(destination.records, source.records, strict=True)
    )
    return replace(destination, records=records)
