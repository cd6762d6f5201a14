import errno

import pandas as pd
import pytest

from harness.exceptions import FraudbenchError
from harness.results.output_directory import OutputDirectory
from tests.session.projects import assert_failure, assert_success
from tests.tables import create_claims


@pytest.mark.usefixtures("with_report")
def test_run_without_measurement_fails_and_names_cause_once(session_project):
    result = session_project.run(datasets="click-small", methods="XGB_fast,LGB_fast")
    assert_failure(result, "Nothing was measured", "6 skipped")
    assert [status.name for status in result.statuses.values()] == ["skipped"] * 6
    assert "\n".join(result.outcome.summary_lines).count("No data for click-small") == 1
    assert "--fraud-data-dir" in session_project.read_records()[0]["reason"]


def test_skipped_case_fails_only_strict_run(session_project):
    assert_success(session_project.run(sizes="500,5k"))
    assert_failure(session_project.run(sizes="500,5k", strict=True), "800 rows to train on")


def test_cases_are_stored_in_canonical_order(session_project):
    result = session_project.run(sizes="full,500,300", methods="models:make_second_model,linear", seeds="1")
    expected = [f"claims-{size}-{name}" for size in ("300", "500", "full") for name in ("linear", "make_second_model")]
    assert [case.id for case in result.outcome.run.cases] == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"target": "absent"}, "absent"), ({"time": "age", "gap": "1000"}, "Too few frauds or legitimate rows to split")],
)
def test_unusable_table_stops_run_and_keeps_previous_output(options, expected, session_project):
    session_project.run()
    aucs, fit_log = session_project.read_aucs(), session_project.read_fit_log()
    with pytest.raises(FraudbenchError, match=expected):
        session_project.run(**options)
    assert (session_project.read_aucs(), session_project.read_fit_log()) == (aucs, fit_log)


def test_detected_split_is_announced_before_any_fit(session_project):
    claims = create_claims().assign(created_at=pd.date_range("2024-01-01", periods=1000, freq="6h"))
    claims.to_csv(session_project.directory / "claims.csv", index=False)
    session_project.run(seeds="1")
    kinds = [type(event).__name__ for event in session_project.events]
    note = next(notice for notice in session_project.notices if "'created_at' detected as the event time" in notice)
    assert note.startswith("claims: ")
    assert "--fraud-split=random" in note
    assert kinds.index("Notice") < kinds.index("CaseProgress")


@pytest.mark.usefixtures("with_report")
@pytest.mark.parametrize("statement", ["float(features['region'].iloc[0])", "open(__file__ + '.weights')"])
def test_model_error_text_stays_on_terminal(statement, session_project):
    create_claims().assign(region=lambda frame: "private-" + frame["region"]).to_csv("claims.csv", index=False)
    session_project.write_file(
        "models.py",
        f"class Model:\n    def fit(self, features, labels): {statement}\n    def predict_proba(self, features): ...\n"
        "def make_linear_model(seed): return Model()\nmake_linear_model.view = 'frame'\n",
    )
    secret = "private-" if "region" in statement else str(session_project.directory)
    assert_failure(session_project.run(), secret)
    paths = [path for path in session_project.output_directory.rglob("*") if path.is_file()]
    assert {"report.md", "claims-full.json"} <= {path.name for path in paths}
    assert [path.name for path in paths if secret.encode() in path.read_bytes()] == []


@pytest.mark.parametrize("method_name", ["write_run", "write_task_file"])
def test_full_disk_fails_run_with_remedy(method_name, session_project, monkeypatch):
    def raise_disk_full(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(OutputDirectory, method_name, raise_disk_full)
    assert_failure(session_project.run(), "No space left on device", "--fraud-resume")
