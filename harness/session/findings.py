"""Evaluates findings. A finding runs the cases that it needs, so its verdict does not depend on test order."""

from dataclasses import replace

from harness.analysis.estimates import BootstrapCache
from harness.analysis.findings import MissingResultError, create_error_verdict, evaluate_finding
from harness.config.parsers import get_by_name
from harness.config.settings import Settings
from harness.exceptions import ConfigError, FraudbenchError
from harness.execution.runner import CaseRunner
from harness.methods.registry import METHODS
from harness.results.models import CaseResult, Verdict
from harness.session.case_selection import CaseSelection
from harness.session.finding_targets import FindingTarget
from harness.session.state import ControllerClient
from harness.session.status import ItemStatus, get_verdict_status


class FindingRunner:
    """Evaluates findings on one worker, and is their source of results.

    Parameters
    ----------
    runner : CaseRunner or None
        None if no case may run, as under `--benchmark-skip`. Every case then counts as filtered out.
    """

    def __init__(
        self, settings: Settings, selection: CaseSelection, runner: CaseRunner | None, client: ControllerClient
    ) -> None:
        self._settings = settings
        self._selection = selection
        self._runner = runner
        self._client = client
        self._bootstrap_cache = BootstrapCache()
        self._results: dict[str, CaseResult] = {}
        self._opt_in_reasons: set[str] = set()
        self._is_limited_to_short_list = False

    def list_methods(self) -> list[str]:
        """Return the names of the selected methods."""
        return self._selection.method_names

    def get_case(self, dataset: str, size: str, method: str) -> CaseResult:
        """Return a case's result, running the case if no worker has."""
        case = self._selection.find_case(dataset, size, method)
        if case is None or self._runner is None:
            get_by_name("method", method, dict.fromkeys(self._selection.known_method_names))
            if self._is_opt_in(method):
                reason = f"{method} runs only when it is named in --fraud-methods."
                self._opt_in_reasons.add(reason)
                raise MissingResultError(reason)
            raise MissingResultError(f"{dataset}-{size}-{method} is filtered out.")
        if self._is_limited_to_short_list and case.id not in self._selection.cases:
            raise MissingResultError(f"{method} is not on the short list. --fraud-methods=all runs it.")
        if case.id not in self._results:
            result = self._client.get_case_result(case.id)
            if result is None:
                result = self._runner.run_case(case)
                self._client.record_dependency_result(result)
            self._results[case.id] = result
        return self._results[case.id]

    def _is_opt_in(self, method_name: str) -> bool:
        """Return whether a built-in method is absent only because it does not run by default."""
        return (
            method_name in METHODS
            and not METHODS[method_name].runs_by_default
            and method_name not in self.list_methods()
        )

    def run_finding(self, test_id: str, target: FindingTarget) -> ItemStatus:
        """Evaluate a finding and record its verdict.

        An exception from the finding's own code is recorded too, and then propagates with its traceback.
        """
        # A built-in finding must not bring back the methods that a default run on a user's table leaves out.
        dataset = self._settings.known_datasets.get(target.dataset)
        uses_short_list = dataset is not None and self._selection.uses_short_list(dataset)
        self._is_limited_to_short_list = uses_short_list and target.finding.kind != "user"
        try:
            verdict = self._evaluate_target(target)
        except FraudbenchError as error:
            self.record_error(test_id, target, error)
            return ItemStatus("failed", str(error))
        except Exception as error:
            self.record_error(test_id, target, error)
            raise
        self._client.record_verdict(test_id, verdict)
        # A strict run of the default methods must be able to pass, although a built-in finding needs another one.
        is_optional = verdict.kind != "user" and (uses_short_list or verdict.observed in self._opt_in_reasons)
        return get_verdict_status(verdict, strict=self._settings.strict and not is_optional)

    def record_error(self, test_id: str, target: FindingTarget, error: BaseException) -> None:
        """Record that a finding raised `error`, so that the report shows it."""
        self._client.record_verdict(test_id, create_error_verdict(target.finding, target.verdict_id, error))

    def _evaluate_target(self, target: FindingTarget) -> Verdict:
        if target.error:
            raise ConfigError(target.error)
        is_expected = target.is_expected(self._settings.expected_findings)
        verdict = evaluate_finding(
            target.finding,
            target.verdict_id,
            dataset=target.dataset,
            size=target.size,
            results=self,
            bootstrap_cache=self._bootstrap_cache,
            is_expected=is_expected,
        )
        if self._settings.strict and verdict.verdict == "contradicted" and not is_expected:
            return replace(verdict, fails_run=True)
        return verdict
