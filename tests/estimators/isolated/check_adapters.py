import pickle
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import tabicl
import tabpfn
import torch
from sklearn.base import clone

from harness.estimators import _tabicl_compat
from harness.estimators.foundation import FineTunedTabICLAdapter, TabICLAdapter, TabPFNAdapter
from harness.estimators.power_transform import BlockPowerTransformer
from harness.exceptions import ConfigError, TaskError, UnavailableError

CACHED = {"fit_mode": "fit_with_cache", "kv_cache_precision": "auto"}
OUT_OF_MEMORY = "CUDA out of memory. Tried to allocate 2.00 GiB.\nThe second line."
ADAPTERS = [("TabPFN", TabPFNAdapter), ("TabICL", TabICLAdapter)]


@pytest.fixture(autouse=True)
def shorten_fine_tuning(monkeypatch):
    """Train for two epochs by default. check_stored_scores.py covers the full schedule."""
    monkeypatch.setitem(tabicl.FinetunedTabICLClassifier.__init__.__kwdefaults__, "epochs", 2)


def assert_scores_equal(actual, expected):
    assert expected.std() > 1e-4
    np.testing.assert_allclose(actual, expected, atol=expected.std() / 50)


def fit_and_score(model, sample):
    train, labels, test = sample
    return model.fit(train, labels).predict_proba(test)[:, 1]


def create_direct_options(path):
    return {"model_path": path, "device": "cpu", "random_state": 0}


def test_fine_tuning_imports_nothing_after_warm_up(checkpoint_paths, sample):
    adapter = FineTunedTabICLAdapter(checkpoint_path=checkpoint_paths["TabICL"])
    clone(adapter).warm_up(*sample[:2])
    module_names = set(sys.modules)
    scores = fit_and_score(adapter, sample)
    assert set(sys.modules) == module_names
    direct = tabicl.FinetunedTabICLClassifier(**create_direct_options(checkpoint_paths["TabICL"]))
    assert_scores_equal(scores, fit_and_score(direct, sample))


@pytest.mark.parametrize("name", ["TabPFN", "TabPFN_v2", "TabPFN_v2_5", "TabPFN_v2_6", "TabPFN_v3_5"])
@pytest.mark.parametrize("repeated_prediction", [False, True])
def test_tabpfn_equals_direct_call(checkpoint_paths, sample, name, repeated_prediction):
    path = checkpoint_paths[name]
    adapter = TabPFNAdapter(checkpoint_path=path, repeated_prediction=repeated_prediction)
    direct = tabpfn.TabPFNClassifier(**create_direct_options(path), **(CACHED if repeated_prediction else {}))
    assert_scores_equal(fit_and_score(adapter, sample), fit_and_score(direct, sample))
    assert adapter.uses_cache_ is repeated_prediction


@pytest.mark.parametrize("name", ["TabPFN", "TabPFN_v2"])
def test_tabpfn_cache_keeps_scores_in_float32(checkpoint_paths, sample, name):
    # In bfloat16, which tabpfn uses where the CPU has it, the cache rounds differently.
    options = create_direct_options(checkpoint_paths[name]) | {"inference_precision": torch.float32}
    assert_scores_equal(*(fit_and_score(tabpfn.TabPFNClassifier(**options, **mode), sample) for mode in (CACHED, {})))


