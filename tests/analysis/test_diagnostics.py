from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import brier_score_loss, precision_score, recall_score, roc_auc_score

from harness.analysis.diagnostics import MAX_CURVE_POINT_COUNT, compute_diagnostics
from harness.analysis.estimates import BootstrapCache
from harness.analysis.model_selection import recommend_methods
from harness.analysis.score_comparison import compare_scores
from harness.analysis.slices import MAX_PERIOD_COUNT, MAX_SEGMENT_COUNT, SliceEvaluator
from harness.results.models import EXISTING_SCORE_FAMILY, Predictions
from harness.splitting.protocol import EvaluationRows, Segmentation
from tests.factories import add_row_data, apply_decision, create_case, create_predictions


@pytest.fixture(scope="module")
def recommendation():
    without_history = create_predictions([0.7], first_seed=7)
    model = create_case("t-full", "model", [0.9], validation_auc=0.88, origin="user", without_history=without_history)
    vendor = create_case("t-full", "vendor", [0.75], validation_auc=0.75, origin="user", family=EXISTING_SCORE_FAMILY)
    return recommend_methods(apply_decision(add_row_data(case), review_cost=5) for case in (model, vendor))[0]


@pytest.fixture(scope="module")
def diagnostics(recommendation):
    return compute_diagnostics(recommendation)


def compute_savings(predictions, alerts):
    return np.sum(alerts * (predictions.rows.amounts * predictions.rows.labels - 5))


def test_operating_points_report_fixed_thresholds_on_test_rows(recommendation, diagnostics):
    selection, points = recommendation.selection, diagnostics.operating_points
    test = selection.case.test
    probabilities = selection.transform_scores(test.scores[0])
    assert 10 <= len(points) <= 15
    for point in points:
        alerts = probabilities >= point.threshold
        assert point.test.metrics["recall"].value == alerts[:200].mean()
        assert point.test.metrics["net_savings"].value == pytest.approx(compute_savings(test, alerts))
    assert [point.threshold for point in points if point.is_recommended] == [selection.threshold]


def test_most_profitable_point_is_validation_optimum(recommendation, diagnostics):
    validation = recommendation.selection.threshold_predictions
    scores = validation.scores[0]
    expected = max(compute_savings(validation, scores >= threshold) for threshold in scores[:200])
    (point,) = [point for point in diagnostics.operating_points if point.maximizes_savings]
    assert point.validation_net_savings == pytest.approx(expected)
    assert point.validation_fpr > 0.01


def test_curve_matches_scikit_learn(recommendation, diagnostics):
    test = diagnostics.case.test
    probabilities = recommendation.selection.transform_scores(test.scores[0])
    assert 60 < len(diagnostics.curve) <= MAX_CURVE_POINT_COUNT
    assert diagnostics.curve[-1].alert_count == 2200
    for point in diagnostics.curve[::20]:
        alerts = probabilities >= point.threshold
        expected = recall_score(test.rows.labels, alerts), precision_score(test.rows.labels, alerts)
        assert (point.recall, point.precision) == pytest.approx(expected)
        assert point.net_savings == pytest.approx(compute_savings(test, alerts))


def test_reliability_matches_scikit_learn(recommendation, diagnostics):
    test, reliability = diagnostics.case.test, diagnostics.reliability
    expected = brier_score_loss(test.rows.labels, recommendation.selection.transform_scores(test.scores[0]))
    assert reliability.brier_score.value == pytest.approx(expected)
    assert reliability.brier_score.low < expected < reliability.brier_score.high < reliability.constant_brier_score
    assert reliability.raw_brier_score is None
    assert all(item.fraud_rate.low < item.mean_probability < item.fraud_rate.high for item in reliability.bins)
    assert sum(item.row_count for item in reliability.bins) > 2100


def test_model_is_compared_with_existing_score_and_without_history(recommendation, diagnostics):
    test = recommendation.selection.test
    alert_count = test.true_positives + test.false_positives
    references = recommendation.cases[1].test, diagnostics.case.without_history
    assert list(diagnostics.existing_scores) == ["vendor"]
    for comparison, reference in zip(
        (diagnostics.existing_scores["vendor"], diagnostics.history), references, strict=True
    ):
        recall = comparison.metrics["recall"]
        assert (comparison.alert_count, recall.value) == (alert_count, test.metrics["recall"].value)
        assert recall.reference_value == np.sum(np.argsort(-reference.scores[0])[:alert_count] < 200) / 200
        assert list(comparison.metrics) == ["recall", "value_recall", "net_savings", "average_precision", "roc_auc"]
        assert all(metric.difference.low > 0 for metric in comparison.metrics.values())


def test_diagnostics_without_selection_have_no_threshold():
    case = add_row_data(create_case("t-full", "a", [0.8]), windows=np.arange(2200) % 2)
    diagnostics = compute_diagnostics(recommend_methods([case])[0])
    assert (diagnostics.operating_points, diagnostics.reliability) == ((), None)
    assert list(diagnostics.backtest.trends) == ["average_precision", "roc_auc"]
    assert compute_diagnostics(recommend_methods([create_case("t-full", "a", [0.8], 5, 50)])[0]) is None


