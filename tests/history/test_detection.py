import numpy as np
import pytest

from harness.history.detection import CandidateColumn, detect_amount, detect_entities

ROW_COUNT = 6_000
GENERATORS = {
    "uniform codes": lambda generator: generator.integers(400, size=ROW_COUNT),
    "skewed codes": lambda generator: generator.permutation(2_000)[generator.geometric(0.004, ROW_COUNT) % 2_000],
    "card numbers": lambda generator: generator.choice(generator.integers(10**15, size=20_000), ROW_COUNT),
    "few codes": lambda generator: generator.integers(40, size=ROW_COUNT),
    "unique": lambda generator: generator.permutation(ROW_COUNT),
    "row counter": lambda generator: np.arange(ROW_COUNT) % 1_000,
    "ages": lambda generator: generator.integers(18, 90, ROW_COUNT),
    "cents": lambda generator: generator.lognormal(5, 0.8, ROW_COUNT).round(),
    "round sums": lambda generator: generator.integers(500, size=ROW_COUNT) * 50,
    "zero inflated": lambda generator: generator.integers(-300, 300, ROW_COUNT).clip(0),
    "prices": lambda generator: generator.lognormal(3, 1, ROW_COUNT).round(2),
    "float32 prices": lambda generator: generator.lognormal(3, 1, ROW_COUNT).round(2).astype(np.float32),
    "measurements": lambda generator: generator.lognormal(3, 1, ROW_COUNT),
    "flags": lambda generator: generator.integers(2, size=ROW_COUNT),
    "constant": lambda generator: np.zeros(ROW_COUNT),
    "blank": lambda generator: np.full(ROW_COUNT, np.nan),
}


def create_column(name, distribution, *, is_numeric=True, seed=0):
    values = GENERATORS[distribution](np.random.default_rng(seed))
    return CandidateColumn(name=name, is_numeric=is_numeric, values=values)


@pytest.mark.parametrize("is_numeric", [True, False])
@pytest.mark.parametrize(
    ("name", "distribution"),
    [
        ("x", "uniform codes"),
        ("顧客", "skewed codes"),
        ("", "card numbers"),
        ("merchantId", "few codes"),
        ("id_cliente", "few codes"),
        ("card1", "few codes"),
    ],
)
def test_detect_entities_accepts_recurring_identifiers(name, distribution, is_numeric):
    assert detect_entities([create_column(name, distribution, is_numeric=is_numeric)]) == [name]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "distribution"),
    [
        *(("x", name) for name in ("ages", "cents", "round sums", "zero inflated", "prices", "row counter")),
        *(("card_id", name) for name in ("unique", "flags", "constant", "blank")),
        *((name, "uniform codes") for name in ("amount", "account_age", "months_as_customer", "merchant_category_id")),
        ("id_02", "few codes"),
    ],
)
def test_detect_entities_rejects_other_numbers(name, distribution):
    assert detect_entities([create_column(name, distribution)]) == []


@pytest.mark.parametrize(("name", "distribution"), [("x", "few codes"), ("x", "unique"), ("city", "uniform codes")])
def test_detect_entities_rejects_other_text(name, distribution):
    assert detect_entities([create_column(name, distribution, is_numeric=False)]) == []


@pytest.mark.parametrize("placeholder", [-1, 0])
def test_detect_entities_accepts_blanks_and_placeholders(placeholder):
    column = create_column("x", "uniform codes", is_numeric=False)
    column.values[:4_000] = placeholder
    assert detect_entities([column]) == ["x"]


def test_detect_entities_prefers_hints_and_limits_count():
    columns = [create_column(name, "uniform codes", seed=seed) for seed, name in enumerate("abcde")]
    assert detect_entities([*columns, create_column("device", "few codes", seed=9)]) == ["device", "a", "b", "c"]


def test_detect_entities_skips_duplicate_column():
    customer = create_column("customer", "uniform codes")
    email = CandidateColumn(name="email", is_numeric=False, values=999 - customer.values)
    assert detect_entities([customer, email]) == ["customer"]


def test_detect_entities_keeps_independent_nearly_unique_columns():
    columns = [create_column(name, "unique", seed=seed) for seed, name in enumerate(["device", "ip"])]
    for column in columns:
        column.values[column.values < 200] += 200
    assert detect_entities(columns) == ["device", "ip"]


@pytest.mark.parametrize(
    ("distributions_by_name", "expected"),
    [
        ({"price": "prices", "TransactionAmt": "prices"}, "TransactionAmt"),
        ({"avg_amount": "prices", "fee_amount": "prices", "purchase_value": "cents"}, "purchase_value"),
        ({"billing_amount_usd": "prices", "amount": "prices"}, "amount"),
        ({"a": "measurements", "b": "prices", "c": "ages"}, "b"),
        ({"a": "float32 prices"}, "a"),
        ({"a": "prices", "b": "prices"}, None),
        ({"balance": "prices", "is_high_amount": "flags", "amount": "blank"}, None),
        ({}, None),
    ],
)
def test_detect_amount_selects_column(distributions_by_name, expected):
    assert detect_amount(create_column(*item) for item in distributions_by_name.items()) == expected


def test_detect_amount_skips_text():
    assert detect_amount([create_column("amount", "few codes", is_numeric=False)]) is None
