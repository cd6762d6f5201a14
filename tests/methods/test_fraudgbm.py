import gzip
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from harness import FraudGBM
from harness.methods.encoding import Encoder
from tests.tables import create_claims

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format_4"
EXPECTED_FAILURES = {"check_sample_weight_equivalence_on_dense_data": "folds and bagging sample rows, not weights"}


@parametrize_with_checks([FraudGBM(n_jobs=1)], expected_failed_checks=lambda estimator: EXPECTED_FAILURES)
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


def create_mixed_frame(seed):
    frame = create_claims(seed=seed)
    labels = frame.pop("fraud").map({0: "legit", 1: "fraud"})
    frame = frame.assign(
        filed=pd.Timestamp("2024-01-01", tz="CET") + pd.to_timedelta(frame.age.where(frame.age > 20), "D"),
        kind=pd.Categorical(frame.age % 3),
        count=frame.age.astype("Int64").where(frame.age < 70),
        flag=(frame.age > 30).astype(object).where(frame.age != 40),
        note=frame.region.astype("string").where(frame.age > 25),
    )
    return frame, labels


@pytest.fixture(scope="module")
def model():
    return FraudGBM(n_jobs=1).fit(*create_mixed_frame(0))


def test_frame_scores_survive_pickling_and_batching(model):
    frame, labels = create_mixed_frame(1)
    scores = model.predict_fraud_proba(frame)
    assert roc_auc_score(labels == "fraud", scores) > 0.85
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_fraud_proba(frame), scores)
    single_row_scores = [model.predict_fraud_proba(frame.iloc[[index]])[0] for index in range(40)]
    assert np.array_equal(single_row_scores, scores[:40])


def test_released_pickle_reproduces_scores():
    model = pickle.loads(gzip.decompress((FIXTURE_DIRECTORY / "fraudgbm.pickle.gz").read_bytes()))
    frame = pd.read_parquet(FIXTURE_DIRECTORY / "fraudgbm_rows.parquet")
    expected = frame.pop("expected_probability")
    np.testing.assert_allclose(model.predict_proba(frame)[:, 1], expected, rtol=1e-12)
    np.testing.assert_allclose(model.predict_fraud_proba(frame), 1 - expected, rtol=1e-12)
    assert model.get_params()["pos_label"] is None


def test_class_order_stays_sorted(model):
    frame = create_mixed_frame(1)[0]
    assert (model.classes_.tolist(), model.get_fraud_label()) == (["fraud", "legit"], "fraud")
    assert np.array_equal(model.predict_fraud_proba(frame), model.predict_proba(frame)[:, 0])


def test_ambiguous_fraud_label_requires_pos_label():
    features, labels = np.arange(40.0).reshape(-1, 1), ["a"] * 20 + ["b"] * 20
    model = FraudGBM(n_jobs=1).fit(features, labels)
    with pytest.raises(ValueError, match="Set pos_label"):
        model.predict_fraud_proba(features)
    assert model.set_params(pos_label="a").predict_fraud_proba(features)[0] > 0.5
    with pytest.raises(ValueError, match="pos_label='c'"):
        FraudGBM(pos_label="c").fit(features, labels)


@pytest.mark.parametrize(
    "convert",
    [
        lambda days: days.map(Decimal),
        lambda days: days.astype(str),
        lambda days: days.astype(object),
        lambda days: pd.to_timedelta(days, "D"),
        lambda days: (pd.Timestamp(0) + pd.to_timedelta(days, "D")).dt.date,
        lambda days: (pd.Timestamp(0) + pd.to_timedelta(days, "D")).astype(str),
    ],
)
def test_numbers_and_dates_keep_order_in_any_dtype(convert):
    days = pd.Series(np.arange(600))
    frame = convert(days).where(days != 6, None).to_frame("x")
    model = FraudGBM(n_jobs=1).fit(frame[::2], days[::2] > 400)
    assert roc_auc_score(days[1::2] > 400, model.decision_function(frame[1::2])) > 0.99


