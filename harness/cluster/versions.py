"""The software that must be equal here and on a worker, so that scores do not depend on where a task runs."""

import importlib.metadata
import sys
from collections.abc import Iterable, Mapping

from harness.execution.scheduler import SCORE_AFFECTING_PACKAGES
from harness.methods.checkpoints import CHECKPOINT_SOURCES
from harness.methods.spec import MethodSpec
from harness.utils.hashing import hash_source

_CORE_DISTRIBUTIONS = (
    *("fraudbench", "distributed", "cloudpickle", "numpy", "pandas", "pyarrow", "scipy", "scikit-learn"),
    *("xgboost", "lightgbm"),
)
_HASH_PREFIX_LENGTH = 8


def list_required_distributions(methods: Iterable[MethodSpec]) -> list[str]:
    """Return the names of the distributions that the fits of `methods` use."""
    names = list(_CORE_DISTRIBUTIONS)
    for method in methods:
        for dependency in method.iter_dependencies():
            names += dependency.requirements.packages
        for checkpoint_name in method.checkpoint_names:
            names += ["torch", CHECKPOINT_SOURCES[checkpoint_name].package]
    return list(dict.fromkeys(names))


def read_versions(distribution_names: Iterable[str]) -> dict[str, str]:
    """Return this process's versions of Python, of fraudbench's source and of `distribution_names`."""
    return {
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "fraudbench's source": hash_source("cluster", *SCORE_AFFECTING_PACKAGES)[:_HASH_PREFIX_LENGTH],
        **{name: _read_distribution_version(name) for name in distribution_names},
    }


def _read_distribution_version(name: str) -> str:
    """Return the public version. A CPU build, such as `xgboost-cpu` or torch's `+cpu`, equals the GPU build."""
    for candidate_name in (name, f"{name}-cpu"):
        try:
            return importlib.metadata.version(candidate_name).partition("+")[0]
        except importlib.metadata.PackageNotFoundError:
            continue
    return "missing"


def diff_versions(client_versions: Mapping[str, str], worker_versions: Mapping[str, str]) -> list[str]:
    """Return one phrase for each version that differs."""
    return [
        f"{name} is {worker_versions.get(name, 'missing')} there and {version} here"
        for name, version in client_versions.items()
        if worker_versions.get(name) != version
    ]
