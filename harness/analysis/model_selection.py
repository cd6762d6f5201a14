"""Chooses a method and a threshold on validation rows, and reports them on test rows."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from harness.analysis.claims import ALPHA
from harness.analysis.decision_rules import (
    NoSelectionError,
    RuleFitter,
    describe_missing_input,
    filter_eligible_cases,
    get_test_predictions,
)
from harness.analysis.estimates import BootstrapCache, Estimate
from harness.analysis.operating_point import OperatingPoint
from harness.analysis.recommendation import Leader, MethodEvaluation, Recommendation, Selection
from harness.analysis.thresholds import MetricInterval, evaluate_threshold
from harness.exceptions import FraudbenchError, format_suggestion
from harness.metrics.base import Metric
from harness.metrics.decision import DecisionPolicy
from harness.metrics.ranking import ThresholdCurve
from harness.metrics.registry import METRICS, create_recall_metric, get_metric
from harness.results.models import CaseResult, Flag, Predictions

_CHANCE_AUC = 0.5
# The rule of three: an event that n trials never show has a rate below 3 / n, with 95% confidence.
_UNOBSERVED_EVENT_COUNT = 3


def _get_relative_cost(case: CaseResult) -> float:
    return math.inf if case.relative_cost is None else case.relative_cost


@dataclass(frozen=True, eq=False, kw_only=True)
class _Candidate:
    """A method's scores on either the validation rows or the test rows."""

    case: CaseResult
    predictions: Predictions
    estimate: Estimate


class _Recommender:
    """Compares methods by one metric at one operating point."""

    def __init__(self, metric: Metric, operating_point: OperatingPoint, decision: DecisionPolicy) -> None:
        self.metric = operating_point.bind_metric(metric)
        self._operating_point = operating_point
        self._cache = BootstrapCache(decision)

    def select_method(self, cases: list[CaseResult]) -> Selection:
        """Choose among a configuration's cases on their validation rows, or raise NoSelectionError."""
        candidate_cases = filter_eligible_cases(cases)
        if not candidate_cases:
            raise NoSelectionError("Only methods with an unpublished checkpoint or a deliberate leak ran.")
        fitter = RuleFitter(cases, self._operating_point)
        partition = fitter.partition
        predictions_by_case = [
            (case, partition.get_selection_predictions(case.validation)) for case in candidate_cases if case.validation
        ]
        if not predictions_by_case:
            raise NoSelectionError("No eligible method has validation scores.")
        if not self._is_defined(predictions_by_case[0][1]):
            raise NoSelectionError(
                f"No validation fraud has a positive amount, so {self.metric.label} is undefined. "
                "Name another column with --fraud-amount, or choose another --fraud-metric."
            )
        best, *others = self._rank_candidates(predictions_by_case)
        if not self._beats_chance(best, len(predictions_by_case)):
            raise NoSelectionError("On the validation rows, even the best method is not clearly better than chance.")
        if self._operating_point.maximizes_savings and best.estimate.mean <= 0:
            raise NoSelectionError("On the validation rows, no threshold saves more than its alerts cost to review.")
        scale = self._compute_scale(best.predictions)
        tied = [other for other in others if self._is_tied(best, other, scale, partition.fraud_count)]
        case = min((candidate.case for candidate in (best, *tied)), key=_get_relative_cost)
        rule = fitter.fit_rule(case)

        # The method, the threshold and the calibration are fixed. Test rows are read only from here on.
        other_cases = [other for other, _ in predictions_by_case if other is not case]
        return Selection(
            **vars(rule),
            best_method=best.case.method,
            validation_values={candidate.case.method: candidate.estimate.mean for candidate in (best, *others)},
            validation_fraud_count=partition.fraud_count,
            tied_methods=tuple(candidate.case.method for candidate in tied),
            margin=self.metric.default_tolerance * scale,
            test=evaluate_threshold(get_test_predictions(case), rule.raw_threshold, self._cache),
            ablation=evaluate_threshold(case.ablation, rule.raw_threshold, self._cache) if case.ablation else None,
            is_significantly_best=bool(other_cases) and all(self._is_ahead(case, other) for other in other_cases),
        )

    def find_leader(self, cases: list[CaseResult]) -> Leader | None:
        """Describe the case that is highest on the test rows."""
        if not cases or not cases[0].has_enough_frauds or not self._is_defined(get_test_predictions(cases[0])):
            return None
        best, *others = self._rank_candidates([(case, get_test_predictions(case)) for case in cases])
        true_positives, false_positives = [], []
        for inputs in self._cache.list_inputs(best.predictions):
            curve = inputs.curve
            true_positives.append(curve.true_positives[self._operating_point.find_index(inputs)])
            false_positives.append(curve.false_positives[np.searchsorted(curve.true_positives, true_positives[-1])])
        return Leader(
            case=best.case,
            estimate=MetricInterval.from_estimate(best.estimate),
            true_positives=statistics.fmean(true_positives),
            false_positives=statistics.fmean(false_positives),
            other_method_count=len(others),
            indistinguishable_methods=tuple(
                other.case.method for other in others if not self._is_ahead(best.case, other.case)
            ),
            beats_chance=self._beats_chance(best, len(cases)),
        )

    def _is_defined(self, predictions: Predictions) -> bool:
        return not math.isnan(self.metric.compute(self._cache.create_input(predictions)))

    def _compute_scale(self, predictions: Predictions) -> float:
        """Return the unit of the metric's tolerance: for net savings, the losses that all frauds would cause."""
        if "review_cost" in self.metric.requires:
            return float(self._cache.create_input(predictions).fraud_losses.sum())
        return 1.0

    def _rank_candidates(self, predictions_by_case: list[tuple[CaseResult, Predictions]]) -> list[_Candidate]:
        """Return the candidates, best first. Equal values are ordered by AUC, then cost, then name."""

        def get_sort_key(candidate: _Candidate) -> tuple[float, float, float, str]:
            case, predictions = candidate.case, candidate.predictions
            curves = [ThresholdCurve.from_scores(predictions.rows.labels, scores) for scores in predictions.scores]
            auc = statistics.fmean(curve.compute_roc_auc() for curve in curves)
            return -self.metric.sign * candidate.estimate.mean, -auc, _get_relative_cost(case), case.method

        candidates = [
            _Candidate(case=case, predictions=scores, estimate=self._cache.estimate_metric(scores, self.metric))
            for case, scores in predictions_by_case
        ]
        return sorted(candidates, key=get_sort_key)

    def _beats_chance(self, best: _Candidate, candidate_count: int) -> bool:
        """Test recall and AUC against chance, with Bonferroni's correction for having picked the best candidate."""
        rows = best.predictions.rows
        max_fpr = self._operating_point.compute_max_rate(len(rows.labels), rows.day_count)
        for metric, chance_value in ((create_recall_metric(max_fpr), max_fpr), (METRICS["roc_auc"], _CHANCE_AUC)):
            claim = self._cache.estimate_metric(best.predictions, metric) > chance_value
            if claim.p_for * candidate_count < ALPHA:
                return True
        return False

    def _is_tied(self, best: _Candidate, other: _Candidate, scale: float, fraud_count: int) -> bool:
        if np.array_equal(best.predictions.scores, other.predictions.scores):
            return True
        tolerance = self.metric.default_tolerance
        # Two methods that agree on a few frauds have an interval of zero width, which does not show equivalence.
        if _UNOBSERVED_EVENT_COUNT / fraud_count > tolerance:
            return False
        return (best.estimate - other.estimate).within(tolerance * scale).verdict == "reproduced"

    def _is_ahead(self, case: CaseResult, other: CaseResult) -> bool:
        """Return whether the paired interval on the test rows, over all seeds, favours `case` and excludes zero."""
        first, second = (self._cache.estimate_metric(get_test_predictions(one), self.metric) for one in (case, other))
        claim = first > second if self.metric.greater_is_better else first < second
        return claim.verdict == "reproduced"


