import pandas as pd
import pytest

from tests.project import ROOT_DIRECTORY

FIXTURE_DIRECTORY = ROOT_DIRECTORY / "tests" / "fixtures" / "model_format_1"
MODEL_PATH = FIXTURE_DIRECTORY / "model.fraudbench"


@pytest.fixture
def rows():
    return pd.read_csv(FIXTURE_DIRECTORY / "rows.csv")


def test_predict_reproduces_stored_scores(call_main, rows):
    result = call_main("predict", MODEL_PATH, FIXTURE_DIRECTORY / "rows.csv", "--output", "scored.csv").assert_success()
    scored = pd.read_csv("scored.csv")
    assert scored["score"].tolist() == pytest.approx(rows["expected_score"].tolist(), rel=0, abs=1e-6)
    assert scored["alert"].tolist() == rows["expected_alert"].tolist()
    assert f"{len(rows)} rows, of which {rows['expected_alert'].sum()} alert" in result.output


def test_predict_needs_order_of_ambiguous_dates(call_main, rows):
    rows[:1].assign(time="2025-03-02 10:00").to_csv("iso.csv", index=False)
    rows[:1].assign(time="02/03/2025 10:00").to_csv("local.csv", index=False)
    call_main("predict", MODEL_PATH, "iso.csv", "--output", "expected.csv").assert_success()
    arguments = "predict", MODEL_PATH, "local.csv", "--output", "scored.csv"
    call_main(*arguments).assert_failure("Column 'time'", "line 2", "--dates=dmy")
    call_main(*arguments, "--dates=dmy").assert_success()
    assert pd.read_csv("scored.csv").equals(pd.read_csv("expected.csv"))


def test_predict_warns_of_stale_history(call_main, rows):
    rows.assign(time="2026-01-01").to_csv("late.csv", index=False)
    result = call_main("predict", MODEL_PATH, "late.csv", "--output", "scored.csv").assert_success()
    assert "WARNING: The history is stale" in result.output


def test_predict_refuses_output_that_names_history(call_main, rows):
    rows.assign(status="ok").to_csv("past.csv", index=False)
    arguments = MODEL_PATH, FIXTURE_DIRECTORY / "rows.csv", "--history", "past.csv", "--output", "past.csv"
    call_main("predict", *arguments).assert_failure("past.csv is an input")


def test_predict_refuses_swapped_arguments(call_main):
    result = call_main("predict", FIXTURE_DIRECTORY / "rows.csv", MODEL_PATH, "--output", "scored.csv")
    result.assert_failure("rows.csv is not a model")
