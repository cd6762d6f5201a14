"""The standard view of one row. Encoding it column by column would cost several numpy calls per cell."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from harness.datasets.columns import Column
from harness.preprocessing.encoders import CategoryEncoder, NumberScaler
from harness.preprocessing.text import TextEncoder
from harness.schema.datetimes import compute_calendar_values
from harness.utils.typing import Array


class StandardRowEncoder:
    """Applies a `StandardPreprocessor`'s encoders. Scalers whose fields are arrays transform all numbers at once.

    Parameters
    ----------
    encoders : mapping of int to NumberScaler or CategoryEncoder
        By feature index.
    text_encoders : mapping of str to TextEncoder
        By column name.
    """

    def __init__(
        self, columns: Sequence[Column], encoders: Mapping[int, Any], text_encoders: Mapping[str, TextEncoder]
    ) -> None:
        self._expansions: list[tuple[int, Callable[[Any], Sequence[float]]]] = []
        feature_index = 0
        for column in columns:
            if column.kind == "date":
                self._expansions.append((feature_index, partial(compute_calendar_values, has_clock=column.has_clock)))
            elif column.kind == "text":
                self._expansions.append((feature_index, text_encoders[column.name].transform_text))
            elif column.kind == "category":
                self._expansions.append((feature_index, partial(_encode_category, encoders[feature_index])))
            feature_index += column.feature_count

        scalers = {index: each for index, each in encoders.items() if isinstance(each, NumberScaler)}
        self._scaler_groups = []
        for compresses_tails in {scaler.compresses_tails for scaler in scalers.values()}:
            indices = [index for index, scaler in scalers.items() if scaler.compresses_tails == compresses_tails]
            fields: dict[str, Any] = {
                name: np.array([getattr(scalers[index], name) for index in indices])
                for name in ("median", "mean", "scale")
            }
            self._scaler_groups.append((np.array(indices), NumberScaler(**fields, compresses_tails=compresses_tails)))

    def transform_values(self, values: Sequence[Any]) -> Array:
        """Return a float32 matrix of one row.

        `values` holds, for each column, a finite number or seconds since 1970 (NaN if missing), or a category or a
        text (None if missing).
        """
        features = list(values)
        # Once the earlier columns are expanded, a column's value is at the index of its first feature.
        for index, expand in self._expansions:
            features[index : index + 1] = expand(features[index])
        row = np.array(features, np.float64)
        for indices, scaler in self._scaler_groups:
            row[indices] = scaler.transform(row[indices])
        return row.astype(np.float32)[np.newaxis]


def _encode_category(encoder: CategoryEncoder, category: str | None) -> list[int]:
    return [encoder.codes.get(category, len(encoder.codes))]
