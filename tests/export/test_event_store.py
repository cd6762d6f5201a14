import numpy as np
import pyarrow as pa
import pytest

from harness.export import event_store
from harness.export.event_store import EventStore
from harness.export.labels import LabelParser
from harness.history.event_log import UNKNOWN_LABEL, compute_features, create_log, decode_events
from harness.history.plan import create_history_plan


def create_random_log(rng, row_count, first_time):
    """Return events with blanks, ties and exact duplicates."""
    keys = {
        name: pa.array(rng.integers(key_count, size=row_count).astype(str), mask=rng.random(row_count) < 0.1)
        for name, key_count in (("card", 3 + first_time), ("device", 3))
    }
    times = first_time + rng.integers(20, size=row_count)
    amounts = rng.choice([1.1, 50.0, np.nan], row_count)
    return create_log(times=times, keys=keys, labels=rng.integers(-1, 2, row_count), amounts=amounts)


def remove_labels(log):
    return log.set_column(1, "label", pa.array(np.full(len(log), UNKNOWN_LABEL, np.int8)))


def assert_same_features(features, expected):
    features = dict(features)
    assert features.keys() == expected.keys()
    for name, values in features.items():
        np.testing.assert_array_equal(values, expected[name], err_msg=name)


@pytest.mark.parametrize("seed", range(5))
def test_features_equal_those_of_one_log_without_repeated_events(seed):
    rng = np.random.default_rng(seed)
    past_log, new_log = create_random_log(rng, 200, 0), create_random_log(rng, 40, 20)
    plan = create_history_plan(decode_events(past_log), gap=2, has_time_unit=False)
    store = EventStore.from_log(past_log)
    assert_same_features(store.iter_features(plan, new_log), compute_features(plan, past_log, new_log))

    whole_log = pa.concat_tables([past_log, new_log]).combine_chunks()
    all_features = compute_features(plan, past_log.slice(0, 0), whole_log)
    row_indices = rng.permutation(len(whole_log))[:60]
    expected = {name: values[row_indices] for name, values in all_features.items()}
    # The labels arrive after their events, in a log that overlaps the store.
    store = EventStore.from_log(remove_labels(past_log)).add_events(whole_log)
    assert len(store.events.times) == len(whole_log)
    assert_same_features(store.iter_features(plan, remove_labels(whole_log.take(row_indices))), expected)


def test_lookup_reads_only_related_events(monkeypatch):
    keys = pa.array([str(index % 100) for index in range(1000)])
    log = create_log(times=np.arange(1000), keys={"card": keys}, labels=None, amounts=None)
    plan = create_history_plan(decode_events(log), gap=0, has_time_unit=False)
    read_times = []
    monkeypatch.setattr(event_store, "iter_features", lambda plan, events, rows: read_times.extend(events.times) or ())
    new_log = create_log(times=np.array([2000]), keys={"card": pa.array(["7"])}, labels=None, amounts=None)
    EventStore.from_log(log).iter_features(plan, new_log)
    assert read_times == [*range(7, 1000, 100), 2000]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (np.array([1.0, np.nan, 0.0]), [1, -1, 0]),
        (np.array([False, False]), [0, 0]),
        (np.array(["YES", "", "no", None, "n/a"], object), [1, -1, 0, -1, -1]),
        (np.array([None], object), [-1]),
    ],
)
def test_label_parser_reads_other_spellings(cells, expected):
    parser = LabelParser(column_name="fraud", fraud_labels=("1",), legitimate_labels=("0",))
    assert parser.parse_cells(cells).tolist() == expected
