from dataclasses import asdict, replace

import numpy as np
import pyarrow.parquet as pq

from harness.results.models import Predictions, Run
from harness.splitting.protocol import EvaluationRows, Segmentation
from tests.factories import create_case, create_unmeasured_case
from tests.results.stored_runs import store_run

TEST_ROWS = EvaluationRows(
    labels=np.array([1, 0, 0], np.int8),
    groups=np.array([0, 1, 1]),
    row_indices=np.array([9, 4, 70_000], np.int32),
    windows=np.array([0, 0, 1], np.int8),
    amounts=np.array([12.5, np.nan, -3]),
    times=np.array([1e9, 2e9, 3e9]),
    day_count=1.5,
    segments={"país/x": Segmentation(np.array([1, 0, 1]), ("", "ü\0"))},
)
VALIDATION_ROWS = EvaluationRows(labels=np.array([0, 1], np.int8), row_indices=np.array([1, 2]))


def create_scored_run():
    first = replace(
        create_case("t-1k", "first", [0.8, 0.8], 1, 2),
        test=Predictions(TEST_ROWS, np.array([[0.9, 0.2, 0.1], [0.8, 0.3, 0.4]])),
        validation=Predictions(VALIDATION_ROWS, np.array([[0.25, 0.75]])),
        ablation=Predictions(TEST_ROWS, np.array([[0.5, 0.6, 0.7]])),
        without_history=Predictions(TEST_ROWS, np.array([[0.1, 0.2, 0.3]])),
    )
    second = replace(first, method="a/b c", validation=None, ablation=None)
    second = replace(second, test=Predictions(TEST_ROWS, np.array([[3, 2, 1], [6, 5, 4]], np.float32)))
    skipped = create_unmeasured_case("t-1k", "skipped", "skipped", "No weights.")
    return Run(cases=[first, second, replace(skipped, records=skipped.records[:2])])


def test_predictions_round_trip(tmp_path):
    run = create_scored_run()
    for actual_case, expected_case in zip(store_run(tmp_path, run).read_run().cases, run.cases, strict=True):
        for name in ("test", "validation", "ablation", "without_history"):
            actual, expected = getattr(actual_case, name), getattr(expected_case, name)
            assert (actual is None) == (expected is None)
            if expected is not None:
                np.testing.assert_array_equal(actual.scores, expected.scores, strict=True)
                np.testing.assert_equal(asdict(actual.rows), asdict(expected.rows))


def test_npz_keeps_released_keys(tmp_path):
    store_run(tmp_path, create_scored_run())
    with np.load(tmp_path / "scores" / "t-1k.npz") as arrays:
        assert arrays["labels"].tolist() == [1, 0, 0]
        assert arrays["groups"].tolist() == [0, 1, 1]
        assert arrays["scores first"].tolist() == [[0.9, 0.2, 0.1], [0.8, 0.3, 0.4]]
        assert [key for key in arrays if key.startswith("scores ")] == ["scores first", "scores a/b c"]


def test_score_table_has_one_row_per_method_seed_and_test_row(tmp_path):
    store_run(tmp_path, create_scored_run())
    table = pq.read_table(tmp_path / "scores" / "t-1k.parquet")
    assert list(table.to_pydict().items()) == [
        ("row_index", [9, 4, 70_000] * 4),
        ("window", [0, 0, 1] * 4),
        ("method", ["first"] * 6 + ["a/b c"] * 6),
        ("seed", [42, 42, 42, 43, 43, 43] * 2),
        ("label", [1, 0, 0] * 4),
        ("score", [0.9, 0.2, 0.1, 0.8, 0.3, 0.4, 3, 2, 1, 6, 5, 4]),
    ]


def test_unmeasured_configuration_has_no_score_files(tmp_path):
    store_run(tmp_path, Run(cases=[create_unmeasured_case("t-1k", "model", "skipped", "No data.")]))
    assert list((tmp_path / "scores").glob("t-1k.*")) == []
