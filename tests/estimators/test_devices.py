"""Decisions about devices, against a simulated torch and a simulated CUDA driver."""

import sys
from types import SimpleNamespace
from unittest import mock

import pytest

from harness.estimators import devices
from harness.estimators.devices import CPU, Device
from harness.exceptions import UnavailableError


@pytest.fixture
def torch(monkeypatch):
    module = mock.MagicMock(__version__="2.16.0")
    module.cuda.is_available.return_value = True
    module.cuda.device_count.return_value = 2
    module.cuda.get_device_name.side_effect = lambda name: f"Card {name[-1]}"
    monkeypatch.setitem(sys.modules, "torch", module)
    return module


@pytest.mark.parametrize(
    ("requested", "worker_index", "expected_index"), [("auto", 0, 0), ("auto", 3, 1), ("cuda", 2, 0), ("cuda:1", 0, 1)]
)
def test_resolve_device_assigns_gpus_round_robin(torch, requested, worker_index, expected_index):
    expected = Device(name=f"cuda:{expected_index}", label=f"Card {expected_index}")
    assert devices.resolve_device(requested, worker_index) == expected


@pytest.mark.parametrize(
    ("requested", "brand", "model", "expected_name"),
    [
        ("auto", "Apple M2", "Mac14,2", "mps"),
        ("auto", "Apple M1 (Virtual)", "Mac14,2", "cpu"),
        ("auto", "Apple M1", "VirtualMac2,1", "cpu"),
        ("mps", "Apple M1 (Virtual)", "VirtualMac2,1", "mps"),
    ],
)
def test_resolve_device_avoids_mps_on_virtual_mac(torch, monkeypatch, requested, brand, model, expected_name):
    torch.cuda.is_available.return_value = False
    monkeypatch.setattr(devices, "_read_sysctl", {"machdep.cpu.brand_string": brand, "hw.model": model}.get)
    assert devices.resolve_device(requested, 0).name == expected_name


def test_resolve_device_without_accelerator(torch):
    torch.cuda.is_available.return_value = torch.backends.mps.is_available.return_value = False
    torch.ones.side_effect = AssertionError("Torch not compiled with CUDA enabled")
    assert devices.resolve_device("auto", 0) == CPU
    with pytest.raises(UnavailableError, match=r"cannot use the device 'cuda' here\. Pass --fraud-device=cpu"):
        devices.resolve_device("cuda", 0)


def test_resolve_device_names_missing_cuda_architecture(torch):
    torch.ones.side_effect = RuntimeError("CUDA error: no kernel image is available for execution on the device")
    torch.cuda.get_device_capability.return_value = (6, 1)
    torch.cuda.get_arch_list.return_value = ["sm_75", "sm_90"]
    with pytest.raises(UnavailableError, match=r"no kernels for Card 0 \(sm_61\), only for sm_75, sm_90"):
        devices.resolve_device("auto", 0)


@pytest.mark.parametrize(("fraction", "driver_free", "expected"), [(1.0, 70, 73), (0.2, 70, 14), (0.2, 4, 7)])
def test_free_memory_respects_cap_and_other_processes(torch, fraction, driver_free, expected):
    torch.cuda.mem_get_info.return_value = (driver_free, 80)
    torch.cuda.get_per_process_memory_fraction.return_value = fraction
    torch.cuda.memory_reserved.return_value = 5
    torch.cuda.memory_allocated.return_value = 2
    assert devices.get_free_memory("cuda:0") == expected


def create_driver(*, init_status, active_index):
    def write_value(pointer, value, status=0):
        pointer.contents.value = value
        return status

    return SimpleNamespace(
        cuDeviceGetCount=lambda count: write_value(count, 2, init_status),
        cuDeviceGet=write_value,
        cuDevicePrimaryCtxGetState=lambda device, flags, active: write_value(active, device.value == active_index),
        cuDeviceGetName=lambda name, length, device: setattr(name, "value", f"Card {device.value}".encode()),
    )


@pytest.mark.parametrize(("init_status", "active_index", "expected"), [(0, 1, "Card 1"), (0, None, None), (3, 1, None)])
def test_detect_active_gpu_needs_active_context(monkeypatch, init_status, active_index, expected):
    driver = create_driver(init_status=init_status, active_index=active_index)
    monkeypatch.setattr(devices, "_get_loaded_cuda_driver", lambda: driver)
    assert devices.detect_active_gpu() == expected


def test_detect_active_gpu_in_process_that_used_none():
    assert devices.detect_active_gpu() is None
