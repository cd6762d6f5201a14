"""A fitted pipeline, rebuilt to score one record's typed values without a data frame.

A view or an estimator that has no single-row form here runs on a batch of one row.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from harness.datasets.columns import Column
from harness.estimators._lightgbm_compat import RowPredictor
from harness.estimators.base import BaseAdapter
from harness.estimators.boosting import BoostingClassifier, LightGBMClassifier
from harness.estimators.ensemble import MeanClassifier, WeightedAverageClassifier
from harness.estimators.wrapper import ClassifierAdapter
from harness.export.record_parser import TypedValues, create_parsed_row
from harness.methods.fraudgbm import FraudGBM
from harness.methods.pipeline import FittedPipeline
from harness.preprocessing.views import FramePreprocessor, Preprocessor, StandardPreprocessor
from harness.utils.typing import Array

type _Transform = Callable[[TypedValues], Any]


class RecordPipeline:
    """Scores the typed values of `columns` as `pipeline` scores a row. It is thread-safe if the estimators are."""

    def __init__(self, pipeline: FittedPipeline, columns: Sequence[Column]) -> None:
        self._composition = pipeline.composition
        self._bases = [RecordPipeline(base, columns) for base in pipeline.bases]
        self._view_key: object = pipeline.view_key
        model, preprocessor = _get_fraudgbm(pipeline), pipeline.preprocessor
        self._transform: _Transform
        if model is not None and isinstance(preprocessor, FramePreprocessor):
            self._view_key = model
            self._transform = _FraudGBMView(model, preprocessor, columns).transform
            self._predict = _create_fraudgbm_predictor(model)
        elif isinstance(preprocessor, StandardPreprocessor):
            self._transform = _create_standard_transform(preprocessor, columns)
            self._predict = _create_float32_predictor(pipeline.estimator)
        elif preprocessor is None:
            self._transform = lambda values: None
            self._predict = _create_matrix_predictor(pipeline.estimator)
        else:
            self._transform = lambda values: preprocessor.transform(create_parsed_row(columns, values))
            self._predict = pipeline.estimator.predict_scores

    def predict_scores(self, values: TypedValues, features_by_view: dict[object, Any]) -> Any:
        """Return a sequence of one score. The views that this call computes are added to `features_by_view`."""

        def get_features() -> Any:
            if self._view_key not in features_by_view:
                features_by_view[self._view_key] = self._transform(values)
            return features_by_view[self._view_key]

        if self._composition is None:
            return self._predict(get_features())
        base_scores = np.array([base.predict_scores(values, features_by_view) for base in self._bases], np.float64).T
        return self._predict(self._composition.build_input(get_features, base_scores))


def _get_fraudgbm(pipeline: FittedPipeline) -> FraudGBM | None:
    """Return the pipeline's estimator if it is a FraudGBM that was fitted on the frame view, as it was typed."""
    estimator = pipeline.estimator
    if pipeline.bases or not isinstance(estimator, ClassifierAdapter) or type(estimator.classifier) is not FraudGBM:
        return None
    model, preprocessor = estimator.classifier, pipeline.preprocessor
    if not isinstance(preprocessor, FramePreprocessor) or model.encoder_.parses_text:
        return None
    has_raw_text = not preprocessor.encodes_text and any(column.kind == "text" for column in preprocessor.columns)
    return None if has_raw_text else model


def _create_fraudgbm_predictor(model: FraudGBM) -> Callable[[Array], Any]:
    members = [(weight, RowPredictor(booster, raw_score=True)) for weight, booster in model.models_]
    return lambda row: [expit(sum(weight * predictor.predict_row(row) for weight, predictor in members))]


def _create_matrix_predictor(estimator: BaseAdapter) -> Callable[[Array], Any]:
    """Return `estimator.predict_scores` for a float matrix, without scikit-learn's validation of it."""
    if isinstance(estimator, BoostingClassifier):
        return estimator.predict_matrix
    if isinstance(estimator, MeanClassifier):
        return lambda scores: scores.mean(axis=1)
    if isinstance(estimator, WeightedAverageClassifier):
        return lambda scores: scores @ estimator.weights_
    return estimator.predict_scores


def _create_float32_predictor(estimator: BaseAdapter) -> Callable[[Array], Any]:
    if not isinstance(estimator, LightGBMClassifier):
        return _create_matrix_predictor(estimator)
    predictor = RowPredictor(estimator.model_, raw_score=False)
    return lambda row: [min(max(predictor.predict_row(row), 0.0), 1.0)]


def _find_indices(view: Preprocessor, columns: Sequence[Column]) -> list[int]:
    """Return the index in `columns` of each column of `view`."""
    indices = {column: index for index, column in enumerate(columns)}
    return [indices[column] for column in view.columns]


class _FraudGBMView:
    """The frame view followed by FraudGBM's encoder."""

    def __init__(self, model: FraudGBM, view: FramePreprocessor, columns: Sequence[Column]) -> None:
        self._encoder = model.encoder_
        indices = _find_indices(view, columns)
        self._plain_indices = [index for index in indices if columns[index].kind != "text"]
        self._date_positions = [
            position for position, index in enumerate(self._plain_indices) if columns[index].kind == "date"
        ]
        self._text_encoders = [
            (index, view.text_encoders_[columns[index].name]) for index in indices if columns[index].kind == "text"
        ]

    def transform(self, values: TypedValues) -> Array:
        row = [values[index] for index in self._plain_indices]
        for position in self._date_positions:
            if not math.isnan(row[position]):
                row[position] = round(row[position] * 1e6) / 1e6  # The frame view holds whole microseconds.
        for index, encoder in self._text_encoders:
            row += encoder.transform_text(values[index])
        return self._encoder.transform_values(row)


def _create_standard_transform(view: StandardPreprocessor, columns: Sequence[Column]) -> _Transform:
    indices, encoder = _find_indices(view, columns), view.row_encoder
    return lambda values: encoder.transform_values([values[index] for index in indices])
