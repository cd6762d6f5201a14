import numpy as np
import pandas as pd
import pytest

from harness.exceptions import DataError
from tests.tables import create_claims, create_table, open_table

CLAIMS = create_claims().sort_values("fraud", ignore_index=True)
RNG = np.random.RandomState(1)
ROW_COUNT = len(CLAIMS)
IS_FRAUD = CLAIMS.fraud.to_numpy() == 1


def select_frauds(fraction):
    return IS_FRAUD & (RNG.rand(ROW_COUNT) < fraction)


def create_flag(fraud_count, legitimate_count):
    flag = np.zeros(ROW_COUNT, int)
    flag[:legitimate_count] = flag[-fraud_count:] = 1
    return flag


LEAKS = {
    "number": IS_FRAUD + RNG.randn(ROW_COUNT) / 10,
    "category": np.where(IS_FRAUD, "escalated", "closed"),
    "blank": np.where(select_frauds(0.3), np.nan, RNG.randn(ROW_COUNT)),
    "blank beside None": np.where(select_frauds(0.3), "", RNG.choice(["None", "x"], ROW_COUNT)),
    "filled in": np.where(select_frauds(0.5), RNG.rand(ROW_COUNT), np.nan),
    "not zero": np.where(select_frauds(0.5), RNG.rand(ROW_COUNT), 0),
    "one value": np.where(select_frauds(0.3), -1, RNG.rand(ROW_COUNT)),
    "impure marker": create_flag(140, 6),
    "set of values": np.array(list("ABCDEFGHIJKLMNOP"))[np.arange(ROW_COUNT) % 8 + 8 * create_flag(140, 1)],
}

AMOUNT = CLAIMS.amount.to_numpy()
START = pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.randint(0, 365, ROW_COUNT), "D")
PARTIAL_RATIO = RNG.uniform(0.3, 0.9, ROW_COUNT)
DURATION_DAYS = np.where(IS_FRAUD, RNG.randint(30, 60, ROW_COUNT), RNG.randint(1, 10, ROW_COUNT))
PAIR_LEAKS = {
    "equal": (AMOUNT, AMOUNT * np.where(IS_FRAUD, 1, PARTIAL_RATIO)),
    "equal in half of the frauds": (AMOUNT, AMOUNT * np.where(select_frauds(0.5), 1, PARTIAL_RATIO)),
    "unequal in half of the frauds": (AMOUNT, AMOUNT * np.where(select_frauds(0.5), PARTIAL_RATIO, 1)),
    "ratio above a threshold": (AMOUNT, AMOUNT * (PARTIAL_RATIO + 0.7 * IS_FRAUD)),
    "ratio inside a range": (AMOUNT, AMOUNT * (PARTIAL_RATIO + np.where(IS_FRAUD, 1, RNG.choice([0, 2], ROW_COUNT)))),
    "difference": (AMOUNT, AMOUNT + PARTIAL_RATIO + IS_FRAUD),
    "duration": (START, START + pd.to_timedelta(DURATION_DAYS, "D")),
}


@pytest.mark.parametrize("kind", LEAKS)
def test_leak_stops_conversion_until_dropped_or_kept(kind, tmp_path):
    frame = CLAIMS.assign(**{"case status": LEAKS[kind]})
    with pytest.raises(DataError, match="--fraud-drop='case status'"):
        create_table(frame, tmp_path)
    assert len(create_table(frame, tmp_path, drop=("case status",)).columns) == 4
    assert len(create_table(frame, tmp_path, keep=("case status",)).columns) == 5


@pytest.mark.parametrize("kind", PAIR_LEAKS)
def test_pair_leak_names_both_columns(kind, tmp_path):
    first, second = PAIR_LEAKS[kind]
    frame = CLAIMS[["age", "fraud"]].assign(p=first, q=second).round({"q": 2} if kind != "duration" else {})
    with pytest.raises(DataError, match=r"(?s)'p' and 'q': .*--fraud-drop=q\n"):
        create_table(frame, tmp_path, split="random")
    assert len(create_table(frame, tmp_path, split="random", keep=("q",)).columns) == 3


def test_pair_leak_is_found_among_many_columns(tmp_path):
    frame = pd.DataFrame(np.random.RandomState(0).rand(ROW_COUNT, 60).round(3)).add_prefix("v")
    frame["v50"] = frame.v7 + np.where(IS_FRAUD, 0.02, -0.02)
    with pytest.raises(DataError, match="'v7' and 'v50'"):
        create_table(frame.assign(fraud=CLAIMS.fraud), tmp_path)


