"""The default run on a user's table."""

import numpy as np
import pandas as pd
import pytest

from harness.analysis.findings import Finding
from harness.methods.registry import METHODS, SHORT_LIST
from harness.results.baseline import load_baseline
from harness.session import screening
from harness.session.case_selection import CaseSelection
from tests.session.projects import assert_success

PYPROJECT = """
[tool.fraudbench]
tables.claims = { path = "claims.csv", target = "fraud" }
models.linear = { factory = "models:make_linear_model" }
"""
QUICK_LIST = ("XGB_default", "LGB_default", "XGB_fast")


@pytest.fixture
def default_project(session_project):
    session_project.write_file("pyproject.toml", PYPROJECT)
    return session_project


@pytest.fixture
def interaction_project(default_project, monkeypatch):
    """Fraud is the parity of four flags, which trees of depth 3 cannot represent."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame((rng.random((3000, 4)) < 0.35).astype(int), columns=list("abcd"))
    frame["fraud"] = (frame.sum(axis=1) % 2) * (rng.random(len(frame)) < 0.9)
    frame["noise"] = rng.normal(size=len(frame))
    frame.to_csv(default_project.directory / "claims.csv", index=False)
    for module in ("case_selection", "screening"):
        monkeypatch.setattr(f"harness.session.{module}.SHORT_LIST", QUICK_LIST)
    return default_project


def select_cases(project, **fields):
    return CaseSelection(project.create_request(**fields), {}, lambda dataset: ("500", "full")).cases


def list_measured_methods(result):
    return {case.method for case in result.outcome.run.cases if case.is_measured}


def test_default_selects_short_list_and_own_models_at_largest_size(default_project):
    assert set(select_cases(default_project)) == {f"claims-full-{name}" for name in (*SHORT_LIST, "linear")}


@pytest.mark.parametrize("fields", [{"options": {"methods": "all"}}, {"filters_cases": True}])
def test_all_and_keyword_select_full_matrix(fields, default_project):
    names = ["linear", *(name for name, method in METHODS.items() if method.runs_by_default)]
    expected = {f"claims-{size}-{name}" for size in ("500", "full") for name in names}
    assert set(select_cases(default_project, **fields)) == expected


@pytest.mark.parametrize(
    ("row_count", "fraud_fraction", "expected"),
    [(100_000, 0.05, "20k"), (100_000, 0.004, "38k"), (100_000, 0.001, None), (39_999, 0.05, None)],
)
def test_screening_size_holds_enough_frauds(row_count, fraud_fraction, expected):
    assert screening.select_screening_size(row_count, fraud_fraction) == expected


def test_weak_method_is_dropped_even_in_strict_run_but_own_model_is_not(interaction_project):
    result = assert_success(interaction_project.run(seeds="42", strict=True))
    assert list_measured_methods(result) == {"XGB_default", "LGB_default", "linear"}
    assert "Dropped early" in result.statuses["claims-full-XGB_fast"].message
    assert any(notice.count("XGB_fast") == 1 for notice in interaction_project.notices)


def test_smaller_screening_sample_leaves_scores_unchanged(interaction_project, monkeypatch):
    monkeypatch.setattr(screening, "_MIN_SAMPLE_ROWS", 1000)
    screened_cases = interaction_project.run(seeds="42").outcome.run.cases
    assert any("at size 1k" in notice for notice in interaction_project.notices)
    (expected,) = interaction_project.run(seeds="42", methods="LGB_default", sizes="full").outcome.run.cases
    (actual,) = (case for case in screened_cases if case.method == "LGB_default")
    np.testing.assert_array_equal(actual.test.scores, expected.test.scores)
    np.testing.assert_array_equal(actual.validation.scores, expected.validation.scores)


def test_test_labels_do_not_affect_screening(interaction_project, monkeypatch):
    monkeypatch.setattr(screening, "_MIN_SAMPLE_ROWS", 1)
    monkeypatch.setattr(screening, "_MIN_SAMPLE_FRAUDS", 400)
    path = interaction_project.directory / "claims.csv"
    frame = pd.read_csv(path).assign(step=lambda rows: rows.index // 10)
    summaries = []
    for fraud_count in (40, 400):
        frame.loc[2400:, "fraud"] = (np.arange(600) < fraud_count).astype(int)
        frame.to_csv(path, index=False)
        interaction_project.write_file("pyproject.toml", PYPROJECT.replace('"fraud" }', '"fraud", time = "step" }'))
        interaction_project.run(seeds="42", sizes="full")
        summaries.append({notice for notice in interaction_project.notices if "Continuing with" in notice})
    assert summaries[0] == summaries[1] != set()


def test_baseline_case_is_never_dropped(interaction_project):
    interaction_project.run(seeds="42", methods="XGB_fast", sizes="full")
    baseline = load_baseline(interaction_project.output_directory)
    result = interaction_project.run(seeds="42", sizes="full", baseline=baseline, gate_quality=True, out="second")
    assert "XGB_fast" in list_measured_methods(assert_success(result))


def test_only_own_finding_runs_method_outside_short_list(interaction_project):
    def create_findings(kind):
        return {"x": Finding(function=lambda evidence: evidence.auc("LGB_fast") > 0, targets=(), kind=kind)}

    built_in_result = interaction_project.run(seeds="42", strict=True, findings=create_findings("invariant"))
    assert "LGB_fast" not in list_measured_methods(assert_success(built_in_result))
    own_result = interaction_project.run(seeds="42", findings=create_findings("user"))
    assert list_measured_methods(own_result) == {*QUICK_LIST, "linear", "LGB_fast"}
