"""Contract tests of what the compat modules assume about tabpfn's and tabicl's internals."""

import copy
import dataclasses

import numpy as np
import pytest
import tabicl
import torch
from tabpfn import browser_auth, model_loading

from harness.estimators import _tabicl_compat, _tabicl_finetuning_compat, foundation
from harness.estimators.foundation import TabICLAdapter, TabPFNAdapter
from harness.estimators.resource_model import ENSEMBLE_SIZE
from harness.exceptions import UnavailableError
from harness.methods import checkpoints
from harness.methods.checkpoints import CHECKPOINT_SOURCES

# ruff: noqa: SLF001


def count_values(value):
    """Return the number of tensor elements in nested dataclasses, dictionaries and lists."""
    if isinstance(value, torch.Tensor):
        return value.numel()
    if isinstance(value, dict):
        return count_values(list(value.values()))
    if isinstance(value, list | tuple):
        return sum(map(count_values, value))
    return count_values(vars(value)) if dataclasses.is_dataclass(value) else 0


@pytest.mark.parametrize("name", ["TabICL", "TabPFN", "TabPFN_v2", "TabPFN_v2_5", "TabPFN_v3_5"])
def test_cache_estimate_is_near_actual_size(checkpoint_paths, sample, name):
    features = sample[2]
    adapter_class = TabICLAdapter if name == "TabICL" else TabPFNAdapter
    adapter = adapter_class(checkpoint_path=checkpoint_paths[name], repeated_prediction=True)
    model = adapter.fit(features, features[:, 0] > 0).model_
    actual = count_values(model.model_kv_cache_ if name == "TabICL" else model.executor_.kv_caches)
    estimate = adapter.describe_architecture().estimate_cache_bytes(*features.shape, value_bytes=1)
    assert 0.5 < estimate / actual < 2


def test_tabicl_defaults_match_constants():
    defaults = tabicl.FinetunedTabICLClassifier().get_params()
    assert defaults["max_data_size"] == foundation._FINE_TUNING_BATCH_ROWS
    assert defaults["validation_split_ratio"] == foundation._VALIDATION_FRACTION
    assert defaults["n_estimators_validation"] != defaults["n_estimators_inference"] == ENSEMBLE_SIZE


def test_fine_tuning_accepts_batch_with_one_fraud(checkpoint_paths, sample):
    features, labels = sample[2], (np.arange(200) < 3).astype(int)
    options = {"model_path": checkpoint_paths["TabICL"], "device": "cpu", "max_data_size": 100, "epochs": 4}
    options["eval_metric"] = "log_loss"
    with pytest.raises(ValueError, match="least populated class"):
        tabicl.FinetunedTabICLClassifier(**options).fit(features, labels)
    fine_tuner = _tabicl_finetuning_compat.PreloadedFineTuner(**options).fit(features, labels)
    assert fine_tuner.predict_proba(features)[:, 1].std() > 1e-4


def test_tabicl_sizes_batches_from_capped_memory(checkpoint_paths, monkeypatch):
    network = _tabicl_compat.load_weights(checkpoint_paths["TabICL"]).model_
    manager = copy.deepcopy(network.col_embedder.inference_mgr)
    manager.configure(device="cuda:0")
    monkeypatch.setattr(_tabicl_compat, "get_free_memory", lambda device_name: 1000 * 2**20)
    assert manager.estimate_safe_batch_size(100, include_inputs=False)[0] == 1000


def test_sources_name_library_default_files():
    library_sources = {
        "TabPFN": model_loading.ModelSource.get_classifier_v3(),
        "TabPFN_v2": model_loading.ModelSource.get_classifier_v2(),
        "TabPFN_v3_5": model_loading.ModelSource.get_v3_5(),
    }
    for name, expected in library_sources.items():
        source = CHECKPOINT_SOURCES[name]
        assert (source.repository, source.file) == (expected.repo_id, expected.default_filename)
    assert CHECKPOINT_SOURCES["TabICL"].file == tabicl.TabICLClassifier().checkpoint_version


@pytest.fixture
def token_path(monkeypatch, tmp_path):
    """tabpfn's token file, with its licence server replaced by one that accepts the token "valid"."""
    path = tmp_path / "auth_token"
    replacements = {
        "_CACHE_DIR": tmp_path,
        "_TOKEN_FILE": path,
        "_CLIENT_TOKEN_FILE": tmp_path / "client_token",
        "_accepted_repos": set(),
        "_get_license_name": {"tabpfn_3": "license"}.__getitem__,
        "verify_token": lambda token, url: token == "valid",
        "check_license_accepted": lambda token, url, version: True,
    }
    for name, value in replacements.items():
        monkeypatch.setattr(browser_auth, name, value)
    monkeypatch.delenv("TABPFN_TOKEN", raising=False)
    monkeypatch.setenv("TABPFN_NO_BROWSER", "1")
    return path


def test_accepted_token_is_not_written(token_path, monkeypatch):
    monkeypatch.setenv("TABPFN_TOKEN", "valid")
    checkpoints._require_accepted_license("TabPFN")
    assert not token_path.exists()
    browser_auth._accepted_repos.clear()
    browser_auth.ensure_license_accepted("tabpfn_3")
    assert token_path.exists(), "tabpfn no longer writes the token, so verify_license need not patch it"


def test_rejected_token_is_kept_and_whole_error_is_shown(token_path):
    token_path.write_text("expired")
    with pytest.raises(UnavailableError, match=r"(?s)one-time license acceptance.*with a valid API key"):
        checkpoints._require_accepted_license("TabPFN")
    assert token_path.read_text() == "expired"


def test_missing_token_names_remedy(token_path):
    with pytest.raises(UnavailableError, match="set TABPFN_TOKEN"):
        checkpoints._require_accepted_license("TabPFN")
