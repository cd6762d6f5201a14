import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from harness.history.plan import MAX_ENTITY_COUNT, HistoryPlan, create_history_plan
from harness.history.windows import format_window, select_windows

from .brute_force import compute_matrix, create_events

DAY = 86_400


def test_plan_json_round_trip_keeps_features():
    events = create_events(0)
    plan = create_history_plan(events, gap=np.float32(2), has_time_unit=True)
    loaded = HistoryPlan.from_dict(json.loads(json.dumps(plan.to_dict(), allow_nan=False)))
    assert loaded == plan
    assert_array_equal(compute_matrix(loaded, events), compute_matrix(plan, events))


@pytest.mark.parametrize(
    ("span", "has_time_unit", "expected"),
    [
        (2 * DAY, True, ["1min", "1h", "6h", "1d"]),
        (20 * DAY, True, ["10min", "6h", "3d", "14d"]),
        (50 * DAY, True, ["1h", "1d", "7d", "30d"]),
        (3_000 * DAY, True, ["1h", "3d", "14d", "90d"]),
        (740, False, ["0.3", "10", "30", "300"]),
    ],
)
def test_windows_scale_with_span(span, has_time_unit, expected):
    windows = select_windows(1.5e9 + np.linspace(0, span, 500), has_time_unit=has_time_unit)
    assert [format_window(window, has_time_unit=has_time_unit) for window in windows] == expected


def test_plan_ignores_labels_and_single_outliers():
    events = create_events(0, row_count=1_000)
    expected = create_history_plan(events, gap=1, has_time_unit=False)
    events.times[:2] = -1e9, 1e12
    events.amounts[0] = 1e30
    assert create_history_plan(replace(events, labels=1 - events.labels), gap=1, has_time_unit=False) == expected


@pytest.mark.parametrize("time_scale", [0, 1e-10, 1, 1e18])
@pytest.mark.parametrize("has_time_unit", [True, False])
def test_plan_feature_names_are_unique(time_scale, has_time_unit):
    events = create_events(0)
    plan = create_history_plan(replace(events, times=events.times * time_scale), gap=0, has_time_unit=has_time_unit)
    assert len({feature.name for feature in plan.features}) == len(plan.features)


@pytest.mark.parametrize(("entity_count", "expected"), [(0, 0), (1, 25), (2, 55), (4, 115), (MAX_ENTITY_COUNT, 215)])
def test_plan_feature_count_is_bounded(entity_count, expected):
    events = replace(create_events(0), entities={f"entity {index}": np.zeros(70, int) for index in range(entity_count)})
    assert len(create_history_plan(events, gap=0, has_time_unit=False).features) == expected


def test_plan_rejects_too_many_entities():
    events = replace(create_events(0), entities=dict.fromkeys("abcdefghi", np.zeros(70, int)))
    with pytest.raises(ValueError, match="at most 8 entity columns, got 9"):
        create_history_plan(events, gap=0, has_time_unit=False)


@pytest.mark.parametrize("gap", [-1, np.nan, np.inf])
def test_plan_rejects_invalid_gap(gap):
    with pytest.raises(ValueError, match="gap must be"):
        create_history_plan(create_events(0), gap=gap, has_time_unit=False)


@pytest.mark.parametrize(("key", "value"), [("statistic", "median"), ("window", -1)])
def test_plan_from_dict_rejects_invalid_feature(key, value):
    document = create_history_plan(create_events(0), gap=0, has_time_unit=False).to_dict()
    document["features"][0][key] = value
    with pytest.raises(ValueError, match=f"{key}="):
        HistoryPlan.from_dict(document)
