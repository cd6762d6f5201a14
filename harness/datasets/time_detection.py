"""Chooses the event time of a user's table from column names and a sample of rows. Labels play no part."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass
from enum import IntEnum
from itertools import takewhile

import numpy as np

from harness.datasets.column_types import TypedTable
from harness.datasets.counters import (
    DURATION_WORDS,
    GENERIC_WORDS,
    holds_weekdays,
    is_named_counter,
    is_sorted,
    is_unnamed_counter,
    names_quantity_or_entity,
)
from harness.datasets.durations import SECONDS_PER_DAY
from harness.datasets.event_time import DATE_PARTS, combine_date_parts, detect_unix_unit, holds_unix_times
from harness.datasets.identifiers import count_distinct
from harness.datasets.row_sample import RowSample
from harness.exceptions import ConfigError
from harness.schema import vocabulary
from harness.schema.names import split_words
from harness.schema.numeric_dates import is_year_last_date
from harness.schema.text import match_pattern
from harness.utils.typing import Array

_SECONDS_PER_YEAR = 365 * SECONDS_PER_DAY
_MAX_UNNAMED_SPAN_SECONDS = 15 * _SECONDS_PER_YEAR
_MIN_UNNAMED_UNIX_SPAN_SECONDS = SECONDS_PER_DAY
_MIN_EARLIER_SPAN_RATIO = 2
_MIN_FILLED_FRACTION = 0.9
_MIN_FILLED_FRACTION_IF_NAMED = 0.5
_MAX_COMPARED_CANDIDATES = 20
_MAX_LATER_FRACTION = 0.01
_MIN_UNPARSED_DATE_COUNT = 20

_PART_WORDS = {
    **{part: part for part in DATE_PARTS},
    **{
        "yr": "year",
        "yyyy": "year",
        "mon": "month",
        "mm": "month",
        "mo": "month",
        "mth": "month",
        "dy": "day",
        "dd": "day",
        "dom": "day",
        "dayofmonth": "day",
        "hr": "hour",
    },
    **{"jahr": "year", "monat": "month", "tag": "day", "año": "year", "ano": "year", "mes": "month", "dia": "day"},
    **{"année": "year", "annee": "year", "mois": "month", "jour": "day", "día": "day"},
}
_COMPOUND_PATTERN = re.compile(r"(\w{2,}?)(datetime|timestamp|date|time|datum)")
_ORIGIN_WORDS = frozenset({"since", "from", "start", "epoch", "origin"})
_YEAR_PATTERN = r"^.{0,25}(19|20)\d\d.{0,40}$"
_NON_EVENT_WORDS = vocabulary.PRIOR_WORDS | vocabulary.LATER_WORDS | vocabulary.OUTCOME_WORDS


class _NameRank(IntEnum):
    """How strongly a name suggests the event time."""

    NON_EVENT = 0
    UNKNOWN = 1
    CREATION = 2
    EVENT = 3


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A possible event time. `values` are seconds since 1970, unless it is a counter."""

    column_names: tuple[str, ...]
    rank: _NameRank
    values: Array
    is_counter: bool = False


def detect_time_columns(table: TypedTable, sample: RowSample, dropped_names: Set[str]) -> tuple[str, ...]:
    """Return the columns of the event time, or none. Raise ConfigError if several are equally plausible."""
    candidates = [candidate for candidate in _iter_candidates(table, sample) if _is_plausible(candidate)]
    if not candidates:
        _reject_unparsed_dates(table, sample, dropped_names)
        return ()
    candidates = _remove_prior_dates(candidates, max_rank=_NameRank.CREATION)

    def get_priority(candidate: _Candidate) -> tuple[bool, int, bool]:
        if candidate.is_counter and candidate.rank == _NameRank.UNKNOWN:
            return False, _NameRank.NON_EVENT, False
        return dropped_names.isdisjoint(candidate.column_names), candidate.rank, not candidate.is_counter

    best_priority = max(map(get_priority, candidates))
    candidates = [candidate for candidate in candidates if get_priority(candidate) == best_priority]
    candidates = _resolve_tie(candidates)
    if len(candidates) == 1:
        return candidates[0].column_names
    options = [shlex.quote(",".join(candidate.column_names)) for candidate in candidates[:_MAX_COMPARED_CANDIDATES]]
    raise ConfigError(
        f"{len(candidates)} columns could be the time of the event, by which the table is split. Add one of:"
        + "".join(f"\n  --fraud-time={option}" for option in options)
        + "\nIf none of them is, add --fraud-split=random."
    )


