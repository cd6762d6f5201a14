"""Checks of stored results, whose values a gate would trust."""

import math

from harness.metrics.registry import get_metric
from harness.results.models import TIME_MEASURES, CaseResult, Record, ScoreProfile

# Every measured record has these. A metric that was registered later is absent from earlier documents.
_REQUIRED_METRICS = {"roc_auc", "average_precision", "recall_at_1pct_fpr", "recall_at_5pct_fpr"}


def _is_valid_record(record: Record) -> bool:
    times = [*(getattr(record, name) for name in TIME_MEASURES), record.latency_p50 or 0]
    has_valid_metrics = all(get_metric(name).is_valid_value(value) for name, value in record.metrics.items())
    return has_valid_metrics and all(0 <= time < math.inf for time in times)


def _is_valid_profile(profile: ScoreProfile) -> bool:
    return (
        len(profile.legitimate_quantiles) == len(profile.FPR_LEVELS)
        and len(profile.fraud_quantiles) == len(profile.RECALL_LEVELS)
        and all(map(math.isfinite, (profile.threshold, *profile.legitimate_quantiles, *profile.fraud_quantiles)))
        and all(0 <= rate <= 1 for rate in (profile.fpr, profile.recall))
    )


def validate_case(case: CaseResult) -> None:
    """Raise ValueError for a case that no run can have produced."""
    if tuple(record.seed for record in case.records) != case.protocol.seeds:
        raise ValueError(f"{case.id} lacks a seed")
    if case.status in ("skipped", "failed"):
        return
    if not case.is_measured:
        raise ValueError(f"{case.id} has the unknown status {case.status!r}")
    if case.shape is None or case.data is None or not case.data.fingerprint:
        raise ValueError(f"{case.id} lacks its row counts or its data fingerprint")
    expected_metrics = _REQUIRED_METRICS.union(*(record.metrics for record in case.records))
    if any(record.metrics.keys() != expected_metrics for record in case.records):
        raise ValueError(f"{case.id} lacks a metric")
    has_valid_profile = case.score_profile is None or _is_valid_profile(case.score_profile)
    if not (has_valid_profile and all(map(_is_valid_record, case.records))):
        raise ValueError(f"{case.id} has an impossible value")
