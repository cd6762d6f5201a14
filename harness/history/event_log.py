"""Events whose entities are text keys, so that the events of separate files can be joined.

An event log is a `pyarrow.Table` with a time, a label and an amount column, and one dictionary column per entity.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.history.events import Events
from harness.history.features import iter_features
from harness.history.plan import HistoryPlan
from harness.utils.typing import Array

UNKNOWN_LABEL = -1
ENTITY_PREFIX = "entity:"

_KEY_TYPE = pa.dictionary(pa.int32(), pa.large_string())


def create_log(*, times: Array, keys: Mapping[str, pa.Array], labels: Array | None, amounts: Array | None) -> pa.Table:
    """Return an event log. `keys` are strings or dictionaries of strings by entity column, with null for a blank."""
    columns = {
        "time": np.asarray(times, np.float64),
        "label": np.full(len(times), UNKNOWN_LABEL, np.int8) if labels is None else np.asarray(labels, np.int8),
        "amount": np.full(len(times), np.nan) if amounts is None else np.asarray(amounts, np.float64),
    }
    entity_columns = {ENTITY_PREFIX + name: pc.dictionary_encode(text).cast(_KEY_TYPE) for name, text in keys.items()}
    return pa.table(columns | entity_columns)


def concatenate_logs(logs: Sequence[pa.Table]) -> pa.Table:
    """Return the events of `logs` in order, with one dictionary per entity column."""
    # Parquet does not preserve the dictionary's value type.
    fields = [field.with_type(_KEY_TYPE) if field.name.startswith(ENTITY_PREFIX) else field for field in logs[0].schema]
    return pa.concat_tables(log.cast(pa.schema(fields)) for log in logs).unify_dictionaries().combine_chunks()


def decode_events(log: pa.Table) -> Events:
    """Return the arrays of a log that has one dictionary per entity column."""
    entities = {
        name.removeprefix(ENTITY_PREFIX): log[name].combine_chunks().indices.fill_null(-1).to_numpy()
        for name in log.column_names
        if name.startswith(ENTITY_PREFIX)
    }
    times, labels, amounts = (log[name].to_numpy() for name in ("time", "label", "amount"))
    return Events(times=times, entities=entities, labels=labels, amounts=amounts)


def compute_features(plan: HistoryPlan, past_log: pa.Table, new_log: pa.Table) -> dict[str, Array]:
    """Return the features of the events in `new_log` by name. They see `past_log` and each other."""
    events = decode_events(concatenate_logs([past_log, new_log]))
    row_indices = np.arange(len(past_log), len(events.times))
    return {feature.name: values for feature, values in iter_features(plan, events, row_indices)}
