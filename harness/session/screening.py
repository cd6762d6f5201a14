"""Drops the weak methods of a default run after one fit each, on validation rows alone."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace

from harness.analysis.screening import ScreeningResult, screen_methods
from harness.datasets.registry import Configuration
from harness.datasets.sizes import get_train_row_count, parse_size
from harness.events import Notice
from harness.exceptions import FraudbenchError
from harness.execution.runner import CaseRunner
from harness.execution.scheduler import TasksPendingError
from harness.execution.tasks import Case
from harness.methods.registry import SHORT_LIST
from harness.results.models import Predictions

_MIN_SAMPLE_ROWS = 20_000
_MIN_SAMPLE_FRAUDS = 150
_SIZE_STEP = 1000


class Screening:
    """Compares the short list's methods within each configuration. All workers reach the same result.

    Parameters
    ----------
    cases : iterable of Case
        The cases of the configurations to screen. Only those of the short list are compared or dropped.
    protected_case_ids : collection of str
        Cases that run whatever the result, such as a baseline's.
    """

    def __init__(self, cases: Iterable[Case] = (), protected_case_ids: Collection[str] = ()) -> None:
        self._cases: dict[Configuration, list[Case]] = {}
        for case in cases:
            if case.method.name in SHORT_LIST and not case.unavailable_reason:
                self._cases.setdefault(case.configuration, []).append(case)
        self._protected_case_ids = protected_case_ids
        self._results: dict[Configuration, ScreeningResult | None] = {}

    def get_drop_reason(self, runner: CaseRunner, case: Case, *, waits: bool = True) -> str | None:
        """Return why `case` need not run, or None if it must.

        Raises
        ------
        TasksPendingError
            If `waits` is false and another worker is running one of the fits.
        """
        configuration = case.configuration
        if case not in self._cases.get(configuration, ()) or case.id in self._protected_case_ids:
            return None
        if configuration not in self._results:
            try:
                self._results[configuration] = self._screen_configuration(runner, configuration, waits=waits)
            except FraudbenchError:
                self._results[configuration] = None  # each case reports the error
        result = self._results[configuration]
        return result.describe_drop(case.method.name) if result else None

    def _screen_configuration(
        self, runner: CaseRunner, configuration: Configuration, *, waits: bool
    ) -> ScreeningResult | None:
        dataset = configuration.dataset
        split = runner.describe_split(dataset)
        if split.validation_rows is None or not runner.is_largest(configuration):
            return None
        # The table's own fraud rate would include the test labels.
        fraud_fraction = float(split.validation_rows.labels.mean())
        row_count = min(get_train_row_count(configuration.size) or math.inf, split.pool_row_count)
        size = select_screening_size(int(row_count), fraud_fraction) or configuration.size
        sample_configuration = replace(configuration, size=size)
        cases = sorted(self._cases[configuration], key=lambda case: case.method.relative_fit_time)
        sample_cases = [replace(case, configuration=sample_configuration) for case in cases]
        try:
            predictions = _predict_validation_rows(runner, sample_cases, waits=False)
        except TasksPendingError:
            if not waits:
                raise
            predictions = _predict_validation_rows(runner, sample_cases, waits=True)
        result = runner.context.get_or_compute(
            ("screening", configuration), lambda: screen_methods(predictions, split.protocol.decision, size)
        )
        if result:
            runner.context.client.emit_event(Notice(f"{dataset.name}: {result.format_summary()}"))
        return result


def select_screening_size(row_count: int, fraud_fraction: float) -> str | None:
    """Return the size at which to compare methods that train on `row_count` rows, or None to use all of them."""
    minority_fraction = min(fraud_fraction, 1 - fraud_fraction)
    sample_row_count = max(_MIN_SAMPLE_ROWS, _MIN_SAMPLE_FRAUDS / minority_fraction)
    if 2 * sample_row_count > row_count:
        return None
    return parse_size(str(_SIZE_STEP * math.ceil(sample_row_count / _SIZE_STEP)))


def _predict_validation_rows(runner: CaseRunner, cases: list[Case], *, waits: bool) -> dict[str, Predictions]:
    """Return the scores by method. A method that fails is omitted, so that its case runs and reports the failure."""
    predictions, is_pending = {}, False
    for case in cases:
        try:
            scores = runner.predict_validation_rows(case, waits=waits)
        except TasksPendingError:
            is_pending = True
        except FraudbenchError:
            continue
        else:
            if scores:
                predictions[case.method.name] = scores
    if is_pending:
        raise TasksPendingError
    return predictions
