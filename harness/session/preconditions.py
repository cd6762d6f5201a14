"""The checks that stop a run before anything is fitted, because its gate could not do its job."""

from collections.abc import Collection
from dataclasses import dataclass

from harness.exceptions import FraudbenchError
from harness.results.baseline import CREATE_BASELINE_HINT, Baseline
from harness.results.models import CaseResult
from harness.session.collection import CollectionSummary
from harness.session.request import RunRequest

_MAX_LISTED_CASES = 3


@dataclass(frozen=True, kw_only=True)
class BaselineLookup:
    """The baseline of a run, or why it could not be loaded. The error matters only if something would be compared."""

    baseline: Baseline | None = None
    error: str | None = None

    @property
    def cases(self) -> dict[str, CaseResult]:
        """The baseline's measured cases by id."""
        if self.baseline is None:
            return {}
        return {case_id: case for case_id, case in self.baseline.cases.items() if case.is_measured}


def check_preconditions(request: RunRequest, collection: CollectionSummary, lookup: BaselineLookup) -> str | None:
    """Raise FraudbenchError if the run must not start. Return a notice if its gate covers less than the baseline."""
    if collection.is_empty:
        return _check_empty_run(request, collection, lookup)
    if request.is_gated and request.disabling_option:
        raise FraudbenchError(
            f"{request.disabling_option} would leave the gate nothing to compare. Remove one of the two."
        )
    if request.settings.resume and (request.policy.gates_time or request.saves_baseline):
        raise FraudbenchError(
            "--fraud-resume reuses earlier times, which are never gated or saved as a baseline. "
            "Run without it, or gate with --fraud-gate-quality."
        )
    if request.settings.values["cluster"] and request.policy.gates_time:
        raise FraudbenchError(
            "Times from --fraud-cluster are never gated, because a task can run on any of its machines. "
            "Pass --fraud-cluster=none, or gate with --fraud-gate-quality."
        )
    if lookup.error:
        raise FraudbenchError(lookup.error)
    if not request.is_gated or lookup.baseline is None:
        return None

    missing_ids = [case_id for case_id in lookup.cases if case_id not in collection.case_ids]
    if len(missing_ids) == len(lookup.cases):
        raise FraudbenchError(
            f"This run has no case in common with the baseline {lookup.baseline.path}. {CREATE_BASELINE_HINT}"
        )
    unexcused_ids = [case_id for case_id in missing_ids if case_id not in collection.excluded_case_ids]
    if unexcused_ids:
        raise FraudbenchError(
            f"The gate would leave out {len(unexcused_ids)} of the baseline's {len(lookup.cases)} cases "
            f"({_format_case_ids(unexcused_ids)}), which the command line does not exclude. "
            "Check addopts, PYTEST_ADDOPTS and conftest.py, or save a new baseline without them."
        )
    if not missing_ids:
        return None
    return (
        f"the command line leaves out {len(missing_ids)} of the baseline's {len(lookup.cases)} cases, "
        f"so they are not gated: {_format_case_ids(missing_ids)}"
    )


def _check_empty_run(request: RunRequest, collection: CollectionSummary, lookup: BaselineLookup) -> str | None:
    """Check a run with no case and no finding. A project's gate lets its users run a few of their other tests."""
    gate_options = request.settings.gate_options
    # Thresholds are also pytest-benchmark's, so with a baseline that has no case they gate other benchmarks only.
    gates_cases = bool(gate_options or (request.time_limits and lookup.cases))
    is_excused = (
        collection.is_narrowed
        and lookup.cases.keys() <= collection.excluded_case_ids
        and not gate_options & request.explicit_options
    )
    lacks_input = bool(request.time_limits or (request.compares and lookup.error))
    if (gates_cases and not is_excused) or (lacks_input and not collection.has_other_benchmarks):
        raise FraudbenchError(
            lookup.error
            or "Nothing would be compared: no case of the baseline is selected. Check that a test takes fraud_case, "
            "and that it is neither skipped at import nor deselected by addopts, PYTEST_ADDOPTS or testpaths."
        )
    return "the command line selects no case, so the gate did not run" if gates_cases else None


def _format_case_ids(case_ids: Collection[str]) -> str:
    listed_ids = ", ".join(list(case_ids)[:_MAX_LISTED_CASES])
    hidden_count = len(case_ids) - _MAX_LISTED_CASES
    return f"{listed_ids} and {hidden_count} more" if hidden_count > 0 else listed_ids
