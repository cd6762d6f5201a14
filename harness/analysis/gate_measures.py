"""What a gate compares beside the recorded metrics: money at the operating point, and the scale of the scores.

A baseline holds no scores, so a case stores these aggregates when it is measured.
"""

import math
from dataclasses import replace

import numpy as np

from harness.analysis.decision_rules import describe_missing_input
from harness.analysis.estimates import BootstrapCache
from harness.analysis.operating_point import OperatingPoint
from harness.metrics.base import MetricInput
from harness.metrics.registry import MONEY_METRIC_NAMES, get_metric
from harness.results.models import EXISTING_SCORE_FAMILY, CaseResult, ScoreProfile
from harness.utils.typing import Array

_ROUNDING_TOLERANCE = 1e-9


def _compute_quantiles(scores: Array, levels: tuple[float, ...]) -> tuple[float, ...]:
    """Return, for each level, the highest score that at least this fraction of `scores` reaches."""
    counts = np.ceil(np.array(levels) * len(scores) - _ROUNDING_TOLERANCE).astype(int)
    return tuple(np.sort(scores)[-counts].tolist())


def _create_score_profile(seed_inputs: list[MetricInput], operating_point: OperatingPoint) -> ScoreProfile:
    day_count = seed_inputs[0].day_count
    pooled = MetricInput(
        labels=np.concatenate([inputs.labels for inputs in seed_inputs]),
        scores=np.concatenate([inputs.scores for inputs in seed_inputs]),
        day_count=day_count and day_count * len(seed_inputs),
    )
    threshold = replace(operating_point, maximizes_savings=False).choose_threshold(pooled)
    pooled = replace(pooled, threshold=threshold)
    return ScoreProfile(
        threshold=threshold,
        fpr=get_metric("fpr").compute(pooled),
        recall=get_metric("recall").compute(pooled),
        legitimate_quantiles=_compute_quantiles(pooled.scores[~pooled.fraud_mask], ScoreProfile.FPR_LEVELS),
        fraud_quantiles=_compute_quantiles(pooled.scores[pooled.fraud_mask], ScoreProfile.RECALL_LEVELS),
    )


def add_gate_measures(case: CaseResult) -> CaseResult:
    """Return `case` with its score profile and with each seed's money metrics, as far as they can be computed."""
    if case.test is None or describe_missing_input(case):
        return case
    decision = case.protocol.decision
    operating_point = OperatingPoint.from_policy(decision)
    seed_inputs = BootstrapCache(decision).list_inputs(case.test)
    records = []
    for record, inputs in zip(case.records, seed_inputs, strict=True):
        metrics = {name: operating_point.bind_metric(get_metric(name)) for name in MONEY_METRIC_NAMES}
        values = {name: metric.compute(inputs) for name, metric in metrics.items() if metric.is_computable(inputs)}
        defined_values = {name: value for name, value in values.items() if math.isfinite(value)}
        records.append(replace(record, metrics={**record.metrics, **defined_values}))
    # The quantiles of an existing score are cell values, which must stay out of baselines.
    is_model = case.family != EXISTING_SCORE_FAMILY
    profile = _create_score_profile(seed_inputs, operating_point) if is_model else None
    return replace(case, records=tuple(records), score_profile=profile)


def find_min_fpr(profile: ScoreProfile, threshold: float) -> float:
    """Return a lower bound on the FPR at `threshold`. The true value is less than 19% higher."""
    return float(np.max(profile.FPR_LEVELS, where=np.array(profile.legitimate_quantiles) >= threshold, initial=0))


def find_max_recall(profile: ScoreProfile, threshold: float) -> float:
    """Return an upper bound on the recall at `threshold`. The true value is at most 0.02 lower."""
    return float(np.min(profile.RECALL_LEVELS, where=np.array(profile.fraud_quantiles) < threshold, initial=1))
