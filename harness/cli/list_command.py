"""`fraudbench list`: which datasets and methods are ready, and the remedy for the rest."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

from harness.cli.arguments import CommandParser, load_settings
from harness.cli.terminal import print_lines
from harness.exceptions import FraudbenchError

if TYPE_CHECKING:
    from harness.config.settings import Settings
    from harness.datasets.registry import DatasetSpec
    from harness.methods.spec import MethodSpec

SUMMARY = "Show which datasets and methods are ready."

_READY = "ready"


def add_arguments(parser: CommandParser) -> None:
    """Declare the options that affect what is ready."""
    parser.add_registered_options(("data-dir", "cache-dir", "checkpoint"))


def _get_dataset_status(dataset: DatasetSpec, settings: Settings) -> str:
    if settings.dataset_cache.find_files(dataset) is None:
        return f"downloads from OpenML {dataset.openml_id} on first use"
    return f"{_READY} (synthetic)" if dataset.origin == "synthetic" else _READY


def _get_method_status(method: MethodSpec, settings: Settings) -> str:
    from harness.methods.availability import check_packages
    from harness.methods.checkpoints import CHECKPOINT_SOURCES, needs_download

    check_packages(method)
    missing_names = [
        name
        for name in method.checkpoint_names
        if needs_download(name, settings.checkpoint_paths.get(name), settings.cache_directory)
    ]
    if not missing_names:
        return _READY
    status = f"downloads the weights of {' and '.join(missing_names)} on first use"
    if any(CHECKPOINT_SOURCES[name].non_commercial for name in missing_names):
        status += " (set TABPFN_TOKEN; non-commercial)"
    return status


def _iter_status_lines[T](specs: Mapping[str, T], get_status: Callable[[T], str]) -> Iterator[str]:
    """Yield each distinct status, the ready ones first, followed by the names that have it."""
    names_by_status = defaultdict(list)
    for name, spec in specs.items():
        try:
            status = get_status(spec)
        except FraudbenchError as error:
            status = f"not ready. {' '.join(str(error).splitlines())}"
        names_by_status[status].append(name)
    for status in sorted(names_by_status, key=lambda status: not status.startswith(_READY)):
        yield f"  {status}"
        yield from (f"    {name}" for name in names_by_status[status])


def execute_command(namespace: argparse.Namespace) -> int:
    """Print the status of every known dataset and method."""
    settings = load_settings(namespace)
    settings.check_tolerance_methods()
    dataset_lines = _iter_status_lines(settings.known_datasets, partial(_get_dataset_status, settings=settings))
    method_lines = _iter_status_lines(settings.known_methods, partial(_get_method_status, settings=settings))
    print_lines(["Datasets", *dataset_lines, "Methods", *method_lines, f"Cache: {settings.cache_directory}"])
    return 0
