"""The hardware and the software that a measurement is made with."""

import functools
import importlib.metadata
import os
import platform
import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import psutil

# The stored values of `MachineInfo.system` for a run on a cluster, and on one whose workers' processors differ.
CLUSTER_SYSTEM = "Dask cluster"
MIXED_CLUSTER_SYSTEM = "Dask cluster of unlike machines"

_REPORTED_DISTRIBUTIONS = (
    *("fraudbench", "numpy", "pandas", "pyarrow", "scipy", "scikit-learn"),
    *("xgboost", "xgboost-cpu", "catboost", "lightgbm", "torch", "tabpfn", "tabicl"),
)


@dataclass(frozen=True, kw_only=True)
class MachineInfo:
    """The machine and the worker layout of a run. It holds no host name."""

    system: str
    processor: str
    core_count: int
    memory_bytes: int
    thread_count: int
    worker_count: int
    libraries: Mapping[str, str]


def _read_cgroup_limit(name: str) -> list[int]:
    """Return the numbers in a cgroup limit file, or an empty list if there is no limit."""
    path = Path("/sys/fs/cgroup") / name
    tokens = path.read_text().split() if path.is_file() else []
    return [int(token) for token in tokens] if all(map(str.isdigit, tokens)) else []


def get_core_count() -> int:
    """Return the number of cores that CPU affinity and a container's quota allow."""
    core_count = os.process_cpu_count() or 1
    quota = _read_cgroup_limit("cpu.max")
    return min(core_count, max(1, quota[0] // quota[1])) if quota else core_count


def get_total_memory() -> int:
    """Return the bytes of physical memory, or a container's limit if that is lower."""
    return min([psutil.virtual_memory().total, *_read_cgroup_limit("memory.max")])


def _get_processor_name() -> str:
    if sys.platform == "darwin":
        return subprocess.check_output(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    path = Path("/proc/cpuinfo")
    cpu_info = path.read_text() if path.exists() else ""
    # Virtual machines give many generations one name, so the family and model numbers are needed too.
    matches = [
        re.search(rf"(?m)^{key}\s*: (.+)", cpu_info) for key in ("model name", "cpu family", "model", "CPU part")
    ]
    values = [match[1] for match in matches if match]
    if len(values) > 1:
        return f"{values[0]} ({'/'.join(values[1:])})"
    return values[0] if values else platform.processor()


@functools.cache
def list_installed_distributions() -> tuple[str, ...]:
    """Return the names of all metadata directories. They hold the versions, and are quicker to list than to parse."""
    return tuple(sorted({path.name for entry in sys.path for path in Path(entry).glob("*.*-info")}))


def describe_machine(*, thread_count: int, worker_count: int) -> MachineInfo:
    """Return this machine's description, for `worker_count` workers with `thread_count` threads each."""
    libraries = {"python": platform.python_version()}
    for name in _REPORTED_DISTRIBUTIONS:
        try:
            libraries[name] = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            continue
    return MachineInfo(
        system=f"{platform.system()} {platform.machine()}",
        processor=_get_processor_name(),
        core_count=get_core_count(),
        memory_bytes=get_total_memory(),
        thread_count=thread_count,
        worker_count=worker_count,
        libraries=libraries,
    )
