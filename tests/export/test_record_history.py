import numpy as np
import pytest

from harness.datasets.event_log import EventSchema
from harness.export.cells import convert_value
from harness.export.event_store import EventStore
from harness.export.history import ModelHistory
from harness.export.record_history import RecordHistory
from harness.history.event_log import decode_events
from harness.history.plan import create_history_plan
from harness.schema.parser import ColumnParser
from tests.export.test_event_store import create_random_log

FORMATS = {"time": "number", "card": "number", "device": "category", "amount": "number"}
PARSERS = {name: ColumnParser(name=name, format=column_format) for name, column_format in FORMATS.items()}
SCHEMA = EventSchema(
    time_columns=("time",),
    units_per_second=None,
    entity_columns=("card", "device"),
    amount_column="amount",
    parsers=PARSERS,
)


@pytest.mark.parametrize(("seed", "gap"), [(0, 0), (1, 2), (2, 3.5)])
def test_record_features_equal_batch_features(seed, gap):
    rng = np.random.default_rng(seed)
    log = create_random_log(rng, 150, 0)
    plan = create_history_plan(decode_events(log), gap=gap, has_time_unit=False)
    history = ModelHistory(plan=plan, schema=SCHEMA, label_parser=None, store=EventStore.from_log(log))
    record_history = RecordHistory(history, PARSERS)
    choices = {
        "time": [*range(-1, 30), 7.5, None, np.inf],
        "card": [0, 1.0, "2", "002", 9, 0.5, None],
        "device": [0, "1", 2.0, "unseen", "NA", None],
        # The stored amount 1.1 is equal to the second at float32 precision only.
        "amount": [1.1, float(np.float32(1.1)), -50, 0, 1e300, np.inf, None],
    }
    for _ in range(100):
        record = {name: values[rng.integers(len(values))] for name, values in choices.items()}
        cells = {name: convert_value(name, value) for name, value in record.items()}
        expected = history.store.iter_features(plan, history.parse_events(cells, PARSERS))
        features = record_history.compute_features(record_history.parse_event(record))
        np.testing.assert_equal(features, {name: values.item() for name, values in expected}, err_msg=str(record))
