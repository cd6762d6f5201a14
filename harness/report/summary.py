"""The opening of the report: which method to use on each dataset, and what to expect of it."""

from dataclasses import KW_ONLY, dataclass, field, replace

from harness.analysis.recommendation import Leader, Recommendation, Selection
from harness.analysis.thresholds import ThresholdEvaluation
from harness.metrics.registry import METRICS, compute_metrics
from harness.report.document import Block, BulletList, Paragraph, Span, Strong, Text
from harness.report.formatting import (
    RECALL_METRIC,
    format_configuration_title,
    format_count,
    format_header,
    format_list,
    format_seconds,
)
from harness.report.values import format_difference, format_interval, format_metric, format_quantity, format_thresholds
from harness.results.models import CaseResult
from harness.splitting.protocol import MIN_TEST_FRAUDS


@dataclass(frozen=True)
class Advice:
    """What to use on one dataset, as sentences.

    Attributes
    ----------
    headline : tuple of Span
        It starts in lower case, to follow the dataset's name.
    result, outcome : str, list of Text
        The main test result, to follow the headline, and the others. They stand in for the key figures.
    reasons, procedure : list of Text
        Why the method was chosen, and how.
    doubts, minor_doubts : list of Text
        What weakens the result. A terminal shows only the former.
    """

    headline: tuple[Span, ...]
    _: KW_ONLY
    result: str = ""
    outcome: list[Text] = field(default_factory=list)
    reasons: list[Text] = field(default_factory=list)
    procedure: list[Text] = field(default_factory=list)
    doubts: list[Text] = field(default_factory=list)
    minor_doubts: list[Text] = field(default_factory=list)


def _describe_too_few_frauds(case: CaseResult) -> str:
    frauds = format_count(case.shape.test_fraud_count if case.shape else 0, "fraud")
    return f"the test rows hold {frauds}, too few to tell methods apart. At least {MIN_TEST_FRAUDS} are needed."


def _describe_ablation(case: CaseResult, at_threshold: ThresholdEvaluation | None = None) -> list[Text]:
    """Return the first seed's result with and without the suspicious columns, if there are any."""
    if not (case.ablation and case.data):
        return []
    with_columns = case.records[0].metrics
    without_columns = compute_metrics(case.ablation.rows.labels, case.ablation.scores[0])
    text = (
        f", {case.method}'s test {METRICS[RECALL_METRIC].label} is {without_columns[RECALL_METRIC]:.1%} instead of "
        f"{with_columns[RECALL_METRIC]:.1%}, and its ROC AUC is {without_columns['roc_auc']:.3f} instead of "
        f"{with_columns['roc_auc']:.3f}."
    )
    if at_threshold:
        recall, fpr = at_threshold.metrics["recall"], at_threshold.metrics["fpr"]
        text += f" The same threshold catches {format_interval('recall', recall)} at an FPR of {fpr.value:.2%}."
    text += " If such a column is filled in after a row is scored, expect that result, and rerun with --fraud-drop."
    return [(Strong(f"Without the suspicious {format_list(map(repr, case.data.suspicious_columns))}"), text)]


def _describe_choice(recommendation: Recommendation, selection: Selection) -> list[Text]:
    """Return why this method was chosen, and the test rows' confirmation if there is one."""
    method, other_count = selection.case.method, len(selection.validation_values) - 1
    if not other_count:
        return ["No other method was a candidate."]
    label = recommendation.metric.label
    margin = format_difference(recommendation.metric.name, selection.margin).removeprefix("+")
    if method == selection.best_method:
        (_, best_value), (second_method, second_value), *_ = selection.validation_values.items()
        best, second = (format_metric(recommendation.metric.name, value) for value in (best_value, second_value))
        details: list[Text] = [
            f"Of {other_count + 1} methods, it has the highest validation {label}: {best}. "
            f"The next is {second_method}, with {second}."
        ]
        if selection.tied_methods:
            details.append(f"Equivalent to it within {margin}, and no cheaper: {format_list(selection.tied_methods)}.")
    else:
        details = [
            f"{selection.best_method} has the highest validation {label}. {method} is the cheapest of the methods "
            f"that are equivalent to it within {margin}: {format_list(selection.tied_methods)}."
        ]
    if selection.is_significantly_best:
        details.append(f"On the test rows it is clearly ahead of the other {format_count(other_count, 'method')}.")
    return details


def _describe_outcome(test: ThresholdEvaluation) -> list[Text]:
    metrics = test.metrics
    counts = (
        f"It catches {test.true_positives:,} of {test.fraud_count:,} test frauds and raises "
        f"{format_count(test.false_positives, 'false alert')} on {test.legitimate_count:,} legitimate rows, "
        f"an FPR of {format_interval('fpr', metrics['fpr'])}."
    )
    daily = f" {format_quantity(metrics['alerts_per_day'].value)} daily" if "alerts_per_day" in metrics else ""
    templates = {
        "precision": f"Of its{daily} alerts, {{}} are fraud.",
        "value_recall": "It catches {} of the fraud's value.",
        "net_savings": "Its net savings are {}.",
    }
    sentences = [
        text.format(format_interval(name, metrics[name])) for name, text in templates.items() if name in metrics
    ]
    return [counts, *sentences]


