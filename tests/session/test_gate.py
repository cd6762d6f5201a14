"""Each way in which a gate could pass wrongly, through whole runs."""

import re
import shutil
import sys
from dataclasses import replace

import pytest

from harness.exceptions import FraudbenchError
from harness.plugin._benchmark_compat import Threshold
from harness.results.baseline import load_baseline
from tests.project import ROOT_DIRECTORY
from tests.session.projects import assert_failure, assert_success, get_text
from tests.tables import create_claims

GATES = [{"gate": True}, {"gate_quality": True}, {"time_limits": [Threshold.parse("mean:9")]}]
LINEAR_ID, SECOND_ID = "claims-full-linear", "claims-full-make_second_model"


def replace_machine(baseline, **fields):
    cases = {name: replace(case, machine=replace(case.machine, **fields)) for name, case in baseline.cases.items()}
    return replace(baseline, cases=cases)


@pytest.mark.usefixtures("with_report")
def test_gate_passes_unchanged_code_on_exactly_the_baseline_cases(session_project, baseline):
    session_project.replace_text(
        "pyproject.toml", '["linear"]', '["linear", "XGB_fast", "models:make_slow_once_model"]'
    )
    result = assert_success(session_project.run(baseline=baseline, gate=True))
    assert "Gate on time and quality passed" in get_text(result)
    assert (
        "not in the baseline, so not run: make_slow_once_model. Save a new one to gate them" in session_project.notices
    )
    assert list(session_project.read_records_by_method()) == ["linear", "make_second_model"]
    report = session_project.read_report()
    assert report.index("Against the baseline") < report.index("Which method to use")
    assert f"| {LINEAR_ID} |" in (session_project.output_directory / "comparison.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("gate", GATES)
def test_gate_fails_quality_loss(gate, session_project, baseline, monkeypatch):
    monkeypatch.setenv("SCORE_NOISE", "1")
    libraries = {**baseline.cases[LINEAR_ID].machine.libraries, "xgboost": "0.1"}
    result = session_project.run(baseline=replace_machine(baseline, libraries=libraries), **gate)
    assert_failure(result, "recall at 1% FPR fell", "FAILED against")
    status = result.statuses[LINEAR_ID]
    assert status.name == "failed"
    assert re.search(
        r"claims-full-linear: ROC AUC fell from 0\.\d+ to 0\.\d+, past the tolerance of 0\.005", status.message
    )
    assert "xgboost 0.1 →" in status.message
    assert result.outcome.run.invalid_baseline_reason == "the gate failed"


def test_comparison_without_gate_shows_loss_and_new_baseline_accepts_it(session_project, baseline, monkeypatch):
    monkeypatch.setenv("SCORE_NOISE", "1")
    result = assert_success(session_project.run(baseline=baseline))
    assert "ROC AUC fell" in get_text(result)
    assert_success(session_project.run(baseline=load_baseline(session_project.output_directory), gate_quality=True))


def test_gate_applies_tolerances_per_metric_and_method(session_project, baseline, monkeypatch):
    monkeypatch.setenv("SCORE_NOISE", "1")
    tolerances = "roc_auc = 1\naverage_precision = 1\nrecall_at_1pct_fpr = 1\nrecall_at_5pct_fpr = 1\n"
    with (session_project.directory / "pyproject.toml").open("a") as file:
        file.write(f"[tool.fraudbench.tolerances]\n{tolerances}make_second_model.roc_auc = 0.01\n")
    result = assert_failure(session_project.run(baseline=baseline, gate_quality=True), f"{SECOND_ID}: ROC AUC fell")
    assert {name: status.name for name, status in result.statuses.items()} == {LINEAR_ID: "passed", SECOND_ID: "failed"}


def test_run_refuses_tolerance_of_unknown_method(session_project, baseline):
    with (session_project.directory / "pyproject.toml").open("a") as file:
        file.write("[tool.fraudbench.tolerances.liner]\nroc_auc = 0.001\n")
    with pytest.raises(FraudbenchError, match="nearest is 'linear'"):
        session_project.run(baseline=baseline, gate_quality=True)


@pytest.mark.parametrize("gate", GATES)
def test_gate_without_baseline_fits_nothing(gate, session_project):
    with pytest.raises(FraudbenchError, match="There is no baseline"):
        session_project.run(**gate)
    assert not session_project.read_fit_log()
    assert not session_project.output_directory.exists()


def test_gate_refuses_baseline_of_failed_run(session_project):
    result = assert_failure(session_project.run(methods="linear,models:make_raising_model"))
    assert result.outcome.run.invalid_baseline_reason == "a case failed"
    with pytest.raises(FraudbenchError, match="cannot be a baseline, because a case failed"):
        session_project.run(baseline=load_baseline(session_project.output_directory), gate=True)


@pytest.mark.parametrize(
    ("file_name", "old", "new", "expected"),
    [
        ("pyproject.toml", 'linear"]\ntables.claims', 'linear"]\ntables.renamed', "'claims' is not known"),
        ("pyproject.toml", r"(?<!_)linear", "renamed", "no method 'linear' any more"),
        ("models.py", "LinearModel.seed, _hang_at_seed.", "make_raising_model(seed)", "failed now"),
    ],
)
def test_gate_fails_renamed_or_failing_baseline_case(file_name, old, new, expected, session_project, baseline):
    text = (session_project.directory / file_name).read_text()
    session_project.write_file(file_name, re.sub(old, new, text))
    assert_failure(session_project.run(baseline=baseline, gate=True), expected)


def test_gate_refuses_run_without_common_case(session_project, baseline):
    with pytest.raises(FraudbenchError, match="no case in common"):
        session_project.run(baseline=baseline, gate=True, sizes="500")


def test_gate_on_part_of_baseline_says_so_and_is_no_baseline(session_project, baseline):
    result = assert_success(session_project.run(baseline=baseline, gate=True, methods="linear"))
    assert (
        f"the command line leaves out 1 of the baseline's 2 cases, so they are not gated: {SECOND_ID}"
        in session_project.notices
    )
    assert "1 not selected" in get_text(result)
    assert result.outcome.run.invalid_baseline_reason == "it holds only some of the gated cases"


def test_gate_reports_new_case_without_failing(session_project, baseline):
    result = session_project.run(
        baseline=baseline, gate=True, sizes="500,full", methods="linear,models:make_second_model"
    )
    assert "2 compared, 2 new" in get_text(assert_success(result))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"seeds": "1,2,3"}, "seeds [42, 43, 44] → [1, 2, 3]"),
        ({"time": "age"}, "split random → time"),
        ({"test_rows": "150"}, "test rows 200 → 150"),
        ({"drop": "score"}, "(data "),
    ],
)
def test_gate_fails_changed_protocol(options, expected, session_project, baseline):
    assert_failure(session_project.run(baseline=baseline, gate_quality=True, **options), "cannot be compared", expected)


