"""Builds FraudGBM's feature matrix: the columns, then value counts, then cross-fitted fraud rates.

Pickled models hold the names of these classes and of their attributes, so none of them may change.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import pandas as pd

from harness.methods.columns import (
    ConvertedColumn,
    UnusualCellError,
    convert_cell,
    convert_column,
    fit_parsers,
    get_storage_kind,
)
from harness.methods.row_encoding import MAX_MAGNITUDE, RowEncoder, combine_codes
from harness.schema.datetimes import compute_calendar_features
from harness.schema.parser import ColumnParser
from harness.utils.typing import Array

_FOLD_COUNT = 5
_PRIOR_ROW_COUNT = 10
_HIGH_CARDINALITY = 30
_MIN_REPEATED_SHARE = 0.3
_MAX_RATE_COLUMNS = 48
_MAX_PAIRED_COLUMNS = 6
_MIN_PAIRED_REPEATED_SHARE = 0.8
_EXTRA_DATE_FEATURE_COUNT = 3


@dataclass(frozen=True)
class _Key:
    """Statistics of the values that a column held in training.

    Attributes
    ----------
    seen : pandas.Index
        The values, most frequent first, so that one split of a tree separates all rare categories.
    rows, frauds : ndarray
        Per code, the number of rows and the weight of the rows of class 1. The codes of `seen` are followed by
        one for missing values and one for unseen values.
    weights : ndarray or None
        Per code, the weight of all rows. None without sample weights.
    """

    seen: pd.Index[Any]
    rows: Array
    frauds: Array
    weights: Array | None = None

    @classmethod
    def from_column(cls, column: ConvertedColumn, labels: Array, sample_weight: Array | None) -> Self:
        """Count the values of a training column."""
        codes, seen = pd.factorize(column.values)
        codes = column.expand_rows(np.where(codes < 0, len(seen), codes))
        code_count = len(seen) + 2
        row_counts = np.bincount(codes, minlength=code_count)
        order = np.argsort(-row_counts[:-2], kind="stable")
        code_order = np.append(order, [len(seen), len(seen) + 1])
        return cls(
            seen=pd.Index(seen[order], dtype=column.values.dtype),
            rows=row_counts[code_order],
            frauds=np.bincount(codes, _weigh_labels(labels, sample_weight), code_count)[code_order],
            weights=None if sample_weight is None else np.bincount(codes, sample_weight, code_count)[code_order],
        )

    def to_state(self) -> dict[str, Any]:
        """Return the statistics as lists and numeric arrays."""
        seen = self.seen.tolist() if self.seen.dtype == object else self.seen.to_numpy()
        return {"values": seen, "row_counts": self.rows, "fraud_weights": self.frauds, "weights": self.weights}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Return the statistics that `to_state` described."""
        values = state["values"]
        seen = pd.Index(values, dtype=object if isinstance(values, list) else values.dtype)
        if not seen.is_unique or {state["row_counts"].shape, state["fraud_weights"].shape} != {(len(seen) + 2,)}:
            raise ValueError("The value statistics need unique values, and two more counts than values.")
        return cls(seen=seen, rows=state["row_counts"], frauds=state["fraud_weights"], weights=state["weights"])

    @property
    def is_repeating(self) -> bool:
        """Whether many values recur, as cards and addresses do. Trees cannot learn so many one by one."""
        row_counts = self.rows[:-2]
        repeated_row_count = row_counts[row_counts > 1].sum()
        return len(row_counts) > _HIGH_CARDINALITY and repeated_row_count > _MIN_REPEATED_SHARE * row_counts.sum()

    @property
    def pairing_entropy(self) -> float:
        """The entropy of the values, or 0 if too many are unique for a pair of columns to repeat."""
        if self.rows[self.rows > 1].sum() <= _MIN_PAIRED_REPEATED_SHARE * self.rows.sum():
            return 0.0
        shares = self.rows[self.rows > 0] / self.rows.sum()
        return float(-(shares * np.log(shares)).sum())

    def encode_column(self, column: ConvertedColumn) -> Array:
        """Return the code of each row."""
        values = column.values
        codes = self.seen.get_indexer(pd.Index(values, dtype=values.dtype, copy=False))
        unknown_indices = np.flatnonzero(codes < 0)
        codes[unknown_indices] = len(self.seen) + pd.notna(values[unknown_indices])
        return column.expand_rows(codes)

    def tabulate_counts(self) -> Array:
        """Return the number of training rows per code, and NaN for missing values."""
        row_counts = self.rows.astype(np.float64)
        row_counts[len(self.seen)] = np.nan
        return row_counts

    @property
    def total_weights(self) -> Array:
        """Per code, the weight of all rows."""
        return self.rows if self.weights is None else self.weights


