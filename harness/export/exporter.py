"""Exports a method of a stored run. The run holds no fitted model, so the model is fitted again from the table."""

import importlib.metadata
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from harness.analysis.model_selection import evaluate_method, recommend_methods
from harness.analysis.recommendation import MethodEvaluation
from harness.datasets.info import DatasetInfo
from harness.datasets.registry import Configuration, DatasetSpec
from harness.events import Event
from harness.exceptions import ConfigError, FraudbenchError, format_suggestion, get_first_line
from harness.execution.context import WorkerContext
from harness.execution.executor import Executor
from harness.execution.resources import ResourceLimits
from harness.execution.runner import CaseRunner
from harness.execution.store import TaskCoordinator, TaskLease, TaskStore
from harness.execution.subprocess_executor import SubprocessExecutor
from harness.execution.tasks import Case, TaskFailure, TaskResult
from harness.export.archive import read_format_version
from harness.export.output_files import resolve_output_path
from harness.export.request import MeasuredScores, PackagingRequest, package_pipeline
from harness.export.run_inputs import RunInputs
from harness.methods.spec import MethodSpec
from harness.results import layout
from harness.results.models import CaseResult
from harness.results.output_directory import OutputDirectory
from harness.utils.io import format_relative_path, replace_atomically


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    """What to export.

    Attributes
    ----------
    method_name, dataset_name : str or None
        None for the recommended method, and for the run's only dataset.
    table_path : Path or None
        The run's table, if it has moved.
    refits : bool
        Whether to train on all labelled rows in place of the measured model's.
    """

    output_path: Path
    method_name: str | None = None
    dataset_name: str | None = None
    table_path: Path | None = None
    refits: bool = False


class _ReadOnlyClient:
    """Reuses the run's stored tasks, such as a teacher's out-of-fold scores, and stores none."""

    def __init__(self, output: OutputDirectory) -> None:
        self._coordinator = TaskCoordinator(TaskStore(output, resume=True))

    def acquire_task(self, key: str, storage_key: str | None, remaining_seconds: float) -> TaskLease:
        return self._coordinator.acquire_task("export", key, storage_key, remaining_seconds)

    def complete_task(self, key: str, outcome: TaskResult | TaskFailure, storage_key: str | None) -> None:
        self._coordinator.complete_task(key, outcome, None)

    def emit_event(self, event: Event) -> None:
        """Ignore `event`, since an export shows no progress."""


def export_model(
    output: OutputDirectory,
    inputs: RunInputs,
    options: ExportOptions,
    create_executor: Callable[[ResourceLimits], Executor] = SubprocessExecutor,
) -> dict[str, Any]:
    """Write a model file atomically, and return its metadata.

    Raises
    ------
    FraudbenchError
        If the method cannot be exported, the table has changed, or the file would not give the measured scores.
    """
    evaluation = _select_evaluation(output.read_run().cases, options)
    result = evaluation.case
    method, dataset = inputs.get_method(result.method), _locate_dataset(inputs, result.dataset, options.table_path)
    _check_exportable(method)
    files = inputs.dataset_cache.find_files(dataset)
    path = resolve_output_path(options.output_path, files or (), _is_model_file, "an exported model")
    measured = None if options.refits else _read_measured_scores(output, result)
    if str(inputs.project_directory) not in sys.path:
        sys.path.append(str(inputs.project_directory))  # subprocesses inherit it, and import factories from it

    executor = create_executor(inputs.limits)
    context = WorkerContext(
        dataset_cache=inputs.dataset_cache, limits=inputs.limits, client=_ReadOnlyClient(output), executor=executor
    )
    configuration = Configuration(dataset, result.size)
    with replace_atomically(path) as temporary_path:
        temporary_path.touch()  # An unwritable directory fails before the fit.
        try:
            _check_fingerprint(context.open_table(dataset).info, result.data)
            request = PackagingRequest(
                path=temporary_path,
                dataset=dataset,
                files=inputs.dataset_cache.find_files(dataset) or [],
                calibration=evaluation.calibration,
                threshold=evaluation.threshold,
                metadata=_describe_provenance(evaluation, method, refits=options.refits),
                measured=measured,
            )
            runner = CaseRunner(context, inputs.protocol, [configuration])
            case = Case(configuration, method)
            return runner.call_with_pipeline(case, "refit" if options.refits else "test", package_pipeline, request)
        finally:
            executor.shutdown()


def _is_model_file(path: Path) -> bool:
    return read_format_version(path) is not None


