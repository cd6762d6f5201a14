"""The search, early stopping, and the folds that both use."""

from dataclasses import replace

import numpy as np
import pytest
from optuna.trial import TrialState
from sklearn.base import clone
from sklearn.metrics import log_loss

from harness.estimators import search_spaces
from harness.estimators.boosting import BOOSTER_CLASSES
from harness.estimators.tuning import TunedCatBoostClassifier, TunedLightGBMClassifier, TunedXGBoostClassifier
from harness.estimators.validation_folds import select_validation_folds
from harness.execution import fit
from harness.methods import availability
from harness.methods.registry import METHODS
from harness.splitting.protocol import FOLD_COUNT, EvaluationProtocol
from tests.tables import create_claims
from tests.workers import Workspace

TUNED_CLASSES = [TunedXGBoostClassifier, TunedLightGBMClassifier, TunedCatBoostClassifier]
FEATURES = np.random.RandomState(0).randn(240, 6)
LABELS = (FEATURES[:, 0] + np.random.RandomState(1).randn(240) > 0.8).astype(int)
FORWARD_FOLDS = [(np.arange(stop), np.arange(stop, stop + 40)) for stop in range(40, 240, 40)]
ONE_SEED = EvaluationProtocol(seeds=(42,))
ONE_TRIAL_METHOD = replace(METHODS["LGB_tuned"], params={"trial_count": 1})


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    return Workspace(tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def searched_model():
    return TunedLightGBMClassifier(trial_count=12).fit(FEATURES, LABELS, FORWARD_FOLDS)


@pytest.mark.parametrize("booster_class", BOOSTER_CLASSES.values())
def test_early_stopping_keeps_trees_up_to_lowest_validation_loss(booster_class):
    booster = booster_class(max_depth=4, learning_rate=0.5, balanced=False)
    if booster.library_name == "catboost":
        booster.set_params(library_params={"leaf_estimation_iterations": 1})
    training_rows, validation_rows = (FEATURES[:160], LABELS[:160]), (FEATURES[160:], LABELS[160:])
    tree_count = booster.fit_with_early_stopping(booster.build_training_dataset(*training_rows), *validation_rows, 4)
    scores = [
        clone(booster).set_params(n_estimators=count).fit(*training_rows).predict_scores(validation_rows[0])
        for count in range(1, tree_count + 5)
    ]
    assert np.argmin([log_loss(validation_rows[1], each) for each in scores]) == tree_count - 1
    np.testing.assert_allclose(booster.predict_scores(validation_rows[0]), scores[tree_count - 1], atol=1e-7)


@pytest.mark.parametrize("tuned_class", TUNED_CLASSES)
def test_recorded_params_rebuild_final_model(tuned_class):
    model = tuned_class(trial_count=1, random_state=3).fit(FEATURES, np.array(["no", "yes"])[LABELS])
    params = dict(model.get_fit_metadata().tuned_params)
    assert params.pop("trial_count") == 1
    rebuilt = tuned_class.booster_class(
        n_estimators=params.pop("n_estimators"),
        learning_rate=params.pop("learning_rate"),
        balanced=False,
        library_params=tuned_class.search_space.fixed_params | params,
        random_state=3,
    )
    np.testing.assert_array_equal(
        model.predict_scores(FEATURES), rebuilt.fit(FEATURES, LABELS).predict_scores(FEATURES)
    )
    assert set(model.predict(FEATURES)) == {"no", "yes"}


def test_search_starts_at_initial_params_prunes_and_keeps_best_trial(searched_model):
    trials = searched_model.trials_
    ranges = search_spaces.LIGHTGBM_SPACE.get_ranges(6, uses_gpu=False)
    assert trials[0].params == {name: bounds.initial for name, bounds in ranges.items()}
    fold_counts = {(trial.state, len(trial.intermediate_values)) for trial in trials}
    assert (len(trials), fold_counts) == (12, {(TrialState.COMPLETE, 3), (TrialState.PRUNED, 1)})
    best_trial = min((trial for trial in trials if trial.state == TrialState.COMPLETE), key=lambda trial: trial.value)
    assert best_trial.value < trials[0].value
    assert best_trial.params.items() <= searched_model.best_params_.items()


def test_search_is_determined_by_seed(searched_model):
    same, other = (
        clone(searched_model).set_params(**params).fit(FEATURES, LABELS, FORWARD_FOLDS)
        for params in ({}, {"random_state": 1, "trial_count": 2})
    )
    assert [trial.params for trial in same.trials_] == [trial.params for trial in searched_model.trials_]
    np.testing.assert_array_equal(same.predict_scores(FEATURES), searched_model.predict_scores(FEATURES))
    assert other.trials_[1].params != searched_model.trials_[1].params


def test_search_reads_only_rows_of_given_folds():
    flipped_labels = np.concatenate([LABELS[:160], 1 - LABELS[160:]])
    first, second = (
        TunedLightGBMClassifier(trial_count=1).fit(FEATURES, labels, FORWARD_FOLDS[:3])
        for labels in (LABELS, flipped_labels)
    )
    assert first.trials_[0].value == second.trials_[0].value


@pytest.mark.parametrize(("row_count", "folds"), [(240, [(np.arange(239), np.array([239]))]), (6, None)])
def test_fit_without_usable_fold_runs_no_trial(row_count, folds):
    model = TunedXGBoostClassifier().fit(FEATURES[:row_count], np.arange(row_count) % 2, folds)
    assert model.get_fit_metadata().tuned_params["trial_count"] == 0
    assert np.isfinite(model.predict_scores(FEATURES)).all()


def test_fit_rejects_zero_trials():
    with pytest.raises(ValueError, match="trial_count must be at least 1, not 0"):
        TunedXGBoostClassifier(trial_count=0).fit(FEATURES, LABELS)


def test_select_validation_folds_drops_single_class_sides_and_puts_latest_first():
    labels = np.array([0, 0, 0, 1, 0, 1, 0, 0, 0, 1])
    folds = [(np.arange(stop), np.arange(stop, stop + 2)) for stop in (2, 4, 6, 8)]
    assert [fold[1].tolist() for fold in select_validation_folds(labels, folds, 0)] == [[8, 9], [4, 5]]


@pytest.mark.parametrize(("feature_count", "expected"), [(1, (1, 1, 1)), (4, (0.5, 1, 1)), (400, (0.05, 0.1, 0.2))])
def test_column_fraction_scales_with_feature_count(feature_count, expected):
    bounds = search_spaces.XGBOOST_SPACE.get_ranges(feature_count, uses_gpu=True)["colsample_bytree"]
    assert (bounds.low, bounds.initial, bounds.high) == expected


def test_catboost_samples_columns_only_on_cpu():
    assert "rsm" in search_spaces.CATBOOST_SPACE.get_ranges(9, uses_gpu=False)
    assert "rsm" not in search_spaces.CATBOOST_SPACE.get_ranges(9, uses_gpu=True)


def test_task_passes_folds_that_respect_time_and_gap_also_within_a_stack(workspace, monkeypatch):
    create_claims(400).assign(step=np.arange(400)).to_csv("claims.csv", index=False)
    calls, get_fit_params = [], fit._get_fit_params  # noqa: SLF001

    def record_folds(estimator, sample, fold_path):
        fit_params = get_fit_params(estimator, sample, fold_path)
        if fit_params:
            row_indices = sample.train_rows.row_indices[sample.get_fit_indices(fold_path)]
            calls.append((fold_path, sample.table.times[row_indices], fit_params["folds"]))
        return fit_params

    monkeypatch.setattr(fit, "_get_fit_params", record_folds)
    stack = replace(METHODS["LogisticMeta_GBM"], base_methods=(ONE_TRIAL_METHOD,))
    (result,) = workspace.run_methods(stack, protocol=ONE_SEED, time="step", gap="10")
    assert result.is_measured
    assert {fold_path for fold_path, _, _ in calls} == {(), *((index,) for index in range(FOLD_COUNT))}
    for _, times, folds in calls:
        assert times[folds[-1][1]].max() == times.max()
        for fit_indices, validation_indices in folds:
            assert (times[fit_indices] < times[validation_indices].min() - 10).all()


def test_tuned_params_are_recorded_and_resumed(workspace):
    first, resumed = (
        workspace.run_methods(ONE_TRIAL_METHOD, protocol=ONE_SEED, resume=resume)[0].records[0]
        for resume in (False, True)
    )
    assert (first.tuned_params["num_leaves"], first.tuned_params["trial_count"]) == (64, 1)
    assert (resumed.reused, resumed.tuned_params) == (True, first.tuned_params)


@pytest.mark.parametrize(("name", "package"), [("CB_tuned", "optuna"), ("CB_tuned", "catboost"), ("TabM", "tabm")])
def test_missing_package_skips_case(workspace, monkeypatch, name, package):
    monkeypatch.setattr(availability, "find_spec", lambda other: None if other == package else object())
    (result,) = workspace.run_methods(name)
    assert result.status == "skipped"
    assert result.reason.startswith(f"{package} is not installed. Run: pip install {package}")
