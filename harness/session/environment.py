"""Decides whether remote workers are interchangeable, so that they may share the tasks of a configuration."""

import contextlib
from collections.abc import Collection
from dataclasses import replace

from harness.cluster.sources import find_source_files
from harness.cluster.versions import list_required_distributions, read_versions
from harness.estimators.devices import list_cuda_device_names
from harness.exceptions import FraudbenchError
from harness.execution.context import WorkerContext
from harness.execution.tasks import Case
from harness.session.preflight import is_case_available
from harness.utils.hashing import hash_file, hash_values


def hash_environment(context: WorkerContext, cases: Collection[Case]) -> str:
    """Return a hash of the hardware, the software and the inputs on which the times and scores of `cases` depend.

    A file of a built-in dataset counts by its name and size, since its conversion may not have run yet.
    """
    available_cases = [case for case in cases if is_case_available(context, case)]
    methods = {case.method.name: case.method for case in available_cases}.values()
    checkpoint_paths = context.limits.checkpoint_paths.items()
    inputs: dict[str, object] = {name: hash_file(path) for name, path in checkpoint_paths if path.is_file()}
    for dataset in {case.configuration.dataset for case in available_cases}:
        inputs[dataset.name] = [(path.name, path.stat().st_size) for path in context.find_files(dataset) or ()]
        if dataset.path:
            with contextlib.suppress(FraudbenchError):  # the preflight check reports it
                info = context.open_table(dataset).info
                inputs[dataset.name] = info.fingerprint, info.input_fingerprint
    for factory in {method.factory for method in methods if method.factory}:
        inputs[factory] = {name: hash_file(path) for name, path in find_source_files(factory).items()}
    return hash_values(
        replace(context.describe_machine(), memory_bytes=0),  # machines of one type differ by a few pages
        list_cuda_device_names(),
        read_versions(list_required_distributions(methods)),
        [case.id for case in available_cases],
        sorted(inputs.items()),
    )
