"""Detection of the entity columns and the amount column, without labels."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from harness.history import name_hints
from harness.utils.typing import Array

MAX_DETECTED_ENTITY_COUNT = 4

_MIN_COVERAGE = 0.1
# Limits on the effective number of values, exp(entropy). The last two exclude countries and ages.
_MIN_HINTED_VALUE_COUNT = 15
_MIN_TEXT_VALUE_COUNT = 60
_MIN_NUMERIC_VALUE_COUNT = 100
# Limits on the share of rows that repeat a value. Small integers also repeat by chance.
_MIN_REPEAT_SHARE = 0.02
_MIN_DENSE_REPEAT_SHARE = 0.5
_MIN_SPARSE_STEP = 10_000
_MAX_ZERO_SHARE = 0.1
_MAGNITUDE_BIN_COUNT = 10
_MAX_MAGNITUDE_DEPENDENCE = 0.25
_MAX_DUPLICATE_PAIR_RATIO = 1.05
_MAJORITY_SHARE = 0.5

_MIN_AMOUNT_VALUE_COUNT = 3
_MIN_UNNAMED_AMOUNT_VALUE_COUNT = 30
_MIN_MONEY_SHARE = 0.75
_MIN_CENTS_SHARE = 0.1
_MIN_MONEY_VARIATION = 0.4


@dataclass(frozen=True, kw_only=True)
class CandidateColumn:
    """A numeric or text column, limited to the rows before the first test period.

    Parameters
    ----------
    name : str
    is_numeric : bool
    values : array of shape (row_count,)
        Numbers or, for text, category codes. NaN is a blank, and so is a negative code.
    """

    name: str
    is_numeric: bool
    values: Array

    @property
    def is_present(self) -> Array:
        """The mask of the rows that are not blank."""
        return np.isfinite(self.values) if self.is_numeric else self.values >= 0


def detect_entities(columns: Iterable[CandidateColumn]) -> list[str]:
    """Return the names of up to `MAX_DETECTED_ENTITY_COUNT` columns of recurring identifiers, the likeliest first.

    Parameters
    ----------
    columns : iterable of CandidateColumn
        Without the label, the amount, scores, times, dates and free text.
    """
    candidates = []
    for column in columns:
        words = name_hints.split_name(column.name)
        if name_hints.suggests_attribute(words, is_numeric=column.is_numeric):
            continue
        has_hint = name_hints.suggests_entity(words)
        recurring_count = _count_recurring_identifiers(column, has_hint=has_hint)
        if recurring_count:
            candidates.append(((has_hint, recurring_count), column))

    selected: list[CandidateColumn] = []
    for _, column in sorted(candidates, key=lambda candidate: candidate[0], reverse=True):
        if len(selected) < MAX_DETECTED_ENTITY_COUNT and not any(_is_duplicate(column, other) for other in selected):
            selected.append(column)
    return [column.name for column in selected]


def _count_recurring_identifiers(column: CandidateColumn, *, has_hint: bool) -> int:
    """Return the number of values in more than one row, or 0 if the column does not hold identifiers."""
    values = column.values[column.is_present]
    if len(values) <= _MIN_COVERAGE * len(column.values) or (values != np.floor(values)).any():
        return 0
    distinct_values, counts = np.unique_counts(values)
    repeat_share = 1 - len(counts) / len(values)
    if repeat_share < _MIN_REPEAT_SHARE:
        return 0

    value_count = _compute_effective_value_count(counts)
    if has_hint:
        is_identifier = value_count >= _MIN_HINTED_VALUE_COUNT
    elif column.is_numeric:
        is_identifier = value_count >= _MIN_NUMERIC_VALUE_COUNT and not _is_quantity(values, distinct_values, counts)
    else:
        is_identifier = value_count >= _MIN_TEXT_VALUE_COUNT
    return int(np.count_nonzero(counts > 1)) if is_identifier else 0


def _compute_effective_value_count(counts: Array) -> float:
    """Return exp(entropy) without the most frequent value, which may be a placeholder such as 0 or "guest"."""
    remaining_counts = np.delete(counts, counts.argmax())
    shares = remaining_counts / remaining_counts.sum()
    return float(np.exp(-(shares * np.log(shares)).sum()))


def _is_quantity(values: Array, distinct_values: Array, counts: Array) -> bool:
    """Return whether integers look like a measurement or a row counter rather than identifiers."""
    if np.mean(np.diff(values) == 1) > _MAJORITY_SHARE:
        return True
    if np.median(np.diff(distinct_values)) >= _MIN_SPARSE_STEP:
        return False
    is_rounded = np.mean(distinct_values % 10 == 0) > _MAJORITY_SHARE
    is_zero_inflated = np.mean(values == 0) > _MAX_ZERO_SHARE
    if is_rounded or is_zero_inflated or 1 - len(counts) / len(values) < _MIN_DENSE_REPEAT_SHARE:
        return True
    # The frequency of a measurement depends on its magnitude. The frequency of an identifier does not.
    log_counts = np.log(counts)
    bin_means = [part.mean() for part in np.array_split(log_counts, _MAGNITUDE_BIN_COUNT)]
    return bool(np.ptp(counts) > 1 and np.var(bin_means) > _MAX_MAGNITUDE_DEPENDENCE * log_counts.var())


def _is_duplicate(first: CandidateColumn, second: CandidateColumn) -> bool:
    """Return whether two columns identify the same entities, as a customer's number and e-mail address do."""
    is_present = first.is_present & second.is_present
    if is_present.sum() <= _MAJORITY_SHARE * first.is_present.sum():
        return False
    first_values, first_codes = np.unique_inverse(first.values[is_present])
    second_values, second_codes = np.unique_inverse(second.values[is_present])
    # `unique_counts` sorts, which for this many distinct values is several times faster than the hashing of `unique`.
    pair_count = len(np.unique_counts(first_codes * len(second_values) + second_codes).values)
    # Repeats are compared too, because any two columns of nearly unique values have about as many pairs as values.
    fewest_values = min(len(first_values), len(second_values))
    has_same_values = pair_count <= _MAX_DUPLICATE_PAIR_RATIO * fewest_values
    has_same_repeats = len(first_codes) - fewest_values <= _MAX_DUPLICATE_PAIR_RATIO * (len(first_codes) - pair_count)
    return has_same_values and has_same_repeats