def test_conjunction_of_two_values_is_no_pair_leak(tmp_path):
    rng = np.random.RandomState(0)
    is_inactive, side = IS_FRAUD & (rng.rand(ROW_COUNT) < 0.4), rng.randint(0, 4, ROW_COUNT)
    sent, received = (np.where(is_inactive | (side == index), 0, rng.rand(ROW_COUNT)) for index in (0, 1))
    assert len(create_table(CLAIMS.assign(sent=sent, received=received), tmp_path).columns) == 6


def test_instant_purchase_after_signup_is_no_leak(tmp_path):
    rng = np.random.RandomState(0)
    waiting_seconds = np.where(IS_FRAUD & (rng.rand(ROW_COUNT) < 0.6), 1, rng.randint(100, 10**7, ROW_COUNT))
    frame = CLAIMS.assign(signup_time=START - pd.to_timedelta(waiting_seconds, "s"), purchase_time=START)
    assert not create_table(frame, tmp_path).info.suspicious_columns
    assert create_table(frame, tmp_path, split="random").info.suspicious_columns.keys() == {
        "signup_time",
        "purchase_time",
    }


@pytest.mark.parametrize("seed", range(4))
def test_strong_legitimate_signal_is_no_leak(seed, tmp_path):
    rng = np.random.RandomState(seed)
    usual_amount, ratio = rng.lognormal(4, 1, 2000), rng.lognormal(0, 0.5, 2000)
    frame = pd.DataFrame({"usual_amount": usual_amount, "amount": usual_amount * ratio, "x": rng.randn(2000)})
    frame["fraud"] = 8 * np.log(ratio) + frame.x + rng.logistic(size=2000) > 5
    assert len(create_table(frame.round(2), tmp_path).columns) == 3


def test_strong_column_is_suspicious(tmp_path):
    info = create_table(CLAIMS.assign(strong=IS_FRAUD + RNG.randn(ROW_COUNT) / 2.2), tmp_path).info
    assert info.suspicious_columns == {"strong": pytest.approx(0.94, abs=0.03)}
    assert info.notes[-1].startswith("'strong' alone scores AUC 0.9")


def test_marker_of_few_frauds_is_suspicious_unless_named_like_outcome(tmp_path):
    flag = create_flag(50, 3)
    assert list(create_table(CLAIMS.assign(rule_hit=flag), tmp_path).info.suspicious_columns) == ["rule_hit"]
    with pytest.raises(DataError, match="'chargeback': one value marks 53 rows, 50 of them fraud"):
        create_table(CLAIMS.assign(chargeback=flag), tmp_path)


def test_pure_tail_is_suspicious_unless_named_like_outcome(tmp_path):
    balance = np.where(create_flag(120, 0), -AMOUNT, 1 + np.arange(ROW_COUNT) % 97)
    assert "balance" in create_table(CLAIMS[["fraud"]].assign(balance=balance), tmp_path).info.suspicious_columns
    with pytest.raises(DataError, match="'recovered': the lowest range marks 120 rows, all fraud"):
        create_table(CLAIMS[["fraud"]].assign(recovered=balance), tmp_path)


def test_entity_with_constant_label_does_not_stop_time_split(tmp_path):
    frame = CLAIMS.assign(date=START, customer=[f"c{index // 20}" for index in range(ROW_COUNT)])
    assert "customer" in create_table(frame, tmp_path).info.suspicious_columns


def test_fixed_attribute_of_grouped_customer_is_no_leak(tmp_path):
    customer = np.arange(ROW_COUNT) // 10
    frame = CLAIMS.assign(customer=customer, income=RNG.rand(ROW_COUNT)[customer])
    assert create_table(frame, tmp_path, group="customer").columns[-1].name == "income"


def test_ethereum_table_stops_on_blank_marker(real_data, tmp_path):
    (tmp_path / "e.csv").symlink_to(real_data / "own" / "ethereum_accounts.csv")
    with pytest.raises(DataError) as error:
        open_table(tmp_path / "e.csv", "flag")
    assert "'Total ERC20 tnxs': a blank marks 829 rows, all fraud" in str(error.value)
    assert "Already left out: 'Unnamed 1', 'Index', 'Address'." in str(error.value)
