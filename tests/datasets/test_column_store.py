import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

from harness.datasets.column_store import ColumnStore, append_block

ROW_COUNT = 4000


def write_store(path, matrix, block_starts=()):
    with path.open("wb") as file:
        blocks = [append_block(file, part) for part in np.split(matrix, block_starts, axis=1)]
    return ColumnStore(path, len(matrix), blocks)


def draw_column(values, row_count=ROW_COUNT):
    return np.random.RandomState(0).choice(np.array(values, float), row_count)


@pytest.mark.parametrize("row_indices", [None, np.array([3999, 0, 41, 40, 41, 2000])])
def test_column_store_returns_exact_values(row_indices, tmp_path):
    rng = np.random.RandomState(0)
    columns = [
        rng.rand(ROW_COUNT),
        np.arange(float(ROW_COUNT)),
        draw_column([np.nan, 1e300]),
        draw_column([np.nan, *range(255)]),
        draw_column([np.nan, *range(256)]),
        draw_column([0.0, -0.0]),
        draw_column([-1, np.nan, -np.nan, np.inf, -np.inf, 5e-324]),
        draw_column(rng.rand(500)),
        np.append(np.zeros(41), rng.rand(ROW_COUNT - 41)),
    ]
    matrix = np.stack(columns)
    store = write_store(tmp_path / "cells", matrix, [40, 41])
    storage_indices = [*rng.permutation(len(matrix)), 0]
    expected = matrix if row_indices is None else matrix[:, row_indices]
    actual = np.array(list(store.iter_columns(storage_indices, row_indices)))
    assert actual.tobytes() == expected[storage_indices].tobytes()


@given(matrix=arrays(np.float64, array_shapes(min_dims=2, max_dims=2, max_side=30)))
def test_column_store_preserves_bits_of_any_matrix(matrix, tmp_path_factory):
    store = write_store(tmp_path_factory.getbasetemp() / "cells", matrix)
    assert np.array(list(store.iter_columns(range(len(matrix))))).tobytes() == matrix.tobytes()


@pytest.mark.parametrize(
    ("column", "bytes_per_cell"),
    [
        (draw_column([0, 1, np.nan]), 1),
        (draw_column([0.1, 49.95, -3e9]), 1),
        (draw_column(np.arange(300) / 100), 2),
        (np.arange(float(ROW_COUNT)), 4),
        (np.arange(ROW_COUNT) / 100, 8),
    ],
)
def test_column_store_selects_smallest_encoding(column, bytes_per_cell, tmp_path):
    store = write_store(tmp_path / "cells", column[np.newaxis])
    assert store.path.stat().st_size // ROW_COUNT == bytes_per_cell
