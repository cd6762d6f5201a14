"""TabM. These checks import torch, so they run in a process of their own."""

import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss, roc_auc_score

from harness.estimators.tabm import TabMClassifier

FEATURES = np.random.default_rng(0).standard_normal((200, 3), dtype=np.float32)
LABELS = (FEATURES[:, 0] + np.random.default_rng(1).standard_normal(200) / 2 > 0.5).astype(int)
FOLDS = [(np.arange(50), np.arange(50, 100)), (np.arange(100), np.arange(100, 150))]


def create_model(**params):
    return TabMClassifier(member_count=2, width=32, **params)


def test_early_stopping_keeps_best_epoch_on_last_fold(monkeypatch):
    losses = []

    def record_loss(labels, scores):
        np.testing.assert_array_equal(labels, LABELS[100:150])
        losses.append(log_loss(labels, scores))
        return losses[-1]

    monkeypatch.setattr("harness.estimators.tabm.log_loss", record_loss)
    model = create_model().fit(FEATURES, LABELS, FOLDS)
    assert model.epoch_count_ == np.argmin(losses) + 1 == len(losses) - 5
    assert log_loss(LABELS[100:150], model.predict_scores(FEATURES[100:150])) == pytest.approx(min(losses))
    assert roc_auc_score(LABELS[150:], model.predict_scores(FEATURES[150:])) > 0.8


def test_scores_depend_only_on_seed_and_rows_of_fold():
    changed_labels = np.concatenate([LABELS[:150], 1 - LABELS[150:]])
    expected, same, other = (
        create_model(max_epoch_count=1, random_state=seed).fit(FEATURES, labels, FOLDS).predict_scores(FEATURES)
        for seed, labels in ((0, LABELS), (0, changed_labels), (1, LABELS))
    )
    np.testing.assert_array_equal(same, expected)
    assert not np.allclose(other, expected)


def test_fit_without_usable_fold_handles_constant_columns_and_outliers():
    features = np.column_stack([FEATURES[:4], np.ones(4), [0, 1, 0, 1]])
    model = create_model().fit(features, [0, 0, 0, 1])
    assert model.epoch_count_ == 10
    np.testing.assert_array_equal(
        model.predict_scores(np.full((1, 5), 1e30)), model.predict_scores(features.max(axis=0, keepdims=True))
    )


def test_fit_restores_thread_count():
    thread_count = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        create_model(max_epoch_count=1).fit(FEATURES, LABELS)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(thread_count)
