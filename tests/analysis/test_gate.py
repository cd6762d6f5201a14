import math
from dataclasses import replace

import pytest

from harness.analysis.gate import compare_case, compare_runs
from harness.analysis.gate_policy import GatePolicy, get_max_tolerance
from harness.metrics.registry import METRICS
from tests.factories import MACHINE, create_case, create_unmeasured_case
from tests.metrics.reference import EXPECTED_SAVINGS, SQUARED_ERROR

QUALITY_GATE = GatePolicy(gates_quality=True)
FULL_GATE = GatePolicy(gates_quality=True, uses_default_time_limit=True)


def create_result(method="a", **overrides):
    return create_case("t-1k", method, [0.8] * 3, 40, 100, origin="user", **{"roc_auc": 0.8} | overrides)


def create_split_result(**protocol_fields):
    case = create_result()
    return replace(case, protocol=replace(case.protocol, **protocol_fields))


def compare_lists(baseline_cases, candidate_cases, **options):
    runs = ({case.id: case for case in cases} for cases in (baseline_cases, candidate_cases))
    return compare_runs("baseline.json", *runs, QUALITY_GATE, **options)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"roc_auc": 0.796}, ()),
        ({"roc_auc": 0.9}, ()),
        ({"roc_auc": 0.79}, ("ROC AUC fell from 0.8000 to 0.7900, past the tolerance of 0.005",)),
        ({"roc_auc": math.nan}, ("ROC AUC fell from 0.8000 to nan, past the tolerance of 0.005",)),
        ({"fit_time": 1.24}, ()),
        ({"fit_time": 1.3}, ("fit time rose from 1 s to 1.3 s, past the tolerance of 25% and 20 ms",)),
    ],
)
def test_compare_case_applies_default_tolerances(overrides, expected):
    assert compare_case(create_result(), create_result(**overrides), FULL_GATE).problems == expected


def test_time_limit_has_absolute_floor():
    assert not compare_case(create_result(fit_time=0.001), create_result(fit_time=0.02), FULL_GATE).problems


def test_method_tolerance_overrides_general_tolerance():
    policy = GatePolicy(tolerances={"roc_auc": 0.1, "a": {"roc_auc": 0.2}})
    assert [policy.get_tolerance(method, "roc_auc") for method in "ab"] == [0.2, 0.1]
    assert policy.get_tolerance("a", "time_percent") == 25


def test_comparison_without_gate_has_only_notes():
    comparison = compare_case(create_result(), create_result(roc_auc=0.5), GatePolicy())
    assert (comparison.problems, len(comparison.notes)) == ((), 1)


@pytest.mark.parametrize(
    ("metric", "old", "new", "expected"),
    [
        (SQUARED_ERROR, 0.1, 0.2, ("squared error rose from 0.1000 to 0.2000, past the tolerance of 0.01",)),
        (SQUARED_ERROR, 0.2, 0.1, ()),
        (EXPECTED_SAVINGS, -50, -90, ()),
        (EXPECTED_SAVINGS, -5, -200, ("expected savings fell from -5.0000 to -200.0000, past the tolerance of 100",)),
    ],
)
def test_gate_derives_from_registry_entry(monkeypatch, metric, old, new, expected):
    without_metric = create_result()
    monkeypatch.setitem(METRICS, metric.name, metric)
    baseline, candidate = (create_result(**{metric.name: value}) for value in (old, new))
    assert compare_case(baseline, candidate, QUALITY_GATE).problems == expected
    assert not compare_case(without_metric, candidate, QUALITY_GATE).problems
    assert "was not measured" in compare_case(baseline, without_metric, QUALITY_GATE).problems[0]
    assert (get_max_tolerance(metric.name), get_max_tolerance("roc_auc")) == (math.inf, 1)


def test_other_machine_fails_only_time_gate():
    candidate = create_result(machine=replace(MACHINE, core_count=8, libraries={"python": "3.15.0"}), fit_time=9.0)
    assert "(cores 2 → 8)" in compare_case(create_result(), candidate, FULL_GATE).problems[0]
    comparison = compare_case(create_result(), candidate, QUALITY_GATE)
    assert not comparison.problems
    assert comparison.notes[1] == "changed since the baseline: python 3.14.0 → 3.15.0"


@pytest.mark.parametrize("baseline_status", [None, "ok", "skipped", "failed"])
def test_failed_case_fails_gate_whatever_its_baseline(baseline_status):
    baseline_cases = [create_result()]
    if baseline_status == "ok":
        baseline_cases.append(create_result("b"))
    elif baseline_status:
        baseline_cases.append(create_unmeasured_case("t-1k", "b", baseline_status, "No weights."))
    result = compare_lists(baseline_cases, [create_result(), create_unmeasured_case("t-1k", "b", "failed", "Raised.")])
    assert result.failed
    assert "failed" in result.cases[1].problems[0]


def test_new_and_still_skipped_cases_pass_gate():
    skipped = create_unmeasured_case("t-1k", "b", "skipped", "No weights.")
    result = compare_lists([create_result(), skipped], [create_result(), skipped, create_result("c")])
    assert (result.failed, [case.is_new for case in result.cases]) == (False, [False, False, True])


def test_missing_case_fails_gate_unless_unselected():
    baseline_cases = [create_result(), create_result("b")]
    assert compare_lists(baseline_cases, [create_result()]).failed
    result = compare_lists(baseline_cases, [create_result()], unselected_ids={"t-1k-b"})
    assert (result.failed, result.unselected_count) == (False, 1)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({}, {"split": "time", "time_column": "day", "gap": "7d"}, "--fraud-split=random --fraud-group=none"),
        ({}, {"split": "time", "time_column": "day", "group_column": "card"}, "--fraud-split=random"),
        ({"split": "time"}, {"split": "time", "time_column": "day", "gap": "7d"}, "--fraud-gap=0"),
        ({"split": "time", "gap": "3d"}, {}, "--fraud-time=COLUMN --fraud-gap=3d"),
        ({"split": "time", "time_column": "a $b"}, {"split": "time", "time_column": "day"}, "--fraud-time='a $b'"),
        ({"split": "time"}, {"split": "time", "window_count": 3}, "--fraud-windows=1"),
        ({"group_column": "card"}, {}, "--fraud-group=card"),
    ],
)
def test_changed_split_names_restoring_options(old, new, expected):
    (problem,) = compare_case(create_split_result(**old), create_split_result(**new), QUALITY_GATE).problems
    assert problem.endswith(f"save a new baseline. To restore the baseline's split, pass {expected}")


def test_detected_group_names_restoring_option():
    candidate = create_split_result(group_column="card", detected=("group",))
    candidate = replace(candidate, data=replace(candidate.data, fingerprint="g"))
    assert compare_case(create_result(), candidate, QUALITY_GATE).problems[0].endswith("pass --fraud-group=none")


def test_changed_seeds_name_no_split_option():
    (problem,) = compare_case(create_result(), create_split_result(seeds=(1, 2, 3)), QUALITY_GATE).problems
    assert problem.endswith("(seeds [42, 43, 44] → [1, 2, 3]). If that is intended, save a new baseline")


@pytest.mark.parametrize("stored_gap", [None, "0", "0d"])
def test_baseline_without_column_names_is_comparable(stored_gap):
    candidate = create_split_result(split="time", time_column="day", group_column="card")
    comparison = compare_case(create_split_result(split="time", gap=stored_gap), candidate, QUALITY_GATE)
    assert not comparison.problems
    assert comparison.changes["roc_auc"] == pytest.approx((0.8, 0.8))
