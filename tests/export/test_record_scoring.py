"""`score_record` has a scalar path of its own. These tests compare it with the batch path."""

import datetime
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from harness import load_model
from harness.exceptions import FraudbenchError
from harness.export.cells import convert_value
from tests.export.runs import FIRST_CARD

ODD_VALUES = [
    *(None, np.nan, pd.NA, pd.NaT, "", " n/a ", "None", "unseen", " WEB", "TÉLÉPHONE", "m3", "true", [1], b"7"),
    *(True, 0, 7, -2.5, 1e300, np.inf, 10**30, np.int64(20200115), np.float32(1.1), np.True_, Decimal("12.50")),
    *("76", "1,234.5", "$12", "(3.5)", "12 kg", FIRST_CARD + 3, str(FIRST_CARD + 4), float(FIRST_CARD)),
    *("2025-02-10T08:30:00.250+01:00", "2025-03-02", "13/02/2025 10:00", "01/02/2025", "Feb 3, 2025", "2025-02-30"),
    *(datetime.date(2025, 2, 3), pd.Timestamp("2025-02-20 10:00"), pd.Timestamp("2025-02-20", tz="CET")),
    *(np.datetime64("2025-02-11"), datetime.timedelta(days=1), "call 555123456 or www.example.org!"),
]


def get_outcome(score_record, record):
    try:
        return score_record(record)
    except FraudbenchError as error:
        return str(error)


@pytest.mark.parametrize(("name", "step"), [("MLP_raw", 2), ("FraudGBM", 5)])
def test_record_with_odd_value_has_score_or_error_of_batch(payment_run, payments, name, step):
    model, rng = load_model(payment_run.get_model_path(name)), random.Random(0)
    records = payments.to_dict("records")

    def score_as_batch(record):
        cells = {name: convert_value(name, record[name]).repeat(2) for name in model.column_names}
        return model.score_rows(cells)[0]

    cases = [(column, value) for column in model.column_names for value in ODD_VALUES][::step]
    error_count = 0
    for column, value in cases:
        record = rng.choice(records) | {column: value}
        expected = get_outcome(score_as_batch, record)
        error_count += isinstance(expected, str)
        assert get_outcome(model.score_record, record) == pytest.approx(expected, abs=1e-6), (column, value)
    assert 0 < error_count < len(cases)


def test_record_keys_may_differ_in_case_and_order(model, payments):
    record = payments.iloc[0].to_dict()
    renamed = {name.upper(): value for name, value in reversed(record.items())}
    assert model.score_record(renamed) == model.score_record(pd.Series(record)) == model.score_record(record)
    del record["age"]
    with pytest.raises(FraudbenchError, match=r"lack 1 column.*'age'"):
        model.score_record(record)
    with pytest.raises(TypeError, match="record must be a mapping"):
        model.score_record([1, 2])


@pytest.mark.parametrize("name", ["FraudGBM", "XGB_fast"])
def test_concurrent_first_calls_give_serial_scores(payment_run, payments, name):
    model, records = load_model(payment_run.get_model_path(name)), payments[:100].to_dict("records")
    expected = [model.score_record(record) for record in records]
    # A copy has built none of its lookup tables yet.
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(pickle.loads(pickle.dumps(model)).score_record, records)) == expected


def test_record_sees_added_history(model, payments):
    rows = payments[:200].assign(time=pd.to_datetime(payments["time"][:200]) + pd.Timedelta(days=60))
    last_row = rows.nlargest(1, "time")
    (record,) = last_row.to_dict("records")
    score, updated = model.score_record(record), model.with_history(rows)
    assert updated.score_record(record) == pytest.approx(updated.predict_proba(last_row.iloc[[0, 0]])[0, 1], abs=1e-6)
    assert updated.score_record(record) != pytest.approx(score, abs=1e-6)


def test_stale_record_is_logged_once(model_path, payments, caplog):
    model, record = load_model(model_path), payments.iloc[0].to_dict()
    model.score_record(record)
    assert not caplog.messages
    for _ in range(2):
        model.score_record(record | {"time": "2026-01-01"})
    assert sum("The history is stale" in message for message in caplog.messages) == 1