@pytest.mark.parametrize("repeated_prediction", [False, True])
def test_tabicl_in_batches_equals_direct_call(checkpoint_paths, sample, monkeypatch, repeated_prediction):
    monkeypatch.setattr(_tabicl_compat, "CPU_CHUNK_CELLS", 150)
    path = checkpoint_paths["TabICL"]
    scores = fit_and_score(TabICLAdapter(checkpoint_path=path, repeated_prediction=repeated_prediction), sample)
    expected = fit_and_score(tabicl.TabICLClassifier(**create_direct_options(path)), sample)
    np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_tabicl_with_concurrent_power_transform_equals_direct_call(checkpoint_paths, sample, monkeypatch):
    monkeypatch.setattr(_tabicl_compat, "MIN_CONCURRENT_FIT_ROWS", len(sample[0]))
    path = checkpoint_paths["TabICL"]
    adapter, direct = TabICLAdapter(checkpoint_path=path), tabicl.TabICLClassifier(**create_direct_options(path))
    np.testing.assert_allclose(fit_and_score(adapter, sample), fit_and_score(direct, sample), atol=1e-5)
    for model, is_concurrent in ((adapter.model_, True), (direct, False)):
        normalizer = model.ensemble_generator_.preprocessors_["power"].normalizer_
        assert isinstance(normalizer, BlockPowerTransformer) is is_concurrent


def test_tabpfn_receives_categorical_columns(checkpoint_paths, sample):
    train, labels, _ = sample
    frame = pd.DataFrame(train, columns=list("abcd")).assign(c=pd.Categorical(np.arange(len(train)) % 7))
    adapter = TabPFNAdapter(checkpoint_path=checkpoint_paths["TabPFN"]).fit(frame, labels)
    assert adapter.model_.categorical_features_indices == [2]


def record_chunks(adapter, *, max_row_count):
    """Return a list that collects the size of each successful call. Larger calls run out of memory."""
    predict_proba, row_counts = adapter.model_.predict_proba, []

    def predict_within_limit(X):
        if len(X) > max_row_count:
            raise torch.OutOfMemoryError(OUT_OF_MEMORY)
        row_counts.append(len(X))
        return predict_proba(X)

    adapter.model_.predict_proba = predict_within_limit
    return row_counts


@pytest.mark.parametrize(
    ("memory_limit", "max_row_count", "expected_chunks"),
    [(2**32, 200, [200]), (1, 200, [64, 64, 64, 8]), (2**32, 70, [50, 50, 50, 50])],
)
def test_chunks_equal_one_call(checkpoint_paths, sample, memory_limit, max_row_count, expected_chunks):
    train, labels, test = sample
    path = checkpoint_paths["TabICL"]
    adapter = TabICLAdapter(checkpoint_path=path, memory_limit=memory_limit).fit(train, labels)
    expected = adapter.model_.predict_proba(test)[:, 1]
    row_counts = record_chunks(adapter, max_row_count=max_row_count)
    np.testing.assert_allclose(adapter.predict_scores(test), expected, atol=1e-5)
    assert row_counts == expected_chunks


def test_out_of_memory_in_smallest_chunk_keeps_whole_error_text(checkpoint_paths, sample):
    train, labels, test = sample
    adapter = TabICLAdapter(checkpoint_path=checkpoint_paths["TabICL"]).fit(train, labels)
    record_chunks(adapter, max_row_count=0)
    with pytest.raises(TaskError, match="60 training rows and 4 features") as raised:
        adapter.predict_scores(test)
    assert raised.value.detail == OUT_OF_MEMORY


def test_cache_is_not_built_beyond_memory_limit(checkpoint_paths, sample):
    adapter = TabICLAdapter(checkpoint_path=checkpoint_paths["TabICL"], repeated_prediction=True, memory_limit=1000)
    assert adapter.fit(*sample[:2]).model_.model_kv_cache_ is None


@pytest.mark.parametrize("message", [OUT_OF_MEMORY, "another error"])
def test_fit_retries_without_cache_only_when_out_of_memory(checkpoint_paths, sample, monkeypatch, message):
    def raise_error(self):
        raise RuntimeError(message)

    monkeypatch.setattr(tabicl.TabICLClassifier, "_build_kv_cache", raise_error)
    adapter = TabICLAdapter(checkpoint_path=checkpoint_paths["TabICL"], repeated_prediction=True)
    if message == OUT_OF_MEMORY:
        assert not adapter.fit(*sample[:2]).uses_cache_
    else:
        with pytest.raises(RuntimeError, match=message):
            adapter.fit(*sample[:2])