def test_gate_fails_changed_data(session_project, baseline):
    create_claims(seed=1).to_csv(session_project.directory / "claims.csv", index=False)
    result = session_project.run(baseline=baseline, gate_quality=True)
    assert_failure(result, "cannot be compared with the baseline (data ")


@pytest.mark.parametrize("difference", [{"thread_count": 2}, {"worker_count": 2}, {"processor": "another"}])
def test_time_gate_fails_other_machine_and_quality_gate_passes(difference, session_project, baseline):
    baseline = replace_machine(baseline, **difference)
    assert_failure(
        session_project.run(baseline=baseline, gate=True), "times are not comparable", "--fraud-gate-quality"
    )
    assert_success(session_project.run(baseline=baseline, gate_quality=True))


def test_gate_passes_transient_slowdown(session_project, baseline):
    result = assert_success(session_project.run(baseline=baseline, gate=True, methods="linear", fit_times=[1.0, 0.11]))
    attempts = [notice for notice in session_project.notices if "measuring again" in notice]
    assert attempts == [f"{LINEAR_ID} looks slower than its baseline; measuring again (1 of 2)"]
    assert result.outcome.run.cases[0].get_values("fit_time") == [0.11] * 3


def test_gate_remeasures_slow_case_twice_and_keeps_best_time(session_project, baseline):
    result = session_project.run(baseline=baseline, gate=True, methods="linear", fit_times=[0.5, 0.3, 0.4])
    assert_failure(result, f"{LINEAR_ID}: fit time rose from 0.1 s to 0.3 s", "25%")
    assert [line.split()[1] for line in session_project.read_fit_log()].count("800") == 9


def test_gate_checks_every_time_limit(session_project, baseline):
    time_limits = [Threshold.parse("mean:0.1"), Threshold.parse("max:99")]
    result = session_project.run(baseline=baseline, methods="linear", time_limits=time_limits, fit_times=[0.4])
    assert_failure(result, "tolerance of 0.1 s")


@pytest.mark.parametrize("source", ["import", "fit", "environment"])
def test_resumed_gate_fails_model_degraded_through_untracked_input(source, session_project, monkeypatch):
    expression = {"import": "IMPORTED", "fit": "read_column()", "environment": "int(os.environ['COLUMN'])"}[source]
    session_project.write_file(
        "models.py",
        "import os, pathlib\n"
        "def read_column(): return int(pathlib.Path('column.txt').read_text())\n"
        "IMPORTED = read_column()\n"
        "class Model:\n"
        f"    def fit(self, features, labels): self.column = {expression}\n"
        "    def decision_function(self, features): return features[:, self.column]\n"
        "def make_linear_model(seed): return Model()\n",
    )

    def run_with_column(column, **options):
        session_project.write_file("column.txt", column)
        monkeypatch.setenv("COLUMN", column)
        sys.modules.pop("models", None)
        return session_project.run(**options)

    run_with_column("0")
    baseline = load_baseline(session_project.output_directory)
    resumed = assert_success(run_with_column("0", baseline=baseline, gate_quality=True, resume=True))
    assert [record.reused for record in resumed.outcome.run.cases[0].records] == [False, True, True]
    degraded = assert_failure(run_with_column("3", baseline=baseline, gate_quality=True, resume=True), "ROC AUC fell")
    assert max(degraded.outcome.run.cases[0].get_values("roc_auc")) < 0.6


def test_format_4_baseline_gates_quality_with_its_split_options(session_project):
    shutil.copytree(ROOT_DIRECTORY / "tests" / "fixtures" / "format_4", session_project.directory, dirs_exist_ok=True)
    baseline = load_baseline(session_project.directory / "baseline.json")
    result = session_project.run(baseline=baseline, gate_quality=True, split="random", group="none", out="new")
    gate = assert_success(result).outcome.run.gate
    assert gate.compared_count == len(baseline.cases) > 0
    for comparison in gate.cases:
        baseline_auc, auc = comparison.changes["roc_auc"]
        assert auc == pytest.approx(baseline_auc, abs=1e-9), comparison.case_id
