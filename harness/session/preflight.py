"""What a worker does before the run starts: it reads and splits the user's tables, and lists the downloads."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Sequence

from harness.datasets.registry import DATASETS, DatasetSpec
from harness.exceptions import ConfigError, FraudbenchError, UnavailableError
from harness.execution.context import WorkerContext
from harness.execution.graph import list_case_tasks
from harness.execution.runner import CaseRunner
from harness.execution.tasks import Case
from harness.methods.availability import check_packages
from harness.methods.checkpoints import CHECKPOINT_SOURCES
from harness.metrics.decision import DecisionPolicy
from harness.session.finding_targets import OVERALL, FindingTarget
from harness.session.work_estimate import TaskCosts, compute_task_costs
from harness.splitting.protocol import ProtocolInfo


def run_preflight(
    runner: CaseRunner,
    *,
    collected_cases: Collection[Case],
    selected_cases: Collection[Case],
    targets: Collection[FindingTarget],
) -> list[str]:
    """Return the notices to show at the start. Raise FraudbenchError if a user's table cannot be read or split.

    So does a dataset that lacks an input of its decision options, which would leave the run without a recommendation.

    Parameters
    ----------
    collected_cases : collection of Case
        The cases that will run as tests.
    selected_cases : collection of Case
        The cases that the findings in `targets` may ask for.
    """
    dataset_names = {target.dataset for target in targets}
    if OVERALL in dataset_names:
        dataset_names.update(DATASETS)
    reachable_cases = [case for case in selected_cases if case.configuration.dataset.name in dataset_names]
    cases = [case for case in (*collected_cases, *reachable_cases) if not case.unavailable_reason]

    context = runner.context
    methods = (task.method for case in cases for task in list_case_tasks(case))
    first_method = next((method for method in methods if not method.requirements.checkpoint), None)
    if first_method:
        context.preload_method(first_method)
    runtime = first_method.requirements.runtime if first_method else "boosting"

    notices = []
    for dataset in dict.fromkeys(case.configuration.dataset for case in cases):
        if dataset.path:
            notices += format_protocol_notes(dataset, _check_split(runner, dataset, runtime))
            continue
        if _needs_download(context, dataset):
            notices.append(f"will download {dataset.name} from OpenML {dataset.openml_id}. Terms: {dataset.terms}")
        if dataset.decision != DecisionPolicy():
            with contextlib.suppress(UnavailableError):  # each of its cases is skipped
                _check_split(runner, dataset, runtime)
    return [*notices, *_iter_checkpoint_notices(context, cases)]


def _check_split(runner: CaseRunner, dataset: DatasetSpec, runtime: str) -> ProtocolInfo:
    """Return the protocol of a dataset that can be split and has every input of its decision options."""
    split = runner.describe_split(dataset, runtime)
    rows = split.test_rows
    reason = dataset.decision.describe_missing_input(
        has_amounts=rows.amounts is not None, has_times=bool(rows.day_count)
    )
    if reason:
        raise ConfigError(f"{dataset.name}: {reason}")
    return split.protocol


def plan_task_costs(context: WorkerContext, cases: Iterable[Case]) -> dict[str, TaskCosts]:
    """Return the task costs of the cases that can run here, by case id. Call it after `run_preflight`."""
    task_costs = {}
    for case in cases:
        if is_case_available(context, case):
            dataset = case.configuration.dataset
            published_row_count = dataset.shapes[0][0] if dataset.shapes else None
            row_count = context.open_table(dataset).info.row_count if dataset.path else published_row_count
            task_costs[case.id] = compute_task_costs(case, row_count)
    return task_costs


def is_case_available(context: WorkerContext, case: Case) -> bool:
    """Return whether the packages, weights and data of `case` are here or can be downloaded."""
    try:
        check_packages(case.method)
        context.find_files(case.configuration.dataset)
        for name in case.method.checkpoint_names:
            context.needs_download(name)
    except FraudbenchError:
        return False
    return case.unavailable_reason is None


def format_protocol_notes(dataset: DatasetSpec, protocol: ProtocolInfo) -> list[str]:
    """Return the splitter's decisions about a user's table, such as a detected time column."""
    return [f"{dataset.name}: {note}" for note in protocol.notes] if dataset.origin == "user" else []


def _needs_download(context: WorkerContext, dataset: DatasetSpec) -> bool:
    try:
        return context.find_files(dataset) is None
    except FraudbenchError:
        return False  # each of its cases reports the error


def _iter_checkpoint_notices(context: WorkerContext, cases: Sequence[Case]) -> Iterator[str]:
    for name in dict.fromkeys(name for case in cases for name in case.method.checkpoint_names):
        with contextlib.suppress(FraudbenchError):  # each of its cases reports the error
            if context.needs_download(name):
                source = CHECKPOINT_SOURCES[name]
                terms = ", if you have a token. They are non-commercial" if source.non_commercial else ""
                yield f"will download the weights of {name} from {source.repository}{terms}"