def test_text_frame_scores_as_typed_frame():
    typed = create_claims(400)
    labels = typed.pop("fraud")
    typed["filed"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(typed.age, "D")
    text = typed.assign(
        amount=typed.amount.map("{:,.2f}".format),
        filed=typed.filed.dt.strftime("%d/%m/%Y"),
        region=typed.region.where(typed.age > 40, typed.region.str.upper()),
    )
    expected = FraudGBM(n_jobs=1).fit(typed, labels).decision_function(typed)
    model = FraudGBM(n_jobs=1).fit(text, labels)
    assert np.array_equal(model.decision_function(text), expected)
    assert np.array_equal(model.decision_function(typed), expected)
    is_ambiguous = typed.filed.dt.day <= 12
    assert np.array_equal(model.decision_function(text[is_ambiguous]), expected[is_ambiguous])
    text.loc[3, "filed"] = "01/31/2024"
    with pytest.raises(ValueError, match=r"Column 'filed' held dates .* position 3"):
        model.predict(text)


def test_unparsed_text_scores_as_category_dtype():
    frame = pd.DataFrame({"code": ["web", "WEB", "7", "NA"] * 50}, dtype=object)
    labels = frame.code == "WEB"
    categories = frame.astype("category")
    scores = FraudGBM(n_jobs=1, parse_text=False).fit(frame, labels).decision_function(frame)
    assert np.array_equal(scores, FraudGBM(n_jobs=1).fit(categories, labels).decision_function(categories))
    assert roc_auc_score(labels, scores) == 1


def test_category_is_equal_as_number_and_as_text(model):
    frame = create_mixed_frame(1)[0]
    for dtype in (str, float):
        converted = frame.assign(kind=frame.kind.astype(int).astype(dtype))
        assert np.array_equal(model.decision_function(converted), model.decision_function(frame))
    with pytest.raises(ValueError, match="Column 'amount'"):
        model.predict(frame.assign(amount="lots"))


def test_reordered_columns_are_rejected(model):
    with pytest.raises(ValueError, match="feature names"):
        model.predict(create_mixed_frame(1)[0].iloc[:, ::-1])


def test_uniform_weights_and_zero_weight_rows_change_nothing(model):
    frame, labels = create_mixed_frame(0)
    extra_frame, extra_labels = create_mixed_frame(2)
    weights = np.repeat([2.0, 0.0], 1000)
    weighted = FraudGBM(n_jobs=1).fit(pd.concat([frame, extra_frame]), pd.concat([labels, extra_labels]), weights)
    assert np.array_equal(weighted.decision_function(frame), model.decision_function(frame))


def test_sample_weight_shifts_probability_to_weighted_rate():
    features, labels = np.arange(400).reshape(-1, 1) % 2, np.arange(400) < 100
    model = FraudGBM(n_jobs=1).fit(features, labels, sample_weight=np.where(labels, 9, 1))
    np.testing.assert_allclose(model.predict_fraud_proba(features), 0.75, atol=0.03)


@pytest.mark.parametrize("sample_weight", [None, np.append([1, 1], np.arange(998) % 3 + 1.0)])
def test_training_row_encoding_excludes_own_label(sample_weight):
    rng = np.random.RandomState(0)
    frame = pd.DataFrame({"card": rng.randint(0, 100, 1000), "shop": rng.randint(0, 4, 1000)})
    frame.iloc[1] = 999, 9
    labels = np.append([0, 1], rng.randint(0, 2, 998))
    swapped_labels = np.append(labels[1::-1], labels[2:])
    before, after = (
        Encoder(frame, y, sample_weight).transform_training_rows(frame, y, 0, sample_weight)
        for y in (labels, swapped_labels)
    )
    assert np.array_equal(before[0], after[0])
    assert not np.array_equal(before, after)


def test_deep_share_is_high_only_if_offenders_repeat(model):
    rng = np.random.RandomState(0)
    cells = rng.randint(0, 25, (6000, 2))
    labels = (rng.rand(25, 25) < 0.1)[cells[:, 0], cells[:, 1]]
    assert FraudGBM(n_jobs=1).fit(cells, labels).deep_share_ > 0.9 > 0.5 > model.deep_share_


def test_integer_dates_score_as_text_dates():
    dates = pd.Series(pd.date_range("2023-01-01", periods=400))
    labels = dates.dt.day_of_week > 4
    frames = dates.dt.strftime("%Y-%m-%d").to_frame("filed"), dates.dt.strftime("%Y%m%d").astype(int).to_frame("filed")
    text_scores, integer_scores = (FraudGBM(n_jobs=1).fit(frame, labels).decision_function(frame) for frame in frames)
    np.testing.assert_array_equal(integer_scores, text_scores)
