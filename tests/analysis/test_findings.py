from dataclasses import replace

import pytest

from harness import any_of
from harness.analysis.estimates import BootstrapCache
from harness.analysis.findings import Finding, MissingResultError, create_error_verdict, evaluate_finding
from harness.exceptions import FraudbenchError
from harness.utils.system import MIXED_CLUSTER_SYSTEM
from tests.factories import create_case, create_unmeasured_case

# Its mean recall at 1% FPR is about 0.2, with an interval that includes 0.1 and 0.3.
NOISY_CASE = create_case("claims-full", "a", [0.78, 0.84, 0.88])


class StoredResults:
    def __init__(self, *cases):
        self.cases = {case.id: case for case in cases}

    def get_case(self, dataset, size, method):
        case_id = f"{dataset}-{size}-{method}"
        if case_id not in self.cases:
            raise MissingResultError(f"{case_id} is filtered out.")
        return self.cases[case_id]

    def list_methods(self):
        return [case.method for case in self.cases.values()]


def evaluate_function(function, *cases, kind="user", is_expected=False):
    return evaluate_finding(
        Finding(function=function, targets=(), kind=kind),
        "check[claims-full]",
        dataset="claims",
        size="full",
        results=StoredResults(*cases or [NOISY_CASE]),
        bootstrap_cache=BootstrapCache(),
        is_expected=is_expected,
    )


@pytest.mark.parametrize(
    "function",
    [
        lambda evidence: evidence.recall("a") >= 0.3,
        lambda evidence: evidence.recall("a") < 0.1,
        lambda evidence: evidence.recall("a").between(0.3, 0.9),
        lambda evidence: (evidence.recall("a") - 0.3).within(0.01),
        lambda evidence: [evidence.auc("a") > 0.5, evidence.recall("a") >= 0.3],
        lambda evidence: any_of([evidence.recall("a") >= 0.3, evidence.recall("a") < 0.1]),
    ],
)
def test_user_finding_fails_when_estimate_violates_it(function):
    verdict = evaluate_function(function)
    assert (verdict.verdict, verdict.fails_run) == ("contradicted", True)
    study_verdict = evaluate_function(function, kind="headline")
    assert (study_verdict.verdict, study_verdict.fails_run) == ("inconclusive", False)


@pytest.mark.parametrize(("bound", "expected"), [(0.5, "reproduced"), (0.8, "inconclusive")])
def test_user_finding_does_not_fail_when_estimate_satisfies_it(bound, expected):
    verdict = evaluate_function(lambda evidence: evidence.auc("a") >= bound)
    assert (verdict.verdict, verdict.fails_run) == (expected, False)


def test_expected_violation_does_not_fail():
    verdict = evaluate_function(lambda evidence: evidence.recall("a") >= 0.3, is_expected=True)
    assert (verdict.verdict, verdict.fails_run, verdict.expected) == ("contradicted", False, True)


def test_headline_finding_is_not_enforced_on_times_from_unlike_machines():
    case = create_case("claims-full", "a", [0.8] * 3)
    mixed_case = replace(case, machine=replace(case.machine, system=MIXED_CLUSTER_SYSTEM))
    verdicts = [
        evaluate_function(lambda evidence: evidence.fit_time("a") < 1e-6, each, kind="headline")
        for each in (case, mixed_case)
    ]
    assert [(each.fails_run, each.flags) for each in verdicts] == [(True, ()), (False, ("times from unlike machines",))]


def test_user_finding_fails_with_reused_times():
    case = create_case("claims-full", "a", [0.8], flags=["reused times"])
    verdict = evaluate_function(lambda evidence: evidence.fit_time("a") < 0.5, case)
    assert (verdict.fails_run, verdict.flags) == (True, ("one seed", "reused times"))


@pytest.mark.parametrize(
    ("kind", "bound", "expected"), [("user", 0.9, "contradicted"), ("user", 0.5, "not_run"), ("study", 0.9, "not_run")]
)
def test_few_frauds_can_only_violate_user_finding(kind, bound, expected):
    case = create_case("claims-full", "a", [0.8] * 3, fraud_count=12)
    assert evaluate_function(lambda evidence: evidence.auc("a") >= bound, case, kind=kind).verdict == expected


@pytest.mark.parametrize(("status", "expected"), [("skipped", "No weights."), ("failed", "claims-full-a failed.")])
def test_finding_with_unmeasured_case_is_not_run(status, expected):
    case = create_unmeasured_case("claims-full", "a", status, "No weights.")
    verdict = evaluate_function(lambda evidence: evidence.auc("a") > 0.5, case)
    assert (verdict.verdict, verdict.observed) == ("not_run", expected)


def test_evidence_reads_other_size():
    cases = create_case("claims-full", "a", [0.9] * 3), create_case("claims-1k", "a", [0.7] * 3)
    verdict = evaluate_function(lambda evidence: evidence.auc("a") > evidence.size("1000").auc("a"), *cases)
    assert verdict.verdict == "reproduced"
    assert "a at 1000 0.700" in verdict.observed


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda evidence: None, "must return or yield claims"),
        (lambda evidence: [], "must return or yield claims"),
        (lambda evidence: evidence.auc("a").mean > 0.5, "must return or yield claims"),
        (lambda evidence: evidence.recall("a", 0.02) > 0, "0.01 and 0.05, not 0.02"),
    ],
)
def test_invalid_finding_raises(function, message):
    with pytest.raises(FraudbenchError, match=message):
        evaluate_function(function)


def test_error_verdict_fails_run_and_omits_message():
    def check_recall(evidence):
        """Recall is high."""

    finding = Finding(function=check_recall, targets=(), kind="study")
    verdict = create_error_verdict(finding, "check_recall[claims-full]", KeyError("a cell value"))
    assert (verdict.verdict, verdict.fails_run, verdict.claim) == ("error", True, "Recall is high.")
    assert verdict.observed == "The finding raised KeyError."
