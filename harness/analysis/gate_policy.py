"""The tolerances of a gate, and its limits on times."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from harness.metrics.registry import METRICS, get_metric
from harness.results.models import TIME_MEASURES, CaseResult

LATENCY_MEASURE = "latency_p50"
GATED_TIME_MEASURES = TIME_MEASURES | {LATENCY_MEASURE: "single-row latency"}

_UNBOUNDED_TOLERANCES = {
    "time_percent": 25.0,
    "time_seconds": 0.02,
    "latency_percent": 50.0,
    "latency_seconds": 0.002,
    "net_savings_percent": 5.0,
    "threshold_fpr_percent": 25.0,
}
_RATE_TOLERANCES = {"threshold_recall": 0.05, "value_recall": get_metric("value_recall").default_tolerance}
DEFAULT_TOLERANCES = (
    _UNBOUNDED_TOLERANCES | _RATE_TOLERANCES | {name: metric.default_tolerance for name, metric in METRICS.items()}
)


def get_max_tolerance(name: str) -> float:
    """Return the largest meaningful value of a tolerance: the width of its metric's range, or infinity."""
    if name in METRICS:
        low, high = METRICS[name].value_range
        return high - low
    return 1.0 if name in _RATE_TOLERANCES else math.inf


def get_times(case: CaseResult, measure: str) -> list[float]:
    """Return the seeds' values of one of `GATED_TIME_MEASURES`. The latency of an encoded row is omitted."""
    if measure != LATENCY_MEASURE:
        return case.get_values(measure)
    records = [record for record in case.records if record.latency_includes_preprocessing]
    return [record.latency_p50 for record in records if record.latency_p50 is not None]


class TimeLimit(Protocol):
    """A rule for how far a time may rise."""

    def describe_violation(self, baseline_times: list[float], candidate_times: list[float]) -> str | None:
        """Return both values and the tolerance if the seeds' times exceed the limit, and otherwise None."""


@dataclass(frozen=True, kw_only=True)
class _MeanTimeLimit:
    """The mean may rise by `percent` or by `seconds`, whichever is more."""

    percent: float
    seconds: float

    def describe_violation(self, baseline_times: list[float], candidate_times: list[float]) -> str | None:
        old, new = statistics.fmean(baseline_times), statistics.fmean(candidate_times)
        if new - old <= max(self.seconds, old * self.percent / 100):
            return None
        tolerance = f"{self.percent:g}% and {1000 * self.seconds:g} ms"
        return f"from {old:.4g} s to {new:.4g} s, past the tolerance of {tolerance}"


@dataclass(frozen=True, kw_only=True)
class GatePolicy:
    """What fails a comparison.

    Attributes
    ----------
    gates_quality : bool
        Whether there is a gate. Every time gate also gates quality. Without it, problems become notes.
    uses_default_time_limit : bool
        Whether the `time_percent` and `time_seconds` tolerances apply.
    time_limits : sequence of TimeLimit
        Further limits, each of which must hold.
    tolerances : mapping
        Overrides of `DEFAULT_TOLERANCES`. A method's name maps to that method's own overrides.
    """

    gates_quality: bool = False
    uses_default_time_limit: bool = False
    time_limits: Sequence[TimeLimit] = ()
    tolerances: Mapping[str, Any] = field(default_factory=dict)

    @property
    def gates_time(self) -> bool:
        """Whether any time limit applies."""
        return self.uses_default_time_limit or bool(self.time_limits)

    def get_tolerance(self, method: str, name: str) -> float:
        """Return the tolerance called `name` for `method`."""
        overrides = {**self.tolerances, **self.tolerances.get(method, {})}
        return overrides[name] if name in overrides else self._get_default_tolerance(method, name)

    def _get_default_tolerance(self, method: str, name: str) -> float:
        """Return the default, widened so that it does not reject what the tolerance of a related measure allows."""
        if name in METRICS:
            return METRICS[name].default_tolerance
        default = DEFAULT_TOLERANCES[name]
        if name == "latency_percent":
            return max(default, self.get_tolerance(method, "time_percent"))
        recall_tolerance = self.get_tolerance(method, "recall_at_1pct_fpr")
        if name in _RATE_TOLERANCES:
            return max(default, recall_tolerance)
        # A recall tolerance of 1 accepts any result at the operating point.
        if name in ("net_savings_percent", "threshold_fpr_percent") and recall_tolerance >= 1:
            return math.inf
        return default

    def list_slowdowns(self, baseline: CaseResult, candidate: CaseResult, measure: str) -> list[str]:
        """Return one message per limit that `measure`, one of `GATED_TIME_MEASURES`, exceeds."""
        times = get_times(baseline, measure), get_times(candidate, measure)
        if not all(times):
            return []
        limits = list(self.time_limits)
        if self.uses_default_time_limit:
            percent = self.get_tolerance(candidate.method, "time_percent")
            seconds = self.get_tolerance(candidate.method, "time_seconds")
            limits.append(_MeanTimeLimit(percent=percent, seconds=seconds))
        violations = [limit.describe_violation(*times) for limit in limits]
        if measure == LATENCY_MEASURE:
            percent = self.get_tolerance(candidate.method, "latency_percent")
            seconds = self.get_tolerance(candidate.method, "latency_seconds")
            # `time_limits` have no floor, which a single row needs, so they cannot fail its latency alone.
            is_gated = self.uses_default_time_limit or any(violations)
            violation = _MeanTimeLimit(percent=percent, seconds=seconds).describe_violation(*times)
            violations = [violation] if is_gated else []
        return [f"{GATED_TIME_MEASURES[measure]} rose {violation}" for violation in violations if violation]