@dataclass(frozen=True, kw_only=True)
class _CrossFitting:
    """The training rows' folds, labels and weights, which keep each row's label out of its own features."""

    folds: Array
    weighted_labels: Array
    sample_weight: Array | None


class Encoder:
    """The column types and value statistics of a training frame.

    Attributes
    ----------
    widths : dict of str to int
        For "plain", "counts" and "rates", the number of leading matrix columns that the encoding uses.
    """

    # The default serves models that were pickled before text was parsed.
    _parsers: Mapping[int, ColumnParser] = MappingProxyType({})

    def __init__(
        self, frame: pd.DataFrame, labels: Array, sample_weight: Array | None = None, *, parse_text: bool = True
    ) -> None:
        self._parsers = fit_parsers(frame) if parse_text else {}
        self._kinds = [
            self._parsers[index].kind if index in self._parsers else get_storage_kind(column)
            for index, (_, column) in enumerate(frame.items())
        ]
        self._fraud_rate = float(np.average(labels, weights=sample_weight))

        def read_column(index: int) -> ConvertedColumn:
            return convert_column(frame.iloc[:, index], self._kinds[index], self._parsers.get(index))

        keys = {
            index: _Key.from_column(read_column(index), labels, sample_weight)
            for index, kind in enumerate(self._kinds)
            if kind != "date"
        }
        repeating_indices = [index for index in keys if keys[index].is_repeating]
        self._rated = sorted(repeating_indices, key=lambda index: -len(keys[index].seen))[:_MAX_RATE_COLUMNS]
        self._counted = [index for index in self._rated if self._kinds[index] == "number"]

        pairable_indices = [index for index in keys if keys[index].pairing_entropy]
        paired_indices = sorted(pairable_indices, key=lambda index: -keys[index].pairing_entropy)[:_MAX_PAIRED_COLUMNS]
        codes = {index: keys[index].encode_column(read_column(index)) for index in paired_indices}
        self._pairs = {
            pair: _Key.from_column(_combine_columns(codes, pair), labels, sample_weight)
            for pair in combinations(paired_indices, 2)
        }
        used_indices = {*self._rated, *paired_indices}
        self._keys = {
            index: key for index, key in keys.items() if index in used_indices or self._kinds[index] == "category"
        }

        plain_width = len(self._kinds) + _EXTRA_DATE_FEATURE_COUNT * self._kinds.count("date")
        self.widths = {"plain": plain_width, "counts": plain_width + len(self._counted)}
        self.widths["rates"] = self.widths["counts"] + len(self._rated) + len(self._pairs)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_row_encoder"}

    def to_state(self) -> dict[str, Any]:
        """Return the fitted state as JSON values and numeric arrays. Exported models store these keys."""
        return {
            "kinds": self._kinds,
            "parsers": [(index, parser.to_dict()) for index, parser in self._parsers.items()],
            "fraud_rate": self._fraud_rate,
            "rate_columns": self._rated,
            "count_columns": self._counted,
            "column_statistics": [(index, key.to_state()) for index, key in self._keys.items()],
            "pair_statistics": [(pair, key.to_state()) for pair, key in self._pairs.items()],
            "widths": self.widths,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Return the encoder that `to_state` described."""
        encoder = cls.__new__(cls)
        cls._set_state(encoder, state)
        return encoder

    def _set_state(self, state: Mapping[str, Any]) -> None:
        self._kinds = list(state["kinds"])
        self._parsers = {index: ColumnParser.from_dict(document) for index, document in state["parsers"]}
        self._fraud_rate = float(state["fraud_rate"])
        self._rated, self._counted = list(state["rate_columns"]), list(state["count_columns"])
        self._keys = {index: _Key.from_state(key) for index, key in state["column_statistics"]}
        self._pairs = {(first, second): _Key.from_state(key) for (first, second), key in state["pair_statistics"]}
        self.widths = dict(state["widths"])

    @property
    def class_1_share(self) -> float:
        """The weighted share of the training rows that are in class 1."""
        return self._fraud_rate

    @property
    def parses_text(self) -> bool:
        """Whether the type of any column was inferred from its values."""
        return bool(self._parsers)

    @cached_property
    def _row_encoder(self) -> RowEncoder:
        def tabulate_rates(key: _Key) -> Array:
            return self._compute_fraud_rates(key.frauds, key.total_weights)

        return RowEncoder(
            kinds=self._kinds,
            seen_values={index: key.seen for index, key in self._keys.items()},
            tables=[
                *((index, self._keys[index].tabulate_counts()) for index in self._counted),
                *((index, tabulate_rates(self._keys[index])) for index in self._rated),
            ],
            pair_tables=[(pair, key.seen, tabulate_rates(key)) for pair, key in self._pairs.items()],
        )

    def transform_values(self, values: Sequence[Any]) -> Array:
        """Return the float32 features of one new row, given what `convert_cell` returns for each column."""
        return self._row_encoder.encode_row(values)

    def transform(self, frame: pd.DataFrame) -> Array:
        """Return the float32 matrix of new rows."""
        if len(frame) == 1:
            # pandas takes longer to select a column than the scalar path takes to encode several.
            with suppress(UnusualCellError):
                cells = enumerate(zip(frame.to_numpy(object)[0].tolist(), self._kinds, strict=True))
                values = [convert_cell(cell, kind, self._parsers.get(index)) for index, (cell, kind) in cells]
                return self.transform_values(values)[np.newaxis]
        return self._build_matrix(frame, None)

    def transform_training_rows(
        self, frame: pd.DataFrame, labels: Array, seed: int, sample_weight: Array | None = None
    ) -> Array:
        """Return the matrix of the training rows, in which no row counts itself or sees its own label."""
        cross_fitting = _CrossFitting(
            folds=np.random.RandomState(seed).permutation(len(labels)) % _FOLD_COUNT,
            weighted_labels=_weigh_labels(labels, sample_weight),
            sample_weight=sample_weight,
        )
        return self._build_matrix(frame, cross_fitting)

    def _build_matrix(self, frame: pd.DataFrame, cross_fitting: _CrossFitting | None) -> Array:
        matrix = np.empty((len(frame), self.widths["rates"]), np.float32, order="F")
        output_columns = iter(matrix.T)
        codes = {}
        for index, ((_, column), kind) in enumerate(zip(frame.items(), self._kinds, strict=True)):
            converted = convert_column(column, kind, self._parsers.get(index))
            values, key = converted.values, self._keys.get(index)
            if key is not None:
                codes[index] = key.encode_column(converted)
                if kind == "category":
                    values = np.append(np.arange(len(key.seen)), [np.nan, np.nan]).take(codes[index])
            features = compute_calendar_features("", values, has_clock=True).values() if kind == "date" else [values]
            for feature in features:
                feature.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE, out=next(output_columns))

        own_row_count = 0 if cross_fitting is None else 1
        for index in self._counted:
            next(output_columns)[:] = self._keys[index].tabulate_counts().take(codes[index]) - own_row_count

        single_keys = ((self._keys[index], codes[index]) for index in self._rated)
        pair_keys = ((key, key.encode_column(_combine_columns(codes, pair))) for pair, key in self._pairs.items())
        for key, key_codes in chain(single_keys, pair_keys):
            fraud_weights, total_weights = key.frauds.take(key_codes), key.total_weights.take(key_codes)
            if cross_fitting is not None:
                cells = key_codes * _FOLD_COUNT + cross_fitting.folds
                total_weights = total_weights - np.bincount(cells, cross_fitting.sample_weight)[cells]
                fraud_weights = fraud_weights - np.bincount(cells, cross_fitting.weighted_labels)[cells]
            next(output_columns)[:] = self._compute_fraud_rates(fraud_weights, total_weights)
        return matrix

    def _compute_fraud_rates(self, fraud_weights: Array, total_weights: Array) -> Array:
        return (fraud_weights + _PRIOR_ROW_COUNT * self._fraud_rate) / (total_weights + _PRIOR_ROW_COUNT)


def _weigh_labels(labels: Array, sample_weight: Array | None) -> Array:
    return labels if sample_weight is None else labels * sample_weight


def _combine_columns(codes: dict[int, Array], pair: tuple[int, int]) -> ConvertedColumn:
    return ConvertedColumn(combine_codes(codes[pair[0]].astype(np.int64, copy=False), codes[pair[1]]))
