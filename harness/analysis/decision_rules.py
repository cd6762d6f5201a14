"""Fits a method's threshold and calibration to validation rows."""

import contextlib
from dataclasses import replace

from harness.analysis.calibration import Calibration, fit_calibration
from harness.analysis.estimates import BootstrapCache
from harness.analysis.operating_point import OperatingPoint
from harness.analysis.recommendation import DecisionRule
from harness.analysis.validation import ValidationPartition, find_first_window, partition_validation_rows
from harness.results.models import METHOD_FLAGS, CaseResult, Predictions
from harness.splitting.protocol import EvaluationRows

MIN_VALIDATION_FRAUDS = 20


class NoSelectionError(Exception):
    """The validation rows support no recommendation. The message says why."""


def filter_eligible_cases(cases: list[CaseResult]) -> list[CaseResult]:
    """Return the cases whose method may be recommended."""
    return [case for case in cases if set(METHOD_FLAGS).isdisjoint(case.flags)]


def get_test_predictions(case: CaseResult) -> Predictions:
    """Return the test scores of a measured case that was loaded with them."""
    if case.test is None:
        raise ValueError(f"{case.id} was loaded without its test scores, which a recommendation needs.")
    return case.test


def describe_missing_input(case: CaseResult) -> str | None:
    """Return why the decision options cannot be applied to the rows of `case`, or None if they can."""
    row_sets = [predictions.rows for predictions in (case.test, case.validation) if predictions]
    return case.protocol.decision.describe_missing_input(
        has_amounts=all(rows.amounts is not None for rows in row_sets),
        has_times=all(rows.day_count for rows in row_sets),
    )


def _fit_case_calibration(case: CaseResult, raw_threshold: float) -> Calibration | None:
    if case.validation is None or not case.is_from_user_table:
        return None
    indices = find_first_window(case.validation.rows)
    return fit_calibration(case.validation.rows.labels[indices], case.validation.scores[0, indices], raw_threshold)


def create_checked_partition(
    rows: EvaluationRows, operating_point: OperatingPoint, *, method_count: int
) -> ValidationPartition:
    """Divide the validation rows, or raise NoSelectionError if either class has too few to choose on."""
    min_legitimate_count = operating_point.count_min_legitimate_rows(rows)
    partition = partition_validation_rows(rows, method_count=method_count, min_half_size=min_legitimate_count)
    for class_name, count, minimum in (
        ("frauds", partition.fraud_count, MIN_VALIDATION_FRAUDS),
        ("legitimate rows", partition.legitimate_count, min_legitimate_count),
    ):
        if count < minimum:
            raise NoSelectionError(
                f"The validation rows hold too few {class_name} to choose a method and a threshold: {count}. "
                f"At least {minimum} are needed."
            )
    return partition


class RuleFitter:
    """Fits decision rules to the validation rows that a configuration's measured cases share.

    Raises
    ------
    NoSelectionError
        If the rows are absent, are too few, or lack an input of the decision options.
    """

    def __init__(self, cases: list[CaseResult], operating_point: OperatingPoint) -> None:
        validated_cases = [case for case in cases if case.validation]
        case = next(iter(validated_cases), None)
        if case is None or case.validation is None:
            raise NoSelectionError("The run has no validation rows to choose on.")
        reason = describe_missing_input(case)
        if reason:
            raise NoSelectionError(reason)
        method_count = len(filter_eligible_cases(validated_cases))
        self.partition = create_checked_partition(case.validation.rows, operating_point, method_count=method_count)
        self._operating_point = operating_point
        self._cache = BootstrapCache(case.protocol.decision)

    def fit_rule(self, case: CaseResult) -> DecisionRule:
        """Return the rule of `case`, or raise NoSelectionError if it has no validation scores."""
        if case.validation is None:
            raise NoSelectionError("It could not be fitted on the rows that precede the validation rows.")
        predictions = self.partition.get_threshold_predictions(case.validation)
        raw_threshold = self._operating_point.choose_threshold(self._cache.create_input(predictions))
        return DecisionRule(
            case=case,
            raw_threshold=raw_threshold,
            calibration=_fit_case_calibration(case, raw_threshold),
            threshold_predictions=predictions,
        )


def calibrate_cases(cases: list[CaseResult]) -> list[CaseResult]:
    """Return one configuration's measured cases, with test scores on the scale of their thresholds.

    The scores of a case without a decision rule stay raw. All seeds share the first seed's calibration.
    """
    cases = [case for case in cases if case.is_measured]
    calibrated_cases = {case.id: case for case in cases}
    for case in cases:
        with contextlib.suppress(NoSelectionError):
            rule = RuleFitter(cases, OperatingPoint.from_policy(case.protocol.decision)).fit_rule(case)
            test = get_test_predictions(case)
            calibrated_cases[case.id] = replace(case, test=replace(test, scores=rule.transform_scores(test.scores)))
    return list(calibrated_cases.values())
