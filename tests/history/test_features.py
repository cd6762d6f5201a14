from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from harness.history import features
from harness.history.events import Events
from harness.history.features import iter_features
from harness.history.plan import create_history_plan

from .brute_force import compute_expected_column, compute_matrix, create_events

GAPS = [0, 3]


def create_plan(events, gap=3):
    return create_history_plan(events, gap=gap, has_time_unit=False)


def replace_rows(events, mask, other):
    return Events(
        times=np.where(mask, other.times, events.times),
        entities={name: np.where(mask, other.entities[name], codes) for name, codes in events.entities.items()},
        labels=np.where(mask, other.labels, events.labels),
        amounts=np.where(mask, other.amounts, events.amounts),
    )


@pytest.mark.parametrize("gap", [0, 0.5, 3, 100])
@pytest.mark.parametrize("seed", range(4))
def test_features_match_brute_force(seed, gap):
    events = create_events(seed)
    for feature, column in iter_features(create_plan(events, gap), events):
        assert column.dtype == np.float32
        assert_allclose(column, compute_expected_column(feature, events, gap), rtol=1e-6, err_msg=feature.name)


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize("seed", range(10))
def test_features_ignore_later_and_tied_rows(seed, gap):
    events, other = create_events(seed), create_events(seed + 100)
    plan = create_plan(events, gap)
    expected = compute_matrix(plan, events)
    for index in np.flatnonzero(np.isfinite(events.times))[:5]:
        time = events.times[index]
        mask = events.times >= time
        mask[index] = False
        later = replace(other, times=np.maximum(other.times, time), amounts=other.amounts * 1e15)
        assert_array_equal(compute_matrix(plan, replace_rows(events, mask, later))[index], expected[index])


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize("seed", range(10))
def test_features_ignore_labels_inside_gap(seed, gap):
    events = create_events(seed)
    plan = create_plan(events, gap)
    expected = compute_matrix(plan, events)
    for time in (0, 5, 10):
        labels = np.where(events.times >= time - gap, events.labels != 1, events.labels)
        actual = compute_matrix(plan, replace(events, labels=labels))
        is_later = events.times > time
        assert_array_equal(actual[~is_later], expected[~is_later])
        assert not np.array_equal(actual[is_later], expected[is_later], equal_nan=True)


@pytest.mark.parametrize("seed", range(5))
def test_features_ignore_row_order_and_code_values(seed):
    events = create_events(seed)
    plan = create_plan(events)
    order = np.random.default_rng(seed).permutation(len(events.times))
    entities = {name: np.where(codes < 0, -7, 2**31 - 1 - codes) for name, codes in events.entities.items()}
    shuffled = replace(events, entities=entities).select_rows(order)
    assert_array_equal(compute_matrix(plan, shuffled), compute_matrix(plan, events)[order])


@pytest.mark.parametrize("seed", range(3))
def test_features_need_only_past_events_of_own_entities(seed):
    events = create_events(seed)
    events = replace(events, amounts=events.amounts / 3 * np.where(events.entities["card"] == 0, 1e17, 1))
    plan = create_plan(events)
    expected = compute_matrix(plan, events)
    for index in range(15):
        is_related = np.any([codes == codes[index] for codes in events.entities.values()], axis=0)
        rows = np.append(np.flatnonzero(is_related & (events.times < events.times[index])), index)
        assert_array_equal(compute_matrix(plan, events.select_rows(rows))[-1], expected[index])


@pytest.mark.parametrize("block_row_count", [1, 16])
def test_features_ignore_block_size(block_row_count, monkeypatch):
    events = create_events(0)
    plan = create_plan(events)
    expected = compute_matrix(plan, events)
    monkeypatch.setattr(features, "BLOCK_ROW_COUNT", block_row_count)
    assert_array_equal(compute_matrix(plan, events), expected)


@pytest.mark.parametrize("row_indices", [[], [5], [69, 3, 3], list(range(70))])
def test_features_row_indices_select_rows(row_indices):
    events = create_events(1)
    plan = create_plan(events)
    row_indices = np.array(row_indices, int)
    assert_array_equal(compute_matrix(plan, events, row_indices), compute_matrix(plan, events)[row_indices])


def test_amount_sum_is_exact_after_outlier():
    amounts = np.array([1e300, 0.01, 0.02, 0.04, 0.03])
    events = Events(
        times=np.array([0.0, 97, 98, 99, 100]), entities={"card": np.zeros(5, int)}, labels=np.zeros(5), amounts=amounts
    )
    columns = {feature.name: column for feature, column in iter_features(create_plan(events), events)}
    assert_allclose(columns["card (amount sum over 3)"][-1], 0.07, rtol=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e308])
def test_features_are_never_infinite(value):
    events = create_events(0)
    plan = create_plan(events)
    events.times[:5] = events.amounts[3:8] = value
    assert not np.isinf(compute_matrix(plan, events)).any()


@pytest.mark.parametrize(
    "changes", [{"times": np.full(70, np.nan)}, {"entities": dict.fromkeys(["card", "merchant"], np.full(70, -1))}]
)
def test_features_all_blank_input_gives_nan(changes):
    events = replace(create_events(0), **changes)
    assert np.isnan(compute_matrix(create_plan(events), events)).all()


def test_features_without_amounts_match_those_with_amounts():
    events = create_events(0)
    expected = dict(iter_features(create_plan(events), events))
    events = replace(events, amounts=None)
    actual = dict(iter_features(create_plan(events), events))
    assert set(actual) == {feature for feature in expected if "amount" not in feature.statistic}
    for feature, column in actual.items():
        assert_array_equal(column, expected[feature])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"amounts": None}, "needs amounts"),
        ({"entities": {"card": np.zeros(70, int)}}, "merchant"),
        ({"labels": np.zeros(3)}, r"labels has shape \(3,\)"),
        ({"entities": {"card": np.zeros(70)}}, "integer codes"),
        ({"entities": {"card": np.full(70, 2**31)}}, "integer codes"),
    ],
)
def test_features_reject_invalid_events(changes, message):
    events = create_events(0)
    with pytest.raises(ValueError, match=message):
        compute_matrix(create_plan(events), replace(events, **changes))
