"""Cases through the in-process executor."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB

from harness.analysis.model_selection import recommend_methods
from harness.methods import availability
from harness.methods.registry import METHODS, create_user_method
from harness.preprocessing.rows import TableRows
from harness.preprocessing.views import StandardPreprocessor
from harness.splitting.protocol import EvaluationProtocol
from tests.tables import create_claims, create_plan
from tests.workers import resolve_method

ONE_SEED = EvaluationProtocol(seeds=(42,))


def compose(like, *bases):
    return replace(METHODS[like], name=f"own_{like}", base_methods=tuple(map(resolve_method, bases)))


def test_user_model_named_like_internal_teacher_keeps_its_own_scores(workspace):
    student = compose("XGB_teacher_as_feature", replace(compose("PFN_ICL_blend", "LGB_fast"), name="GBM_mean"))
    model = create_user_method("workspace_models:make_inverted_model", name="GBM_mean")
    (alone,) = workspace.run_methods(model, protocol=ONE_SEED)
    _, together = workspace.run_methods(student, model, protocol=ONE_SEED)
    assert together.mean("roc_auc") == alone.mean("roc_auc") < 0.3


def test_memorizing_teacher_ruins_only_the_in_sample_student(workspace):
    leaky, sound, plain = workspace.run_methods(
        compose("XGB_teacher_as_feature_insample", "memorizing"),
        compose("XGB_teacher_as_feature", "memorizing"),
        "XGB_default",
        protocol=ONE_SEED,
    )
    assert leaky.mean("roc_auc") < 0.6
    assert leaky.flags[0] == "in-sample leak"
    assert sound.mean("roc_auc") == pytest.approx(plain.mean("roc_auc"), abs=0.02)
    assert sound.mean("roc_auc") > 0.8


def test_stack_equals_scikit_learn(workspace):
    (workspace.directory / "bases.py").write_text(
        "from sklearn.linear_model import LogisticRegression\nfrom sklearn.naive_bayes import GaussianNB\n"
        "def make_bayes(seed): return GaussianNB()\ndef make_logistic(seed): return LogisticRegression()\n"
    )
    method = compose("LogisticMeta_5", "bases:make_bayes", "bases:make_logistic")
    (result,) = workspace.run_methods(method, protocol=ONE_SEED)
    plan = create_plan(create_claims(), workspace.directory)
    table, holdout = plan.table, plan.splits[0].test
    preprocessor = StandardPreprocessor(table.columns)
    train_features = preprocessor.fit_transform(TableRows(table, holdout.train_pool_indices))
    bases = [("bayes", GaussianNB()), ("logistic", LogisticRegression())]
    stack = StackingClassifier(bases, LogisticRegression(), cv=StratifiedKFold(5, shuffle=True, random_state=42))
    stack.fit(train_features, table.labels[holdout.train_pool_indices])
    expected = stack.predict_proba(preprocessor.transform(TableRows(table, holdout.evaluation_indices)))[:, 1]
    np.testing.assert_allclose(result.test.scores[0], expected, atol=1e-4)


def test_composite_base_method_is_taught_within_each_fold(workspace):
    student = replace(compose("XGB_soft_distill_pfn", "linear"), params={"n_estimators": 5, "soft_labels": True})
    workspace.run_methods(compose("WeightedAvg", student), protocol=ONE_SEED)
    # Of 800 training rows, a student's fold is fitted on 640, and its teacher's five folds on 512 of those.
    row_counts = [int(line.split()[1]) for line in workspace.read_fit_log()]
    assert row_counts.count(512) == 5 * 5


def test_validation_rows_are_disjoint_from_test_rows(workspace):
    (result,) = workspace.run_methods("linear")
    assert result.validation.scores.shape == (1, 200)
    assert not set(result.validation.rows.row_indices) & set(result.test.rows.row_indices)
    assert [line.split()[:2] for line in workspace.read_fit_log()] == [
        ["42", "800"],
        ["43", "800"],
        ["44", "800"],
        ["42", "600"],
    ]


@pytest.mark.parametrize(("seed", "window_count"), [(0, 1), (1, 1), (2, 2)])
def test_shuffled_test_labels_change_no_score_threshold_or_recommendation(seed, window_count, workspace):
    frame = create_claims(2000, seed).assign(filed=pd.date_range("2025-01-01", periods=2000, freq="4h"))
    methods = "linear", "LGB_fast", compose("LogisticMeta_5", "linear", "LGB_fast")

    def run_table():
        frame.to_csv(workspace.directory / "claims.csv", index=False)
        return workspace.run_methods(*methods, protocol=ONE_SEED, window_count=window_count)

    original = run_table()
    rows = original[0].test.rows
    frame.loc[rows.row_indices, "fraud"] = np.random.RandomState(seed).permutation(rows.labels)
    shuffled = run_table()
    is_first_window = rows.windows == 0  # later windows train on earlier test rows
    for before, after in zip(original, shuffled, strict=True):
        assert after.mean("roc_auc") < 0.65 < before.mean("roc_auc")
        np.testing.assert_array_equal(before.test.scores[:, is_first_window], after.test.scores[:, is_first_window])
        np.testing.assert_array_equal(before.validation.scores, after.validation.scores)
    (before,), (after,) = recommend_methods(original), recommend_methods(shuffled)
    assert before.method is not None
    assert (before.method, before.threshold) == (after.method, after.threshold)


def test_suspicious_column_is_left_out_of_the_ablation(workspace):
    frame = create_claims(2000)
    frame["reviewed"] = (2.2 * frame.fraud + np.random.RandomState(1).randn(2000)).round(3)
    frame.to_csv(workspace.directory / "claims.csv", index=False)
    (result,) = workspace.run_methods("linear", protocol=ONE_SEED)
    (without,) = workspace.run_methods("linear", protocol=ONE_SEED, drop=("reviewed",))
    assert list(result.data.suspicious_columns) == ["reviewed"]
    np.testing.assert_array_equal(result.ablation.scores, without.test.scores)


def test_model_exception_text_stays_out_of_the_reason(workspace):
    (result,) = workspace.run_methods("raising")
    assert (result.status, "ValueError" in result.reason) == ("failed", True)
    assert "injected fit error" not in result.reason
    assert "ValueError: injected fit error" in result.failure_detail


def test_three_probability_columns_fail_the_case(workspace):
    (workspace.directory / "three.py").write_text(
        "import numpy as np\nclass Model:\n    def fit(self, X, y): pass\n"
        "    def predict_proba(self, X): return np.full((len(X), 3), 1 / 3)\ndef make(seed): return Model()\n"
    )
    (result,) = workspace.run_methods("three:make")
    assert (result.status, "3 columns" in result.reason) == ("failed", True)


def test_missing_package_skips_every_method_built_on_it(workspace, monkeypatch):
    monkeypatch.setattr(availability, "find_spec", lambda name: None)
    results = workspace.run_methods("CB_fast", "LogisticMeta_GBM", "LGB_fast", protocol=ONE_SEED)
    assert [result.status for result in results] == ["skipped", "skipped", "ok"]
    assert "pip install catboost" in results[1].reason


def test_user_model_device_is_recorded(workspace, monkeypatch):
    monkeypatch.setattr("harness.estimators.user.detect_active_gpu", lambda: "Simulated GPU")
    assert [result.device for result in workspace.run_methods("linear", "LGB_fast")] == ["Simulated GPU", "cpu"]