def _describe_selection(recommendation: Recommendation, selection: Selection) -> Advice:
    case, record = selection.case, selection.case.records[0]
    [threshold] = format_thresholds(selection, [selection.threshold])
    headline = (
        "use ",
        Strong(case.method),
        f", and alert at a score of {threshold} or more.",
    )
    procedure: list[Text] = [
        f"The method and the threshold were chosen on validation rows with {selection.validation_fraud_count:,} "
        f"frauds, for {recommendation.operating_point.describe()}. The test rows had no part in that.",
        f"The threshold and these results are those of seed {record.seed}. "
        f"Its fit took {format_seconds(record.fit_time)}.",
    ]
    doubts = _describe_ablation(case, selection.ablation)
    if not case.has_enough_frauds:
        doubts.append(f"The choice is unconfirmed: {_describe_too_few_frauds(case)}")
    recall = format_interval("recall", selection.test.metrics["recall"])
    is_contested = len(selection.validation_values) > 1 and not selection.is_significantly_best
    return Advice(
        headline,
        result=f" On the test rows that catches {recall} of fraud.",
        outcome=_describe_outcome(selection.test),
        reasons=_describe_choice(recommendation, selection),
        procedure=procedure,
        doubts=doubts,
        minor_doubts=["The test rows do not show it to be ahead of every other method."] if is_contested else [],
    )


def _describe_leader(recommendation: Recommendation, leader: Leader) -> Advice:
    """Describe the test rows' highest method, where none could be chosen on validation rows."""
    case, others = leader.case, leader.indistinguishable_methods
    article = "a " if recommendation.metric.name.startswith(("recall", "value_recall")) else ""
    result = f"{article}{recommendation.metric.label} of {format_interval(recommendation.metric.name, leader.estimate)}"
    if not leader.other_method_count:
        headline: tuple[Span, ...] = (f"only {case.method} ran, with {result}.",)
    elif len(others) == leader.other_method_count:
        headline = (
            f"no winner, since the test rows cannot tell the methods apart. {case.method} is highest, with {result}.",
        )
    else:
        headline = (Strong(case.method), f" is highest on the test rows, with {result}.")
    details: list[Text] = []
    if case.shape:
        legitimate_count = case.shape.test_row_count - case.shape.test_fraud_count
        details.append(
            f"{case.method} catches {leader.true_positives:,.0f} of {case.shape.test_fraud_count:,} test frauds and "
            f"raises {format_count(round(leader.false_positives), 'false alert')} on {legitimate_count:,} legitimate "
            f"rows, after a fit of {format_seconds(case.mean('fit_time'))}."
        )
    if others:
        details.append(f"The test rows cannot tell it from: {format_list(others)}.")
    elif leader.other_method_count:
        details.append(f"It is clearly ahead of the other {format_count(leader.other_method_count, 'method')}.")
    return Advice(headline, reasons=details, doubts=_describe_ablation(case))


def create_advice(recommendation: Recommendation) -> Advice:
    """Return the advice on the dataset of `recommendation`."""
    case, leader = recommendation.cases[0], recommendation.leader
    if recommendation.selection:
        return _describe_selection(recommendation, recommendation.selection)
    if not case.has_enough_frauds:
        return Advice((f"No winner: {_describe_too_few_frauds(case)}",))
    if leader is None:
        return Advice((f"No winner. {recommendation.reason}",))
    if not leader.beats_chance:
        return Advice(("No winner: even the method with the highest recall is not clearly better than chance.",))
    advice = _describe_leader(recommendation, leader)
    if not (case.is_from_user_table or case.validation):
        return advice
    return replace(advice, doubts=[f"No method is recommended. {recommendation.reason}", *advice.doubts])


def capitalize_spans(spans: tuple[Span, ...]) -> tuple[Span, ...]:
    """Return a headline as a sentence of its own. A method's name at its start stays as it is."""
    first, *others = spans
    return (format_header(first) if isinstance(first, str) else first, *others)


def build_headline(recommendation: Recommendation, advice: Advice) -> Paragraph:
    """Return the headline after the name of the configuration."""
    return Paragraph(
        (Strong(f"{format_configuration_title(recommendation.cases[0])}:"), " ", *advice.headline, advice.result)
    )


def list_caveats(recommendations: list[Recommendation]) -> list[str]:
    """Return the limits of naming the method that is highest on the test rows."""
    leaders = [item.leader for item in recommendations if item.leader and not item.selection]
    caveats = []
    if any(leader.other_method_count and leader.beats_chance for leader in leaders):
        caveats.append(
            "The highest of many methods on one test set looks a little better than it is, because chance on those "
            "rows helped to make it the highest. Expect less on new data."
        )
    if any(len(leader.case.records) == 1 for leader in leaders):
        caveats.append("Only one seed ran, so intervals leave out the variation between seeds and are too narrow.")
    return caveats


def build_advice_blocks(recommendations: list[Recommendation]) -> list[Block]:
    """Return the highest method of each of the study's datasets, for which none is chosen."""
    blocks: list[Block] = []
    for recommendation in recommendations:
        advice = create_advice(recommendation)
        blocks += [build_headline(recommendation, advice), BulletList([*advice.doubts, *advice.reasons])]
    return [*blocks, *map(Paragraph, list_caveats(recommendations))]
