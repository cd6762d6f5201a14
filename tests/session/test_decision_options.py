"""Score columns, decision options and the explanation of a recommendation, through whole runs."""

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from harness.events import ConversionProgress
from harness.exceptions import FraudbenchError, TaskError
from harness.results.baseline import load_baseline
from harness.session import explanation
from tests.project import ROOT_DIRECTORY
from tests.session.projects import assert_failure, assert_success

EXAMPLE_PATH = ROOT_DIRECTORY / "examples" / "synthetic-transactions.csv.gz"
EXAMPLE_OPTIONS = {"table": str(EXAMPLE_PATH), "target": "fraud", "sizes": "full", "seeds": "42", "methods": "XGB_fast"}


def test_score_column_runs_whatever_methods_say_and_is_gated(session_project):
    assert_success(session_project.run(score_columns="amount"))
    baseline = load_baseline(session_project.output_directory)
    assert list(baseline.cases) == ["claims-full-linear", "claims-full-amount"]

    result = assert_success(session_project.run(baseline=baseline, gate_quality=True, score_columns="amount"))
    assert result.outcome.run.gate.compared_count == 2
    result = session_project.run(baseline=baseline, gate_quality=True, methods="linear")
    assert_failure(result, "'amount' is no score column any more")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alerts_per_day": "5"}, "claims: --fraud-alerts-per-day needs a time column"),
        ({"amount": "none", "metric": "value_recall"}, "claims: --fraud-metric=value_recall needs an amount"),
        ({"datasets": "ieee-synthetic", "review_cost": "5"}, "ieee-synthetic: --fraud-review-cost needs the value"),
    ],
)
def test_missing_decision_input_stops_run_before_any_fit(options, message, session_project):
    with pytest.raises(FraudbenchError, match=message):
        session_project.run(**options)
    assert session_project.read_fit_log() == []


def test_recommended_method_is_explained(session_project):
    run = assert_success(session_project.run(score_columns="vendor_score", **EXAMPLE_OPTIONS)).outcome.run
    model, vendor = run.cases
    labels = model.test.rows.labels
    assert vendor.without_history is None
    assert roc_auc_score(labels, model.without_history.scores[0]) < model.mean("roc_auc")
    table = pd.read_csv(EXAMPLE_PATH)
    assert vendor.mean("roc_auc") == pytest.approx(
        roc_auc_score(labels, table.vendor_score[vendor.test.rows.row_indices])
    )

    importances = run.importances[model.configuration_id]
    assert importances.method == "XGB_fast"
    assert {column.column for column in importances.columns if column.is_history} == {"customer", "merchant"}
    read_event = next(
        event for event in session_project.events if isinstance(event, ConversionProgress) and event.row_count
    )
    assert read_event.total_row_count == pytest.approx(len(table), rel=0.01)


def test_failed_explanation_keeps_results(session_project, monkeypatch):
    def raise_error(runner, case):
        raise TaskError("The model crashed.")

    monkeypatch.setattr(explanation, "measure_importances", raise_error)
    run = assert_success(session_project.run(entities="none", **EXAMPLE_OPTIONS)).outcome.run
    assert run.importances == {}
    assert f"the report omits the importances of {run.cases[0].id}. The model crashed." in session_project.notices
