import numpy as np
import pandas as pd
import pytest

from tests.tables import create_claims, create_plan, create_table


def create_customer_rows(customer_count, rows_per_customer):
    """Return rows whose label is fixed per customer and unrelated to any feature, and each row's customer."""
    rng = np.random.RandomState(0)
    customers = rng.permutation(customer_count * rows_per_customer) % customer_count
    frame = pd.DataFrame(
        {
            "age": rng.randint(18, 80, customer_count)[customers],
            "branch": rng.randint(0, 15, customer_count)[customers],
            "amount": rng.lognormal(3, 1, len(customers)).round(2),
            "fraud": (rng.rand(customer_count) < 0.25)[customers],
        }
    )
    return frame, customers


def assert_disjoint_customers(plan, customers):
    for holdout in (plan.splits[0].test, plan.splits[0].validation):
        assert len(holdout.evaluation_indices) == pytest.approx(len(customers) / 5, rel=0.3)
        assert set(customers[holdout.train_pool_indices]).isdisjoint(customers[holdout.evaluation_indices])


@pytest.mark.parametrize("shape", [(400, 3), (40, 25)])
@pytest.mark.parametrize("options", [{}, {"drop": ("x",)}, {"keep": ("x",)}], ids=["default", "dropped", "kept"])
@pytest.mark.parametrize("prefix", ["", "K"], ids=["number", "text"])
def test_entity_of_any_name_stays_on_one_side(shape, options, prefix, tmp_path):
    frame, customers = create_customer_rows(*shape)
    plan = create_plan(frame.assign(x=[f"{prefix}{customer}" for customer in customers]), tmp_path, **options)
    assert (plan.info.group_column, plan.info.detected) == ("x", ("group", "amount"))
    assert "--fraud-group=none" in plan.info.notes[0]
    assert_disjoint_customers(plan, customers)


def test_entity_is_detected_from_labels_alone(tmp_path):
    frame, customers = create_customer_rows(200, 5)
    assert create_plan(frame[["amount", "fraud"]].assign(x=customers), tmp_path).info.group_column == "x"


def test_entity_is_detected_in_file_sorted_by_label(tmp_path):
    frame, customers = create_customer_rows(80, 25)
    frame = frame.assign(x=customers, fraud=customers >= 60).drop(columns="branch").sort_values("x")
    assert create_plan(frame, tmp_path).info.group_column == "x"


def test_entity_with_raised_fraud_rate_is_detected(tmp_path):
    frame, customers = create_customer_rows(300, 6)
    is_fraud = frame.fraud & (np.random.RandomState(1).rand(len(frame)) < 0.5)
    assert create_plan(frame[["amount"]].assign(x=customers, fraud=is_fraud), tmp_path).info.group_column == "x"


def test_detected_entity_has_fingerprint_of_named_one(tmp_path):
    frame, customers = create_customer_rows(200, 5)
    frame["customer_id"] = customers
    detected, named, ungrouped = (create_table(frame, tmp_path, group=name) for name in (None, "customer_id", "none"))
    assert detected.info.fingerprint == named.info.fingerprint != ungrouped.info.fingerprint
    assert list(ungrouped.roles) == ["amount"]


def test_customer_is_preferred_to_its_cards(tmp_path):
    frame, customers = create_customer_rows(150, 8)
    frame = frame.assign(card_id=2 * customers + np.arange(len(frame)) % 2, client_id=customers)
    assert create_plan(frame, tmp_path).info.group_column == "client_id"


def test_coincidentally_identical_rows_do_not_merge_entities(tmp_path):
    frame, customers = create_customer_rows(200, 5)
    plan = create_plan(frame[["fraud"]].assign(amount=frame.amount // 10, user=customers), tmp_path)
    assert_disjoint_customers(plan, customers)


@pytest.mark.parametrize("guest_count", [120, 210])
def test_placeholder_key_is_not_one_entity(guest_count, tmp_path):
    frame, customers = create_customer_rows(300, 4)
    table = create_table(frame.assign(user=np.where(customers < guest_count, -1, customers)), tmp_path)
    assert table.roles["group"].column_names == ("user",)
    assert np.bincount(table.groups).max() < 20


def test_predictive_features_are_not_entities(tmp_path):
    rng = np.random.RandomState(0)
    level, category = rng.randint(0, 200, 3000), rng.randint(0, 60, 3000)
    risk = np.abs(level - 100) / 12 + rng.randn(60)[category] + rng.logistic(size=3000)
    frame = pd.DataFrame({"level": level, "band": level // 20, "sector": [f"s{code}" for code in category]})
    assert not create_table(frame.assign(x=rng.rand(3000), fraud=risk > 7), tmp_path).roles


def test_joined_lookup_table_is_not_entity(tmp_path):
    rng = np.random.RandomState(0)
    states = rng.randint(50, size=1000)
    frame = create_claims().assign(state=states, tax=rng.rand(50)[states], people=rng.randint(10**7, size=50)[states])
    assert list(create_table(frame, tmp_path).roles) == ["amount"]


def test_duplicate_rows_are_not_entities(tmp_path):
    frame = pd.concat([create_claims(500)] * 2).assign(claim_id=np.arange(1000))
    assert list(create_table(frame, tmp_path).roles) == ["amount"]


def test_time_split_detects_no_group(tmp_path):
    frame, customers = create_customer_rows(400, 3)
    table = create_table(frame.assign(customer_id=customers, step=np.arange(len(frame)) // 10), tmp_path)
    assert list(table.roles) == ["time", "entities", "amount"]
