"""Computation of a plan's features.

For each entity column the rows are sorted by entity and time, and cut into blocks of whole entities. A block's
temporary arrays fit in the CPU cache, which keeps the time per row nearly constant as the table grows.
"""

from collections.abc import Iterator
from itertools import groupby, pairwise

import numpy as np

from harness.history.events import Events
from harness.history.plan import Feature, HistoryPlan
from harness.history.ranges import argsort_codes
from harness.history.statistics import DISTINCT_COUNT, STATISTICS
from harness.history.timeline import Timeline
from harness.utils.typing import Array

BLOCK_ROW_COUNT = 8_192


def iter_features(
    plan: HistoryPlan, events: Events, row_indices: Array | None = None
) -> Iterator[tuple[Feature, Array]]:
    """Yield each feature of `plan`, in order, with its float32 column.

    A value is NaN where it is undefined, or where the row's time or entity is blank. It is never infinite.

    Parameters
    ----------
    plan : HistoryPlan
    events : Events
        The whole history, including the rows to compute features for.
    row_indices : array of int or None
        The rows to return, or None for all. Only their entities' histories are computed.
    """
    _validate_events(plan, events)
    groups = [list(group) for _, group in groupby(plan.features, key=lambda feature: feature.entity)]
    # The entity columns share one buffer, because the first write to a page of memory is slow.
    buffer = np.empty((max(map(len, groups), default=0), len(events.times) + 1), np.float32)
    for features in groups:
        yield from _iter_entity_features(plan, events, features, row_indices, buffer)


def _validate_events(plan: HistoryPlan, events: Events) -> None:
    missing_entities = [entity for entity in plan.entities if entity not in events.entities]
    if missing_entities:
        raise ValueError(f"The history plan needs the entity columns {missing_entities}, which events lacks.")
    if plan.amount_unit is not None and events.amounts is None:
        raise ValueError("The history plan needs amounts, but events.amounts is None.")


def sort_rows(times: Array, codes: Array, row_indices: Array | None) -> Array:
    """Return the indices of the rows that are in a requested history, by entity and then by time."""
    mask = np.isfinite(times) & (codes >= 0)
    if row_indices is not None:
        mask &= np.isin(codes, codes[row_indices])
    order = np.flatnonzero(mask)
    order = order[np.argsort(times[order], kind="stable")]
    return order[argsort_codes(codes[order])]


def _iter_entity_features(
    plan: HistoryPlan, events: Events, features: list[Feature], row_indices: Array | None, buffer: Array
) -> Iterator[tuple[Feature, Array]]:
    codes = events.entities[features[0].entity]
    order = sort_rows(events.times, codes, row_indices)
    sorted_codes = codes[order]
    block_starts = np.unique(np.searchsorted(sorted_codes, sorted_codes[::BLOCK_ROW_COUNT]))

    # The extra last element is the value of the rows that are in no history.
    sorted_values = buffer[: len(features), : len(order) + 1]
    sorted_values[:, -1] = np.nan
    for start, stop in pairwise([*block_starts, len(order)]):
        _compute_block(plan, events.select_rows(order[start:stop]), features, sorted_values[:, start:stop])

    positions = np.full(len(codes), len(order))
    positions[order] = np.arange(len(order))
    if row_indices is not None:
        positions = positions[row_indices]
    for feature, values in zip(features, sorted_values, strict=True):
        yield feature, values.take(positions)


# A division by an empty range's count or by a mean of 0 is expected, and its result is stored as NaN.
@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _compute_block(plan: HistoryPlan, block: Events, features: list[Feature], output: Array) -> None:
    timeline = Timeline(block, features[0].entity, gap=plan.gap, amount_unit=plan.amount_unit or 1.0)
    for feature, values in zip(features, output, strict=True):
        values[:] = compute_feature(timeline, feature)
        values[np.isinf(values)] = np.nan


def compute_feature(timeline: Timeline, feature: Feature) -> Array:
    """Return the value of `feature` for each event of `timeline`."""
    if feature.counterpart is None:
        return STATISTICS[feature.statistic].compute(timeline, feature.window)
    pairs = timeline.get_pairs(feature.counterpart)
    if feature.statistic == DISTINCT_COUNT:
        return pairs.count_distinct(timeline.find_earlier_range(feature.window))
    return pairs.count_earlier_events()
