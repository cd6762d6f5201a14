from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from harness.analysis.model_selection import evaluate_method, recommend_methods
from harness.exceptions import FraudbenchError
from harness.metrics.decision import SELECTION_METRIC_NAMES
from harness.metrics.registry import METRICS, compute_metrics, get_metric
from harness.results.models import Predictions
from harness.splitting.protocol import EvaluationRows
from tests.factories import add_row_data, apply_decision, create_case, create_unmeasured_case
from tests.metrics.reference import SQUARED_ERROR


def create_candidate(method, validation_auc, test_auc=0.8, **options):
    return create_case("t-full", method, [test_auc] * 3, validation_auc=validation_auc, **options)


def recommend_method(*cases, **options):
    (recommendation,) = recommend_methods(cases, **options)
    return recommendation


def draw_predictions(rng, method_count, fraud_count, legitimate_count, separation):
    """Return the predictions of equally good methods, whose errors have a correlation of 0.5."""
    rows = EvaluationRows(labels=np.repeat([1, 0], [fraud_count, legitimate_count]))
    errors = rng.normal(size=(1 + method_count, len(rows.labels))) / np.sqrt(2)
    return [Predictions(rows, (errors[0] + error + separation * rows.labels)[None]) for error in errors[1:]]


def draw_cases(rng, template, method_count, separation):
    fraud_count = template.shape.test_fraud_count
    counts = fraud_count, template.shape.test_row_count - fraud_count
    validations, tests = (draw_predictions(rng, method_count, *counts, separation) for _ in range(2))
    return [
        replace(template, method=f"m{index}", validation=validation, test=test)
        for index, (validation, test) in enumerate(zip(validations, tests, strict=True))
    ]


def replace_test_labels(case, labels):
    test = Predictions(replace(case.test.rows, labels=labels), case.test.scores)
    metrics = compute_metrics(labels, test.scores[0])
    flags = ("below chance",) if metrics["roc_auc"] < 0.5 else ()
    shape = replace(case.shape, test_fraud_count=int(labels.sum()))
    return replace(case, test=test, shape=shape, records=(replace(case.records[0], metrics=metrics, flags=flags),))


def test_recommendation_chooses_on_validation_and_reports_on_test():
    chosen = create_candidate("chosen", 0.9, 0.7, ablation_auc=0.6)
    recommendation = recommend_method(create_candidate("other", 0.7, 0.95), chosen)
    assert (recommendation.method, recommendation.leader.case.method) == ("chosen", "other")
    assert np.mean(chosen.validation.scores[0, 200:] >= recommendation.threshold) == pytest.approx(0.01, abs=0.007)
    selection = recommendation.selection
    assert not selection.is_significantly_best
    for evaluation, predictions in ((selection.test, chosen.test), (selection.ablation, chosen.ablation)):
        alerts = predictions.scores[0] >= recommendation.threshold
        assert (evaluation.true_positives, evaluation.false_positives) == (alerts[:200].sum(), alerts[200:].sum())
        assert evaluation.metrics["recall"].value == alerts[:200].mean()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.usefixtures("few_resamples")
def test_test_labels_change_neither_method_nor_threshold(seed):
    rng = np.random.default_rng(seed)
    cases = draw_cases(rng, create_case("t-full", "", [0.8], 60, 600, origin="user"), 4, rng.uniform(1, 2))
    budget = {"alerts_per_day": 3} if seed % 2 else {}
    metric = (*SELECTION_METRIC_NAMES, None)[seed]
    cases = [apply_decision(add_row_data(case), metric=metric, review_cost=5, **budget) for case in cases]
    expected = recommend_method(*cases)
    assert expected.method is not None
    labels = cases[0].test.rows.labels
    few_frauds = (np.arange(len(labels)) < 3).astype(int)
    for other_labels in (rng.permutation(labels), 1 - labels, few_frauds):
        actual = recommend_method(*(replace_test_labels(case, other_labels) for case in cases))
        assert (actual.method, actual.threshold) == (expected.method, expected.threshold)
        assert actual.selection.calibration == expected.selection.calibration


