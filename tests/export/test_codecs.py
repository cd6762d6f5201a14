from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

from harness.datasets.columns import Column
from harness.estimators import boosting
from harness.estimators.wrapper import ClassifierAdapter
from harness.exceptions import FraudbenchError
from harness.export.archive import read_archive, write_archive
from harness.export.estimator_codecs import decode_estimator, encode_estimator
from harness.export.preprocessor_codecs import decode_preprocessor, encode_preprocessor
from harness.preprocessing.reduction import ReducedPreprocessor
from harness.preprocessing.views import NativePreprocessor, StandardPreprocessor
from tests.tables import create_claims

KINDS = {"amount": "number", "age": "number", "region": "category", "score": "number"}
COLUMNS = [Column(name=name, kind=kind, storage_index=index) for index, (name, kind) in enumerate(KINDS.items())]


def store_document(document, directory):
    write_archive(directory / "archive", document)
    return read_archive(directory / "archive")


def create_reduction(kind, *, returns_frame):
    standard = StandardPreprocessor(COLUMNS)
    return ReducedPreprocessor(standard, kind=kind, feature_count=3, returns_frame=returns_frame, random_state=0)


@pytest.mark.parametrize(
    "preprocessor",
    [
        NativePreprocessor(COLUMNS),
        *(create_reduction(kind, returns_frame=flag) for kind in ("pca", "selectk") for flag in (False, True)),
    ],
)
def test_decoded_preprocessor_gives_same_features(preprocessor, tmp_path):
    training_rows, new_rows = create_claims(200), create_claims(20, seed=1).replace({"region": {"west": "unseen"}})
    preprocessor.fit(training_rows, training_rows["fraud"])
    document = encode_preprocessor(preprocessor, {column: index for index, column in enumerate(COLUMNS)})
    decoded = decode_preprocessor(store_document(document, tmp_path), COLUMNS)
    features, expected = (pd.DataFrame(each.transform(new_rows)) for each in (decoded, preprocessor))
    pd.testing.assert_frame_equal(features, expected, check_exact=True)


@pytest.mark.parametrize("name", ["XGBoostClassifier", "LightGBMClassifier", "CatBoostClassifier"])
def test_decoded_soft_student_gives_same_scores(name, tmp_path):
    estimator = getattr(boosting, name)(n_estimators=5, soft_labels=True)
    if not find_spec(estimator.library_name):
        pytest.skip(f"{estimator.library_name} is not installed")
    features = np.random.default_rng(0).random((100, 3), np.float32)
    estimator.fit(features, features[:, 0])
    decoded = decode_estimator(store_document(encode_estimator(estimator), tmp_path), thread_count=1)
    np.testing.assert_array_equal(decoded.predict_scores(features), estimator.predict_scores(features))


def test_estimator_without_codec_is_refused():
    with pytest.raises(FraudbenchError, match="no representation of ClassifierAdapter"):
        encode_estimator(ClassifierAdapter(DummyClassifier()))