def _reject_unparsed_dates(table: TypedTable, sample: RowSample, dropped_names: Set[str]) -> None:
    """Raise ConfigError for an event time in an unknown notation, which would otherwise get a random split."""
    for name, values in sample.values.items():
        words, categories = _split_time_words(name), table.parsers[name].categories
        if name in dropped_names or not words & vocabulary.TIME_WORDS or _rank_name(words) != _NameRank.EVENT:
            continue
        if categories is None:
            holds_dates = sample.columns[name].kind == "number" and is_year_last_date(values)
        else:
            has_year = match_pattern(categories[: len(values)], _YEAR_PATTERN)
            holds_dates = len(categories) >= _MIN_UNPARSED_DATE_COUNT and has_year.mean() >= _MIN_FILLED_FRACTION
        if holds_dates:
            raise ConfigError(
                f"Column {name!r} seems to be the time of the event, by which the table is split, but its notation "
                "is unknown. Save it as YYYY-MM-DD HH:MM:SS, or add --fraud-split=random."
            )


def _split_time_words(name: str) -> set[str]:
    """Return the words of a name, with compounds such as `signupdate` taken apart."""
    words: set[str] = set()
    name_words = split_words(name)
    # `days_since_start` counts time, and `days_since_signup` is a duration.
    if len(name_words) == 3 and name_words[0] in DURATION_WORDS and _ORIGIN_WORDS.issuperset(name_words[1:]):
        return {"elapsed", name_words[0].removesuffix("s")}
    for word in name_words:
        match = _COMPOUND_PATTERN.fullmatch(word)
        words.update(match.groups() if match and word not in GENERIC_WORDS | _NON_EVENT_WORDS else [word])
    return words


def _rank_name(words: Set[str]) -> _NameRank:
    non_event_words = words & _NON_EVENT_WORDS
    if non_event_words:
        is_qualified_event = non_event_words <= vocabulary.EVENT_QUALIFIER_WORDS and words & vocabulary.EVENT_WORDS
        return _NameRank.CREATION if is_qualified_event else _NameRank.NON_EVENT
    names_entity = bool(words & vocabulary.ENTITY_WORDS)
    if words & (vocabulary.EVENT_WORDS - vocabulary.ISSUE_WORDS):
        return _NameRank.EVENT
    if words & vocabulary.ISSUE_WORDS:
        return _NameRank.NON_EVENT if names_entity else _NameRank.EVENT
    if words & vocabulary.CREATION_WORDS:
        return _NameRank.NON_EVENT if names_entity else _NameRank.CREATION
    if words & GENERIC_WORDS and words <= GENERIC_WORDS | vocabulary.NEUTRAL_WORDS:
        return _NameRank.EVENT
    return _NameRank.UNKNOWN


def _iter_candidates(table: TypedTable, sample: RowSample) -> Iterator[_Candidate]:
    yield from _iter_date_part_candidates(table, sample)
    for name, column in sample.columns.items():
        words, values = _split_time_words(name), sample.values[name]
        rank = _rank_name(words)
        if rank == _NameRank.NON_EVENT or column.kind == "category" or table.parsers[name].format == "clock":
            continue
        if column.kind == "date":
            yield _Candidate((name,), rank, values)
            continue
        values = np.where(np.isfinite(values), values, np.nan)
        present = values[~np.isnan(values)]
        if not len(present):
            continue
        unix_unit = detect_unix_unit(present) if present.max() > _SECONDS_PER_YEAR else None
        if unix_unit and (holds_unix_times(name, present) or _is_unnamed_unix_time(name, present / unix_unit)):
            yield _Candidate((name,), rank, values / unix_unit)
        elif is_named_counter(words, present):
            yield _Candidate((name,), _NameRank.EVENT, values, is_counter=True)
        elif is_unnamed_counter(name, present, sample):
            yield _Candidate((name,), _NameRank.UNKNOWN, values, is_counter=True)


