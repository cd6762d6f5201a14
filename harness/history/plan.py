"""The list of history features and every constant that their values depend on."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np

from harness.history.events import Events
from harness.history.statistics import DISTINCT_COUNT, PAIR_COUNT, STATISTICS, WindowSize
from harness.history.windows import format_window, select_windows
from harness.utils.typing import Array

MAX_ENTITY_COUNT = 8
MAX_PAIRED_ENTITY_COUNT = 3
# With timeline.MAX_AMOUNT_UNITS, this covers amounts from about a millionth of the median to a million times it.
_MEDIAN_AMOUNT_BITS = 20


@dataclass(frozen=True, kw_only=True)
class Feature:
    """One output column: a statistic of `entity`, over `window` or, if that is None, over all history."""

    name: str
    entity: str
    statistic: str
    window: float | None = None
    counterpart: str | None = None

    def __post_init__(self) -> None:
        known_statistics = STATISTICS if self.counterpart is None else (DISTINCT_COUNT, PAIR_COUNT)
        if self.statistic not in known_statistics:
            raise ValueError(f"Feature {self.name!r} has unknown statistic={self.statistic!r}.")
        if self.window is not None and not 0 < self.window < math.inf:
            raise ValueError(f"Feature {self.name!r} needs a finite, positive window, got window={self.window}.")


@dataclass(frozen=True, kw_only=True)
class HistoryPlan:
    """The features to compute. It holds column names, but no entity and no label.

    Parameters
    ----------
    entities : tuple of str
    pairs : tuple of (str, str)
    windows : tuple of float
        One length per `WindowSize`, in the unit of the times.
    gap : float
        The label delay, in the unit of the times.
    amount_unit : float or None
        The resolution of amounts, a power of two. None if no feature needs amounts.
    features : tuple of Feature
        In output order, grouped by entity.
    """

    entities: tuple[str, ...]
    pairs: tuple[tuple[str, str], ...]
    windows: tuple[float, ...]
    gap: float
    amount_unit: float | None
    features: tuple[Feature, ...]

    def __post_init__(self) -> None:
        if not 0 <= self.gap < math.inf:
            raise ValueError(f"gap must be finite and at least 0, got gap={self.gap}.")

    def to_dict(self) -> dict[str, Any]:
        """Return the plan in a form that `json.dumps` accepts."""
        return asdict(self)

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Return the plan that `to_dict` serialized."""
        return cls(
            entities=tuple(document["entities"]),
            pairs=tuple((first, second) for first, second in document["pairs"]),
            windows=tuple(document["windows"]),
            gap=document["gap"],
            amount_unit=document["amount_unit"],
            features=tuple(Feature(**feature) for feature in document["features"]),
        )


def create_history_plan(reference_events: Events, *, gap: float, has_time_unit: bool) -> HistoryPlan:
    """Choose the features for a table. Labels are not read.

    Parameters
    ----------
    reference_events : Events
        The rows before the first test period. The first `MAX_PAIRED_ENTITY_COUNT` entities are paired.
    gap : float
        The label delay, in the unit of the times.
    has_time_unit : bool
        True if the times are seconds, False if they are a counter.
    """
    entities = tuple(reference_events.entities)
    if len(entities) > MAX_ENTITY_COUNT:
        raise ValueError(f"History supports at most {MAX_ENTITY_COUNT} entity columns, got {len(entities)}.")
    pairs = tuple(combinations(entities[:MAX_PAIRED_ENTITY_COUNT], 2))
    windows = select_windows(reference_events.times, has_time_unit=has_time_unit)
    amount_unit = None if reference_events.amounts is None else _select_amount_unit(reference_events.amounts)

    features = []
    for entity in entities:
        for statistic, size, counterpart in _iter_definitions(entity, pairs, has_amount=amount_unit is not None):
            window = None if size is None else windows[size]
            description = statistic if counterpart is None else f"{counterpart} {statistic}"
            if window is not None:
                # LightGBM rejects feature names that hold a comma.
                description += f" over {format_window(window, has_time_unit=has_time_unit)}"
            name = f"{entity} ({description})"
            features.append(
                Feature(name=name, entity=entity, statistic=statistic, window=window, counterpart=counterpart)
            )
    return HistoryPlan(
        entities=entities,
        pairs=pairs,
        windows=windows,
        gap=float(gap),
        amount_unit=amount_unit,
        # Two sizes have the same window when the span is near the shortest window.
        features=tuple(dict.fromkeys(features)),
    )


def _iter_definitions(
    entity: str, pairs: tuple[tuple[str, str], ...], *, has_amount: bool
) -> Iterator[tuple[str, WindowSize | None, str | None]]:
    """Yield the statistic, the window size and the counterpart of each feature of `entity`."""
    for name, statistic in STATISTICS.items():
        if has_amount or not statistic.needs_amount:
            yield from ((name, size, None) for size in statistic.window_sizes)
    for first, second in pairs:
        if entity == first:
            yield PAIR_COUNT, None, second
        if entity in (first, second):
            counterpart = second if entity == first else first
            yield from ((DISTINCT_COUNT, size, counterpart) for size in (WindowSize.SHORT, WindowSize.LONG))


def _select_amount_unit(amounts: Array) -> float | None:
    magnitudes = np.abs(amounts[np.isfinite(amounts) & (amounts != 0)], dtype=np.float64)
    if not len(magnitudes):
        return None
    _, exponent = math.frexp(np.median(magnitudes))
    return math.ldexp(1.0, exponent - _MEDIAN_AMOUNT_BITS)
