import pytest

from harness.analysis.findings import Finding
from harness.exceptions import ConfigError
from harness.session.finding_targets import check_expected_findings, list_finding_targets
from tests.session.projects import assert_failure, assert_success

METHODS = "linear,models:make_inverted_model"


def create_finding(function, *targets):
    return Finding(function=function, targets=targets or ("claims-full",), kind="user")


FINDINGS = {
    "true": create_finding(lambda evidence: evidence.auc("linear") > evidence.auc("make_inverted_model")),
    "false": create_finding(lambda evidence: evidence.auc("make_inverted_model") > evidence.auc("linear")),
    "open": create_finding(lambda evidence: evidence.auc("linear") > 0.88),
    "missing": create_finding(lambda evidence: evidence.auc("linear") > evidence.auc("TabPFN")),
}


@pytest.mark.parametrize(("strict", "missing_status"), [(False, "skipped"), (True, "failed")])
def test_verdict_determines_status(strict, missing_status, session_project):
    result = assert_failure(session_project.run(methods=METHODS, findings=FINDINGS, strict=strict), "against linear 0.")
    verdicts = session_project.read_verdicts()
    assert {name: (verdict["verdict"], result.statuses[name].name) for name, verdict in verdicts.items()} == {
        "true[claims-full]": ("reproduced", "passed"),
        "false[claims-full]": ("contradicted", "failed"),
        "open[claims-full]": ("inconclusive", "xfailed"),
        "missing[claims-full]": ("not_run", missing_status),
    }
    assert result.outcome.run.invalid_baseline_reason is None


@pytest.mark.parametrize("entry", ["false[claims-full]", "false", "test_false"])
def test_expected_contradiction_passes(entry, session_project):
    result = assert_success(session_project.run(methods=METHODS, findings=FINDINGS, expect=entry))
    assert result.statuses["false[claims-full]"].name == "xfailed"


@pytest.mark.usefixtures("with_report")
def test_report_shows_expected_and_raising_findings_without_error_text(session_project):
    findings = {"false": FINDINGS["false"], "raising": create_finding(lambda evidence: int("private-cell"))}
    assert_failure(session_project.run(methods=METHODS, findings=findings, expect="false"), "private-cell")
    report = session_project.read_report()
    assert "**contradicted** (expected)" in report
    assert "The finding raised ValueError" in report
    assert "private-cell" not in report + str(session_project.read_verdicts())


@pytest.mark.parametrize(
    ("finding", "expected"),
    [
        (create_finding(lambda evidence: evidence.auc("liner") > 0.5), "nearest is 'linear'"),
        (create_finding(lambda evidence: True), "must return or yield claims"),
        (create_finding(FINDINGS["true"].function, "clams-full"), "nearest is 'claims'"),
        (create_finding(FINDINGS["true"].function, "claims-big"), "is not a size"),
    ],
)
def test_invalid_finding_fails_with_error_verdict(finding, expected, session_project):
    assert_failure(session_project.run(findings={"invalid": finding}), expected)
    assert [verdict["verdict"] for verdict in session_project.read_verdicts().values()] == ["error"]


def test_finding_runs_case_that_is_no_test(session_project):
    finding = create_finding(lambda evidence: evidence.auc("linear") > 0.6, "claims-500")
    result = assert_success(session_project.run(findings={"small": finding}))
    assert list(result.statuses) == ["claims-full-linear", "small[claims-500]"]
    assert [case.id for case in result.outcome.run.cases] == ["claims-500-linear", "claims-full-linear"]


def check_expected(project, entry):
    settings = project.create_settings(expect=entry)
    targets = list_finding_targets(FINDINGS["false"], "test_false", settings, [])
    project.write_file("test_other.py", "def test_uncollected(evidence): ...")
    check_expected_findings(settings, targets, [project.directory])


@pytest.mark.parametrize("entry", ["false", "test_false[claims-full]", "uncollected", "uncollected[claims-500]"])
def test_expect_accepts_existing_finding_even_if_not_collected(entry, session_project):
    assert check_expected(session_project, entry) is None


@pytest.mark.parametrize(
    ("entry", "nearest"), [("flase", "false"), ("uncollect", "false"), ("false[claims-ful]", "false[claims-full]")]
)
def test_expect_refuses_unknown_finding(entry, nearest, session_project):
    with pytest.raises(ConfigError) as error:
        check_expected(session_project, entry)
    assert str(error.value) == f"--fraud-expect: there is no finding {entry!r}. The nearest is {nearest!r}."


@pytest.mark.parametrize(("kind", "expected"), [("study", "skipped"), ("user", "failed")])
def test_strict_run_skips_built_in_finding_on_opt_in_method(kind, expected, session_project):
    finding = Finding(function=lambda evidence: evidence.auc("TabPFN_v3_5") > 0.5, targets=("claims-full",), kind=kind)
    status = session_project.run(findings={"opt_in": finding}, strict=True).statuses["opt_in[claims-full]"]
    assert status.name == expected
    assert "TabPFN_v3_5 runs only when it is named" in status.message
