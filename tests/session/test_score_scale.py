"""A threshold must meet its budget although the refit changes the scale of the scores."""

import numpy as np
import pandas as pd
import pytest

from harness.analysis.model_selection import recommend_methods
from tests.session.projects import assert_success
from tests.tables import create_claims

MODEL_SOURCE = """
import numpy as np

class GrowingModel:
    def fit(self, features, labels):
        self.weights = features.T @ (labels - labels.mean()) / len(labels)
        self.offset = len(labels) / 10_000

    def decision_function(self, features):
        return features @ self.weights + self.offset
"""


@pytest.fixture
def run_dated_table(session_project):
    frame = create_claims(20_000)
    frame["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(frame)) * 5, unit="min")
    frame.to_csv(session_project.directory / "claims.csv", index=False)
    session_project.write_file("growing_model.py", f"{MODEL_SOURCE}\ndef growing(seed):\n    return GrowingModel()\n")
    session_project.write_file(
        "pyproject.toml", '[tool.fraudbench]\ntables.claims = { path = "claims.csv", target = "fraud" }'
    )

    def run(**options):
        options = {"methods": "growing_model:growing", "sizes": "full", "seeds": "42", "fpr": "0.05"} | options
        return assert_success(session_project.run(**options)).outcome.run.cases

    return run


def get_test_fpr(cases):
    (recommendation,) = recommend_methods(cases)
    test = recommendation.selection.test
    return test.false_positives / test.legitimate_count


def test_gap_rows_carry_threshold_over_to_refitted_model(run_dated_table):
    assert get_test_fpr(run_dated_table(gap="7d")) == pytest.approx(0.05, abs=0.02)
    assert get_test_fpr(run_dated_table(gap="0")) > 0.3  # the model's scale does change


def test_resumed_run_with_another_first_seed_gives_same_validation_scores(run_dated_table):
    options = {"methods": "LGB_fast", "sizes": "2k"}
    (expected,) = run_dated_table(**options, seeds="43")
    run_dated_table(**options, seeds="42,43")
    for _ in range(2):
        (resumed,) = run_dated_table(**options, seeds="43", resume=True)
        np.testing.assert_array_equal(resumed.validation.scores, expected.validation.scores)
    assert resumed.records[0].reused


def test_stack_scores_reference_rows_through_its_bases(run_dated_table, session_project):
    with (session_project.directory / "pyproject.toml").open("a") as file:
        file.write('\nmodels.stack = { like = "LogisticMeta_GBM", parts = ["LGB_fast", "XGB_fast"] }\n')
    assert get_test_fpr(run_dated_table(methods="stack", sizes="5k")) == pytest.approx(0.05, abs=0.02)