def _select_evaluation(all_cases: list[CaseResult], options: ExportOptions) -> MethodEvaluation:
    names = list(dict.fromkeys(case.dataset for case in all_cases if case.is_measured))
    if not names:
        raise FraudbenchError("The run measured no case, so there is nothing to export.")
    if options.dataset_name is None and len(names) > 1:
        raise ConfigError(f"The run has several datasets: {', '.join(names)}. Name one with --dataset.")
    name = options.dataset_name or names[0]
    if name not in names:
        raise ConfigError(f"The run measured no dataset {name!r}.{format_suggestion(name, names)}")
    cases = [case for case in all_cases if case.dataset == name]
    if any(case.is_measured and case.test is None for case in cases):
        raise FraudbenchError(f"The run has no scores of {name} in scores/. Run the benchmark again.")
    if options.method_name is not None:
        return evaluate_method(cases, options.method_name)
    (recommendation,) = recommend_methods(cases)
    if recommendation.selection is None:
        raise FraudbenchError(f"The run recommends no method for {name}. {recommendation.reason}")
    return recommendation.selection


def _locate_dataset(inputs: RunInputs, name: str, table_path: Path | None) -> DatasetSpec:
    if name not in inputs.datasets:
        raise FraudbenchError(
            f"{layout.RUN_INPUTS_FILE} is from another run: it lacks {name}. Run the benchmark again."
        )
    dataset = inputs.datasets[name]
    if table_path is not None:
        return replace(dataset, path=table_path.absolute())
    if dataset.path is not None and not dataset.path.exists():
        raise FraudbenchError(
            f"Export fits the model again, but the run's table is no longer at {format_relative_path(dataset.path)}. "
            "Give its path with --table."
        )
    return dataset


def _check_exportable(method: MethodSpec) -> None:
    if method.predicts_with_torch and method.checkpoint_names:
        raise FraudbenchError(
            f"{method.name} cannot be exported, because it runs a foundation model, with its weights and the training "
            "rows, for every prediction. Name another method with --method: a soft student needs no teacher to predict."
        )
    if method.predicts_with_torch:
        raise FraudbenchError(
            f"{method.name} cannot be exported, because it needs PyTorch to predict. Name another method with --method."
        )


def _check_fingerprint(current: DatasetInfo, measured: DatasetInfo | None) -> None:
    assert measured is not None  # a measured case has read its table
    if (current.fingerprint, current.input_fingerprint) != (measured.fingerprint, measured.input_fingerprint):
        raise FraudbenchError(
            f"The table has changed since the run: its fingerprint differs, and it has {current.row_count:,} labelled "
            f"rows where the run had {measured.row_count:,}. Run the benchmark again, or give the run's table with "
            "--table."
        )


def _read_measured_scores(output: OutputDirectory, case: CaseResult) -> MeasuredScores:
    path = output.path / layout.get_score_table_path(case.configuration_id)
    conditions = {"method": case.method, "seed": case.records[0].seed, "window": case.protocol.window_count - 1}
    try:
        filters = [(name, "==", value) for name, value in conditions.items()]
        table = pyarrow.parquet.read_table(path, columns=["row_index", "score"], filters=filters).sort_by("row_index")
    except (OSError, pa.ArrowException) as error:
        raise FraudbenchError(
            f"Cannot read the measured scores ({type(error).__name__}: {get_first_line(error)}). "
            f"Restore them with `fraudbench report {output.path}`."
        ) from None
    return MeasuredScores(row_indices=table["row_index"].to_numpy(), scores=table["score"].to_numpy())


def _describe_provenance(evaluation: MethodEvaluation, method: MethodSpec, *, refits: bool) -> dict[str, Any]:
    case, protocol = evaluation.case, evaluation.case.protocol
    assert case.data is not None  # a measured case has read its table
    test_results = {name: asdict(interval) for name, interval in evaluation.test.metrics.items()}
    return {
        "fraudbench_version": importlib.metadata.version("fraudbench"),
        "libraries": dict(case.machine.libraries) if case.machine else {},
        "method": case.method,
        "config": case.configuration_id,
        "seed": case.records[0].seed,
        "flags": case.flags,
        "non_commercial_teachers": [checkpoint.name for checkpoint in case.checkpoints if checkpoint.non_commercial],
        "data_files": list(case.data.files),
        "data_fingerprint": case.data.fingerprint,
        "split": protocol.split,
        "gap": protocol.gap,
        "window_count": protocol.window_count,
        "decision": asdict(protocol.decision),
        "threshold": evaluation.threshold,
        "uses_pickle": method.factory is not None,
        "is_refit": refits,
        # A refitted model has seen the test rows, so no result is its own.
        "test_results": None if refits else test_results,
    }
