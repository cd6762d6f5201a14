import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score

from harness.datasets import history as history_module
from harness.datasets.event_log import EventSchema
from harness.datasets.registry import Configuration, DatasetSpec
from harness.exceptions import UnavailableError
from harness.execution.samples import Sample
from harness.execution.tasks import SampleSpec
from harness.history.event_log import compute_features
from harness.methods.registry import create_user_method
from harness.preprocessing.rows import TableRows
from harness.preprocessing.views import FramePreprocessor
from harness.splitting.protocol import EvaluationProtocol
from tests.tables import create_payments, create_plan

PAYMENTS = create_payments()
PLAIN_MODEL = create_user_method("models:create_model")
FULL_MODEL = replace(PLAIN_MODEL, uses_history=True, uses_text=True)


def create_sample(plan, **fields):
    configuration = Configuration(DatasetSpec(name="table", target="fraud"), "full")
    return Sample(plan, SampleSpec(configuration=configuration, protocol=EvaluationProtocol(), **fields), 1)


def read_history(plan):
    """Return the history features of every labelled row, indexed by source row."""
    row_indices = np.arange(plan.table.info.row_count)
    frame = FramePreprocessor(plan.history.columns).transform(TableRows(plan.table, row_indices, plan.history))
    return frame.set_axis(plan.table.get_source_row_indices(row_indices))


def read_sample_rows(sample):
    """Return the frame view of the training and evaluation rows, indexed by row."""
    view = sample.get_view("frame", sample.columns)
    row_indices = np.concatenate([sample.train_rows.row_indices, sample.evaluation_rows.row_indices])
    return pd.concat([view.train_features, view.evaluation_features]).set_axis(row_indices)


def create_messages(row_count=300):
    rng = np.random.RandomState(0)
    labels = (rng.rand(row_count) < 0.3).astype(int)
    words = ["".join(letters) for letters in rng.choice(list("abcdefgh"), (60, 5))]
    keywords = np.where(labels, "PRIZE", "lunch")
    messages = [f"Please see {' '.join(rng.choice(words, 4))} for your {keyword}" for keyword in keywords]
    return pd.DataFrame({"message": messages, "fraud": labels})


@pytest.mark.parametrize(("seed", "uses_counter"), [(0, False), (1, False), (2, True)])
def test_history_ignores_later_rows_and_labels_inside_gap(seed, uses_counter, tmp_path):
    frame, rng = create_payments(seed=seed), np.random.RandomState(seed)
    days = (frame.time - frame.time.min()) / pd.Timedelta(days=1)
    cutoff, gap, options = days[days < 25 + 10 * seed].max(), 3, {"gap": "3d"}
    if uses_counter:
        days, cutoff, gap, options = days // 1, cutoff // 1, 0, {"time": "time"}
        frame["time"] = days
    frame["fraud"] = frame.fraud.where((rng.rand(len(frame)) > 0.05) | (days == cutoff))
    perturbed, is_later = frame.copy(), days > cutoff
    for name in ("card_id", "merchant", "amount"):
        perturbed.loc[is_later, name] = rng.permutation(frame.loc[is_later, name])
    perturbed.loc[days >= cutoff - gap, "fraud"] = 1 - frame.fraud
    options |= {"entities": ("card_id", "merchant"), "window_count": 2, "positive": ("1",)}
    plans = [create_plan(table, tmp_path, **options) for table in (frame, perturbed)]
    for stage, window_index in [("test", 0), ("test", 1), ("validation", 0)]:
        before, after = (
            read_sample_rows(create_sample(plan, stage=stage, window_index=window_index)) for plan in plans
        )
        row_days = days.to_numpy()[plans[0].table.get_source_row_indices(before.index.to_numpy())]
        pd.testing.assert_frame_equal(before[row_days <= cutoff], after[row_days <= cutoff], check_exact=True)
    assert not read_history(plans[0]).equals(read_history(plans[1]))


