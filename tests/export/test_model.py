import datetime
import io

import numpy as np
import pandas as pd
import pytest

from harness import load_model
from harness.exceptions import FraudbenchError


def assert_same_scores(model, frame, expected_frame):
    np.testing.assert_allclose(model.predict_proba(frame), model.predict_proba(expected_frame), rtol=0, atol=1e-6)


def shift_time(frame, day_count):
    return frame.assign(time=pd.to_datetime(frame["time"]) + pd.Timedelta(days=day_count))


@pytest.mark.parametrize("name", ["XGB_fast", "FraudGBM", "MLP_raw"])
def test_frame_and_record_scores_equal_measured_scores(payment_run, payments, name):
    model, expected = load_model(payment_run.get_model_path(name)), payment_run.read_measured_scores(name)
    rows = payments.loc[expected.index]
    np.testing.assert_allclose(model.predict_proba(rows), np.column_stack([1 - expected, expected]), rtol=0, atol=1e-6)
    np.testing.assert_array_equal(model.predict(rows), expected >= model.threshold)
    scores = [model.score_record(record) for record in rows[:15].to_dict("records")]
    np.testing.assert_allclose(scores, expected[:15], rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame[frame.columns[::-1]].assign(extra=1).drop(columns=["status", "vendor"]),
        lambda frame: frame.rename(columns=str.upper),
        lambda frame: pd.read_csv(io.StringIO(frame.to_csv(index=False)), dtype=str),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype({"channel": "category", "card": "category", "is_gift": int}),
        lambda frame: frame.assign(channel=frame["channel"].str.upper() + " "),
        lambda frame: frame.assign(fee=frame["fee"].str.replace(r"[$,]", "", regex=True).astype(float)),
        lambda frame: frame.assign(time=pd.to_datetime(frame["time"])),
        lambda frame: frame.assign(time=pd.to_datetime(frame["time"]).dt.strftime("%d/%m/%Y %H:%M")),
        lambda frame: frame.assign(time=pd.to_datetime(frame["time"], utc=True).dt.tz_convert("Asia/Tokyo")),
        lambda frame: frame.assign(opened=pd.to_datetime(frame["opened"].astype(str), format="%Y%m%d")),
    ],
)
def test_scores_ignore_representation(model, payments, convert):
    assert_same_scores(model, convert(payments[:30]), payments[:30])
    np.testing.assert_allclose(
        model.predict_proba(convert(payments[:1])), model.predict_proba(payments[:30])[:1], rtol=0, atol=1e-6
    )


def test_record_accepts_python_values(model, payments):
    record = payments.iloc[0].to_dict() | {"age": np.nan}
    converted = record | {
        "time": datetime.datetime.fromisoformat(record["time"]),
        "age": None,
        "is_gift": str(record["is_gift"]),
    }
    assert model.score_record(converted) == model.score_record(record)


def test_unseen_category_differs_from_missing(model, payments):
    first, second, missing = (
        model.score_record(payments.iloc[0].to_dict() | {"channel": value}) for value in ("fax", "76", None)
    )
    assert first == second != missing


def test_empty_frame_has_no_scores(model, payments):
    assert model.predict_proba(payments[:0]).shape == (0, 2)


@pytest.mark.parametrize(
    ("column", "value"),
    [("amount", "high"), ("amount", "2025-01-01"), ("time", 17.5), ("channel", 3), ("is_gift", 2), ("fee", "12 kg")],
)
def test_changed_type_names_column(model, payments, column, value):
    with pytest.raises(FraudbenchError, match=f"Column '{column}' held"):
        model.predict(payments[:5].assign(**{column: value}))
    with pytest.raises(FraudbenchError, match=f"Column '{column}' held"):
        model.score_record(payments.iloc[0].to_dict() | {column: value})


def test_missing_columns_are_named(model, payments):
    with pytest.raises(FraudbenchError, match=r"lack 2 column.*'card', 'age'"):
        model.predict(payments.drop(columns=["card", "age"]))


def test_record_rejects_list(model, payments):
    with pytest.raises(FraudbenchError, match="'amount' needs a single value"):
        model.score_record(payments.iloc[0].to_dict() | {"amount": [1, 2]})


def test_earlier_rows_are_unlabeled_history(model, payments):
    rows = shift_time(payments[:200], 60).sort_values("time")
    earlier_rows, last_row = rows[:-1], rows[-1:]
    score = model.predict_proba(rows)[-1, 1]
    assert score == pytest.approx(
        model.with_history(earlier_rows.assign(status=None)).predict_proba(last_row)[0, 1], abs=1e-6
    )
    assert score != pytest.approx(model.with_history(earlier_rows).predict_proba(last_row)[0, 1], abs=1e-6)
    assert score != pytest.approx(model.predict_proba(last_row)[0, 1], abs=1e-6)


def test_history_overlapping_stored_events_adds_nothing(model, payments):
    new_rows = shift_time(payments[:20], 60)
    overlapping = model.with_history(payments).with_history(payments.assign(status=None))
    np.testing.assert_array_equal(overlapping.predict_proba(new_rows), model.predict_proba(new_rows))


def test_history_rejects_unknown_label(model, payments):
    with pytest.raises(FraudbenchError, match="'status' holds a label that the training table did not: 'pending'"):
        model.with_history(payments[:3].assign(status=["FRAUD", "pending", "OK"]))


def test_stale_history_is_logged_once(model_path, payments, caplog):
    model = load_model(model_path)
    model.predict(payments[:5])
    assert not caplog.messages
    model.predict(shift_time(payments[:5], 200))
    message_count = len(caplog.messages)
    model.predict(shift_time(payments[:5], 200))
    assert len(caplog.messages) == message_count
    assert "The history is stale" in caplog.messages[0]
