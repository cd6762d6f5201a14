"""Boosters on a simulated CUDA device."""

import ctypes
import json
from functools import partial
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from harness.estimators import booster_devices, devices
from harness.estimators.booster_devices import resolve_booster_device
from harness.estimators.boosting import BOOSTER_CLASSES, XGBoostClassifier
from harness.estimators.devices import Device
from harness.exceptions import UnavailableError
from harness.execution.resources import ResourceLimits
from harness.splitting.protocol import EvaluationProtocol
from tests.estimators.test_devices import create_driver
from tests.workers import Workspace

FEATURES, LABELS = np.arange(20.0).reshape(-1, 1), np.arange(20) % 2


@pytest.fixture
def device_names(monkeypatch):
    names = ["Card 0", "Card 1"]
    monkeypatch.setattr(booster_devices, "list_cuda_device_names", lambda: names)
    return names


@pytest.fixture
def training_devices(monkeypatch):
    """The device of each XGBoost fit. The fits themselves run on the CPU."""
    requested_devices, train_model = [], XGBoostClassifier._train_model  # noqa: SLF001

    def train_on_cpu(self, dataset, **options):
        requested_devices.append(self.device)
        return train_model(XGBoostClassifier(n_estimators=2), dataset, **options)

    monkeypatch.setattr(XGBoostClassifier, "_train_model", train_on_cpu)
    return requested_devices


@pytest.fixture
def run_on_device(tmp_path, monkeypatch):
    def run_methods(device, *methods):
        monkeypatch.setattr("tests.workers.ResourceLimits", partial(ResourceLimits, device=device))
        return Workspace(tmp_path, monkeypatch).run_methods(*methods, protocol=EvaluationProtocol(seeds=(42,)))

    return run_methods


@pytest.mark.parametrize(("init_status", "expected"), [(0, ["Card 0", "Card 1"]), (100, [])])
def test_list_cuda_device_names_asks_driver(monkeypatch, init_status, expected):
    driver = SimpleNamespace(**vars(create_driver(init_status=0, active_index=None)), cuInit=lambda flags: init_status)
    monkeypatch.setattr(ctypes, "CDLL", lambda name: driver)
    assert devices.list_cuda_device_names() == expected


def test_list_cuda_device_names_without_driver(monkeypatch):
    monkeypatch.setattr(ctypes, "CDLL", mock.Mock(side_effect=OSError))
    assert devices.list_cuda_device_names() == []


@pytest.mark.parametrize(("requested", "worker_index", "index"), [("cuda", 3, 1), ("cuda", 2, 0), ("cuda:1", 0, 1)])
def test_resolve_booster_device_assigns_gpus(device_names, training_devices, requested, worker_index, index):
    expected = Device(name=f"cuda:{index}", label=f"Card {index}")
    assert resolve_booster_device("xgboost", requested, worker_index) == expected
    assert training_devices == [expected.name]


def test_resolve_booster_device_rejects_index_beyond_last_gpu(device_names):
    with pytest.raises(UnavailableError, match="cannot use 'cuda:2': the last CUDA device is cuda:1"):
        resolve_booster_device("xgboost", "cuda:2", 0)


@pytest.mark.parametrize("library_name", BOOSTER_CLASSES)
def test_library_that_cannot_train_on_gpu_is_unavailable(device_names, library_name):
    if devices.list_cuda_device_names():
        pytest.skip("needs a machine without a GPU")
    with pytest.raises(UnavailableError, match=f"build of {library_name} cannot train on Card 0") as error:
        resolve_booster_device(library_name, "cuda", 0)
    assert "cuda" in error.value.detail.lower()


@pytest.mark.parametrize(
    ("library_name", "function_name", "expected_params"),
    [
        ("xgboost", "train", {"device": "cuda:1"}),
        ("lightgbm", "train", {"device_type": "cuda", "gpu_device_id": 1}),
        ("catboost", "CatBoost", {"task_type": "GPU", "devices": "1"}),
    ],
)
def test_device_is_passed_under_library_names(monkeypatch, library_name, function_name, expected_params):
    library = mock.MagicMock()
    library.train.return_value.save_config.return_value = json.dumps(
        {"learner": {"generic_param": {"device": "cuda:1"}}}
    )
    monkeypatch.setattr(BOOSTER_CLASSES[library_name], "_import_library", lambda self: library)
    BOOSTER_CLASSES[library_name](device="cuda:1").fit(FEATURES, LABELS)
    assert expected_params.items() <= getattr(library, function_name).call_args.args[0].items()


@pytest.mark.parametrize(
    ("requested", "expected_device", "expected_label"),
    [("auto", "cpu", "cpu"), ("mps", "cpu", "cpu"), ("cuda", "cuda:0", "Card 0"), ("cuda:1", "cuda:1", "Card 1")],
)
def test_booster_uses_gpu_only_if_cuda_is_named(
    device_names, training_devices, run_on_device, requested, expected_device, expected_label
):
    (result,) = run_on_device(requested, "XGB_fast")
    assert (result.status, result.device, set(training_devices)) == ("ok", expected_label, {expected_device})


def test_booster_without_gpu_trains_on_cpu(device_names, run_on_device):
    device_names.clear()
    (result,) = run_on_device("cuda", "LGB_fast")
    assert (result.status, result.device) == ("ok", "cpu")
