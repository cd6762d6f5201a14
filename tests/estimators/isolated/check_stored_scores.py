"""Compares the run that the parent test made in the working directory with direct calls of the libraries."""

from pathlib import Path

import numpy as np
import pytest
import tabicl
import tabpfn

from harness.datasets.registry import Configuration, DatasetSpec
from harness.execution.samples import load_sample
from harness.execution.tasks import SampleSpec
from harness.splitting.protocol import EvaluationProtocol
from tests.estimators.isolated.check_adapters import CACHED, assert_scores_equal
from tests.tables import open_table

SEED = 42


@pytest.fixture(scope="module")
def claims_sample():
    path = Path("claims.csv").absolute()
    configuration = Configuration(DatasetSpec(name="table", target="fraud", path=path), "100")
    spec = SampleSpec(configuration=configuration, protocol=EvaluationProtocol(), seed=SEED)
    return load_sample(open_table(path).directory, spec, 1)


@pytest.mark.parametrize(
    ("method_name", "checkpoint_name", "view_name", "classifier_class", "options"),
    [
        ("TabPFN", "TabPFN", "standard", tabpfn.TabPFNClassifier, CACHED),
        ("TabPFN_v2", "TabPFN_v2", "standard", tabpfn.TabPFNClassifier, CACHED),
        ("TabPFN_v3_5", "TabPFN_v3_5", "standard", tabpfn.TabPFNClassifier, CACHED),
        ("TabPFN_native", "TabPFN", "native", tabpfn.TabPFNClassifier, CACHED | {"categorical_features_indices": [2]}),
        ("TabICL", "TabICL", "standard", tabicl.TabICLClassifier, {}),
        ("TabICL_native", "TabICL", "native", tabicl.TabICLClassifier, {}),
        ("TabICL_FT", "TabICL", "standard", tabicl.FinetunedTabICLClassifier, {}),
    ],
)
def test_stored_scores_equal_direct_call(
    checkpoint_paths, claims_sample, method_name, checkpoint_name, view_name, classifier_class, options
):
    view = claims_sample.get_view(view_name, claims_sample.columns)
    model = classifier_class(model_path=checkpoint_paths[checkpoint_name], device="cpu", random_state=SEED, **options)
    expected = model.fit(view.train_features, claims_sample.labels.astype(int)).predict_proba(view.evaluation_features)
    stored = np.load("reports/latest/scores/claims-100.npz")
    assert_scores_equal(stored[f"scores {method_name}"][0], expected[:, 1])