def test_later_validation_windows_change_neither_method_nor_threshold():
    def append_window(case, auc):
        first, second = case.validation, create_candidate("", auc, legitimate_count=3000).validation
        labels = np.append(first.rows.labels, second.rows.labels)
        rows = EvaluationRows(labels=labels, windows=np.repeat([0, 1], [2200, 3200]))
        return replace(case, validation=Predictions(rows, np.hstack([first.scores, second.scores + 1])))

    first, second = create_candidate("a", 0.85, origin="user"), create_candidate("b", 0.8, origin="user")
    actual = recommend_method(append_window(first, 0.5), append_window(second, 0.99))
    assert (actual.method, actual.threshold) == ("a", recommend_method(first, second).threshold)


@pytest.mark.usefixtures("few_resamples")
def test_equal_methods_give_unbiased_recall_and_nominal_error_rate():
    true_recall = 0.195
    separation = stats.norm.isf(0.01) + stats.norm.ppf(true_recall)
    rng, template = np.random.default_rng(0), create_case("t-full", "", [0.8], 300, 5000)
    # The standard error of the mean recall over these runs is about 0.004.
    results = [recommend_method(*draw_cases(rng, template, 13, separation)) for _ in range(60)]
    metrics = [result.selection.test.metrics for result in results]
    assert np.mean([metric["recall"].value for metric in metrics]) == pytest.approx(true_recall, abs=0.01)
    assert np.mean([metric["fpr"].value for metric in metrics]) == pytest.approx(0.01, abs=0.001)
    assert np.mean([result.selection.is_significantly_best for result in results]) <= 0.05
    assert np.mean([result.leader.estimate.value for result in results]) > true_recall + 0.03


@pytest.mark.usefixtures("few_resamples")
def test_methods_without_signal_are_rarely_recommended():
    rng, template = np.random.default_rng(0), create_case("t-full", "", [0.5], 40, 300)
    results = [recommend_method(*draw_cases(rng, template, 13, separation=0)) for _ in range(40)]
    assert np.mean([result.method is not None for result in results]) <= 0.05


def test_clearly_better_method_is_significantly_best():
    cases = create_candidate("a", 0.7, 0.7), create_candidate("b", 0.95, 0.95)
    assert recommend_method(*cases).selection.is_significantly_best
    assert not recommend_method(cases[1]).selection.is_significantly_best


def create_near_copy(case, missed_fraud_count, **fields):
    """Return a case whose validation scores miss the highest `missed_fraud_count` frauds of `case`."""
    scores = case.validation.scores.copy()
    fraud_scores = np.where(case.validation.rows.labels, scores[0], -np.inf)
    scores[0, np.argsort(-fraud_scores)[:missed_fraud_count]] = -9
    return replace(case, validation=Predictions(case.validation.rows, scores), **fields)


@pytest.mark.parametrize(
    ("missed_fraud_count", "relative_cost", "expected_method", "expected_ties"),
    [(3, 0.5, "other", ("other",)), (3, 2, "best", ("other",)), (3, None, "best", ("other",)), (15, 0.5, "best", ())],
)
def test_cheaper_method_is_preferred_only_within_margin(
    missed_fraud_count, relative_cost, expected_method, expected_ties
):
    best = create_candidate("best", 0.9, fraud_count=1000)
    other = create_near_copy(best, missed_fraud_count, method="other", relative_cost=relative_cost)
    recommendation = recommend_method(other, best)
    assert (recommendation.method, recommendation.selection.tied_methods) == (expected_method, expected_ties)
    assert (recommendation.selection.best_method, recommendation.selection.margin) == ("best", 0.02)


def test_insignificant_difference_is_not_tie():
    best = create_candidate("best", 0.86, 0.86)
    recommendation = recommend_method(best, create_candidate("cheap", 0.85, 0.85, relative_cost=0.1))
    assert (recommendation.method, recommendation.selection.tied_methods) == ("best", ())


