"""The differences that make two results of one case incomparable."""

import shlex
from collections.abc import Mapping

from harness.analysis.operating_point import OperatingPoint
from harness.datasets.durations import parse_duration
from harness.results.models import EXISTING_SCORE_FAMILY, CaseResult, Flag
from harness.utils.system import CLUSTER_SYSTEM, MIXED_CLUSTER_SYSTEM

_HASH_PREFIX_LENGTH = 12


def _diff_mappings(baseline: Mapping[str, object], candidate: Mapping[str, object]) -> list[str]:
    return [
        f"{name} {baseline.get(name)} → {candidate.get(name)}"
        for name in {**baseline, **candidate}
        if baseline.get(name) != candidate.get(name)
    ]


def _get_gap(case: CaseResult) -> str | None:
    """Return the gap, or None if it is zero, which older baselines store as text."""
    gap = case.protocol.gap
    return gap if gap and parse_duration(gap).amount else None


def _describe_split(case: CaseResult) -> dict[str, object]:
    protocol = case.protocol
    return {
        "split": protocol.split,
        "gap": _get_gap(case),
        "time column": protocol.time_column,
        "group column": protocol.group_column,
        "test period": protocol.test_period,
        "windows": protocol.window_count,
    }


def _diff_splits(baseline: CaseResult, candidate: CaseResult) -> list[str]:
    baseline_split, candidate_split = _describe_split(baseline), _describe_split(candidate)
    # Older baselines name neither column. The data fingerprint covers the values of both.
    for name in ("time column", "group column"):
        if baseline_split[name] is None:
            del baseline_split[name], candidate_split[name]
    return _diff_mappings(baseline_split, candidate_split)


def _get_history_columns(case: CaseResult) -> list[str]:
    return sorted(case.protocol.entity_columns) if case.uses_history else []


def _describe_inputs(case: CaseResult) -> dict[str, object]:
    return {
        "data": case.data and case.data.fingerprint[:_HASH_PREFIX_LENGTH],
        "seeds": sorted(case.protocol.seeds),
        "test rows": case.shape and case.shape.test_row_count,
        "entities": ",".join(_get_history_columns(case)) or "none",
        **{f"checkpoint {info.name}": info.sha256[:_HASH_PREFIX_LENGTH] for info in case.checkpoints},
    }


def _get_input_fingerprint(case: CaseResult) -> str:
    """Return the hash of the inputs beside the features, or nothing if the method does not read them."""
    reads_inputs = case.uses_history or case.family == EXISTING_SCORE_FAMILY
    return case.data.input_fingerprint[:_HASH_PREFIX_LENGTH] if case.data and reads_inputs else ""


def diff_inputs(baseline: CaseResult, candidate: CaseResult) -> list[str]:
    """Return the differences that make quality incomparable, each as `name old → new`."""
    differences = _diff_mappings(_describe_inputs(baseline), _describe_inputs(candidate))
    old, new = _get_input_fingerprint(baseline), _get_input_fingerprint(candidate)
    if old and new and old != new:
        differences.append(f"text, events or existing scores {old} → {new}")
    return differences + _diff_splits(baseline, candidate)


def list_split_restoring_options(baseline: CaseResult, candidate: CaseResult) -> list[str]:
    """Return the options under which the candidate would have the baseline's split and history features."""
    old, new = baseline.protocol, candidate.protocol
    is_split_changed = old.split != new.split
    options = {}
    if old.split == "random" and is_split_changed:
        options["split"] = "random"
    if old.split == "time":
        if is_split_changed and baseline.data and baseline.data.origin != "user":
            options["split"] = "time"
        elif is_split_changed or old.time_column not in (None, new.time_column):
            options["time"] = old.time_column or "COLUMN"
        if is_split_changed or _get_gap(baseline) != _get_gap(candidate):
            options["gap"] = _get_gap(baseline) or "0"
        if old.test_period not in (None, new.test_period):
            options["test-period"] = str(old.test_period)
        if old.window_count != new.window_count:
            options["windows"] = str(old.window_count)
    if old.group_column not in (None, new.group_column):
        options["group"] = str(old.group_column)
    # A random split detects a group unless one is named. A named one stays, since an older baseline may have used it.
    would_detect_group = options.get("split") == "random" and new.group_column is None
    if old.group_column is None and (would_detect_group or "group" in new.detected):
        options["group"] = "none"
    if _get_history_columns(baseline) != _get_history_columns(candidate):
        options["entities"] = ",".join(_get_history_columns(baseline)) or "none"
    return [f"--fraud-{name}={shlex.quote(value)}" for name, value in options.items()]


def _describe_money_inputs(case: CaseResult, metric_name: str) -> dict[str, object]:
    decision = case.protocol.decision
    inputs: dict[str, object] = {
        "amount column": case.protocol.amount_column,
        "operating point": OperatingPoint.from_policy(decision).describe(),
    }
    if metric_name == "net_savings" or decision.metric == "net_savings":
        inputs |= {"review cost": decision.review_cost, "fraud cost": decision.fraud_cost or 0.0}
    return inputs


def diff_money_inputs(baseline: CaseResult, candidate: CaseResult, metric_name: str) -> list[str]:
    """Return the differences that make `value_recall` or `net_savings` incomparable."""
    return _diff_mappings(*(_describe_money_inputs(case, metric_name) for case in (baseline, candidate)))


def _describe_timing_environment(case: CaseResult) -> dict[str, object]:
    if case.machine is None:
        return {"device": case.device}
    return {
        "system": case.machine.system,
        "processor": case.machine.processor,
        "cores": case.machine.core_count,
        "threads": case.machine.thread_count,
        "workers": case.machine.worker_count,
        "device": case.device,
    }


def diff_timing_environment(baseline: CaseResult, candidate: CaseResult) -> list[str]:
    """Return the differences that make times incomparable."""
    differences = _diff_mappings(_describe_timing_environment(baseline), _describe_timing_environment(candidate))
    if Flag.REUSED in baseline.flags + candidate.flags:
        differences.append(Flag.REUSED.value)
    systems = {case.machine.system for case in (baseline, candidate) if case.machine}
    if systems & {CLUSTER_SYSTEM, MIXED_CLUSTER_SYSTEM}:
        differences.append("measured on a cluster")
    return differences


def _get_library_versions(case: CaseResult) -> dict[str, str]:
    return {**case.records[0].libraries, **(case.machine.libraries if case.machine else {})}


def diff_libraries(baseline: CaseResult, candidate: CaseResult) -> list[str]:
    """Return the version changes of the libraries that both results name."""
    old, new = _get_library_versions(baseline), _get_library_versions(candidate)
    names = sorted(old.keys() & new.keys())
    return _diff_mappings({name: old[name] for name in names}, {name: new[name] for name in names})
