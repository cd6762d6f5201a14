"""The statistics of an entity's history.

Their keys and definitions are part of an exported model: add a key rather than change a definition. There is no
long-run mean amount, because it identifies the entity, and trees then memorize entities instead of behavior.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from harness.history.timeline import Timeline
from harness.utils.typing import Array


class WindowSize(IntEnum):
    """An index into a plan's windows."""

    BURST = 0
    SHORT = 1
    MEDIUM = 2
    LONG = 3


@dataclass(frozen=True, kw_only=True)
class Statistic:
    """A function of a timeline and a window, and the windows to plan it for. None stands for all history."""

    compute: Callable[[Timeline, float | None], Array]
    window_sizes: tuple[WindowSize | None, ...] = (None,)
    needs_amount: bool = False


def _count_events(timeline: Timeline, window: float | None) -> Array:
    start, stop = timeline.find_earlier_range(window)
    return stop - start


def _compute_previous_event_age(timeline: Timeline, window: float | None) -> Array:
    start, stop = timeline.find_earlier_range(window)
    return timeline.compute_ages(np.where(start < stop, stop - 1, -1))


def _compute_first_event_age(timeline: Timeline, window: float | None) -> Array:
    start, stop = timeline.find_earlier_range(window)
    return timeline.compute_ages(np.where(start < stop, start, -1))


def _sum_amounts(timeline: Timeline, window: float | None) -> Array:
    return timeline.all_events.sum_amounts(timeline.find_earlier_range(window)) * timeline.amount_unit


def _compute_amount_to_mean(timeline: Timeline, window: float | None) -> Array:
    return timeline.amounts / timeline.all_events.average_amounts(timeline.find_earlier_range(window))


def _compute_amount_to_legitimate_mean(timeline: Timeline, window: float | None) -> Array:
    return timeline.amounts / timeline.legitimate_events.average_amounts(timeline.find_known_range(window))


def _compute_mean_to_usual(timeline: Timeline, window: float | None) -> Array:
    return timeline.all_events.average_amounts(timeline.find_earlier_range(window)) / timeline.usual_amounts


def _count_unusual_amounts(timeline: Timeline, window: float | None) -> Array:
    return timeline.unusual_events.count_events(timeline.find_earlier_range(window))


def _compute_unusual_amount_age(timeline: Timeline, window: float | None) -> Array:
    return timeline.compute_ages(timeline.unusual_events.find_last(timeline.find_earlier_range(window)))


def _count_frauds(timeline: Timeline, window: float | None) -> Array:
    return timeline.frauds.count_events(timeline.find_known_range(window))


def _compute_fraud_rate(timeline: Timeline, window: float | None) -> Array:
    fraud_counts = _count_frauds(timeline, window)
    return fraud_counts / (fraud_counts + timeline.legitimate_events.count_events(timeline.find_known_range(window)))


def _compute_last_fraud_age(timeline: Timeline, window: float | None) -> Array:
    return timeline.compute_ages(timeline.frauds.find_last(timeline.find_known_range(window)))


def _compute_first_fraud_age(timeline: Timeline, window: float | None) -> Array:
    return timeline.compute_ages(timeline.frauds.find_first(timeline.find_known_range(window)))


def _compute_last_legitimate_age(timeline: Timeline, window: float | None) -> Array:
    return timeline.compute_ages(timeline.legitimate_events.find_last(timeline.find_known_range(window)))


def _count_streak_frauds(timeline: Timeline, _window: float | None) -> Array:
    return timeline.frauds.count_events(timeline.streak_range)


def _compute_streak_age(timeline: Timeline, _window: float | None) -> Array:
    return timeline.compute_ages(timeline.frauds.find_first(timeline.streak_range))


def _average_fraud_amounts(timeline: Timeline, window: float | None) -> Array:
    return timeline.frauds.average_amounts(timeline.find_known_range(window)) * timeline.amount_unit


_BURST, _SHORT, _MEDIUM, _LONG = WindowSize

STATISTICS = {
    "event count": Statistic(compute=_count_events, window_sizes=(_BURST, _SHORT, _MEDIUM, _LONG)),
    "previous event age": Statistic(compute=_compute_previous_event_age),
    "first event age": Statistic(compute=_compute_first_event_age),
    "amount sum": Statistic(compute=_sum_amounts, window_sizes=(_SHORT, _MEDIUM), needs_amount=True),
    "amount to mean": Statistic(compute=_compute_amount_to_mean, window_sizes=(_MEDIUM, _LONG), needs_amount=True),
    "amount to legitimate mean": Statistic(compute=_compute_amount_to_legitimate_mean, needs_amount=True),
    "mean to usual amount": Statistic(compute=_compute_mean_to_usual, window_sizes=(_MEDIUM,), needs_amount=True),
    "unusual amount count": Statistic(compute=_count_unusual_amounts, window_sizes=(_MEDIUM,), needs_amount=True),
    "unusual amount age": Statistic(compute=_compute_unusual_amount_age, window_sizes=(_LONG,), needs_amount=True),
    "fraud count": Statistic(compute=_count_frauds, window_sizes=(_SHORT, _MEDIUM, _LONG)),
    "fraud rate": Statistic(compute=_compute_fraud_rate, window_sizes=(_MEDIUM, _LONG)),
    "last fraud age": Statistic(compute=_compute_last_fraud_age),
    "first fraud age": Statistic(compute=_compute_first_fraud_age, window_sizes=(_LONG,)),
    "last legitimate age": Statistic(compute=_compute_last_legitimate_age),
    "fraud streak length": Statistic(compute=_count_streak_frauds),
    "fraud streak age": Statistic(compute=_compute_streak_age),
    "fraud mean amount": Statistic(compute=_average_fraud_amounts, window_sizes=(_LONG,), needs_amount=True),
}

# The statistics of an entity and a counterpart.
DISTINCT_COUNT = "distinct count"
PAIR_COUNT = "pair count"