def test_agreement_on_few_frauds_is_not_tie():
    best = create_candidate("a", 0.999999, fraud_count=25)
    assert recommend_method(best, create_candidate("b", 0.99999, fraud_count=25)).selection.tied_methods == ()
    assert recommend_method(best, replace(best, method="b")).selection.tied_methods == ("b",)


def test_recommendation_ignores_order_and_measured_time():
    for fit_times in ((1.0, 9.0), (9.0, 1.0)):
        cases = [create_candidate(name, 0.9, fit_time=time) for name, time in zip("ab", fit_times, strict=True)]
        assert recommend_method(*cases).method == recommend_method(*reversed(cases)).method == "a"


@pytest.mark.parametrize(
    ("options", "reason", "has_leader"),
    [
        ({"validation_auc": None}, "no validation rows", True),
        ({"validation_auc": 0.5}, "not clearly better than chance", True),
        ({"validation_auc": 0.9, "fraud_count": 19}, "too few frauds to choose a method and a threshold: 19", False),
        ({"validation_auc": 0.9, "legitimate_count": 99}, "too few legitimate rows", True),
        ({"validation_auc": 0.9, "flags": ["in-sample leak"]}, "deliberate leak", False),
        ({"validation_auc": 0.9, "flags": ["unpublished checkpoint"]}, "unpublished checkpoint", False),
    ],
)
def test_recommendation_without_method_has_reason(options, reason, has_leader):
    recommendation = recommend_method(create_candidate("a", **options))
    assert (recommendation.method, recommendation.threshold) == (None, None)
    assert reason in recommendation.reason
    assert (recommendation.leader is not None) == has_leader


def test_leader_describes_test_rows():
    cases = [create_candidate(method, None, auc) for method, auc in (("far", 0.6), ("near", 0.899), ("top", 0.9))]
    leader = recommend_method(*cases).leader
    assert (leader.case.method, leader.indistinguishable_methods, leader.beats_chance) == ("top", ("near",), True)
    assert leader.estimate.value == pytest.approx(cases[2].mean("recall_at_1pct_fpr"))
    assert leader.true_positives == pytest.approx(200 * leader.estimate.value)
    assert not recommend_method(create_candidate("a", None, 0.5)).leader.beats_chance


def test_recommendations_use_largest_configuration_and_list_real_data_first():
    cases = [create_case("s-1k", "a", [0.8], flags=["synthetic data"])]
    cases += [create_case(f"t-{size}", "a", [0.8]) for size in ("1k", "5k", "2k")]
    cases += [create_unmeasured_case(name, "a", "skipped", "Too large.") for name in ("t-9k", "u-1k")]
    assert [recommendation.configuration_id for recommendation in recommend_methods(cases)] == ["t-5k", "s-1k"]


def test_recommendation_follows_operating_point():
    case = apply_decision(create_candidate("a", 0.9), fpr=0.05)
    recommendation = recommend_method(case)
    assert np.sum(case.validation.scores[0, 200:] >= recommendation.threshold) == 100
    assert recommendation.metric.name == "recall_at_5pct_fpr"


@pytest.mark.parametrize(
    ("metric", "expected"), [(METRICS["roc_auc"], "high"), (get_metric("precision"), "high"), (SQUARED_ERROR, "low")]
)
def test_recommendation_follows_metric(metric, expected):
    # The fraud scores of "high" have a mean of 4.4, which is far from their label.
    cases = [
        create_case("t-full", method, [auc], 40, 200, validation_auc=auc)
        for method, auc in (("high", 0.999), ("low", 0.8))
    ]
    assert recommend_method(*cases, metric=metric).method == expected


