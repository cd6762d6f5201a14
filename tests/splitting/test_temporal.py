import numpy as np
import pandas as pd
import pytest

from harness.datasets.registry import DatasetSpec
from harness.exceptions import ConfigError, DataError, FraudbenchError
from harness.splitting.plan import describe_protocol, list_default_sizes
from harness.splitting.protocol import EvaluationProtocol
from tests.tables import create_claims, create_plan, create_table

DAYS = np.random.RandomState(0).permutation(1000) // 10
DATED_CLAIMS = create_claims().assign(date=pd.Timestamp("2024-01-01") + pd.to_timedelta(DAYS, "D"))


def get_day_range(row_indices):
    return DAYS[row_indices].min(), DAYS[row_indices].max()


def test_default_gap_is_at_most_tenth_of_span(tmp_path):
    frame = DATED_CLAIMS.assign(date=pd.Timestamp("2024-01-01") + pd.to_timedelta(DAYS * 2, "h"))
    assert create_plan(frame, tmp_path).info.gap == "1188m"


@pytest.mark.parametrize(
    ("options", "expected_windows"),
    [
        ({"test_period": "7d"}, [(93, 99)]),
        ({"test_period": "1w", "window_count": 3}, [(79, 85), (86, 92), (93, 99)]),
        ({"max_test_rows": 100, "window_count": 2}, [(80, 89), (90, 99)]),
        ({"window_count": 6}, [(start, start + 9) for start in range(40, 100, 10)]),
    ],
)
def test_windows_are_consecutive_and_train_on_earlier_rows(options, expected_windows, tmp_path):
    plan = create_plan(DATED_CLAIMS, tmp_path, gap="2d", **options)
    holdouts = [split.test for split in plan.splits]
    assert [get_day_range(holdout.evaluation_indices) for holdout in holdouts] == expected_windows
    for split, (start, stop) in zip(plan.splits, expected_windows, strict=True):
        assert get_day_range(split.test.train_pool_indices) == (0, start - 3)
        assert get_day_range(split.validation.evaluation_indices) == (start - 3 - (stop - start), start - 3)
    rows = plan.get_evaluation_rows(holdouts)
    assert np.array_equal(rows.windows, np.searchsorted([stop for _, stop in expected_windows], DAYS[rows.row_indices]))


def test_discarded_rows_are_counted_by_cause(tmp_path):
    # Each card has one row, except that the first ten days reuse the cards of the last ten.
    card_ranks = DAYS.argsort(kind="stable").argsort()
    frame = DATED_CLAIMS.assign(card=card_ranks % 900, date=DATED_CLAIMS.date.mask(DAYS // 5 == 4))
    plan = create_plan(frame, tmp_path, group="card", gap="3d")
    assert plan.info.discarded_rows == {"no time": 50, "inside the gap": 30, "group shared with a test row": 100}
    dataset = DatasetSpec(name="table", target="fraud", group="card", gap="3d")
    assert describe_protocol(plan.table, dataset, EvaluationProtocol()) == plan.info


def test_group_that_discards_most_rows_is_rejected(tmp_path):
    frame = DATED_CLAIMS.assign(card=np.arange(1000) % 50)
    with pytest.raises(ConfigError, match=r"discard most of its 1,000 rows.*--fraud-group=none.*--fraud-split=random"):
        create_plan(frame, tmp_path, time="date", group="card")


def test_few_test_frauds_name_alternatives(tmp_path):
    plan = create_plan(DATED_CLAIMS, tmp_path, max_test_rows=50)
    assert plan.info.split == "time"
    assert f"hold {DATED_CLAIMS.fraud[DAYS >= 95].sum()} frauds" in plan.info.notes[-1]
    assert "--fraud-split=random" in plan.info.notes[-1]
    with pytest.raises(FraudbenchError, match=r"test side of the time split would hold 0 frauds.*--fraud-split=random"):
        create_plan(DATED_CLAIMS.assign(fraud=DATED_CLAIMS.fraud * (DAYS < 80)), tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "age", "gap": "7d"}, "holds plain numbers"),
        ({"test_period": "0"}, "greater than 0"),
        ({"test_period": "1h", "window_count": 2}, "window 1 of 2 holds no row"),
        ({"window_count": 2, "split": "random"}, "cannot be used with --fraud-split=random"),
        ({"gap": "1d", "split": "random"}, "needs a split by time"),
        ({"gap": "90d"}, "shorter --fraud-gap"),
    ],
)
def test_impossible_split_is_rejected(options, message, tmp_path):
    with pytest.raises(FraudbenchError, match=message):
        create_plan(DATED_CLAIMS, tmp_path, **options)


def test_default_sizes_fit_pool_behind_gap(tmp_path):
    table = create_table(create_claims(3000).assign(step=np.arange(3000) // 10), tmp_path)
    datasets = [DatasetSpec(name="table", target="fraud", gap=gap) for gap in ("0", "150")]
    sizes = [list_default_sizes(table, dataset, EvaluationProtocol()) for dataset in datasets]
    assert sizes == [("1k", "full"), ("full",)]


def summarize_decisions(frame, directory):
    try:
        plan = create_plan(frame, directory)
    except DataError as error:
        return str(error)
    test, validation = plan.splits[0].test, plan.splits[0].validation
    train = plan.sample_train_indices(test, "300", 42)
    row_sets = [test.evaluation_indices, validation.evaluation_indices, train, *plan.create_folds(train, 42)[2]]
    info = plan.table.info
    return plan.info, plan.table.columns, info.suspicious_columns, info.notes, [rows.tolist() for rows in row_sets]


@pytest.mark.parametrize("noise", [0.1, 0.33, 0.36, 0.45, 2])
def test_shuffled_test_labels_change_no_decision(noise, tmp_path):
    rng = np.random.RandomState(0)
    frame = DATED_CLAIMS.assign(signal=DATED_CLAIMS.fraud + noise * rng.randn(1000), user=rng.randint(0, 300, 1000))
    shuffled = frame.copy()
    shuffled.loc[DAYS >= 80, "fraud"] = rng.permutation(frame.fraud[DAYS >= 80])
    assert summarize_decisions(shuffled, tmp_path) == summarize_decisions(frame, tmp_path)