def _filter_largest_configuration(cases: list[CaseResult]) -> list[CaseResult]:
    """Return the cases of the configuration with the most training rows, and then the most features."""

    def get_sort_key(case: CaseResult) -> tuple[int, int, bool]:
        if case.shape is None:
            return 0, 0, False
        return case.shape.train_row_count, case.shape.feature_count, case.validation is not None

    configuration_id = max(cases, key=get_sort_key).configuration_id
    return [case for case in cases if case.configuration_id == configuration_id]


def _recommend_method(cases: list[CaseResult], metric: Metric | None) -> Recommendation:
    """Return the recommendation for the measured cases of one configuration."""
    reason = describe_missing_input(cases[0])
    decision = DecisionPolicy() if reason else cases[0].protocol.decision
    operating_point = OperatingPoint.from_policy(decision)
    recommender = _Recommender(metric or get_metric(decision.metric or "recall"), operating_point, decision)
    selection = None
    if reason is None:
        try:
            selection = recommender.select_method(cases)
        except NoSelectionError as error:
            reason = str(error)
    return Recommendation(
        cases=cases,
        metric=recommender.metric,
        operating_point=operating_point,
        selection=selection,
        reason=reason,
        leader=recommender.find_leader(filter_eligible_cases(cases)),
    )


def recommend_methods(cases: Iterable[CaseResult], *, metric: Metric | None = None) -> list[Recommendation]:
    """Return one recommendation for each dataset that has a measured case, real data first.

    Parameters
    ----------
    cases : iterable of CaseResult
        A run's cases, with their scores. Their `protocol.decision` gives the operating point and the costs.
    metric : Metric, optional
        What the choice of method optimizes, in place of `protocol.decision.metric`.
    """
    cases_by_dataset: dict[str, list[CaseResult]] = {}
    for case in cases:
        if case.is_measured:
            cases_by_dataset.setdefault(case.dataset, []).append(case)
    recommendations = [
        _recommend_method(_filter_largest_configuration(dataset_cases), metric)
        for dataset_cases in cases_by_dataset.values()
    ]
    return sorted(recommendations, key=lambda recommendation: Flag.SYNTHETIC in recommendation.cases[0].flags)


def evaluate_method(cases: Iterable[CaseResult], method: str) -> MethodEvaluation:
    """Return the threshold, the calibration and the test result that `method` would have if it were recommended.

    Parameters
    ----------
    cases : iterable of CaseResult
        All cases of one dataset, with their scores. Those of its largest configuration are used.
    method : str
        The name of one of their methods.

    Raises
    ------
    FraudbenchError
        If `method` was not measured there, or the validation rows support no threshold.
    """
    measured_cases = [case for case in cases if case.is_measured]
    largest_cases = _filter_largest_configuration(measured_cases) if measured_cases else []
    cases_by_method = {case.method: case for case in largest_cases}
    if method not in cases_by_method:
        suggestion = format_suggestion(method, cases_by_method)
        raise FraudbenchError(f"The method {method!r} was not measured at the dataset's largest size.{suggestion}")
    case = cases_by_method[method]
    try:
        rule = RuleFitter(largest_cases, OperatingPoint.from_policy(case.protocol.decision)).fit_rule(case)
    except NoSelectionError as error:
        raise FraudbenchError(f"{case.id} has no threshold. {error}") from error
    test = evaluate_threshold(get_test_predictions(case), rule.raw_threshold, BootstrapCache(case.protocol.decision))
    return MethodEvaluation(**vars(rule), test=test)
