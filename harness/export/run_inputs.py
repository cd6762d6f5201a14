"""The record of a run's inputs, from which `fraudbench export` fits a measured model again.

It is in the git-ignored scores/, and its paths are relative to the output directory.
"""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from harness.datasets.cache import DatasetCache
from harness.datasets.registry import DatasetSpec
from harness.exceptions import FraudbenchError, get_first_line
from harness.execution.resources import ResourceLimits
from harness.methods.registry import METHODS, create_score_column_method, create_user_method
from harness.methods.spec import MethodSpec
from harness.results.layout import RUN_INPUTS_FILE
from harness.results.models import Run
from harness.results.output_directory import OutputDirectory
from harness.results.serialization import DESERIALIZATION_ERRORS
from harness.splitting.protocol import EvaluationProtocol
from harness.utils.io import encode_json, read_json


@dataclass(frozen=True, kw_only=True)
class RunInputs:
    """What determines a run's fits, apart from the data and the code.

    Attributes
    ----------
    datasets, methods : mapping
        By name. A dataset's `score_columns` need no entry in `methods`.
    project_directory : Path
        The directory from which users' factories are imported.
    """

    datasets: Mapping[str, DatasetSpec]
    methods: Mapping[str, MethodSpec]
    protocol: EvaluationProtocol
    project_directory: Path
    dataset_cache: DatasetCache
    limits: ResourceLimits

    def get_method(self, name: str) -> MethodSpec:
        """Return the method `name`. A name that is not in `methods` is a score column."""
        return self.methods.get(name) or create_score_column_method(name)


def write_run_inputs(output: OutputDirectory, run: Run, inputs: RunInputs) -> None:
    """Store the inputs of the measured cases of `run`."""
    root_directory = output.path.resolve()

    def encode_path(path: Path | None) -> str | None:
        if path is None:
            return None
        # The file name is kept, because the suffix of a link's target need not name its format.
        path = path.parent.resolve() / path.name
        return os.path.relpath(path, root_directory) if path.anchor == root_directory.anchor else str(path)

    cases = [case for case in run.cases if case.is_measured]
    datasets = [dataset for name, dataset in inputs.datasets.items() if any(case.dataset == name for case in cases)]
    methods = [method for name, method in inputs.methods.items() if any(case.method == name for case in cases)]
    checkpoint_paths = {name: encode_path(path) for name, path in inputs.limits.checkpoint_paths.items()}
    document = {
        "datasets": [asdict(dataset) | {"path": encode_path(dataset.path)} for dataset in datasets],
        "methods": [_encode_method(method) for method in methods if method.input_column is None],
        "protocol": asdict(inputs.protocol),
        "project_directory": encode_path(inputs.project_directory),
        "data_directory": encode_path(inputs.dataset_cache.data_directory),
        "cache_directory": encode_path(inputs.dataset_cache.cache_directory),
        "limits": vars(inputs.limits) | {"checkpoint_paths": checkpoint_paths},
    }
    output.write_file(RUN_INPUTS_FILE, encode_json(document))


def read_run_inputs(output: OutputDirectory) -> RunInputs:
    """Return what `write_run_inputs` stored, with absolute paths."""
    path = output.path / RUN_INPUTS_FILE
    if not path.is_file():
        output.read_run(with_scores=False)  # Raises a more precise error if the directory holds no run.
        raise FraudbenchError(
            f"{output.path} has no {RUN_INPUTS_FILE}: its scores/ is absent, or an earlier version wrote it. "
            "Run the benchmark again."
        )
    try:
        return _decode_inputs(read_json(path), output.path.resolve())
    except DESERIALIZATION_ERRORS as error:
        raise FraudbenchError(f"{path} is damaged ({type(error).__name__}: {get_first_line(error)}).") from error


def _decode_inputs(document: dict[str, Any], root_directory: Path) -> RunInputs:
    def decode_path(text: str) -> Path:
        return Path(os.path.normpath(root_directory / text))

    datasets = [
        DatasetSpec(**_restore_tuples(fields) | {"path": fields["path"] and decode_path(fields["path"])})
        for fields in document["datasets"]
    ]
    data_directory = document["data_directory"] and decode_path(document["data_directory"])
    checkpoint_paths = {name: decode_path(text) for name, text in document["limits"]["checkpoint_paths"].items()}
    return RunInputs(
        datasets={dataset.name: dataset for dataset in datasets},
        methods={fields["name"]: _decode_method(fields) for fields in document["methods"]},
        protocol=EvaluationProtocol(**_restore_tuples(document["protocol"])),
        project_directory=decode_path(document["project_directory"]),
        dataset_cache=DatasetCache(data_directory, decode_path(document["cache_directory"])),
        limits=ResourceLimits(**document["limits"] | {"checkpoint_paths": checkpoint_paths}),
    )


def _restore_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _restore_tuples(item) for key, item in value.items()}
    return tuple(map(_restore_tuples, value)) if isinstance(value, list) else value


def _encode_method(method: MethodSpec) -> dict[str, Any]:
    fields = {name: getattr(method, name) for name in ("name", "view", "uses_history", "uses_text")}
    return fields | {"params": dict(method.params)}


def _decode_method(document: dict[str, Any]) -> MethodSpec:
    fields = _restore_tuples(document)
    factory = fields["params"].get("factory")
    return replace(create_user_method(factory) if factory else METHODS[fields["name"]], **fields)
