"""Selecting, measuring and detecting accelerators. Importing this module does not import torch."""

import ctypes
import gc
import os
import subprocess
import sys
from dataclasses import dataclass

from harness.exceptions import UnavailableError

_CUDA_DRIVER_FILE = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_CUDA_SUCCESS = 0
_MAX_DEVICE_NAME_LENGTH = 256


@dataclass(frozen=True, kw_only=True)
class Device:
    """A torch device.

    Attributes
    ----------
    name : str
        As torch spells it, such as "cuda:0".
    label : str
        As a result records it: the card's name for CUDA, otherwise `name`.
    """

    name: str
    label: str


CPU = Device(name="cpu", label="cpu")


def resolve_device(requested: str, worker_index: int) -> Device:
    """Return the device for the option value `requested`. "auto" and "cuda" assign GPUs to workers round-robin.

    Raises
    ------
    UnavailableError
        If torch cannot compute on the device.
    """
    if requested == CPU.name:
        return CPU
    import torch

    name = requested
    if requested in ("auto", "cuda") and torch.cuda.is_available():
        name = f"cuda:{worker_index % torch.cuda.device_count()}"
    elif requested == "auto":
        if not torch.backends.mps.is_available() or _is_virtual_mac():
            return CPU
        name = "mps"
    try:
        # An allocation alone succeeds on a card for which torch has no kernels.
        torch.ones(1, device=name).add(1).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UnavailableError(_describe_unusable_device(name, error), str(error)) from None
    return Device(name=name, label=torch.cuda.get_device_name(name) if name.startswith("cuda") else name)


def _is_virtual_mac() -> bool:
    """Return whether macOS runs in a virtual machine, where MPS can compute wrong results."""
    brand, model = (_read_sysctl(key) for key in ("machdep.cpu.brand_string", "hw.model"))
    return "Virtual" in brand or model.startswith("VirtualMac")


def _read_sysctl(key: str) -> str:
    return subprocess.run(["/usr/sbin/sysctl", "-n", key], capture_output=True, text=True, check=False).stdout


def _describe_unusable_device(name: str, error: Exception) -> str:
    import torch

    if "no kernel image" not in str(error):
        return f"torch cannot use the device {name!r} here. Pass --fraud-device=cpu."
    major, minor = torch.cuda.get_device_capability(name)
    return (
        f"torch {torch.__version__} has no kernels for {torch.cuda.get_device_name(name)} (sm_{major}{minor}), only "
        f"for {', '.join(torch.cuda.get_arch_list())}. Install a build of torch for this card from "
        "pytorch.org/get-started, or pass --fraud-device=cpu."
    )


def get_free_memory(device_name: str) -> int:
    """Return the bytes that this process can still allocate on a CUDA or MPS device.

    It respects `torch.cuda.set_per_process_memory_fraction`, which the driver's own figure ignores.
    """
    import torch

    if device_name.startswith("mps"):
        return max(0, torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory())
    driver_free, total = torch.cuda.mem_get_info(device_name)
    limit = int(total * torch.cuda.get_per_process_memory_fraction(device_name))
    reachable = min(limit, driver_free + torch.cuda.memory_reserved(device_name))
    return max(0, reachable - torch.cuda.memory_allocated(device_name))


def release_memory(device_name: str) -> None:
    """Return the memory of unreferenced tensors to the driver, so that other processes can allocate it."""
    if device_name == CPU.name:
        return
    import torch

    gc.collect()
    torch.get_device_module(device_name).empty_cache()


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether `error` reports a failed allocation. Each library wraps torch's error in a type of its own."""
    return isinstance(error, MemoryError) or "out of memory" in str(error).lower()


def detect_active_gpu() -> str | None:
    """Return the name of a GPU on which this process has computed, whatever the library, or None.

    It loads no driver and creates no context. CUDA libraries share a device's primary context, which stays active
    until the process exits. MPS is detected only through torch.
    """
    driver = _get_loaded_cuda_driver()
    if driver is not None:
        return _find_active_cuda_device(driver)
    torch = sys.modules.get("torch")
    if sys.platform == "darwin" and torch and torch.backends.mps.is_available():
        return "mps" if torch.mps.current_allocated_memory() else None
    return None


def _get_loaded_cuda_driver() -> ctypes.CDLL | None:
    if sys.platform == "win32":
        get_module_handle = ctypes.WinDLL("kernel32").GetModuleHandleW
        return ctypes.CDLL(_CUDA_DRIVER_FILE) if get_module_handle(_CUDA_DRIVER_FILE) else None
    try:
        return ctypes.CDLL(_CUDA_DRIVER_FILE, mode=os.RTLD_NOLOAD)
    except OSError:
        return None


def _find_active_cuda_device(driver: ctypes.CDLL) -> str | None:
    device_count, device, flags, is_active = (ctypes.c_int() for _ in range(4))
    # This call fails unless a library has initialized the driver.
    if driver.cuDeviceGetCount(ctypes.pointer(device_count)) != _CUDA_SUCCESS:
        return None
    for index in range(device_count.value):
        driver.cuDeviceGet(ctypes.pointer(device), index)
        status = driver.cuDevicePrimaryCtxGetState(device, ctypes.pointer(flags), ctypes.pointer(is_active))
        if status == _CUDA_SUCCESS and is_active.value:
            return _read_device_name(driver, index)
    return None


def list_cuda_device_names() -> list[str]:
    """Return the name of each visible CUDA device, by index, from the driver. It creates no context."""
    try:
        driver = ctypes.CDLL(_CUDA_DRIVER_FILE)
    except OSError:
        return []
    device_count = ctypes.c_int()
    if driver.cuInit(0) != _CUDA_SUCCESS or driver.cuDeviceGetCount(ctypes.pointer(device_count)) != _CUDA_SUCCESS:
        return []
    return [_read_device_name(driver, index) for index in range(device_count.value)]


def _read_device_name(driver: ctypes.CDLL, index: int) -> str:
    device, name = ctypes.c_int(), ctypes.create_string_buffer(_MAX_DEVICE_NAME_LENGTH)
    driver.cuDeviceGet(ctypes.pointer(device), index)
    driver.cuDeviceGetName(name, len(name), device)
    return name.value.decode()