def create_step_case(method, caught_frauds, **decision):
    """Return a case of 100 frauds that catches only `caught_frauds`. The first 20 hold most of the money."""
    case = create_case("t-full", method, [0.8], 100, 1000, validation_auc=0.8, origin="user")
    scores = np.append(np.full(100, -1.0), np.linspace(0, 1, 1000))
    scores[caught_frauds] = 2
    predictions = Predictions(case.test.rows, scores[None])
    amounts = np.repeat([1000.0, 10.0], [20, 1080])
    case = add_row_data(replace(case, test=predictions, validation=predictions), amounts=amounts)
    return apply_decision(case, **decision)


@pytest.mark.parametrize(
    ("metric", "expected"),
    [(None, "many"), ("average_precision", "many"), ("value_recall", "large"), ("net_savings", "large")],
)
def test_recommendation_follows_metric_option(metric, expected):
    caught_frauds = {"many": slice(20, 100), "large": slice(0, 20)}
    cases = [create_step_case(*item, metric=metric, review_cost=2) for item in caught_frauds.items()]
    assert recommend_method(*cases).method == expected


@pytest.mark.parametrize(("metric", "false_alert_count"), [("net_savings", 0), ("value_recall", 10)])
def test_only_net_savings_leaves_unprofitable_budget_unused(metric, false_alert_count):
    test = recommend_method(create_step_case("a", slice(0, 20), metric=metric, review_cost=2)).selection.test
    assert test.metrics["net_savings"].value == 20 * 1000 - 2 * (20 + false_alert_count)
    assert test.metrics["value_recall"].value == 20_000 / 20_800


def test_alerts_per_day_limits_validation_alerts():
    case = apply_decision(add_row_data(create_candidate("a", 0.9, 0.9)), alerts_per_day=4.5)
    recommendation = recommend_method(case)
    assert np.sum(case.validation.scores >= recommendation.threshold) == 45
    assert recommendation.selection.test.metrics["alerts_per_day"].value == pytest.approx(4.5)
    assert recommendation.metric.label == "recall at 4.5 alerts per day"


@pytest.mark.parametrize(
    ("decision", "row_fields", "reason"),
    [
        ({"alerts_per_day": 5}, None, "needs a time column"),
        ({"metric": "value_recall"}, None, "needs an amount column"),
        ({"metric": "net_savings"}, {}, "needs the cost of one alert"),
        ({"fraud_cost": 5}, {}, "also need --fraud-review-cost"),
        ({"review_cost": 5}, None, "needs the value of a caught fraud"),
        ({"metric": "value_recall"}, {"amounts": np.full(2200, -1.0)}, "No validation fraud has a positive amount"),
        ({"metric": "net_savings", "review_cost": 1e6}, {}, "no threshold saves more"),
        ({"alerts_per_day": 0.01}, {}, "too few legitimate rows"),
    ],
)
def test_option_without_input_has_reason(decision, row_fields, reason):
    case = create_case("t-full", "a", [0.9], validation_auc=0.9)
    if row_fields is not None:
        case = add_row_data(case, **row_fields)
    recommendation = recommend_method(apply_decision(case, **decision))
    assert recommendation.method is None
    assert reason in recommendation.reason


@pytest.mark.parametrize(("decision", "is_reported"), [({}, False), ({"review_cost": 0, "fraud_cost": 9}, True)])
def test_net_savings_need_review_cost_but_no_amount(decision, is_reported):
    test = recommend_method(apply_decision(create_candidate("a", 0.9), **decision)).selection.test
    assert ("net_savings" in test.metrics, "value_recall" in test.metrics) == (is_reported, False)


def test_evaluate_method_matches_recommendation_and_covers_other_methods():
    cases = [create_candidate(method, auc, origin="user") for method, auc in (("a", 0.9), ("b", 0.7), ("c", None))]
    selection, evaluation = recommend_method(*cases).selection, evaluate_method(cases, "a")
    assert (evaluation.calibration, evaluation.test) == (selection.calibration, selection.test)
    assert 0 < evaluate_method(cases, "b").threshold < selection.threshold
    for method, message in (("c", "t-full-c has no threshold"), ("d", "'d' was not measured")):
        with pytest.raises(FraudbenchError, match=message):
            evaluate_method(cases, method)
