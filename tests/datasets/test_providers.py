import zipfile

import numpy as np
import pandas as pd
import pytest

from harness.datasets.cache import DatasetCache
from harness.datasets.registry import DATASETS
from harness.events import ignore_event
from harness.exceptions import FraudbenchError, UnavailableError
from tests.tables import create_claims, create_table, open_table

TRANSACTIONS = pd.DataFrame(
    {"TransactionID": range(100, 200), "isFraud": [0, 0, 0, 1] * 25, "TransactionDT": range(100), "C1": 7}
)
KAGGLE_FILES = {
    "train_transaction.csv": TRANSACTIONS.to_csv(index=False),
    "train_identity.csv": "TransactionID,id_01\n102,5\n100,-3\n999,1\n",
    "test_transaction.csv": TRANSACTIONS.drop(columns="isFraud").to_csv(index=False),
    "sample_submission.csv": "TransactionID,isFraud\n1,0.5\n",
}
JOB_POSTINGS = create_claims(100).rename(columns={"fraud": "fraudulent"}).to_csv(index=False)


def open_dataset(name, directory):
    return DatasetCache(directory / "data", directory / "cache").open_table(DATASETS[name], ignore_event)


def write_files(path, contents):
    """Write `contents` into a directory, or into an archive if `path` is named like one."""
    if path.suffix == ".zip":
        path.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in contents.items():
                archive.writestr(name, content)
    else:
        path.mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            (path / name).write_bytes(content.encode())


def test_study_has_21_configurations():
    assert sum(len(dataset.sizes) for dataset in DATASETS.values() if dataset.origin == "study") == 21


@pytest.mark.parametrize("location", ["ieee-cis", "ieee-cis/ieee-fraud-detection.zip", "ieee-fraud-detection.zip"])
def test_kaggle_files_are_joined_and_marked_partial(location, tmp_path):
    write_files(tmp_path / "data" / location, KAGGLE_FILES)
    paths_before = sorted((tmp_path / "data").rglob("*"))
    table = open_dataset("ieee-cis", tmp_path)
    columns = {column.name: values for column, values in table.iter_columns(np.arange(4), table.columns)}
    assert list(columns) == ["TransactionDT", "C1", "id_01"]
    np.testing.assert_array_equal(columns["id_01"], [-3, np.nan, 5, np.nan])
    assert table.info.is_partial
    assert sorted((tmp_path / "data").rglob("*")) == paths_before


@pytest.mark.parametrize("location", ["fake-job/archive.zip", "archive.zip", "fake-job.zip"])
def test_archive_with_one_table_is_found(location, tmp_path):
    write_files(tmp_path / "data" / location, {"fake_job_postings.csv": JOB_POSTINGS, "LICENSE.txt": "CC0"})
    assert open_dataset("fake-job", tmp_path).info.row_count == 100


def test_unpacked_file_takes_precedence_over_archive(tmp_path):
    write_files(tmp_path / "data/fake-job/archive.zip", {"fake_job_postings.csv": JOB_POSTINGS})
    write_files(tmp_path / "data/fake-job", {"fake_job_postings.csv": JOB_POSTINGS})
    assert open_dataset("fake-job", tmp_path).info.files == ("fake_job_postings.csv",)


def test_several_tables_are_rejected(tmp_path):
    write_files(tmp_path / "data/fake-job", {"a.csv": JOB_POSTINGS, "b.csv": JOB_POSTINGS})
    with pytest.raises(FraudbenchError, match=r"several tables \(a.csv, b.csv\)"):
        open_dataset("fake-job", tmp_path)


def test_kaggle_test_files_are_reported_as_unlabeled(tmp_path):
    write_files(tmp_path / "data/ieee-cis", {"test_transaction.csv": KAGGLE_FILES["test_transaction.csv"]})
    with pytest.raises(UnavailableError, match="test files have no labels"):
        open_dataset("ieee-cis", tmp_path)


def test_uci_file_without_header(tmp_path):
    terms = "0," * 1554
    content = f" 125, 125, 1.0,1,{terms}ad.\n" * 459 + f"   ?,   ?,     ?,?,{terms}nonad.\n" * 2820
    write_files(tmp_path / "data/internet-ads/uci.zip", {"ad.data": content, "ad.names": "ad, nonad | classes."})
    table = open_dataset("internet-ads", tmp_path)
    assert (table.labels.sum(), table.info.is_partial) == (459, False)
    np.testing.assert_array_equal(next(table.iter_columns(np.array([0, 459]), table.columns))[1], [125, np.nan])


def test_synthetic_table_shape(tmp_path):
    info = open_dataset("ieee-synthetic", tmp_path).info
    assert (info.row_count, info.feature_count, info.fraud_count, info.origin) == (25_000, 50, 875, "synthetic")


@pytest.mark.parametrize("file_name", ["cells.bin", "rows.npz", "lookups.npz", "table.json", "manifest"])
def test_damaged_cache_entry_is_rebuilt(file_name, tmp_path):
    claims = create_claims()
    path = create_table(claims, tmp_path).directory / file_name
    path.write_bytes(bytes(path.stat().st_size))
    table = open_table(tmp_path / "table.csv")
    assert np.array_equal(table.labels, claims.fraud)
    assert np.array_equal(next(table.iter_columns(np.arange(1000), table.columns))[1], claims.amount)


def test_changed_file_is_converted_again(tmp_path):
    create_table(create_claims(), tmp_path)
    assert np.array_equal(create_table(create_claims(seed=1), tmp_path).labels, create_claims(seed=1).fraud)
