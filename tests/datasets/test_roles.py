from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from harness.datasets.registry import DatasetSpec
from harness.exceptions import FraudbenchError
from harness.metrics.decision import DecisionPolicy
from harness.splitting.plan import describe_protocol
from harness.splitting.protocol import EvaluationProtocol
from tests.tables import create_payments, create_plan, create_table, open_table

PAYMENTS = create_payments()


def get_test_rows(plan):
    return plan.get_evaluation_rows([split.test for split in plan.splits])


def test_detected_roles_are_announced_and_keep_fingerprint(tmp_path):
    plan = create_plan(PAYMENTS, tmp_path, segments=("country",))
    assert (plan.info.entity_columns, plan.info.amount_column) == (("card_id", "merchant"), "amount")
    assert plan.info.detected == ("time", "entities", "amount", "gap")
    assert all(option in " ".join(plan.info.notes) for option in ("--fraud-entities=none", "--fraud-amount=none"))
    plain = create_plan(PAYMENTS, tmp_path, entities=("none",), amount="none")
    assert (plain.info.entity_columns, plain.info.amount_column, plain.history) == ((), None, None)
    assert plain.table.info.fingerprint == plan.table.info.fingerprint
    assert plain.table.info.input_fingerprint != plan.table.info.input_fingerprint


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"drop": ("card_id", "amount")}, (("merchant",), None)),
        ({"split": "random", "group": "none"}, ((), "amount")),
        ({"entities": ("Card ID",), "drop": ("card_id",)}, (("card_id",), "amount")),
    ],
)
def test_roles_follow_options(options, expected, tmp_path):
    info = create_plan(PAYMENTS, tmp_path, **options).info
    assert (info.entity_columns, info.amount_column) == expected


def test_dropped_amount_is_valued_but_not_in_history(tmp_path):
    plan = create_plan(PAYMENTS, tmp_path, amount="amount", drop=("amount",))
    rows = get_test_rows(plan)
    assert_array_equal(rows.amounts, PAYMENTS.amount[rows.row_indices])
    assert not [column for column in plan.history.columns if "amount" in column.name]


def test_entity_that_only_frauds_have_is_not_used(tmp_path):
    frame = PAYMENTS.assign(case_id=PAYMENTS.card_id.where(PAYMENTS.fraud == 1) + "x").drop(columns="card_id")
    assert create_plan(frame, tmp_path).info.entity_columns == ("merchant",)
    with pytest.raises(FraudbenchError, match="give the label away"):
        create_table(frame, tmp_path, entities=("case_id",))


def test_score_column_is_no_feature_and_no_leak(tmp_path):
    table = create_table(PAYMENTS.assign(vendor=PAYMENTS.fraud * 0.9), tmp_path, score_columns=("vendor",))
    assert table.info.excluded_columns["vendor"] == "an existing score"
    assert table.info.column_kinds == {
        "time": "date",
        "merchant": "category",
        "country": "category",
        "amount": "number",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"amount": "country"}, "--fraud-amount needs a column of numbers"),
        ({"score_columns": ("country",)}, "--fraud-score-columns needs a column of numbers"),
        ({"score_columns": ("amount",), "keep": ("amount",)}, "never a feature"),
        ({"segments": ("fraud",)}, "is the target"),
        ({"entities": ("customer",)}, "no column 'customer'"),
        ({"entities": ("card_id",), "split": "random"}, "--fraud-entities cannot be used"),
    ],
)
def test_invalid_role_is_refused(options, message, tmp_path):
    with pytest.raises(FraudbenchError, match=message):
        create_plan(PAYMENTS, tmp_path, **options)


def test_decision_options_share_cache_entry(tmp_path):
    table = create_table(PAYMENTS, tmp_path)
    assert open_table(tmp_path / "table.csv", fpr=0.02, review_cost=5.0).directory == table.directory
    dataset = replace(DatasetSpec(name="table", target="fraud"), fpr=0.02)
    assert describe_protocol(table, dataset, EvaluationProtocol()).decision == DecisionPolicy(fpr=0.02)


def test_evaluation_rows_hold_times_and_segments(tmp_path):
    frame = PAYMENTS.assign(tier=np.where(PAYMENTS.amount > 50, 2, np.nan))
    rows = get_test_rows(create_plan(frame, tmp_path, segments=("country", "tier"), drop=("country",)))
    expected = frame.iloc[rows.row_indices]
    assert_array_equal(rows.times, (expected.time - pd.Timestamp(0)).dt.total_seconds())
    names = {name: np.array(segments.names)[segments.codes] for name, segments in rows.segments.items()}
    assert_array_equal(names["country"], expected.country)
    assert_array_equal(names["tier"], np.where(expected.tier == 2, "2", "(blank)"))


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"test_period": "7d", "window_count": 2}, 14), ({"time": "time", "split": "random", "group": "none"}, 12)],
)
def test_day_count_includes_last_date(options, expected, tmp_path):
    frame = PAYMENTS.assign(time=PAYMENTS.time.dt.normalize())
    assert get_test_rows(create_plan(frame, tmp_path, **options)).day_count == pytest.approx(expected)
