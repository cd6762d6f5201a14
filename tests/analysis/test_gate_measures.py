from dataclasses import replace

import numpy as np
import pytest

from harness.analysis.gate import compare_case
from harness.analysis.gate_measures import add_gate_measures, find_max_recall, find_min_fpr
from harness.analysis.gate_policy import GatePolicy
from harness.results.baseline import load_baseline
from harness.results.models import EXISTING_SCORE_FAMILY, Predictions
from harness.results.serialization import decode_cases, encode_cases
from tests.factories import add_row_data, apply_decision, create_case
from tests.results.stored_runs import FORMAT_4_DIRECTORY

CASE = add_row_data(create_case("t-1k", "a", [0.85] * 3, origin="user", latency_p50=[0.01, None, None]))


def measure_case(case=CASE, transform=lambda scores: scores, **decision):
    """Return the case as a baseline stores it, with only the gate's measures following `transform`."""
    case = apply_decision(replace(case, test=Predictions(case.test.rows, transform(case.test.scores))), **decision)
    return decode_cases(encode_cases([add_gate_measures(case)]))[0]


def list_problems(baseline, candidate, **tolerances):
    policy = GatePolicy(gates_quality=True, uses_default_time_limit=True, tolerances=tolerances)
    return compare_case(baseline, candidate, policy).problems


def replace_latency(case, latency, **fields):
    return replace(case, records=(replace(case.records[0], latency_p50=latency, **fields), *case.records[1:]))


@pytest.mark.parametrize("decimal_count", [-1, 0, 1, 9])
@pytest.mark.parametrize("decision", [{}, {"fpr": 1}, {"alerts_per_day": 3, "metric": "net_savings"}])
def test_unchanged_scores_pass_with_zero_tolerances(decimal_count, decision):
    case = measure_case(transform=lambda scores: scores.round(decimal_count), review_cost=3, **decision)
    names = "threshold_fpr_percent", "threshold_recall", "value_recall", "net_savings_percent", "latency_percent"
    assert list_problems(case, case, **dict.fromkeys(names, 0)) == ()


def test_score_profile_bounds_true_rates():
    profile, scores = measure_case().score_profile, CASE.test.scores
    for threshold in np.linspace(-2, 3, 50):
        fpr, recall = np.mean(scores[:, 200:] >= threshold), np.mean(scores[:, :200] >= threshold)
        assert fpr / 1.19 <= find_min_fpr(profile, threshold) <= fpr
        assert 0 <= find_max_recall(profile, threshold) - recall <= 0.02 + 1e-9


@pytest.mark.parametrize(
    ("transform", "expected", "tolerances"),
    [
        (lambda scores: scores + 0.3, "FPR rose from 1.00% to at least 1.86%", {"threshold_fpr_percent": 150}),
        (lambda scores: scores + 100, "FPR rose from 1.00% to at least 100.00%", {"threshold_fpr_percent": 1e4}),
        (lambda scores: 0.8 * scores, "recall fell from 0.20 to at most 0.08", {"threshold_recall": 0.2}),
    ],
)
def test_gate_fails_monotone_shift(transform, expected, tolerances):
    baseline, candidate = measure_case(), measure_case(transform=transform)
    (problem,) = list_problems(baseline, candidate)
    assert problem.startswith("the score's scale shifted: at the baseline's threshold of 2.3")
    assert expected in problem
    assert list_problems(baseline, candidate, **tolerances) == ()


def test_gate_passes_small_shift_and_better_separation():
    labels = CASE.test.rows.labels
    for transform in (lambda scores: scores + 0.05), (lambda scores: scores + 2 * labels - 1):
        assert list_problems(measure_case(), measure_case(transform=transform)) == ()


def test_gate_fails_model_that_misses_large_frauds():
    def rank_small_frauds_first(scores):
        scores = scores.copy()
        scores[:, np.argsort(-CASE.test.rows.amounts[:200])] = np.sort(scores[:, :200])
        return scores

    baseline, candidate = measure_case(review_cost=3), measure_case(transform=rank_small_frauds_first, review_cost=3)
    assert [problem.split(" from ")[0] for problem in list_problems(baseline, candidate)] == [
        "value recall fell",
        "net savings fell",
    ]
    assert list_problems(baseline, candidate, value_recall=0.5, net_savings_percent=100) == ()
    assert list_problems(candidate, baseline) == ()


