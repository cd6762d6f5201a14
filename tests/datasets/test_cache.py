import gc
import pickle

import numpy as np

from harness.datasets.cache import DatasetCache
from harness.datasets.registry import DatasetSpec
from harness.events import ignore_event
from tests.tables import create_claims, create_table, open_table

CLAIMS = create_claims(200)


def test_unchanged_file_is_not_converted_again(tmp_path):
    directory = create_table(CLAIMS, tmp_path).directory
    assert open_table(tmp_path / "table.csv").directory == directory


def test_outdated_entry_is_deleted_only_after_its_last_reader(tmp_path):
    first = create_table(CLAIMS, tmp_path)
    first_directory, second_reader = first.directory, pickle.loads(pickle.dumps(first))
    del first
    assert create_table(CLAIMS.assign(age=CLAIMS.age + 1), tmp_path).directory != first_directory
    assert np.array_equal(second_reader.read_column("age"), CLAIMS.age)
    del second_reader
    gc.collect()
    assert np.array_equal(open_table(tmp_path / "table.csv").read_column("age"), CLAIMS.age + 1)
    assert not first_directory.exists()


def test_cache_keeps_entry_of_unreferenced_table(tmp_path):
    CLAIMS.to_csv(tmp_path / "table.csv", index=False)
    cache = DatasetCache(None, tmp_path / "cache")
    dataset = DatasetSpec(name="table", target="fraud", path=tmp_path / "table.csv")
    directory = cache.open_table(dataset, ignore_event).directory
    create_table(CLAIMS.head(150), tmp_path)
    assert (directory / "cells.bin").exists()


def test_damaged_entry_is_replaced_beside_its_reader(tmp_path):
    first = create_table(CLAIMS, tmp_path)
    (first.directory / "parsers.json").write_text("")
    second = open_table(tmp_path / "table.csv")
    assert second.parsers["age"].kind == "number"
    assert np.array_equal(first.labels, CLAIMS.fraud)
