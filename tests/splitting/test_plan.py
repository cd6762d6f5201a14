import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, train_test_split

from harness.exceptions import UnavailableError
from tests.tables import create_claims, create_plan

CLAIMS = create_claims()
RNG = np.random.RandomState(0)
CARDS = RNG.randint(0, 200, 1000)
DAYS = RNG.randint(0, 120, 1000)
DATES = pd.Timestamp("2024-01-01") + pd.to_timedelta(DAYS, "D")


def list_separated_rows(plan):
    """Return each pair of training rows and evaluation rows: test, validation and folds."""
    test, validation = plan.splits[0].test, plan.splits[0].validation
    train = plan.sample_train_indices(test, "full", 43)
    pairs = [(holdout.train_pool_indices, holdout.evaluation_indices) for holdout in (test, validation)]
    return pairs + [(train[fit], train[predict]) for fit, predict in plan.create_folds(train, 43)]


@pytest.mark.parametrize("size", [100, 333, 750])
def test_stratified_rows_match_scikit_learn(size, tmp_path):
    plan, labels = create_plan(CLAIMS, tmp_path), CLAIMS.fraud.to_numpy()
    pool, test = train_test_split(np.arange(1000), test_size=200, stratify=labels, random_state=42)
    train, _ = train_test_split(pool, train_size=size, stratify=labels[pool], random_state=43)
    assert np.array_equal(plan.splits[0].test.evaluation_indices, test)
    assert np.array_equal(plan.sample_train_indices(plan.splits[0].test, str(size), 43), train)
    folds = StratifiedKFold(5, shuffle=True, random_state=43).split(train, labels[train])
    assert [list(rows) for _, rows in plan.create_folds(train, 43)] == [list(rows) for _, rows in folds]


def test_size_above_pool_is_unavailable_except_for_validation(tmp_path):
    plan = create_plan(CLAIMS, tmp_path)
    with pytest.raises(UnavailableError, match="800 rows to train on"):
        plan.sample_train_indices(plan.splits[0].test, "1k", 42)
    assert len(plan.sample_train_indices(plan.splits[0].validation, "750", 42)) == 600


@pytest.mark.parametrize("columns", [{}, {"card": CARDS}, {"date": DATES}], ids=["stratified", "grouped", "temporal"])
def test_validation_divides_pool_and_has_size_of_test_set(columns, tmp_path):
    split = create_plan(CLAIMS.assign(**columns), tmp_path).splits[0]
    fit_rows, validation_rows = set(split.validation.train_pool_indices), set(split.validation.evaluation_indices)
    assert fit_rows.isdisjoint(validation_rows)
    assert fit_rows | validation_rows <= set(split.test.train_pool_indices)
    assert len(validation_rows) == pytest.approx(len(split.test.evaluation_indices), rel=0.1)
    assert CLAIMS.fraud[list(validation_rows)].mean() == pytest.approx(0.2, abs=0.06)


def test_rows_that_differ_only_in_identifier_stay_together(tmp_path):
    frame = pd.concat([CLAIMS, CLAIMS], ignore_index=True).assign(claim_id=np.arange(2000))
    for train_rows, evaluation_rows in list_separated_rows(create_plan(frame, tmp_path)):
        assert len(evaluation_rows) > 250
        assert set(train_rows % 1000).isdisjoint(evaluation_rows % 1000)


def test_named_group_stays_together(tmp_path):
    plan = create_plan(CLAIMS.assign(card=CARDS), tmp_path, group="card")
    assert "card" in plan.table.info.excluded_columns
    for train_rows, evaluation_rows in list_separated_rows(plan):
        assert CLAIMS.fraud[evaluation_rows].sum() > 15
        assert set(CARDS[train_rows]).isdisjoint(CARDS[evaluation_rows])


@pytest.mark.parametrize(("gap", "gap_days"), [("0", 0), ("7d", 7), ("3", 3), (None, 7)])
def test_training_rows_precede_evaluation_rows_by_gap(gap, gap_days, tmp_path):
    plan = create_plan(CLAIMS.assign(filed=DATES), tmp_path, time="filed", gap=gap)
    assert DAYS[plan.splits[0].test.evaluation_indices].max() == DAYS.max()
    for train_rows, evaluation_rows in list_separated_rows(plan):
        assert DAYS[train_rows].max() + gap_days < DAYS[evaluation_rows].min()


def test_row_indices_count_unlabeled_rows(tmp_path):
    frame = CLAIMS.assign(fraud=CLAIMS.fraud.where(np.arange(1000) % 7 > 0))
    plan = create_plan(frame, tmp_path)
    test = plan.splits[0].test
    rows = plan.get_evaluation_rows([test])
    assert np.array_equal(frame.amount[rows.row_indices], plan.table.read_column("amount", test.evaluation_indices))
    assert np.array_equal(frame.fraud[rows.row_indices], rows.labels)
    assert plan.info.discarded_rows == {"no label": 143}