def _iter_date_part_candidates(table: TypedTable, sample: RowSample) -> Iterator[_Candidate]:
    """Yield each set of columns whose names differ only in a word such as `year`, `month` or `day`."""
    parts_by_stem: dict[frozenset[str], dict[str, str]] = defaultdict(dict)
    for name in sample.columns:
        words = split_words(name)
        parts = [_PART_WORDS[word] for word in words if word in _PART_WORDS]
        if parts == ["day"] and holds_weekdays(sample.values[name]):
            continue
        if parts in (["day", "month"], ["hour", "day"]) or len(parts) == 1:
            stem = frozenset(words).difference(_PART_WORDS, vocabulary.NEUTRAL_WORDS)
            parts_by_stem[stem].setdefault(parts[0], name)
    for stem, names_by_part in parts_by_stem.items():
        names = tuple(names_by_part[part] for part in takewhile(names_by_part.__contains__, DATE_PARTS))
        if len(names) > 1:
            yield _Candidate(names, _rank_name(stem | {"date"}), combine_date_parts(table, names, sample.row_indices))


def _measure_span(values: Array) -> float:
    return float(np.ptp(np.nanquantile(values, [0.01, 0.99])))


def _is_unnamed_unix_time(name: str, seconds: Array) -> bool:
    """Tell times from ten-digit identifiers, which are consecutive or spread over the whole range."""
    if names_quantity_or_entity(name) or vocabulary.NUMBER_WORDS.intersection(split_words(name)):
        return False
    is_consecutive = np.ptp(seconds) < 2 * count_distinct(seconds)
    return not is_consecutive and _MIN_UNNAMED_UNIX_SPAN_SECONDS <= _measure_span(seconds) <= _MAX_UNNAMED_SPAN_SECONDS


def _is_plausible(candidate: _Candidate) -> bool:
    """Reject dates that are mostly blank, as a chargeback's is, constant, or spread as birth dates are."""
    present = candidate.values[~np.isnan(candidate.values)]
    is_named = candidate.rank == _NameRank.EVENT
    min_fraction = _MIN_FILLED_FRACTION_IF_NAMED if is_named else _MIN_FILLED_FRACTION
    if candidate.rank == _NameRank.NON_EVENT or len(present) < min_fraction * len(candidate.values):
        return False
    if not np.ptp(present):
        return False
    return candidate.is_counter or is_named or _measure_span(present) <= _MAX_UNNAMED_SPAN_SECONDS


def _resolve_tie(candidates: list[_Candidate]) -> list[_Candidate]:
    """Narrow equally named candidates by their values."""
    if not 1 < len(candidates) <= _MAX_COMPARED_CANDIDATES:
        return candidates
    candidates = _remove_prior_dates(candidates, max_rank=_NameRank.EVENT)
    candidates = [candidate for candidate in candidates if is_sorted(candidate.values)] or candidates
    finest = max(candidates, key=lambda candidate: count_distinct(candidate.values[~np.isnan(candidate.values)]))
    return [finest] if all(_is_same_time(finest, other) for other in candidates) else candidates


def _remove_prior_dates(candidates: list[_Candidate], max_rank: _NameRank) -> list[_Candidate]:
    """Remove the candidates of up to `max_rank` that lie long before another."""
    others = candidates[:_MAX_COMPARED_CANDIDATES]
    return [
        candidate
        for candidate in candidates
        if candidate.rank > max_rank or not any(_is_long_before(candidate, other) for other in others)
    ]


def _is_long_before(first: _Candidate, second: _Candidate) -> bool:
    """Return whether `first` precedes `second` in every row and spreads wider, as a sign-up date does."""
    if first.is_counter or second.is_counter or np.mean(first.values > second.values) > _MAX_LATER_FRACTION:
        return False
    return _measure_span(first.values) > _MIN_EARLIER_SPAN_RATIO * _measure_span(second.values)


def _is_same_time(first: _Candidate, second: _Candidate) -> bool:
    """Return whether two candidates differ only by resolution, time zone or a constant."""
    is_present = ~np.isnan(first.values) & ~np.isnan(second.values)
    first_values, second_values = first.values[is_present], second.values[is_present]
    if not is_present.any():
        return False
    if not first.is_counter and _measure_span(first_values - second_values) <= SECONDS_PER_DAY:
        return True
    # A coarser copy, such as the month of a date, never decreases along the finer one.
    return is_sorted(second_values[np.lexsort((second_values, first_values))])