def test_history_counts_unlabelled_rows_and_applies_gap(tmp_path):
    frame = PAYMENTS.assign(fraud=PAYMENTS.fraud.where(PAYMENTS.index % 7 > 0))
    milliseconds = (frame.time - pd.Timestamp(0)) // pd.Timedelta(milliseconds=1)
    frame = frame.assign(time=milliseconds)
    footer = pd.DataFrame({"merchant": ["Total"]})
    features = read_history(create_plan(pd.concat([frame, footer]), tmp_path, gap="2d"))
    cards, frauds = frame.card_id.to_numpy(str), frame.fraud.to_numpy() == 1
    ages = np.subtract.outer(milliseconds.to_numpy(), milliseconds.to_numpy()) / 86_400_000
    is_same_card = np.equal.outer(cards, cards)
    event_counts = (is_same_card & (ages > 0) & (ages <= 30)).sum(axis=1)
    fraud_counts = (is_same_card & frauds & (ages > 2) & (ages <= 32)).sum(axis=1)
    assert_array_equal(features["card_id (event count over 30d)"], event_counts[features.index])
    assert_array_equal(features["card_id (fraud count over 30d)"], fraud_counts[features.index])


def test_history_keeps_long_numeric_keys_apart(tmp_path):
    long_keys = [10**18 + int(card[1:]) for card in PAYMENTS.card_id]
    frames = PAYMENTS, PAYMENTS.assign(card_id=long_keys)
    expected, actual = (read_history(create_plan(frame, tmp_path, entities=("card_id",))) for frame in frames)
    pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize("has_date_parts", [False, True])
def test_history_of_new_rows_equals_that_of_table(has_date_parts, tmp_path):
    frame = PAYMENTS.assign(card_id=[int(card[1:]) for card in PAYMENTS.card_id])
    if has_date_parts:
        moments = frame.pop("time").dt
        frame = frame.assign(year=moments.year, month=moments.month_name(), day=moments.day)
    plan = create_plan(frame, tmp_path, entities=("card_id", "merchant"))
    is_new = plan.table.times > np.median(plan.table.times)
    schema = EventSchema.from_dict(json.loads(json.dumps(plan.history.schema.to_dict())))
    new_rows = frame[is_new].assign(merchant=frame.merchant.str.upper(), card_id=frame.card_id.astype(float))
    new_log = schema.parse_events(pa.Table.from_pandas(new_rows.astype(str)), frame.fraud[is_new].to_numpy())
    features = compute_features(plan.history.plan, plan.history.read_event_log().filter(~is_new), new_log)
    assert_array_equal(pd.DataFrame(features), read_history(plan)[is_new])


def test_history_is_computed_once_and_again_if_truncated(tmp_path, monkeypatch):
    plan, calls, iter_features = create_plan(PAYMENTS, tmp_path), [], history_module.iter_features
    monkeypatch.setattr(history_module, "iter_features", lambda *args: calls.append(1) or iter_features(*args))
    with ThreadPoolExecutor(3) as pool:
        expected, *_ = pool.map(read_history, [plan] * 3)
    assert len(calls) == 1
    next(plan.table.directory.glob("history/*.bin")).write_bytes(b"truncated")
    pd.testing.assert_frame_equal(read_history(plan), expected)


def test_history_is_offered_only_where_it_is_used(tmp_path):
    plan = create_plan(PAYMENTS, tmp_path)
    sample = create_sample(plan)
    assert {column.entity for column in sample.select_columns(FULL_MODEL)} == {None, "card_id", "merchant"}
    assert sample.select_columns(PLAIN_MODEL) == plan.table.columns
    assert create_sample(plan, stage="without_history").select_columns(FULL_MODEL) == plan.table.columns


