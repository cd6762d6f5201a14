import numpy as np
import pandas as pd
import pytest

from harness.exceptions import DataError
from tests.tables import create_claims, create_table, open_table

CLAIMS = create_claims().sort_values("fraud", ignore_index=True)
RNG = np.random.RandomState(1)
ROW_COUNT = len(CLAIMS)

IDENTIFIERS = {
    "": np.arange(ROW_COUNT),
    "serial": np.cumsum(RNG.randint(1, 50, ROW_COUNT)),
    "policy_number": RNG.randint(10**5, 10**6, ROW_COUNT),
    "txn": 10**8 + RNG.permutation(ROW_COUNT) * 77_777,
    "customerId": RNG.randint(0, 300, ROW_COUNT),
    "address": [f"0x{value:x}" for value in RNG.randint(0, 2**31, ROW_COUNT)],
}
FEATURES = {
    "cents": RNG.randint(1, 10**7, ROW_COUNT),
    "balance": RNG.rand(ROW_COUNT) * 1e6,
    "paid": RNG.randint(1, 10**7, ROW_COUNT),
    "zip": RNG.randint(10_000, 10_300, ROW_COUNT),
}


def test_identifiers_are_excluded_and_features_kept(tmp_path):
    table = create_table(CLAIMS.assign(**IDENTIFIERS, **FEATURES), tmp_path)
    assert len(table.info.excluded_columns) == len(IDENTIFIERS)
    assert [column.name for column in table.columns] == ["amount", "age", "region", "score", *FEATURES]


def test_pandas_index_in_parquet_is_excluded(tmp_path):
    classes = [rows.reset_index(drop=True) for _, rows in CLAIMS.groupby("fraud")]
    pd.concat(classes).sample(frac=1, random_state=0).to_parquet(tmp_path / "t.parquet")
    assert len(open_table(tmp_path / "t.parquet").columns) == 4


def test_keep_overrides_identifier_detection(tmp_path):
    table = create_table(CLAIMS.assign(**IDENTIFIERS), tmp_path, keep=("policy number",))
    assert table.columns[-1].name == "policy_number"


def test_random_split_reports_dates_and_repeating_identifiers(tmp_path):
    created_at = 1_700_000_000 + RNG.randint(0, 10**7, ROW_COUNT)
    frame = CLAIMS.assign(customer_id=np.arange(ROW_COUNT) // 5, created_at=created_at)
    info = create_table(frame, tmp_path, split="random", group="none").info
    assert (info.repeating_identifiers, info.date_columns) == (("customer_id",), ("created_at",))


def test_table_of_identifiers_names_keep_option(tmp_path):
    with pytest.raises(DataError, match=r"No feature is left .*'serial' is an identifier.*--fraud-keep"):
        create_table(CLAIMS[["fraud"]].assign(serial=IDENTIFIERS["serial"]), tmp_path)
