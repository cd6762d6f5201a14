"""The history statistics by definition, one row at a time, and random events to compare them on."""

import math
from typing import NamedTuple

import numpy as np

from harness.history.events import Events
from harness.history.features import iter_features

NAN = math.nan


class Row(NamedTuple):
    time: float
    amount: float
    label: float
    counterpart: int


def create_events(seed, row_count=70):
    """Return unsorted events with ties, blank times, entities and amounts, refunds and unknown labels."""
    generator = np.random.default_rng(seed)

    def add_blanks(values, blank):
        return np.where(generator.random(row_count) < 0.08, blank, values)

    # Multiples of 1/4 are exact in fixed point, so both implementations agree on which amounts are unusual.
    amounts = np.round(generator.lognormal(3, 1.2, row_count) * 4) / 4 * generator.choice([1, 1, 1, -1, 0], row_count)
    return Events(
        times=add_blanks(generator.integers(-10, 40, row_count) * [1.0, 0.5][seed % 2], NAN),
        entities={
            name: add_blanks(generator.integers(count, size=row_count), -1)
            for name, count in (("card", 3), ("merchant", 6))
        },
        labels=add_blanks(generator.integers(2, size=row_count), [-1, NAN][seed % 2]),
        amounts=add_blanks(amounts, NAN),
    )


def compute_matrix(plan, events, row_indices=None):
    return np.column_stack([column for _, column in iter_features(plan, events, row_indices)])


def divide(numerator, denominator):
    return numerator / denominator if denominator else NAN


def list_amounts(rows):
    return [row.amount for row in rows if math.isfinite(row.amount)]


def average_amounts(rows):
    return divide(sum(list_amounts(rows)), len(list_amounts(rows)))


def compute_usual_amount(rows, time, gap):
    mean = average_amounts([row for row in rows if row.time < time - gap and row.label == 0])
    return average_amounts([row for row in rows if row.time < time]) if math.isnan(mean) else mean


def compute_statistic(feature, current, rows, gap):
    window = feature.window or math.inf
    earlier = [row for row in rows if current.time - window <= row.time < current.time]
    known = [row for row in rows if current.time - gap - window <= row.time < current.time - gap]
    frauds = [row for row in known if row.label == 1]
    legitimate = [row for row in known if row.label == 0]

    def compute_age(select, selected_rows):
        return current.time - select((row.time for row in selected_rows), default=NAN)

    def list_unusual():
        return [row for row in earlier if row.amount > 2.5 * compute_usual_amount(rows, row.time, gap)]

    def list_streak():
        return [row for row in frauds if all(row.time > other.time for other in legitimate)]

    def count_pair():
        return sum(row.counterpart == current.counterpart for row in earlier) if current.counterpart >= 0 else NAN

    return {
        "event count": lambda: len(earlier),
        "previous event age": lambda: compute_age(max, earlier),
        "first event age": lambda: compute_age(min, earlier),
        "amount sum": lambda: sum(list_amounts(earlier)),
        "amount to mean": lambda: divide(current.amount, average_amounts(earlier)),
        "amount to legitimate mean": lambda: divide(current.amount, average_amounts(legitimate)),
        "mean to usual amount": lambda: divide(average_amounts(earlier), compute_usual_amount(rows, current.time, gap)),
        "unusual amount count": lambda: len(list_unusual()),
        "unusual amount age": lambda: compute_age(max, list_unusual()),
        "fraud count": lambda: len(frauds),
        "fraud rate": lambda: divide(len(frauds), len(frauds) + len(legitimate)),
        "last fraud age": lambda: compute_age(max, frauds),
        "first fraud age": lambda: compute_age(min, frauds),
        "last legitimate age": lambda: compute_age(max, legitimate),
        "fraud streak length": lambda: len(list_streak()),
        "fraud streak age": lambda: compute_age(min, list_streak()),
        "fraud mean amount": lambda: average_amounts(frauds),
        "distinct count": lambda: len({row.counterpart for row in earlier if row.counterpart >= 0}),
        "pair count": count_pair,
    }[feature.statistic]()


def compute_expected_column(feature, events, gap):
    codes = events.entities[feature.entity].tolist()
    counterparts = events.entities[feature.counterpart or feature.entity]
    columns = (events.times, np.abs(events.amounts), events.labels, counterparts)
    rows = list(map(Row, *(column.tolist() for column in columns), strict=True))
    expected = np.full(len(rows), NAN)
    for index, current in enumerate(rows):
        if codes[index] >= 0 and math.isfinite(current.time):
            entity_rows = [row for row, code in zip(rows, codes, strict=True) if code == codes[index]]
            expected[index] = compute_statistic(feature, current, entity_rows, gap)
    return expected
