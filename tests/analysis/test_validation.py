import numpy as np
import pytest

from harness.analysis.validation import partition_validation_rows
from harness.splitting.protocol import EvaluationRows

LABELS = np.tile(np.repeat([1, 0], [1, 9]), 100)


@pytest.mark.parametrize("groups", [None, np.arange(1000) // 5])
def test_partition_shares_frauds_and_separates_legitimate_groups(groups):
    rows = EvaluationRows(labels=LABELS, groups=groups)
    partition = partition_validation_rows(rows, method_count=2, min_half_size=100)
    samples = partition.selection_indices, partition.threshold_indices
    assert np.array_equal(np.intersect1d(*samples), np.flatnonzero(LABELS))
    assert np.array_equal(np.union1d(*samples), np.arange(1000))
    assert [LABELS[indices].mean() for indices in samples] == pytest.approx([0.1, 0.1], abs=0.005)
    units = np.arange(1000) if groups is None else groups
    assert len(np.intersect1d(*(units[indices[LABELS[indices] == 0]] for indices in samples))) == 0
    assert len(set(partition.selection_rows.groups)) == len(set(units[partition.selection_indices]))


@pytest.mark.parametrize(("method_count", "min_half_size"), [(1, 100), (2, 451)])
def test_partition_keeps_rows_whole(method_count, min_half_size):
    rows = EvaluationRows(labels=LABELS)
    partition = partition_validation_rows(rows, method_count=method_count, min_half_size=min_half_size)
    assert partition.selection_indices.tolist() == partition.threshold_indices.tolist() == list(range(1000))