def test_ablation_removes_history_of_suspicious_amount(tmp_path):
    plan = create_plan(PAYMENTS.assign(amount=(PAYMENTS.amount * (1 + 9 * PAYMENTS.fraud)).round(2)), tmp_path)
    assert list(plan.table.info.suspicious_columns) == ["amount"]
    names = [column.name for column in create_sample(plan, stage="ablation").columns]
    assert "card_id (event count over 30d)" in names
    assert not [name for name in names if "amount" in name]


def test_history_replaces_keys_but_not_quantities(tmp_path):
    rng = np.random.RandomState(0)
    terminals, levels = rng.randint(1050, size=(2, 25_000))
    frame = pd.DataFrame({"step": np.arange(25_000) // 50, "terminal": terminals, "level": levels})
    frame["fraud"] = rng.rand(25_000) < np.where(np.abs(levels - 500) < 100, 0.4, 0.1)
    sample = create_sample(create_plan(frame, tmp_path, entities=("terminal", "level")))
    assert [column.name for column in sample.columns if not column.entity] == ["step", "level"]
    assert sample.select_columns(FULL_MODEL)[:3] == sample.table.columns


def test_table_of_entities_alone_has_features(tmp_path):
    plan = create_plan(PAYMENTS[["time", "card_id", "fraud"]], tmp_path, drop=("time",))
    sample = create_sample(plan)
    assert {column.entity for column in sample.select_columns(FULL_MODEL)} == {"card_id"}
    assert len(sample.train_rows) > len(PAYMENTS) / 2
    with pytest.raises(UnavailableError, match="history = true"):
        sample.select_columns(PLAIN_MODEL)


@pytest.mark.parametrize("view", ["standard", "native", "frame"])
def test_table_of_messages_is_learned_in_every_view(view, tmp_path):
    sample = create_sample(create_plan(create_messages(), tmp_path))
    data = sample.get_view(view, sample.select_columns(FULL_MODEL))
    model = RidgeClassifier(alpha=0.01).fit(data.train_features, sample.labels)
    test_labels = sample.table.labels[sample.evaluation_rows.row_indices]
    assert roc_auc_score(test_labels, model.decision_function(data.evaluation_features)) > 0.99
    assert data.train_features.shape[1] == sample.describe_shape().feature_count
    single_row = data.preprocessor.transform(sample.read_raw_rows(sample.columns, slice(1)))
    assert_allclose(single_row, np.asarray(data.evaluation_features)[:1], atol=1e-6)


def test_text_is_raw_in_frame_of_user_model(tmp_path):
    frame = create_messages().assign(channel=["sms", "web"] * 150)
    sample = create_sample(create_plan(frame, tmp_path))
    data = sample.get_view("frame", sample.select_columns(FULL_MODEL), keeps_raw_text=True)
    assert data.train_features.message.tolist() == frame.message[sample.train_rows.row_indices].tolist()
    assert len(sample.evaluation_rows) == 60


@pytest.mark.parametrize("repeats", [False, True])
def test_text_leaves_plain_model_unchanged(repeats, tmp_path):
    messages = create_messages(len(PAYMENTS)).message
    frame = PAYMENTS.assign(
        message=messages[messages.index // 2].to_numpy() if repeats else messages,
        email=[f"user{index}@example.com" for index in PAYMENTS.index],
    )
    plan = create_plan(frame, tmp_path)
    assert [column.name for column in plan.table.text_columns] == ["message"]
    kinds = [column.kind for column in create_sample(plan).select_columns(PLAIN_MODEL) if column.name == "message"]
    assert kinds == (["category"] if repeats else [])
    dropped = create_plan(frame, tmp_path, drop=("message",)).table
    assert not dropped.text_columns
    assert repeats or dropped.info.fingerprint == plan.table.info.fingerprint


@pytest.mark.parametrize(("name", "is_used"), [("analyst_notes", False), ("resolution", False), ("review_text", True)])
def test_text_named_like_outcome_stays_out(name, is_used, tmp_path):
    table = create_plan(PAYMENTS.assign(**{name: create_messages(len(PAYMENTS)).message}), tmp_path).table
    assert bool(table.text_columns) == is_used
