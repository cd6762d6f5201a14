"""Encodes one row for FraudGBM with plain lookups in the tables of a fitted `Encoder`."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from harness.methods.columns import StorageKind
from harness.schema.datetimes import compute_calendar_values
from harness.utils.typing import Array

MAX_MAGNITUDE = 1e30
# A dictionary answers ten times as fast as a pandas index, but takes about 100 bytes per value.
_MAX_DICTIONARY_SIZE = 10_000


def combine_codes(first: Any, second: Any) -> Any:
    """Return one integer for each pair of codes. They are Python integers or int64 arrays."""
    return first << 32 | second


def _create_lookup(seen: pd.Index[Any]) -> Callable[[Any], int | None]:
    """Return a function from a value to its index in `seen`, or None."""
    if len(seen) <= _MAX_DICTIONARY_SIZE:
        return {value: code for code, value in enumerate(seen.tolist())}.get
    seen.get_loc(seen[0])  # pandas builds the hash table on first use, which is not thread-safe.

    def find_code(value: Any) -> Any:
        try:
            return seen.get_loc(value)
        except KeyError:
            return None

    return find_code


class RowEncoder:
    """Each table has a feature value per code: the seen values', then that of missing and that of unseen values.

    Parameters
    ----------
    kinds : sequence of StorageKind
    seen_values : mapping of int to pandas.Index
        The training values of the columns that have codes, by column index.
    tables : sequence of (int, array)
        The features that follow the columns, each with the index of the column whose code selects its value.
    pair_tables : sequence of ((int, int), pandas.Index, array)
        The last features, each with two column indices and their combined codes in training.
    """

    def __init__(
        self,
        *,
        kinds: Sequence[StorageKind],
        seen_values: Mapping[int, pd.Index[Any]],
        tables: Sequence[tuple[int, Array]],
        pair_tables: Sequence[tuple[tuple[int, int], pd.Index[Any], Array]],
    ) -> None:
        self._lookups = [
            (index, _create_lookup(seen), len(seen), kinds[index] == "category") for index, seen in seen_values.items()
        ]
        # From the last column to the first, so that expanding one does not move those that are still to come.
        self._date_indices = [index for index, kind in enumerate(kinds) if kind == "date"][::-1]
        self._tables = [(index, table.astype(np.float32)) for index, table in tables]
        self._pair_tables = [
            (pair, _create_lookup(seen), table.astype(np.float32)) for pair, seen, table in pair_tables
        ]

    def encode_row(self, values: Sequence[Any]) -> Array:
        """Return the float32 features, given what `convert_cell` returns for each column."""
        features, codes = list(values), {}
        for index, find_code, seen_count, is_category in self._lookups:
            value = values[index]
            # A column without any training value is a category, and may now hold floats.
            is_missing = value is None or value != value
            code = None if is_missing else find_code(value)
            if is_category:
                features[index] = math.nan if code is None else code
            if code is None:
                code = seen_count if is_missing else seen_count + 1
            codes[index] = code
        for index in self._date_indices:
            features[index : index + 1] = compute_calendar_values(values[index], has_clock=True)
        features += [table.item(codes[index]) for index, table in self._tables]
        for (first, second), find_code, table in self._pair_tables:
            code = find_code(combine_codes(codes[first], codes[second]))
            features.append(table.item(-1 if code is None else code))
        return np.array(features, np.float64).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE).astype(np.float32)
