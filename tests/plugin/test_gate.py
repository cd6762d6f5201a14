"""The gate's options, exit codes and saved files. tests/session/test_gate.py has its rules."""

import json
import re

import pytest

from harness.cli import main
from tests.plugin.baselines import list_saved_runs

THRESHOLD_GATE = "--benchmark-compare", "--benchmark-compare-fail=mean:9"
GATES = [("--fraud-gate",), ("--fraud-gate-quality",), THRESHOLD_GATE]


def test_quality_loss_is_test_failure_and_never_saved(gated_project):
    (path,) = list_saved_runs(gated_project)
    path.write_text(re.sub(r'"xgboost": "[^"]+"', '"xgboost": "0.1"', path.read_text()))
    content = path.read_text()
    options = f"--benchmark-compare={path}", f"--benchmark-json={path}", "--benchmark-autosave", "--junitxml=junit.xml"
    result = gated_project.run_pytest("--fraud-gate", *options, SCORE_NOISE=1, PYTHONIOENCODING="cp1252")
    result.assert_failure("recall at 1% FPR fell", "not saved", "Gate on time and quality FAILED")
    assert "Traceback" not in result.output
    junit = (gated_project.directory / "junit.xml").read_text(encoding="utf-8")
    failure = re.search(r'<failure message="([^"]*)', junit)[1]
    assert re.search(r"claims-full-\w+: ROC AUC fell from 0\.\d+ to 0\.\d+, past the tolerance of 0\.005", failure)
    assert "xgboost 0.1 →" in failure
    assert list_saved_runs(gated_project) == [path]
    assert path.read_text() == content


def test_comparison_without_gate_passes_and_is_saved(gated_project, monkeypatch, capsys):
    result = gated_project.run_pytest("--benchmark-compare", "--benchmark-save=accepted", SCORE_NOISE=1)
    assert "ROC AUC fell" in result.assert_success().output
    monkeypatch.chdir(gated_project.directory)
    assert main(["compare", "baseline", "accepted", "--markdown"]) == 1
    output = capsys.readouterr().out
    assert "ROC AUC fell" in output
    assert "**Gate on" in output
    assert main(["compare", "0002", str(gated_project.output_directory), "--gate-quality"]) == 0


def test_gate_fails_despite_xfail_mark(gated_project):
    gated_project.replace_text("test_cases.py", "def test_case", "import pytest\n@pytest.mark.xfail\ndef test_case")
    gated_project.run_pytest(*THRESHOLD_GATE, SCORE_NOISE=1).assert_failure("FAILED against", "2 xfailed")


def test_gate_fails_test_that_skips_or_never_runs_its_case(gated_project):
    body = "if 'linear' in fraud_case.id: __import__('pytest').skip('off')"
    gated_project.replace_text("test_cases.py", "fraud_case.run()", body)
    gated_project.run_pytest("--fraud-gate").assert_failure("skipped now", "must call fraud_case.run()")


def test_partial_gate_matches_other_python_and_is_not_saved(gated_project):
    directory = list_saved_runs(gated_project)[0].parent
    directory.rename(directory.with_name("Linux-CPython-3.99-64bit"))
    result = gated_project.run_pytest("--fraud-gate-quality", "--benchmark-autosave", "-k", "second")
    output = result.assert_success().output
    assert "the command line leaves out 1 of the baseline's 2 cases" in output
    assert "only some" in output
    assert len(list_saved_runs(gated_project)) == 1


def test_run_with_failed_assertion_is_no_baseline(gated_project):
    gated_project.replace_text("test_cases.py", "fraud_case.run()", "assert fraud_case.run().mean('roc_auc') > 0.99")
    gated_project.run_pytest("--benchmark-autosave", "--benchmark-json=b.json").assert_failure("not saved")
    assert len(list_saved_runs(gated_project)) == 1
    result = gated_project.run_pytest("--fraud-gate", "--benchmark-compare=b.json")
    result.assert_failure("cannot be a baseline, because a case failed")


@pytest.mark.parametrize("gate", GATES)
def test_gate_without_baseline_is_usage_error(gate, project):
    result = project.run_pytest("--fraud-sizes=full", *gate)
    result.assert_failure("There is no baseline", "--benchmark-save=baseline")
    assert result.exit_code == pytest.ExitCode.USAGE_ERROR
    assert not project.read_fit_log()


def test_damaged_baseline_is_refused_before_any_fit(gated_project):
    (path,), fit_log = list_saved_runs(gated_project), gated_project.read_fit_log()
    path.write_text(path.read_text()[:500])
    gated_project.run_pytest("--fraud-gate").assert_failure("is damaged", "--benchmark-save=baseline")
    assert gated_project.read_fit_log() == fit_log


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--fraud-gate", "--benchmark-disable"], "--benchmark-disable would leave the gate nothing"),
        ([*THRESHOLD_GATE, "--benchmark-skip"], "--benchmark-skip would leave the gate nothing"),
        (["--fraud-gate", "-o", "addopts=--setup-plan"], "--setup-plan would leave the gate nothing"),
        (["--fraud-gate", "-k", "nothing"], "no case of the baseline"),
        (["--fraud-resume", "--benchmark-autosave"], "never gated or saved"),
        (["--benchmark-compare", "cache"], "was taken for the name of a baseline"),
    ],
)
def test_contradictory_options_are_refused(options, expected, gated_project):
    gated_project.run_pytest(*options).assert_failure(expected)


def test_saved_run_holds_no_host_name_or_branch(gated_project):
    document = json.loads(list_saved_runs(gated_project)[0].read_bytes())
    assert (document["machine_info"]["node"], document["commit_info"]["branch"]) == ("", "")
