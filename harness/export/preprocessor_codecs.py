"""Converts fitted preprocessors to documents and back. A document refers to its columns by their indices."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from harness.datasets.columns import Column
from harness.exceptions import FraudbenchError
from harness.export.predictors import FeatureMask, LinearProjection
from harness.preprocessing.encoders import CategoryEncoder, NumberScaler
from harness.preprocessing.reduction import ReducedPreprocessor
from harness.preprocessing.text import TextEncoder
from harness.preprocessing.views import FramePreprocessor, NativePreprocessor, Preprocessor, StandardPreprocessor

type Document = dict[str, Any]


def encode_preprocessor(preprocessor: Preprocessor, column_indices: dict[Column, int]) -> Document:
    """Return the document of a fitted preprocessor. `column_indices` covers all of its columns."""
    if isinstance(preprocessor, ReducedPreprocessor):
        return _encode_reduction(preprocessor, column_indices)
    text_encoders = getattr(preprocessor, "text_encoders_", {})
    document = {
        "columns": [column_indices[column] for column in preprocessor.columns],
        "text_encoders": [(name, _encode_text_encoder(encoder)) for name, encoder in text_encoders.items()],
    }
    match preprocessor:
        case StandardPreprocessor(encoders_=encoders):
            return document | {
                "type": "standard",
                "encoders": [_encode_encoder(encoders[key]) for key in sorted(encoders)],
            }
        case NativePreprocessor(encoders_=encoders):
            pairs = [(name, _encode_encoder(encoder)) for name, encoder in encoders.items()]
            return document | {"type": "native", "encoders": pairs}
        case FramePreprocessor():
            return document | {"type": "frame"}
    raise FraudbenchError(f"The model file format has no representation of {type(preprocessor).__name__}.")


def decode_preprocessor(document: Document, all_columns: Sequence[Column]) -> Preprocessor:
    """Return the preprocessor that `encode_preprocessor` described."""
    if document["type"] in ("pca", "selectk"):
        return _decode_reduction(document, all_columns)
    preprocessor = _DECODERS[document["type"]](document, [all_columns[index] for index in document["columns"]])
    preprocessor.text_encoders_ = {name: _decode_text_encoder(fields) for name, fields in document["text_encoders"]}
    return preprocessor


def _decode_standard_view(document: Document, columns: list[Column]) -> Preprocessor:
    preprocessor = StandardPreprocessor(columns)
    preprocessor.encoders_ = dict(enumerate(map(_decode_encoder, document["encoders"])))
    preprocessor.feature_offsets_ = np.cumsum([0, *(column.feature_count for column in columns)]).tolist()
    return preprocessor


def _decode_native_view(document: Document, columns: list[Column]) -> Preprocessor:
    preprocessor = NativePreprocessor(columns)
    preprocessor.encoders_ = {name: _decode_encoder(fields) for name, fields in document["encoders"]}
    return preprocessor


def _decode_frame_view(document: Document, columns: list[Column]) -> Preprocessor:
    return FramePreprocessor(columns, encodes_text=bool(document["text_encoders"]))


_DECODERS = {"standard": _decode_standard_view, "native": _decode_native_view, "frame": _decode_frame_view}


def _encode_encoder(encoder: NumberScaler | CategoryEncoder) -> Document:
    return {"categories": list(encoder.codes)} if isinstance(encoder, CategoryEncoder) else asdict(encoder)


def _decode_encoder(document: Document) -> Any:
    if "categories" in document:
        return CategoryEncoder({category: code for code, category in enumerate(document["categories"])})
    median, mean, scale = (float(document[name]) for name in ("median", "mean", "scale"))
    return NumberScaler(median=median, mean=mean, scale=scale, compresses_tails=bool(document["compresses_tails"]))


def _encode_text_encoder(encoder: TextEncoder) -> Document:
    return {"buckets": encoder.buckets_, "weights": encoder.weights_, "projection": encoder.projection_}


def _decode_text_encoder(document: Document) -> TextEncoder:
    encoder = TextEncoder(document["projection"].shape[1])
    encoder.buckets_, encoder.weights_ = document["buckets"], document["weights"]
    encoder.projection_ = document["projection"]
    return encoder


def _encode_reduction(preprocessor: ReducedPreprocessor, column_indices: dict[Column, int]) -> Document:
    reducer, native = preprocessor.reducer_, preprocessor.native_
    document = {
        "type": preprocessor.kind,
        "feature_count": preprocessor.feature_count,
        "returns_frame": preprocessor.returns_frame,
        "standard": encode_preprocessor(preprocessor.standard, column_indices),
        "native": native and encode_preprocessor(native, column_indices),
    }
    if preprocessor.kind == "pca":
        return document | {"components": reducer.components_, "means": reducer.mean_}
    return document | {"mask": reducer.get_support()}


def _decode_reduction(document: Document, all_columns: Sequence[Column]) -> Preprocessor:
    standard: Any = decode_preprocessor(document["standard"], all_columns)
    preprocessor = ReducedPreprocessor(
        standard,
        kind=document["type"],
        feature_count=document["feature_count"],
        returns_frame=document["returns_frame"],
        random_state=0,
    )
    preprocessor.native_ = document["native"] and decode_preprocessor(document["native"], all_columns)
    if document["type"] == "pca":
        preprocessor.reducer_ = LinearProjection(components=document["components"], means=document["means"])
    else:
        preprocessor.reducer_ = FeatureMask(document["mask"])
    return preprocessor