def test_recorded_net_savings_use_operating_point_on_test_rows():
    scores, amounts = CASE.test.scores[0], CASE.test.rows.amounts
    alerts = scores > np.sort(scores[200:])[-41]
    expected = amounts[:200][alerts[:200]].sum() - 3 * alerts.sum()
    assert measure_case(review_cost=3, fpr=0.02).records[0].metrics["net_savings"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("decision", "expected"),
    [({"review_cost": 1}, "review cost 3 → 1"), ({}, "review cost 3 → None"), ({"review_cost": 3, "fpr": 0.1}, "10%")],
)
def test_changed_money_option_fails_gate(decision, expected):
    problem = list_problems(measure_case(review_cost=3), measure_case(**decision))[-1]
    assert problem.startswith("net savings cannot be compared with the baseline")
    assert expected in problem


def test_baseline_without_new_measures_gates_as_before():
    baseline = replace_latency(CASE, 0.0001, latency_includes_preprocessing=False)
    baseline = replace(baseline, protocol=replace(baseline.protocol, amount_column=None))
    assert list_problems(baseline, measure_case(transform=np.exp, review_cost=3)) == ()


def test_stored_baseline_latency_is_not_compared():
    cases = load_baseline(FORMAT_4_DIRECTORY / "baseline.json").cases.values()
    baseline = next(case for case in cases if case.records[0].latency_p50)
    assert list_problems(baseline, replace_latency(baseline, 9.0, latency_includes_preprocessing=True)) == ()


@pytest.mark.parametrize(
    ("old", "new", "tolerances", "fails"),
    [
        (0.01, 0.016, {}, True),
        (0.01, 0.014, {}, False),
        (0.0001, 0.002, {}, False),
        (0.0001, 0.002, {"latency_seconds": 0.001}, True),
        (0.01, 0.016, {"latency_percent": 70}, False),
        (0.01, 0.016, {"time_percent": 70}, False),
        (0.01, None, {}, False),
    ],
)
def test_latency_has_tolerance_and_floor(old, new, tolerances, fails):
    problems = list_problems(replace_latency(CASE, old), replace_latency(CASE, new), **tolerances)
    assert [problem.split(" from ")[0] for problem in problems] == (["single-row latency rose"] if fails else [])


def test_latency_is_not_part_of_quality_gate():
    assert not compare_case(CASE, replace_latency(CASE, 9.0), GatePolicy(gates_quality=True)).problems


def test_existing_score_has_no_stored_quantiles():
    assert measure_case(replace(CASE, family=EXISTING_SCORE_FAMILY)).score_profile is None


@pytest.mark.parametrize(("old", "new", "expected"), [((), ("card",), "none"), (("card", "ip"), ("card",), "card,ip")])
def test_changed_history_names_restoring_option(old, new, expected):
    baseline, candidate = (replace(CASE, protocol=replace(CASE.protocol, entity_columns=names)) for names in (old, new))
    (problem,) = list_problems(baseline, candidate)
    assert problem.startswith("it cannot be compared")
    assert problem.endswith(f"pass --fraud-entities={expected}")
    assert list_problems(replace(baseline, uses_history=False), replace(candidate, uses_history=False)) == ()


@pytest.mark.parametrize(
    ("old", "fields", "fails"),
    [
        ("a", {}, True),
        ("", {}, False),
        ("a", {"uses_history": False}, False),
        ("a", {"uses_history": False, "family": EXISTING_SCORE_FAMILY}, True),
    ],
)
def test_changed_input_fingerprint_fails_only_methods_that_read_it(old, fields, fails):
    cases = (replace(CASE, data=replace(CASE.data, input_fingerprint=value), **fields) for value in (old, "b"))
    assert bool(list_problems(*cases)) == fails


@pytest.mark.parametrize(
    ("tolerances", "expected"),
    [
        ({}, [0.02, 0.05, 5, 25]),
        ({"recall_at_1pct_fpr": 0.1}, [0.1, 0.1, 5, 25]),
        ({"a": {"recall_at_1pct_fpr": 1}, "threshold_recall": 0.01}, [1, 0.01, np.inf, np.inf]),
    ],
)
def test_default_tolerances_follow_recall_tolerance(tolerances, expected):
    names = "value_recall", "threshold_recall", "net_savings_percent", "threshold_fpr_percent"
    assert [GatePolicy(tolerances=tolerances).get_tolerance("a", name) for name in names] == expected
