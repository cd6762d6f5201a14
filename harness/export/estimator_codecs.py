"""Converts fitted estimators to documents and back. A document's `type` selects an entry of `_DECODERS`."""

import pickle
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness.estimators import boosting, ensemble, mlp
from harness.estimators.base import BaseAdapter
from harness.estimators.score_column import ScoreColumnClassifier
from harness.estimators.user import UserModelAdapter
from harness.estimators.wrapper import ClassifierAdapter
from harness.exceptions import FraudbenchError, get_first_line
from harness.export.archive import Blob
from harness.export.predictors import DenseNetwork, Standardization
from harness.methods.encoding import Encoder
from harness.methods.fraudgbm import FraudGBM

PICKLE_TYPE = "pickle"

type Document = dict[str, Any]


def _save_xgboost(model: Any) -> Blob:
    return Blob(bytes(model.save_raw("ubj")), ".ubj")


def _load_xgboost(content: bytes, thread_count: int) -> Any:
    import xgboost

    model = xgboost.Booster(model_file=bytearray(content))
    model.set_param({"nthread": thread_count})
    return model


def _save_lightgbm(model: Any) -> Blob:
    return Blob(model.model_to_string().encode(), ".txt")


def _load_lightgbm(content: bytes, thread_count: int) -> Any:
    import lightgbm

    return lightgbm.Booster(model_str=content.decode())


def _save_catboost(model: Any) -> Blob:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "model.cbm"
        model.save_model(str(path))
        return Blob(path.read_bytes(), path.suffix)


def _load_catboost(content: bytes, thread_count: int) -> Any:
    import catboost

    return catboost.CatBoost().load_model(blob=content)


_BOOSTER_FORMATS: dict[str, tuple[Any, Callable[[Any], Blob], Callable[[bytes, int], Any]]] = {
    "xgboost": (boosting.XGBoostClassifier, _save_xgboost, _load_xgboost),
    "lightgbm": (boosting.LightGBMClassifier, _save_lightgbm, _load_lightgbm),
    "catboost": (boosting.CatBoostClassifier, _save_catboost, _load_catboost),
}


def _encode_booster(estimator: boosting.BoostingClassifier) -> Document:
    _, save_model, _ = _BOOSTER_FORMATS[estimator.library_name]
    return {
        "type": estimator.library_name,
        "model": save_model(estimator.model_),
        "soft_labels": estimator.soft_labels,
        "feature_count": estimator.n_features_in_,
    }


def _decode_booster(library_name: str, document: Document, thread_count: int) -> BaseAdapter:
    estimator_class, _, load_model = _BOOSTER_FORMATS[library_name]
    estimator = estimator_class(soft_labels=bool(document["soft_labels"]), n_jobs=thread_count)
    estimator.model_ = load_model(document["model"], thread_count)
    estimator.n_features_in_ = int(document["feature_count"])
    return estimator


def _encode_fraudgbm(model: FraudGBM) -> Document:
    return {
        "type": "fraudgbm",
        "feature_names": model.feature_names_in_.tolist(),
        "encoder": model.encoder_.to_state(),
        "members": [{"weight": weight, "model": _save_lightgbm(booster)} for weight, booster in model.models_],
    }


def _decode_fraudgbm(document: Document, thread_count: int) -> BaseAdapter:
    model = FraudGBM(n_jobs=thread_count)
    model.classes_ = np.arange(2)
    model.feature_names_in_ = np.array(document["feature_names"], object)
    model.n_features_in_ = len(model.feature_names_in_)
    model.encoder_ = Encoder.from_state(document["encoder"])
    model.models_ = [
        (float(member["weight"]), _load_lightgbm(member["model"], thread_count)) for member in document["members"]
    ]
    return ClassifierAdapter(model)


def _encode_mlp(estimator: mlp.ScaledMLP) -> Document:
    scaler, model = estimator.scaler_, estimator.model_
    return {
        "type": "dense_network",
        "layers": list(zip(model.coefs_, model.intercepts_, strict=True)),
        "standardization": {"means": scaler.mean_, "scales": scaler.scale_, "limit": mlp.MAX_Z_SCORE},
    }


def _decode_dense_network(document: Document, thread_count: int) -> BaseAdapter:
    fields = document["standardization"]
    return DenseNetwork(
        [(weights, offsets) for weights, offsets in document["layers"]], fields and Standardization(**fields)
    )


def _decode_weighted_average(document: Document, thread_count: int) -> BaseAdapter:
    estimator = ensemble.WeightedAverageClassifier()
    estimator.weights_ = np.array(document["weights"], np.float64)
    return estimator


def _decode_score_column(document: Document, thread_count: int) -> BaseAdapter:
    estimator = ScoreColumnClassifier()
    estimator.missing_score_ = float(document["missing_score"])
    return estimator


def _encode_user_model(estimator: UserModelAdapter) -> Document:
    """Pickle the classifier with the code that it uses from the modules that are not installed packages."""
    import cloudpickle

    paths = {path for path in estimator.get_fit_metadata().source_hashes if path.endswith(".py")}
    modules = [
        module for module in list(sys.modules.values()) if getattr(module, "__dict__", {}).get("__file__") in paths
    ]
    modules = list({module.__name__: module for module in modules if module.__name__ in sys.modules}.values())
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        content = cloudpickle.dumps(estimator.classifier)
    except Exception as error:
        raise FraudbenchError(f"The model of {estimator.factory} cannot be pickled.", get_first_line(error)) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    return {"type": PICKLE_TYPE, "model": Blob(content, ".pickle")}


_DECODERS: Mapping[str, Callable[[Document, int], BaseAdapter]] = {
    **{library_name: partial(_decode_booster, library_name) for library_name in _BOOSTER_FORMATS},
    "fraudgbm": _decode_fraudgbm,
    "dense_network": _decode_dense_network,
    "mean": lambda document, thread_count: ensemble.MeanClassifier(),
    "weighted_average": _decode_weighted_average,
    "score_column": _decode_score_column,
    PICKLE_TYPE: lambda document, thread_count: ClassifierAdapter(pickle.loads(document["model"])),
}


def encode_estimator(estimator: BaseAdapter) -> Document:
    """Return the document of a fitted estimator. A tuned estimator is stored as its best booster."""
    match getattr(estimator, "best_estimator_", estimator):
        case boosting.BoostingClassifier() as booster:
            return _encode_booster(booster)
        case UserModelAdapter() as adapter:
            return _encode_user_model(adapter)
        case ClassifierAdapter(classifier=FraudGBM() as model):
            return _encode_fraudgbm(model)
        case mlp.ScaledMLP() as network:
            return _encode_mlp(network)
        case ensemble.LogisticClassifier(model_=model):
            return {"type": "dense_network", "layers": [(model.coef_.T, model.intercept_)], "standardization": None}
        case ensemble.MeanClassifier():
            return {"type": "mean"}
        case ensemble.WeightedAverageClassifier(weights_=weights):
            return {"type": "weighted_average", "weights": weights.tolist()}
        case ScoreColumnClassifier(missing_score_=missing_score):
            return {"type": "score_column", "missing_score": missing_score}
    raise FraudbenchError(f"The model file format has no representation of {type(estimator).__name__}.")


def decode_estimator(document: Document, thread_count: int) -> BaseAdapter:
    """Return the estimator that `encode_estimator` described. A document of type `PICKLE_TYPE` runs code."""
    return _DECODERS[document["type"]](document, thread_count)