def test_comparison_shares_tied_alerts_and_is_paired():
    rows = EvaluationRows(labels=np.repeat([1, 1, 0, 0], [30, 70, 90, 810]))
    rule = Predictions(rows, np.repeat([1.0, 0, 1, 0], [30, 70, 90, 810])[None])
    model = Predictions(rows, np.repeat([1.0, 0], [40, 960])[None])
    recall = compare_scores(model, rule, 0.5, BootstrapCache()).metrics["recall"]
    assert (recall.value, recall.reference_value) == pytest.approx((0.4, 0.3 * 40 / 120))
    difference = compare_scores(model, model, 0.5, BootstrapCache()).metrics["recall"].difference
    assert (difference.low, difference.high) == (0, 0)


def create_window_evaluator(caught_counts, fraud_count=400):
    labels = np.tile(np.repeat([1, 0], [fraud_count, 50]), len(caught_counts))
    scores = np.concatenate([np.arange(fraud_count + 50) < count for count in caught_counts]).astype(float)
    rows = EvaluationRows(labels=labels, windows=np.arange(len(labels)) // (fraud_count + 50))
    return SliceEvaluator(Predictions(rows, scores[None]), 0.5, BootstrapCache())


def test_backtest_treats_each_window_as_one_observation():
    recalls = [0.9, 0.6, 0.65, 0.3]
    backtest = create_window_evaluator([360, 240, 260, 120]).evaluate_windows()
    assert [window.metrics["recall"].value for window in backtest.windows] == recalls
    trend, fit = backtest.trends["recall"], stats.linregress(range(4), recalls)
    assert trend.mean.low == pytest.approx(stats.ttest_1samp(recalls, 0).confidence_interval().low)
    assert (trend.slope.value, trend.slope.high) == pytest.approx(
        (fit.slope, fit.slope + stats.t.isf(0.025, 2) * fit.stderr)
    )
    assert (trend.minimum, trend.maximum, trend.first_to_last_change) == pytest.approx((0.3, 0.9, -0.6))


def test_backtest_of_few_frauds_claims_no_decay():
    trend = create_window_evaluator([6, 5, 4], fraud_count=10).evaluate_windows().trends["recall"]
    assert trend.slope.low < -0.1 < 0 < trend.slope.high
    assert create_window_evaluator([5, 5], fraud_count=10).evaluate_windows().trends["recall"].slope is None
    assert create_window_evaluator([5]).evaluate_windows() is None


def test_window_without_frauds_has_no_recall():
    predictions = create_predictions([0.8], 50, 250)
    predictions = Predictions(replace(predictions.rows, windows=np.arange(300) // 100), predictions.scores)
    backtest = SliceEvaluator(predictions, 1.0, BootstrapCache()).evaluate_windows()
    assert ("recall" in backtest.windows[1].metrics, "recall" in backtest.trends) == (False, False)
    assert backtest.trends["fpr"].slope is not None


def test_timeline_covers_all_rows_in_whole_days(diagnostics):
    periods, test = diagnostics.timeline.periods, diagnostics.case.test
    assert diagnostics.timeline.period_seconds == 86_400
    assert sum(period.row_count for period in periods.values()) == 2200
    for start, period in periods.items():
        assert start % 86_400 == 0
        assert period.fraud_count == test.rows.labels[test.rows.times // 86_400 == start // 86_400].sum()


def test_timeline_of_centuries_is_bounded():
    test = add_row_data(create_case("t-full", "a", [0.8], 400, 400), day_count=1e5).test
    assert 15 < len(SliceEvaluator(test, None, BootstrapCache()).evaluate_periods().periods) <= MAX_PERIOD_COUNT


def test_segments_too_small_to_judge_are_only_counted():
    predictions = create_predictions([0.8], 100, 1000)
    codes = np.repeat([0, 1, 2, 3, 0, 1, 2, 3], [30, 41, 9, 20, 200, 471, 300, 29])
    segmentation = Segmentation(codes, ("web", "shop", "few frauds", "few legitimate rows", "absent"))
    breakdown = SliceEvaluator(predictions, 1.0, BootstrapCache()).evaluate_segments("channel", segmentation)
    assert list(breakdown.segments) == ["shop", "web"]
    assert (breakdown.hidden_segment_count, breakdown.hidden_row_count, breakdown.hidden_fraud_count) == (2, 358, 29)
    expected = roc_auc_score(predictions.rows.labels[codes == 0], predictions.scores[0, codes == 0])
    assert breakdown.segments["web"].metrics["roc_auc"].value == pytest.approx(expected)


def test_segment_count_is_bounded():
    segmentation = Segmentation(np.arange(1600) % 40, tuple(map(str, range(40))))
    evaluator = SliceEvaluator(create_predictions([0.8], 400, 1200), None, BootstrapCache())
    breakdown = evaluator.evaluate_segments("shop", segmentation)
    assert (len(breakdown.segments), breakdown.hidden_segment_count) == (MAX_SEGMENT_COUNT, 10)
