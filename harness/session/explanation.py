"""The further fits that explain a recommendation: which columns its method relies on, and what history adds."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from harness.analysis.model_selection import recommend_methods
from harness.events import Notice
from harness.exceptions import FraudbenchError
from harness.execution.importance import measure_importances
from harness.execution.runner import CaseRunner
from harness.execution.tasks import Case
from harness.results.models import CaseResult, ColumnImportances
from harness.session.run_events import StepStarted
from harness.session.state import RunState


def explain_recommendations(state: RunState, list_runners: Callable[[], Sequence[CaseRunner]]) -> None:
    """Add the importances and the scores without history of each recommended method to `state`."""
    validated_datasets = {result.dataset for result in state.results.values() if result.validation}
    if not validated_datasets or state.count_pending_cases():
        return
    if state.has_remote_workers:
        state.listener(Notice("with remote workers, the report omits column importances and the gain from history"))
        return
    runners = list_runners()
    state.listener(StepStarted("analyzing the recommended method"))
    cases = {case.id: case for case in state.collection.cases.values()}
    results = [result for result in state.list_results() if result.dataset in validated_datasets]
    for recommendation in recommend_methods(results):
        if recommendation.selection is None or recommendation.selection.case.id not in cases:
            continue
        result = recommendation.selection.case
        _explain_case(state, runners, cases[result.id], result)


def _explain_case(state: RunState, runners: Sequence[CaseRunner], case: Case, result: CaseResult) -> None:
    """Run both fits, concurrently if there is a second runner."""
    get_importances: Callable[[], ColumnImportances | None] = partial(measure_importances, runners[-1], case)
    if result.is_from_user_table and len(runners) > 1:
        thread_pool = ThreadPoolExecutor(1)
        get_importances = thread_pool.submit(get_importances).result
        thread_pool.shutdown(wait=False)
    scores = _call_or_notify(state, f"{case.id} without history", partial(runners[0].predict_without_history, case))
    state.results[result.id] = replace(result, without_history=scores)
    if result.is_from_user_table:
        importances = _call_or_notify(state, f"the importances of {case.id}", get_importances)
        if importances:
            state.importances[result.configuration_id] = importances


def _call_or_notify[T](state: RunState, subject: str, function: Callable[[], T | None]) -> T | None:
    """Return `function()`, or None if it fails. The recommendation stands without its explanation."""
    try:
        return function()
    except FraudbenchError as error:
        state.listener(Notice(f"the report omits {subject}. {error.message}"))
        return None
