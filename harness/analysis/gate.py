"""The comparison of a run with its baseline."""

import math
import statistics
from collections.abc import Collection, Mapping, Sequence

from harness.analysis.comparability import (
    diff_inputs,
    diff_libraries,
    diff_money_inputs,
    diff_timing_environment,
    list_split_restoring_options,
)
from harness.analysis.gate_measures import find_max_recall, find_min_fpr
from harness.analysis.gate_policy import (
    GATED_TIME_MEASURES,
    GatePolicy,
    get_times,
)
from harness.metrics.registry import METRICS, MONEY_METRIC_NAMES, get_metric
from harness.results.models import CaseComparison, CaseResult, GateResult

# Two models of the same scale differ in their false alerts by about the square root of their number.
_FALSE_ALERT_NOISE_FACTOR = 2
_ROUNDING_TOLERANCE = 1e-9


def _create_comparison(
    case: CaseResult,
    policy: GatePolicy,
    problems: Sequence[str],
    notes: Sequence[str] = (),
    changes: Mapping[str, tuple[float, float]] | None = None,
) -> CaseComparison:
    if not (policy.gates_quality or policy.gates_time):
        problems, notes = (), (*problems, *notes)
    return CaseComparison(
        case_id=case.id, changes=changes or {}, problems=tuple(problems), notes=tuple(notes), flags=tuple(case.flags)
    )


def _describe_incomparable_inputs(baseline: CaseResult, candidate: CaseResult, differences: list[str]) -> str:
    problem = f"it cannot be compared with the baseline ({', '.join(differences)})"
    remedy = "If that is intended, save a new baseline"
    options = list_split_restoring_options(baseline, candidate)
    if options:
        subject = "features" if all(option.startswith("--fraud-entities") for option in options) else "split"
        return f"{problem}. {remedy}. To restore the baseline's {subject}, pass {' '.join(options)}"
    return f"{problem}. {remedy}"


def _list_quality_losses(baseline: CaseResult, candidate: CaseResult, policy: GatePolicy) -> list[str]:
    losses = []
    for name, metric in METRICS.items():
        if name not in baseline.records[0].metrics:
            continue
        if name not in candidate.records[0].metrics:
            losses.append(f"{metric.label} is in the baseline but was not measured")
            continue
        old, new = baseline.mean(name), candidate.mean(name)
        tolerance = policy.get_tolerance(candidate.method, name)
        if math.isnan(new) or metric.sign * (old - new) > tolerance:
            verb = "fell" if metric.greater_is_better else "rose"
            losses.append(f"{metric.label} {verb} from {old:.4f} to {new:.4f}, past the tolerance of {tolerance:g}")
    return losses


def _list_money_losses(baseline: CaseResult, candidate: CaseResult, policy: GatePolicy) -> list[str]:
    losses = []
    for name in MONEY_METRIC_NAMES:
        if name not in baseline.records[0].metrics:
            continue
        label, differences = get_metric(name).label, diff_money_inputs(baseline, candidate, name)
        if differences or name not in candidate.records[0].metrics:
            cause = ", ".join(differences) or "it was not measured"
            losses.append(f"{label} cannot be compared with the baseline ({cause}). If intended, save a new baseline")
            continue
        old, new = baseline.mean(name), candidate.mean(name)
        if name == "net_savings":
            percent = policy.get_tolerance(candidate.method, "net_savings_percent")
            if old - new > abs(old) * percent / 100:
                losses.append(f"{label} fell from {old:,.2f} to {new:,.2f}, past the tolerance of {percent:g}%")
        elif old - new > (tolerance := policy.get_tolerance(candidate.method, name)):
            losses.append(f"{label} fell from {old:.4f} to {new:.4f}, past the tolerance of {tolerance:g}")
    return losses


