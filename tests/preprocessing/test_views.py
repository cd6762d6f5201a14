import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from harness.datasets.registry import Configuration, DatasetSpec
from harness.execution.samples import Sample
from harness.execution.tasks import SampleSpec
from harness.preprocessing.encoders import NumberScaler
from harness.splitting.protocol import EvaluationProtocol
from tests.tables import create_claims, create_plan, create_table

CLAIMS = create_claims()
FILED = pd.Timestamp("2024-03-01 08:30") + pd.to_timedelta(np.arange(1000) % 77, "D")


def create_sample(plan, size="full"):
    configuration = Configuration(DatasetSpec(name="table", target="fraud"), size)
    return Sample(plan, SampleSpec(configuration=configuration, protocol=EvaluationProtocol(), seed=42), 1)


def test_standard_view_equals_scikit_learn(tmp_path):
    is_infinite = CLAIMS.index % 50 == 0
    sample = create_sample(create_plan(CLAIMS.assign(score=CLAIMS.score.mask(is_infinite, np.inf)), tmp_path), "500")
    row_indices = [*sample.train_rows.row_indices, *sample.evaluation_rows.row_indices]
    rows = CLAIMS.assign(score=CLAIMS.score.mask(is_infinite)).iloc[row_indices]
    numbers = rows[["amount", "age", "score"]]
    scaler = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(numbers[:500])
    view = sample.get_view("standard", sample.columns)
    matrix = np.vstack([view.train_features, view.evaluation_features])
    np.testing.assert_allclose(matrix[:, [0, 1, 3]], scaler.transform(numbers), atol=1e-6)
    assert np.array_equal(matrix[:, 2], pd.factorize(rows.region)[0])


@pytest.mark.parametrize("size", ["500", "pca2", "selectk2"])
@pytest.mark.parametrize("view", ["standard", "native", "frame"])
def test_training_features_ignore_test_rows(size, view, tmp_path):
    plan, changed = create_plan(CLAIMS, tmp_path), CLAIMS.copy()
    test_indices = plan.splits[0].test.evaluation_indices
    changed.loc[test_indices, "amount"] += 1e9
    changed.loc[test_indices, ["region", "score"]] = "elsewhere", np.nan
    changed.loc[test_indices, "fraud"] = 1 - changed.fraud[test_indices]
    changed_table = create_table(changed, tmp_path, "changed.csv", keep=("amount", "region", "score"))
    samples = create_sample(plan, size), create_sample(replace(plan, table=changed_table), size)
    before, after = (sample.get_view(view, sample.columns) for sample in samples)
    pd.testing.assert_frame_equal(
        pd.DataFrame(before.train_features), pd.DataFrame(after.train_features), check_exact=True
    )
    assert not pd.DataFrame(before.evaluation_features).equals(pd.DataFrame(after.evaluation_features))
    assert np.array_equal(samples[0].labels, samples[1].labels)


def test_dates_become_features_and_frame_keeps_columns(tmp_path):
    frame = CLAIMS.assign(filed=FILED)
    sample = create_sample(create_plan(frame, tmp_path, split="random"))
    row_indices, native = sample.train_rows.row_indices, sample.get_view("native", sample.columns).train_features
    assert list(native["filed (weekday)"]) == list(FILED[row_indices].day_of_week)
    assert set(native["filed (hour)"]) == {8}
    assert native.region.dtype == "category"
    expected = frame.drop(columns="fraud").iloc[row_indices].reset_index(drop=True)
    pd.testing.assert_frame_equal(sample.get_view("frame", sample.columns).train_features, expected, check_dtype=False)


@pytest.mark.parametrize("split", ["random", "time"])
@pytest.mark.parametrize("view_name", ["standard", "native", "frame"])
def test_pickled_preprocessor_reproduces_features_from_single_raw_rows(view_name, split, tmp_path):
    rare = np.where(CLAIMS.index % 3 == 0, None, (CLAIMS.index // 3).map("rare-{}".format))
    sample = create_sample(
        create_plan(CLAIMS.assign(filed=FILED, shop=rare), tmp_path, split=split, keep=("shop",)), "100"
    )
    view, raw_rows = sample.get_view(view_name, sample.columns), sample.read_raw_rows(sample.columns, slice(30))
    preprocessor = pickle.loads(pickle.dumps(view.preprocessor))
    reordered = raw_rows.iloc[:, ::-1].assign(extra=1)
    for batches in ([reordered], [reordered.iloc[[index]] for index in range(30)]):
        features = pd.concat([pd.DataFrame(preprocessor.transform(batch)) for batch in batches], ignore_index=True)
        pd.testing.assert_frame_equal(features, pd.DataFrame(view.evaluation_features)[:30], check_exact=True)


def test_single_row_equals_batch_after_refit_and_with_non_finite_cells(tmp_path):
    sample = create_sample(create_plan(CLAIMS.assign(filed=FILED), tmp_path))
    preprocessor = sample.get_view("standard", sample.columns).preprocessor
    rows = sample.read_raw_rows(sample.columns, slice(30))
    preprocessor.transform(rows[:1])
    preprocessor.fit(rows[10:])
    rows.loc[:2, "amount"] = np.inf, np.nan, 1e300
    rows.loc[:1, "region"] = "unseen", None
    rows.loc[0, "filed"] = pd.NaT
    single_rows = [preprocessor.transform(rows[index : index + 1]) for index in range(5)]
    np.testing.assert_array_equal(np.concatenate(single_rows), preprocessor.transform(rows[:5]))
    with pytest.raises(ValueError, match="no column 'amount'"):
        preprocessor.transform(rows[:1].drop(columns="amount"))


def test_unseen_categories_share_one_code_under_time_split(tmp_path):
    frame = CLAIMS.assign(filed=pd.date_range("2024-01-01", periods=1000))
    frame.loc[900:, "region"] = np.tile(["new", "newer"], 50)
    sample = create_sample(create_plan(frame, tmp_path))
    codes = sample.get_view("standard", sample.columns).evaluation_features[:, 2]
    assert set(codes[sample.evaluation_rows.row_indices >= 900]) == {4}


@given(st.sampled_from([3.4028235e38, -1e300, 999_999_999, -99_999]), st.sampled_from([1, 3, 200]), st.integers(0, 99))
def test_sentinel_keeps_scale_and_order_of_other_values(sentinel, sentinel_count, seed):
    ordinary = np.random.RandomState(seed).normal(50, 10, 1000).round(1)
    values = np.append(ordinary, [sentinel] * sentinel_count)
    z_scores = NumberScaler.from_values(values, resists_outliers=True).transform(values).astype(np.float32)
    np.testing.assert_allclose(z_scores[:1000], (ordinary - ordinary.mean()) / ordinary.std(), atol=1e-5)
    assert 10 < z_scores[-1] * np.sign(sentinel) < 20
