"""The hooks of a process that collects and runs tests: each xdist worker, or the only process."""

import argparse
import gc
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass

import pytest

from harness.exceptions import FraudbenchError
from harness.execution.tasks import Case
from harness.plugin import get_benchmarks_directory
from harness.plugin._benchmark_compat import BenchmarkSessionAdapter, mark_fixture_used
from harness.plugin.narrowing import find_excluded_case_ids
from harness.results.models import CaseResult
from harness.session.explanation import explain_recommendations
from harness.session.finding_targets import FindingTarget, check_expected_findings, list_finding_targets
from harness.session.state import RunState
from harness.session.status import ItemStatus
from harness.session.worker import SessionWorker


@dataclass(frozen=True)
class FraudCase:
    """The value of the `fraud_case` fixture.

    Attributes
    ----------
    id : str
        The dataset, the size and the method, such as `claims-full-XGB_fast`.
    """

    id: str
    _run_case: Callable[[], CaseResult]

    def run(self) -> CaseResult:
        """Fit and score every seed. Skip or fail the test if the case does, or if it is worse than its baseline."""
        return self._run_case()


def _get_parameters[T](items: Iterable[pytest.Item], name: str, value_type: type[T]) -> dict[pytest.Item, T]:
    """Return the parameter `name` of each item that has one of `value_type`."""
    values = {item: item.callspec.params.get(name) for item in items if hasattr(item, "callspec")}
    return {item: value for item, value in values.items() if isinstance(value, value_type)}


class WorkerPlugin:
    """Adapts pytest's collection and test outcomes to a `SessionWorker`.

    Parameters
    ----------
    state : RunState or None
        The run's state, if this process is also the controller.
    own_arguments : Namespace
        The command line, without `addopts` and PYTEST_ADDOPTS.
    format_message : callable
        Spells the options in a message as the user's front end takes them.
    """

    def __init__(
        self,
        worker: SessionWorker,
        adapter: BenchmarkSessionAdapter,
        state: RunState | None,
        *,
        own_arguments: argparse.Namespace,
        format_message: Callable[[str], str],
    ) -> None:
        self._worker = worker
        self._adapter = adapter
        self._state = state
        self._own_arguments = own_arguments
        self._format_message = format_message
        self._has_case_test = False
        self._generated_targets: list[FindingTarget] = []
        self._deselected_cases: dict[pytest.Item, Case] = {}
        self._run_case_ids: set[str] = set()

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        """Run a test that takes `fraud_case` once per case, and a finding once per target."""
        marker = metafunc.definition.get_closest_marker("fraud_finding")
        if "fraud_case" in metafunc.fixturenames:
            self._has_case_test = True
            cases = self._worker.selection.cases
            metafunc.parametrize("fraud_case", list(cases.values()), indirect=True, ids=list(cases))
        elif marker:
            settings, configurations = self._worker.request.settings, self._worker.selection.configurations
            targets = list_finding_targets(marker.args[0], metafunc.definition.name, settings, configurations)
            self._generated_targets += targets
            metafunc.parametrize("fraud_finding", targets, indirect=True, ids=[target.id for target in targets])

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Run the findings last. A user's tables replace the study, so its findings are dropped, not skipped."""
        targets = _get_parameters(items, "fraud_finding", FindingTarget)
        if targets and {each.dataset.origin for each in self._worker.selection.configurations} == {"user"}:
            items[:] = [item for item in items if item not in targets or not targets[item].uses_built_in_data]
        items.sort(key=targets.__contains__)

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        """Remember the deselected cases, to tell later whether the command line deselected them."""
        self._deselected_cases |= _get_parameters(items, "fraud_case", Case)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Report the collection to the controller, and stop if it refuses the run."""
        cases = _get_parameters(session.items, "fraud_case", Case)
        targets = _get_parameters(session.items, "fraud_finding", FindingTarget)
        fixture_names = (getattr(item, "fixturenames", ()) for item in session.items)
        has_other_benchmarks = any("benchmark" in names and "fraud_case" not in names for names in fixture_names)
        if not has_other_benchmarks:
            self._adapter.suppress_xdist_warning()
        settings = self._worker.request.settings
        try:
            if cases or targets:
                directories = settings.project_directory, session.config.rootpath, get_benchmarks_directory()
                check_expected_findings(settings, self._generated_targets, directories)
            self._worker.register_collection(
                {item.nodeid: case for item, case in cases.items()},
                {item.nodeid: target for item, target in targets.items()},
                excluded_case_ids=self._find_excluded_case_ids(session.config),
                has_other_benchmarks=has_other_benchmarks,
                has_tests=bool(session.items),
            )
        except FraudbenchError as error:
            raise pytest.UsageError(self._format_message(str(error))) from None

    def _find_excluded_case_ids(self, config: pytest.Config) -> frozenset[str] | None:
        if not self._worker.request.is_gated:
            return None
        return find_excluded_case_ids(
            config,
            self._own_arguments,
            baseline_case_ids=self._worker.baseline_cases or (),
            deselected_items={item: case.id for item, case in self._deselected_cases.items()},
            has_case_test=self._has_case_test,
        )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        """After this worker's tests, take over tasks from the others. The controller explains the recommendations."""
        try:
            result = yield
            if not (session.shouldfail or session.shouldstop):
                self._worker.steal_work()
                if self._state:
                    explain_recommendations(self._state, self._worker.list_idle_runners)
            return result
        finally:
            self._worker.shutdown()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        """Fail a test that takes `fraud_case` and never runs it."""
        yield
        case = _get_parameters([item], "fraud_case", Case).get(item)
        if case and case.id not in self._run_case_ids:
            pytest.fail("A test that takes fraud_case must call fraud_case.run().", pytrace=False)

    def pytest_unconfigure(self) -> None:
        """Stop the subprocesses, and skip the garbage collection at exit, for which the controller would wait."""
        self._worker.shutdown()
        if self._run_case_ids:
            gc.freeze()

    def create_fraud_case(self, case: Case, benchmark_fixture: object) -> FraudCase:
        """Return the value of the `fraud_case` fixture."""
        mark_fixture_used(benchmark_fixture)

        def run_case() -> CaseResult:
            self._run_case_ids.add(case.id)
            result, status = self._worker.run_case(case)
            self._apply_status(status)
            return result

        return FraudCase(case.id, run_case)

    def run_finding(self, node_id: str, target: FindingTarget) -> None:
        """Evaluate a finding, and end its test accordingly."""
        try:
            status = self._worker.run_finding(node_id, target)
        except pytest.xfail.Exception:
            raise
        except pytest.fail.Exception as error:  # not an Exception, so the session has not recorded it
            self._worker.finding_runner.record_error(node_id, target, error)
            raise
        self._apply_status(status)

    def _apply_status(self, status: ItemStatus) -> None:
        message = self._format_message(status.message)
        match status.name:
            case "failed":
                pytest.fail(message, pytrace=False)
            case "skipped":
                pytest.skip(message)
            case "xfailed":
                pytest.xfail(message)
