"""Selects a GPU for a boosting library through the CUDA driver, because the boosters' process must not load torch."""

import warnings

import numpy as np

from harness.estimators.devices import Device, list_cuda_device_names
from harness.exceptions import UnavailableError

_PROBE_ROW_COUNT = 100


def resolve_booster_device(library_name: str, requested: str, worker_index: int) -> Device:
    """Return the GPU for the option value `requested`, "cuda" or "cuda:N". "cuda" assigns GPUs round-robin.

    Raises
    ------
    UnavailableError
        If there is no such GPU, or the installed build of the library cannot train on it.
    """
    device_names = list_cuda_device_names()
    if not device_names:
        raise UnavailableError(f"{library_name} cannot use {requested!r}: no CUDA device was found.")
    index = worker_index % len(device_names) if requested == "cuda" else int(requested.removeprefix("cuda:"))
    if index >= len(device_names):
        raise UnavailableError(
            f"{library_name} cannot use {requested!r}: the last CUDA device is cuda:{len(device_names) - 1}."
        )
    device = Device(name=f"cuda:{index}", label=device_names[index])
    _check_training(library_name, device)
    return device


def _check_training(library_name: str, device: Device) -> None:
    """Train a small model on `device`. No library reports whether its build has kernels for a given card."""
    from harness.estimators.boosting import BOOSTER_CLASSES

    row_indices = np.arange(_PROBE_ROW_COUNT)
    booster = BOOSTER_CLASSES[library_name](device=device.name)
    try:
        with warnings.catch_warnings(action="ignore"):
            booster.warm_up(row_indices[:, np.newaxis], row_indices % 2)
    except Exception as error:  # each library raises a type of its own
        raise UnavailableError(
            f"The installed build of {library_name} cannot train on {device.label}.",
            str(error),
        ) from None
