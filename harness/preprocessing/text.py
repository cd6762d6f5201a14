"""Conversion of a free-text column to dense features."""

import re
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils import murmurhash3_32
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from harness.schema.free_text import DIGIT_PATTERN, TEXT_FEATURE_COUNT, UNSPACED_CHARACTERS, clean_texts, sample_texts
from harness.utils.typing import Array

MAX_FIT_ROW_COUNT = 20_000
_BATCH_ROW_COUNT = 5_000
_BUCKET_COUNT = 2**18
_MAX_KEPT_BUCKET_COUNT = 8_192
_MIN_BUCKET_ROW_COUNT = 2
_MIN_RELATIVE_SINGULAR_VALUE = 1e-6

_TOKEN_PATTERN = rf"[^\W_{UNSPACED_CHARACTERS}]+|\S"
_PATTERNS_BY_COUNT_NAME = {
    "word count": re.compile(r"\S+"),
    "digit count": DIGIT_PATTERN,
    "long number count": re.compile(r"\d{5,}"),
    "symbol count": re.compile(r"[^\w\s]"),
    "link count": re.compile(r"https?://|www\.", re.IGNORECASE),
}
_SUMMARY_NAMES = ("length", "upper-case share", *_PATTERNS_BY_COUNT_NAME)


def _normalize_text(text: str) -> str:
    # Only the shape of a number is kept, so that a phone or account number cannot act as an identifier.
    # The hash function rejects lone surrogates.
    return DIGIT_PATTERN.sub("0", text.casefold()).encode(errors="replace").decode()


def _hash_tokens(texts: Sequence[str]) -> Any:
    """Return a sparse matrix with 1 where a text has a token in a bucket."""
    vectorizer = HashingVectorizer(
        preprocessor=_normalize_text,
        token_pattern=_TOKEN_PATTERN,
        n_features=_BUCKET_COUNT,
        binary=True,
        norm=None,
        alternate_sign=False,
    )
    return vectorizer.transform(texts)


def _summarize_text(text: str) -> list[float]:
    counts = [len(pattern.findall(text)) for pattern in _PATTERNS_BY_COUNT_NAME.values()]
    return [len(text), sum(map(str.isupper, text)) / max(len(text), 1), *counts]


def _validate_column(X: Any) -> Array:
    values = np.asarray(X, dtype=object)
    if values.ndim != 1 and values.shape[1:] != (1,):
        raise ValueError(f"X must be one column of text, got shape {values.shape}.")
    return values.ravel()


class TextEncoder(TransformerMixin, BaseEstimator):
    """Convert one text column to summary counts and a truncated SVD of its hashed TF-IDF matrix.

    Labels are not read, no word is stored, and the output does not depend on the number of threads. Anything but a
    string is an empty text. Only the first `MAX_TEXT_LENGTH` characters of a text are read.

    Parameters
    ----------
    component_count : int
        The number of SVD features. Those beyond the rank of the training texts are 0.

    Attributes
    ----------
    buckets_ : array of shape (bucket_count,)
        The hash buckets that occur in the most training texts.
    weights_ : array of shape (bucket_count,)
        Their inverse document frequencies.
    projection_ : array of shape (bucket_count, component_count)
    """

    def __init__(self, component_count: int = TEXT_FEATURE_COUNT - len(_SUMMARY_NAMES)) -> None:
        self.component_count = component_count

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit on at most `MAX_FIT_ROW_COUNT` evenly spaced rows of `X`."""
        if self.component_count < 1:
            raise ValueError(f"component_count must be at least 1, got {self.component_count}.")
        texts = sample_texts(_validate_column(X), MAX_FIT_ROW_COUNT)
        if not texts:
            raise ValueError("X must have at least one row, got 0.")
        tokens = _hash_tokens(texts)
        row_counts = np.bincount(tokens.indices, minlength=_BUCKET_COUNT)
        frequent_buckets = np.argsort(-row_counts, kind="stable")[:_MAX_KEPT_BUCKET_COUNT]
        self.buckets_ = np.sort(frequent_buckets[row_counts[frequent_buckets] >= _MIN_BUCKET_ROW_COUNT])
        self.weights_ = 1 + np.log(len(texts) / row_counts[self.buckets_])
        self.projection_ = np.zeros((len(self.buckets_), self.component_count), np.float32)
        if len(self.buckets_):
            # BLAS rounds differently on different numbers of threads.
            with threadpool_limits(1):
                _, singular_values, components = randomized_svd(
                    self._weight_tokens(tokens), self.component_count, random_state=0
                )
            rank = np.count_nonzero(singular_values > _MIN_RELATIVE_SINGULAR_VALUE * singular_values[0])
            self.projection_[:, :rank] = components[:rank].T
        return self

    def _weight_tokens(self, tokens: Any) -> Any:
        weighted_tokens = tokens[:, self.buckets_]
        weighted_tokens.data *= self.weights_[weighted_tokens.indices]
        return normalize(weighted_tokens, copy=False)

    def transform(self, X: Any) -> Array:
        """Return a float32 matrix with one column per name in `get_feature_names_out`."""
        check_is_fitted(self)
        values = _validate_column(X)
        summary_count = len(_SUMMARY_NAMES)
        features = np.zeros((len(values), summary_count + self.projection_.shape[1]), np.float32)
        for start in range(0, len(values), _BATCH_ROW_COUNT):
            rows = slice(start, start + _BATCH_ROW_COUNT)
            texts = clean_texts(values[rows])
            features[rows, :summary_count] = [_summarize_text(text) for text in texts]
            if len(self.buckets_):
                features[rows, summary_count:] = self._weight_tokens(_hash_tokens(texts)) @ self.projection_
        return features

    def transform_text(self, value: object) -> list[float]:
        """Return the row that `transform` gives one value, without the fixed cost of sparse matrices."""
        (text,) = clean_texts([value])
        tokens = set(re.findall(_TOKEN_PATTERN, _normalize_text(text)))
        buckets = np.array(sorted({abs(murmurhash3_32(token)) % _BUCKET_COUNT for token in tokens}), np.intp)
        indices = self.buckets_.searchsorted(buckets)
        indices = indices[indices < self.buckets_.searchsorted(buckets, side="right")]
        weights = self.weights_[indices]
        # einsum does not call BLAS, whose sums depend on the thread count.
        components = np.einsum("i,ij->j", weights / np.sqrt(np.square(weights).sum()), self.projection_[indices])
        return np.array([*_summarize_text(text), *components.tolist()], np.float32).tolist()

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """Return names such as ``message (length)``, where ``message`` is the only name in `input_features`."""
        (name,) = ["text"] if input_features is None else input_features
        component_names = [f"component {index + 1}" for index in range(self.component_count)]
        return np.array([f"{name} ({suffix})" for suffix in (*_SUMMARY_NAMES, *component_names)], dtype=object)