def detect_amount(columns: Iterable[CandidateColumn]) -> str | None:
    """Return the name of the column with the money at stake in a row, or None.

    The best name wins. Without a fitting name, the only column whose values look like money is chosen.

    Parameters
    ----------
    columns : iterable of CandidateColumn
        Without the label, scores, times and dates.
    """
    ranks_by_name = {}
    money_names = []
    for column in columns:
        words = name_hints.split_name(column.name)
        if not column.is_numeric or name_hints.excludes_amount(words):
            continue
        values = column.values[column.is_present]
        if len(values) <= _MAJORITY_SHARE * len(column.values):
            continue
        strength = name_hints.rate_amount_name(words)
        if strength and len(np.unique(values)) >= _MIN_AMOUNT_VALUE_COUNT:
            ranks_by_name[column.name] = (-strength, len(words))
        elif _is_money(values):
            money_names.append(column.name)
    if ranks_by_name:
        return min(ranks_by_name, key=ranks_by_name.__getitem__)
    return money_names[0] if len(money_names) == 1 else None


def _is_money(values: Array) -> bool:
    """Return whether `values` are positive, have two decimal places and are skewed to the right."""
    cents = np.abs(values, dtype=np.float64) * 100
    whole_cents = np.rint(cents)
    # The tolerance admits amounts that were stored as float32.
    is_price = np.isclose(cents, whole_cents, rtol=np.finfo(np.float32).eps, atol=0) & (values > 0)
    return bool(
        is_price.mean() >= _MIN_MONEY_SHARE
        and (whole_cents % 10 != 0).mean() > _MIN_CENTS_SHARE
        and values.mean() > max(np.median(values), 1)
        and values.std() > _MIN_MONEY_VARIATION * values.mean()
        and len(np.unique(values)) >= _MIN_UNNAMED_AMOUNT_VALUE_COUNT
    )
