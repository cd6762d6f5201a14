"""The three views of typed rows, as scikit-learn transformers."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from harness.datasets.columns import Column
from harness.preprocessing.encoders import FLOAT32_LIMIT, CategoryEncoder, NumberScaler
from harness.preprocessing.rows import ColumnValues, Rows, as_rows, read_single_row
from harness.preprocessing.single_row import StandardRowEncoder
from harness.preprocessing.text import TextEncoder
from harness.schema.datetimes import compute_calendar_features
from harness.utils.typing import Array

_STRIP_WIDTH = 16
_MAX_THREADS = 4
_MIN_ROWS_FOR_THREADS = 10_000  # numpy releases the GIL for long enough only on long columns


class Preprocessor(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A transformer from typed rows, given as a data frame or as `Rows`, to a model's features.

    Parameters
    ----------
    columns : sequence of Column
        The columns to use. Others are ignored.

    Attributes
    ----------
    text_encoders_ : dict of str to TextEncoder
        By column name.
    """

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns

    def extend_categories(self, X: Rows | pd.DataFrame) -> None:
        """Give the unseen categories of `X` codes of their own, if this view has a code for them."""

    def _fit_text_encoders(self, rows: Rows) -> None:
        columns = [column for column in self.columns if column.kind == "text"]
        self.text_encoders_ = {each.column.name: TextEncoder().fit(each.values) for each in rows.iter_columns(columns)}

    def _encode_text(self, column_values: ColumnValues) -> dict[str, Array]:
        name = column_values.column.name
        encoder = self.text_encoders_[name]
        matrix = encoder.transform(column_values.values).astype(np.float64)
        return dict(zip(encoder.get_feature_names_out([name]), matrix.T, strict=True))

    def _iter_features(
        self, rows: Rows, columns: Sequence[Column]
    ) -> Iterator[tuple[str, Array, Sequence[str] | None]]:
        """Yield each feature's name, its values with NaN for all that is missing, and its categories if it has any."""
        for each in rows.iter_columns(columns):
            column = each.column
            if column.kind == "date":
                features = compute_calendar_features(column.name, each.values, has_clock=column.has_clock)
                yield from ((name, values, None) for name, values in features.items())
            elif column.kind == "text":
                yield from ((name, values, None) for name, values in self._encode_text(each).items())
            elif column.kind == "category":
                yield column.name, each.values, each.categories
            else:
                yield column.name, np.where(np.isinf(each.values), np.nan, each.values), None


class FramePreprocessor(Preprocessor):
    """Returns a data frame of numbers, text and dates under the columns' own names.

    Parameters
    ----------
    encodes_text : bool
        Whether a free-text column is replaced by the numeric features of a `TextEncoder`.
    """

    def __init__(self, columns: Sequence[Column], *, encodes_text: bool = False) -> None:
        self.columns = columns
        self.encodes_text = encodes_text

    def fit(self, X: Rows | pd.DataFrame, y: Any = None) -> Self:
        """Fit the text encoders, if there are any."""
        if self.encodes_text:
            self._fit_text_encoders(as_rows(X))
        return self

    def transform(self, X: Rows | pd.DataFrame) -> pd.DataFrame:
        """Return the data frame."""
        text_columns = [column for column in self.columns if self.encodes_text and column.kind == "text"]
        plain_columns = [column for column in self.columns if column not in text_columns]
        if isinstance(X, pd.DataFrame):
            frame = X[[column.name for column in plain_columns]]
        else:
            series = {each.column.name: _decode_column(each) for each in X.iter_columns(plain_columns)}
            frame = pd.DataFrame(series, index=pd.RangeIndex(len(X)), copy=False)
        if not text_columns:
            return frame
        text_frames = (
            pd.DataFrame(self._encode_text(each), index=frame.index) for each in as_rows(X).iter_columns(text_columns)
        )
        return pd.concat([frame, *text_frames], axis=1)


def _decode_column(column_values: ColumnValues) -> pd.Series | Array:
    values = column_values.values
    match column_values.column.kind:
        case "category":
            names = np.array([*column_values.categories, np.nan], dtype=object)
            return pd.Series(names[np.nan_to_num(values, nan=-1).astype(int)], dtype=object)
        case "text":
            return pd.Series(np.where(pd.isna(values) | (values == ""), np.nan, values), dtype=object)
        case "date":
            return pd.Series(np.round(values * 1e6)).astype("Int64").astype("datetime64[us]")
        case _:
            return np.where(np.isinf(values), np.nan, values)