@pytest.mark.parametrize(("name", "adapter_class"), [*ADAPTERS, ("TabICL", FineTunedTabICLAdapter)])
def test_fit_reads_no_checkpoint_and_shares_no_weights(checkpoint_paths, sample, tmp_path, name, adapter_class):
    path = tmp_path / "no-version-in-name.ckpt"
    shutil.copy(checkpoint_paths[name], path)
    first, second = (adapter_class(checkpoint_path=path) for _ in range(2))
    first.prepare()
    path.unlink()
    shutil.copy(checkpoint_paths["TabPFN_v2"], tmp_path / "other.ckpt")
    TabPFNAdapter(checkpoint_path=tmp_path / "other.ckpt").prepare()  # displaces tabpfn's single cache entry
    np.testing.assert_array_equal(fit_and_score(first, sample), fit_and_score(second, sample))
    networks = [adapter.model_.models_[0] if name == "TabPFN" else adapter.model_.model_ for adapter in (first, second)]
    assert networks[0] is not networks[1]


@pytest.mark.parametrize(("name", "adapter_class"), ADAPTERS)
def test_fitted_adapter_survives_pickling(checkpoint_paths, sample, name, adapter_class):
    adapter = adapter_class(checkpoint_path=checkpoint_paths[name], repeated_prediction=True)
    expected = fit_and_score(adapter, sample)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(adapter)).predict_scores(sample[2]), expected)


@pytest.mark.parametrize(("name", "adapter_class"), [("TabICL", TabPFNAdapter), ("TabPFN", TabICLAdapter)])
def test_other_library_checkpoint_is_refused(checkpoint_paths, name, adapter_class):
    with pytest.raises(ConfigError, match=f"is not a {adapter_class.package} checkpoint"):
        adapter_class(checkpoint_path=checkpoint_paths[name]).prepare()


@pytest.mark.parametrize("fraud_count", [2, 4])
def test_fine_tuning_with_few_frauds(checkpoint_paths, sample, fraud_count):
    train, _, test = sample
    labels = (np.arange(len(train)) < fraud_count).astype(int)
    scores = fit_and_score(FineTunedTabICLAdapter(checkpoint_path=checkpoint_paths["TabICL"]), (train, labels, test))
    assert scores.std() > 1e-4


def test_fine_tuning_with_one_fraud_is_unavailable(checkpoint_paths, sample):
    labels = (np.arange(len(sample[0])) == 0).astype(int)
    with pytest.raises(UnavailableError, match="2 of each class"):
        FineTunedTabICLAdapter(checkpoint_path=checkpoint_paths["TabICL"]).fit(sample[0], labels)


def test_fine_tuning_halves_batch_when_out_of_memory(checkpoint_paths, sample, monkeypatch):
    compute_loss = tabicl.FinetunedTabICLClassifier._compute_batch_loss  # noqa: SLF001

    def compute_loss_within_limit(self, batch, model):
        if batch.X.shape[1] > 100:
            raise torch.OutOfMemoryError(OUT_OF_MEMORY)
        return compute_loss(self, batch, model)

    monkeypatch.setattr(tabicl.FinetunedTabICLClassifier, "_compute_batch_loss", compute_loss_within_limit)
    labels = (sample[2][:, 0] > 0).astype(int)
    assert FineTunedTabICLAdapter(checkpoint_path=checkpoint_paths["TabICL"]).fit(sample[2], labels).batch_rows_ == 100


def test_fine_tuning_reports_out_of_memory_in_validation(checkpoint_paths, sample, monkeypatch):
    def raise_error(self, X):
        raise torch.OutOfMemoryError(OUT_OF_MEMORY)

    monkeypatch.setattr(tabicl.TabICLClassifier, "predict_proba", raise_error)
    with pytest.raises(TaskError, match="ran out of memory"):
        FineTunedTabICLAdapter(checkpoint_path=checkpoint_paths["TabICL"]).fit(*sample[:2])