def _list_scale_shifts(baseline: CaseResult, candidate: CaseResult, policy: GatePolicy) -> list[str]:
    """Return the harm that the baseline's raw threshold would do if it were kept for the candidate's scores."""
    old, new, shape = baseline.score_profile, candidate.score_profile, baseline.shape
    if old is None or shape is None:
        return []
    if new is None:
        return ["the score's scale is in the baseline but was not measured"]
    prefix = f"the score's scale shifted: at the baseline's threshold of {old.threshold:.4g},"
    shifts = []

    fpr, percent = find_min_fpr(new, old.threshold), policy.get_tolerance(candidate.method, "threshold_fpr_percent")
    legitimate_count = shape.test_row_count - shape.test_fraud_count
    noise = _FALSE_ALERT_NOISE_FACTOR * math.sqrt(max(old.fpr * legitimate_count, 1)) / legitimate_count
    if fpr - old.fpr > max(noise, old.fpr * percent / 100):
        shifts.append(f"{prefix} FPR rose from {old.fpr:.2%} to at least {fpr:.2%}, past the tolerance of {percent:g}%")

    recall, tolerance = find_max_recall(new, old.threshold), policy.get_tolerance(candidate.method, "threshold_recall")
    if old.recall - recall > tolerance + _ROUNDING_TOLERANCE:
        shifts.append(
            f"{prefix} recall fell from {old.recall:.2f} to at most {recall:.2f}, past the tolerance of {tolerance:g}"
        )
    return shifts


def _list_changes(baseline: CaseResult, candidate: CaseResult) -> dict[str, tuple[float, float]]:
    changes = {}
    for measure in GATED_TIME_MEASURES:
        old, new = get_times(baseline, measure), get_times(candidate, measure)
        if old and new:
            changes[measure] = statistics.fmean(old), statistics.fmean(new)
    for name in (*METRICS, *MONEY_METRIC_NAMES):
        is_comparable = name in METRICS or not diff_money_inputs(baseline, candidate, name)
        if is_comparable and all(name in case.records[0].metrics for case in (baseline, candidate)):
            changes[name] = baseline.mean(name), candidate.mean(name)
    return changes


def compare_case(baseline: CaseResult | None, candidate: CaseResult, policy: GatePolicy) -> CaseComparison:
    """Compare one case with its baseline, which is None if the baseline run lacks the case."""
    if baseline is None or not baseline.is_measured:
        if candidate.status == "failed":
            return _create_comparison(candidate, policy, ["it failed"])
        return CaseComparison(case_id=candidate.id, flags=tuple(candidate.flags), is_new=candidate.is_measured)
    if not candidate.is_measured:
        reason = (candidate.reason or "").rstrip(".")
        return _create_comparison(candidate, policy, [f"it is in the baseline but {candidate.status} now ({reason})"])
    input_differences = diff_inputs(baseline, candidate)
    if input_differences:
        problem = _describe_incomparable_inputs(baseline, candidate, input_differences)
        return _create_comparison(candidate, policy, [problem])

    problems, notes = _list_quality_losses(baseline, candidate, policy), []
    if not problems:  # a worse ranking also moves these, which would only lengthen the message
        problems = _list_money_losses(baseline, candidate, policy) + _list_scale_shifts(baseline, candidate, policy)
    timing_differences = diff_timing_environment(baseline, candidate)
    if timing_differences:
        message = f"times are not comparable with the baseline's ({', '.join(timing_differences)})"
        if policy.gates_time:
            problems.append(f"{message}. Gate quality alone with --fraud-gate-quality")
        else:
            notes.append(message)
    else:
        for measure in GATED_TIME_MEASURES:
            problems += policy.list_slowdowns(baseline, candidate, measure)
    library_differences = diff_libraries(baseline, candidate)
    if library_differences:
        notes.append(f"changed since the baseline: {', '.join(library_differences)}")
    return _create_comparison(candidate, policy, problems, notes, _list_changes(baseline, candidate))


def compare_runs(
    baseline_name: str,
    baseline_cases: Mapping[str, CaseResult],
    candidate_cases: Mapping[str, CaseResult],
    policy: GatePolicy,
    *,
    unselected_ids: Collection[str] = (),
) -> GateResult:
    """Compare two runs, each given as cases by id.

    Every measured case of the baseline must be in the candidate, unless its id is in `unselected_ids`.
    """
    comparisons = [compare_case(baseline_cases.get(case.id), case, policy) for case in candidate_cases.values()]
    unselected_count = 0
    for case in baseline_cases.values():
        if not case.is_measured or case.id in candidate_cases:
            continue
        if case.id in unselected_ids:
            unselected_count += 1
        else:
            comparisons.append(_create_comparison(case, policy, ["it is in the baseline but did not run"]))
    return GateResult(
        baseline_name=baseline_name,
        gates_quality=policy.gates_quality,
        gates_time=policy.gates_time,
        cases=tuple(comparisons),
        unselected_count=unselected_count,
    )