class NativePreprocessor(Preprocessor):
    """Returns a data frame of unscaled numbers and `category` columns. Missing values and unseen categories are NaN.

    Attributes
    ----------
    encoders_ : dict of str to CategoryEncoder
        By column name.
    """

    def fit(self, X: Rows | pd.DataFrame, y: Any = None) -> Self:
        """Learn the categories, and fit the text encoders."""
        self._fit_text_encoders(as_rows(X))
        self.encoders_: dict[str, CategoryEncoder] = {}
        for each in as_rows(X).iter_columns([column for column in self.columns if column.kind == "category"]):
            encoder = self.encoders_[each.column.name] = CategoryEncoder()
            encoder.add_categories(each.values[~np.isnan(each.values)], each.categories)
        return self

    def transform(self, X: Rows | pd.DataFrame) -> pd.DataFrame:
        """Return the data frame."""
        series = []
        for name, values, categories in self._iter_features(as_rows(X), self.columns):
            if categories is None:
                series.append(pd.Series(values.clip(-FLOAT32_LIMIT, FLOAT32_LIMIT), name=name))
                continue
            known_names = pd.Index(list(self.encoders_[name].codes), dtype=object)
            codes = self.encoders_[name].transform(values, categories)
            codes[codes == len(known_names)] = -1
            series.append(pd.Series(pd.Categorical.from_codes(codes, known_names), name=name))
        return pd.concat(series, axis=1).copy()


class StandardPreprocessor(Preprocessor):
    """Returns a float32 matrix of imputed z-scores and category codes.

    Parameters
    ----------
    resists_outliers : bool
        See `NumberScaler.from_values`.
    n_jobs : int
        The thread count. The output does not depend on it.

    Attributes
    ----------
    encoders_ : dict of int to NumberScaler or CategoryEncoder
        By feature index.
    """

    def __init__(self, columns: Sequence[Column], *, resists_outliers: bool = True, n_jobs: int = 1) -> None:
        self.columns = columns
        self.resists_outliers = resists_outliers
        self.n_jobs = n_jobs

    def fit(self, X: Rows | pd.DataFrame, y: Any = None) -> Self:
        """Learn each feature's statistics or categories."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Rows | pd.DataFrame, y: Any = None) -> Array:
        """Fit and transform in one pass over the columns."""
        self._fit_text_encoders(as_rows(X))
        self.__dict__.pop("row_encoder", None)
        self.encoders_: dict[int, Any] = {}
        self.feature_offsets_ = np.cumsum([0, *(column.feature_count for column in self.columns)]).tolist()
        return self._encode_rows(as_rows(X), is_fitting=True)

    def transform(self, X: Rows | pd.DataFrame) -> Array:
        """Return the matrix."""
        # The row encoder's text features equal those of a batch only up to rounding.
        if isinstance(X, pd.DataFrame) and len(X) == 1 and not self.text_encoders_:
            return self.row_encoder.transform_values(read_single_row(X, self.columns))
        return self._encode_rows(as_rows(X), is_fitting=False)

    @cached_property
    def row_encoder(self) -> StandardRowEncoder:
        """The fitted encoders, arranged for one row at a time."""
        return StandardRowEncoder(self.columns, self.encoders_, self.text_encoders_)

    def extend_categories(self, X: Rows | pd.DataFrame) -> None:
        """Give each unseen category of `X` a code of its own, after those of the training rows."""
        offsets = dict(zip(self.columns, self.feature_offsets_, strict=False))
        for each in as_rows(X).iter_columns([column for column in self.columns if column.kind == "category"]):
            self.encoders_[offsets[each.column]].add_categories(each.values, each.categories)

    def _encode_rows(self, rows: Rows, *, is_fitting: bool) -> Array:
        offsets = self.feature_offsets_
        matrix = np.empty((len(rows), offsets[-1]), np.float32)

        def encode_columns(start: int, stop: int) -> None:
            # Features are written in strips, because writing one column of a row-major matrix misses the CPU cache.
            output = matrix[:, offsets[start] : offsets[stop]]
            strip = np.empty((_STRIP_WIDTH, len(rows)), np.float32)
            for index, (_, values, categories) in enumerate(self._iter_features(rows, self.columns[start:stop])):
                feature_index, strip_index = offsets[start] + index, index % _STRIP_WIDTH
                if is_fitting:
                    self.encoders_[feature_index] = self._fit_encoder(values, categories)
                encoder = self.encoders_[feature_index]
                strip[strip_index] = (
                    encoder.transform(values) if categories is None else encoder.transform(values, categories)
                )
                if strip_index == _STRIP_WIDTH - 1 or index == output.shape[1] - 1:
                    output[:, index - strip_index : index + 1] = strip[: strip_index + 1].T

        thread_count = min(self.n_jobs, _MAX_THREADS)
        if thread_count == 1 or len(rows) < _MIN_ROWS_FOR_THREADS:
            encode_columns(0, len(self.columns))
            return matrix
        edges = np.linspace(0, len(self.columns), thread_count + 1).astype(int).tolist()
        with ThreadPoolExecutor(thread_count) as pool:
            list(pool.map(encode_columns, edges, edges[1:]))
        return matrix

    def _fit_encoder(self, values: Array, categories: Sequence[str] | None) -> NumberScaler | CategoryEncoder:
        if categories is None:
            return NumberScaler.from_values(values, resists_outliers=self.resists_outliers)
        encoder = CategoryEncoder()
        encoder.add_categories(values, categories)
        return encoder
