from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from harness.datasets.cache import DatasetCache
from harness.datasets.registry import DATASETS, DatasetSpec
from harness.events import ignore_event
from harness.exceptions import DataError
from harness.utils.io import read_json
from tests.tables import create_claims, create_table

CLAIMS = create_claims(200)
FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format_4"


def test_random_split_keeps_fingerprint_of_format_4(tmp_path):
    path = FIXTURE_DIRECTORY / "claims.csv"
    dataset = DatasetSpec(name="claims", target="fraud", path=path, drop=("claim_id",), split="random", group="none")
    stored = read_json(FIXTURE_DIRECTORY / "output" / "v4" / "claims-full.json")
    table = DatasetCache(None, tmp_path).open_table(dataset, ignore_event)
    assert table.info.fingerprint == stored["data"]["fingerprint"]


def test_synthetic_dataset_keeps_released_fingerprint(tmp_path):
    table = DatasetCache(None, tmp_path).open_table(DATASETS["ieee-synthetic"], ignore_event)
    assert table.info.fingerprint == "8c360721944d41125fa63bfc"


def test_excluded_columns_are_readable(tmp_path):
    references = [f"R{index}" for index in range(len(CLAIMS))]
    table = create_table(CLAIMS.assign(reference=references), tmp_path, drop=("amount",))
    assert table.info.excluded_columns.keys() == {"amount", "reference"}
    assert np.array_equal(table.read_column("amount", np.array([7, 3])), CLAIMS.amount[[7, 3]])
    assert table.read_categories("reference") == references
    assert np.array_equal(table.parsers["reference"].parse(pa.array(["R5", "new"])), [5, np.nan], equal_nan=True)


def test_dropped_column_need_not_parse(tmp_path):
    prices = [f"{'$€'[index % 2]}{index}" for index in range(len(CLAIMS))]
    assert len(create_table(CLAIMS.assign(price=prices), tmp_path, drop=("price",)).columns) == 4


def test_constant_features_are_named_as_cause(tmp_path):
    with pytest.raises(DataError, match=r"Every feature is constant \('a', 'b'\)"):
        create_table(CLAIMS[["fraud"]].assign(a=1, b="x"), tmp_path)


def test_majority_as_fraud_needs_positive_option(tmp_path):
    frame = CLAIMS.assign(fraud=1 - CLAIMS.fraud)
    with pytest.raises(DataError, match="--fraud-positive"):
        create_table(frame, tmp_path)
    assert create_table(frame, tmp_path, positive=("1",)).info.fraud_count == 160


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop": ("fraud",)}, "is the target"),
        ({"drop": ("age",), "keep": ("Age",)}, "both to drop and to keep"),
        ({"time": "region"}, "neither dates nor numbers"),
        ({"time": "amount,score"}, "do not hold year, month"),
    ],
)
def test_invalid_column_option_is_rejected(options, message, tmp_path):
    with pytest.raises(DataError, match=message):
        create_table(CLAIMS.assign(amount=CLAIMS.amount + 5000), tmp_path, **options)
