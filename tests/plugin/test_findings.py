"""A user's findings, as pytest outcomes."""

import pytest

from harness import finding
from tests.plugin.baselines import list_saved_runs

FINDINGS = '''
import pytest
from harness import finding

@finding("claims-full")
def test_true(evidence):
    """The model beats its inverse."""
    return evidence.auc("linear") > evidence.auc("make_inverted_model")

@finding("claims-full")
def test_false(evidence):
    return evidence.auc("make_inverted_model") > evidence.auc("linear")

@finding("claims-full")
def test_open(evidence):
    return evidence.auc("linear") > 0.88

@finding("claims-full")
def test_missing(evidence):
    return evidence.auc("linear") > evidence.auc("TabPFN")
'''
FAULTY_FINDINGS = """
import pytest
from harness import finding

@finding()
@pytest.mark.skip
def test_marked(evidence):
    raise KeyError

@finding()
def test_raises(evidence):
    return int("private-cell")

@finding()
def test_fails(evidence):
    pytest.fail("private-cell")
"""


@pytest.fixture
def findings_project(project):
    project.write_file("test_findings.py", FINDINGS)
    project.replace_text("pyproject.toml", '["linear"]', '["linear", "models:make_inverted_model"]')
    return project


def test_finding_keeps_marks_below_its_decorator():
    @finding()
    @pytest.mark.skip
    def test_marked(evidence): ...

    assert [mark.name for mark in test_marked.pytestmark] == ["skip", "fraud_finding"]


def test_finding_without_brackets_is_refused():
    with pytest.raises(TypeError, match="with the brackets"):
        finding(lambda evidence: None)


def test_verdicts_do_not_depend_on_selection_or_block_baseline(findings_project):
    result = findings_project.run_pytest("--benchmark-save=first")
    result.assert_failure("1 failed, 3 passed, 1 skipped, 1 xfailed", "against linear 0.")
    assert len(list_saved_runs(findings_project)) == 1
    expected = findings_project.read_verdicts()
    assert [verdict["verdict"] for verdict in expected.values()] == [
        "reproduced", "contradicted", "inconclusive", "not_run",
    ]  # fmt: skip
    for options, count in ((["--lf"], 1), (["-k", "false"], 1), (["-n2", "test_findings.py"], 4)):
        findings_project.run_pytest(*options).assert_failure("contradicted")
        verdicts = findings_project.read_verdicts()
        assert len(verdicts) == count
        assert verdicts == {name: expected[name] for name in verdicts}


def test_unknown_expected_finding_is_usage_error(findings_project):
    result = findings_project.run_pytest("--fraud-expect=flase")
    result.assert_failure("there is no finding 'flase'. The nearest is 'false'.")
    assert result.exit_code == pytest.ExitCode.USAGE_ERROR


def test_test_errors_are_reported_without_their_text(project):
    project.write_file("test_findings.py", FAULTY_FINDINGS)
    project.write_file("test_cases.py", "def test_case(fraud_case):\n    raise ValueError('private-cell', __file__)\n")
    project.run_pytest().assert_failure("3 failed, 1 skipped", "private-cell")
    verdicts = {name: verdict["verdict"] for name, verdict in project.read_verdicts().items()}
    assert verdicts == {"raises[claims-full]": "error", "fails[claims-full]": "error"}
    assert project.read_records()[0]["status"] == "failed"
    for path in (*project.output_directory.rglob("*.json"), project.output_directory / "report.md"):
        text = path.read_text(encoding="utf-8")
        assert "private-cell" not in text
        assert str(project.directory) not in text
