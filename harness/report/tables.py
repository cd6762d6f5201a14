"""The leaderboard, the ranking across configurations, and each configuration's measurements."""

from collections.abc import Collection

from harness.analysis.ranking import Ranking
from harness.analysis.recommendation import Recommendation
from harness.metrics.registry import METRICS, get_metric
from harness.report.document import Bar, Block, Number, Paragraph, Section, Strong, Table, Tag, Text
from harness.report.formatting import (
    MISSING_VALUE,
    RECALL_METRIC,
    format_configuration_title,
    format_count,
    format_header,
    format_list,
    format_mean,
    format_method_suffix,
    format_seconds,
)
from harness.report.values import create_duration_cell, create_metric_cell, format_metric
from harness.results.models import (
    EXISTING_SCORE_FAMILY,
    METHOD_FLAGS,
    TIME_MEASURES,
    CaseResult,
    Run,
    format_flag_suffix,
)

_LEADERBOARD_HEADERS = {
    "roc_auc": "Test AUC",
    "average_precision": "Test AP",
    "value_recall": "Test value recall",
    "net_savings": "Test net savings",
}
_SUMMARY_HEADERS = {RECALL_METRIC: "Recall", "roc_auc": "AUC", "value_recall": "Value", "net_savings": "Savings"}
_MAX_SUMMARY_METHODS = 8


def _create_bar(name: str, value: float | None, values: Collection[float]) -> Text:
    """Return the cell of `value`, on a scale that holds zero and all `values`."""
    if value is None:
        return MISSING_VALUE
    return Bar(format_metric(name, value), value, limits=(min(0, *values), max(0, *values)))


def _get_mean(case: CaseResult, name: str) -> float | None:
    return case.mean(name) if all(name in record.metrics for record in case.records) else None


def _format_method(case: CaseResult, recommendation: Recommendation) -> Text:
    suffix = format_method_suffix(case)
    if case.method == recommendation.method:
        return Strong(case.method), suffix, Tag("recommended")
    if case.family == EXISTING_SCORE_FAMILY:
        return case.method + suffix, Tag(EXISTING_SCORE_FAMILY, "neutral")
    return case.method + suffix


def _sort_by_preference(recommendation: Recommendation) -> list[CaseResult]:
    """Return the cases by validation value, and those without one by test recall."""
    methods = recommendation.selection.validation_values if recommendation.selection else {}
    ranks = {method: rank for rank, method in enumerate(methods)}
    return sorted(_sort_by_recall(recommendation.cases), key=lambda case: ranks.get(case.method, len(ranks)))


def _create_metric_columns(cases: list[CaseResult], headers: dict[str, str]) -> dict[str, list[Text]]:
    """Return the mean test values of each metric in `headers` that was recorded, by header."""
    return {
        header: [create_metric_cell(name, _get_mean(case, name)) for case in cases]
        for name, header in headers.items()
        if any(_get_mean(case, name) is not None for case in cases)
    }


def _create_table(columns: dict[str, list[Text]]) -> Table:
    return Table(list(columns), list(zip(*columns.values(), strict=True)))


def build_leaderboard_summary(recommendation: Recommendation) -> list[Paragraph | Table]:
    """Return the first rows of the leaderboard and the recommended method's, for a terminal of 80 columns."""
    all_cases = _sort_by_preference(recommendation)
    shown_cases = sorted(all_cases, key=lambda case: case.method != recommendation.method)[:_MAX_SUMMARY_METHODS]
    shown_methods = {case.method for case in shown_cases}
    cases = [case for case in all_cases if case.method in shown_methods]
    names = [f"{'*' if case.method == recommendation.method else ''}{case.method}" for case in cases]
    columns: dict[str, list[Text]] = {
        "Method": [name + format_method_suffix(case) for name, case in zip(names, cases, strict=True)]
    }
    legend = "Test rows; recall at 1% FPR."
    if selection := recommendation.selection:
        values = selection.validation_values
        columns["Valid."] = [create_metric_cell(recommendation.metric.name, values.get(case.method)) for case in cases]
        legend = "* recommended, by the validation value. Others: test rows; recall at 1% FPR."
    columns |= _create_metric_columns(cases, _SUMMARY_HEADERS)
    columns["Fit"] = [create_duration_cell(case.mean("fit_time")) for case in cases]
    title = f"Leaderboard of {format_configuration_title(cases[0])}"
    if len(cases) < len(all_cases):
        title += f", {len(cases)} of {len(all_cases)} methods"
    return [Paragraph(f"{title}:"), _create_table(columns), Paragraph(legend)]


def _build_leaderboard(recommendation: Recommendation) -> Table:
    cases = _sort_by_preference(recommendation)
    validation_values = recommendation.selection.validation_values if recommendation.selection else {}
    columns: dict[str, list[Text]] = {"Method": [_format_method(case, recommendation) for case in cases]}
    if validation_values:
        name = recommendation.metric.name
        header = "Validation recall" if name.startswith("recall") else f"Validation {get_metric(name).label}"
        columns[header] = [
            _create_bar(name, validation_values.get(case.method), validation_values.values()) for case in cases
        ]
    recalls = [case.mean(RECALL_METRIC) for case in cases]
    columns["Test recall at 1% FPR"] = [_create_bar(RECALL_METRIC, recall, recalls) for recall in recalls]
    columns |= _create_metric_columns(cases, _LEADERBOARD_HEADERS)
    columns["Fit"] = [create_duration_cell(case.mean("fit_time")) for case in cases]
    if any(case.records[0].latency_p50 for case in cases):
        columns["One row"] = [create_duration_cell(case.records[0].latency_p50) for case in cases]
    return _create_table(columns)


def build_leaderboard_blocks(recommendation: Recommendation) -> list[Block]:
    """Return the methods of a dataset's largest configuration, in the order in which they were preferred."""
    caption = (
        f"Test values are means over "
        f"{format_count(len(recommendation.cases[0].records), 'seed')}, each with a threshold read off the test rows."
    )
    if recommendation.selection:
        caption = (
            f"In order of validation {recommendation.metric.label}. {caption} They therefore differ from the headline."
        )
    return [_build_leaderboard(recommendation), Paragraph(caption)]


def _create_number(value: float, format_specification: str) -> Number:
    return Number(format(value, format_specification), value)


def build_ranking_blocks(ranking: Ranking) -> list[Block]:
    """Return each method's means, ranks and wins over the configurations that all methods share."""
    wins = ranking.count_wins()
    rows: list[list[Text]] = [
        [
            method + format_flag_suffix(cases[0].flags, METHOD_FLAGS),
            *(_create_number(ranking.compute_mean(method, name), ".4f") for name in ("roc_auc", RECALL_METRIC)),
            *(
                _create_number(ranking.compute_mean_rank(method, name), ".1f")
                for name in ("roc_auc", "average_precision")
            ),
            _create_number(wins[method], ".3g"),
            create_duration_cell(ranking.compute_mean(method, "fit_time")),
        ]
        for method, cases in ranking.cases.items()
    ]
    scope = (
        f"Means over the {format_count(len(ranking.configuration_ids), 'configuration')} that these methods share"
        f"{format_flag_suffix(ranking.flags)}: {format_list(ranking.configuration_ids)}."
    )
    if ranking.excluded_methods:
        scope += f" Left out, as they share none: {format_list(ranking.excluded_methods)}."
    headers = ["Method", "ROC AUC", "Recall at 1% FPR", "Rank by AUC", "Rank by AP", "Wins on AUC", "Fit"]
    return [Table(headers, rows), Paragraph(scope)]


def _sort_by_recall(cases: list[CaseResult]) -> list[CaseResult]:
    """Return `cases` by decreasing test recall, or as they are if the test rows hold too few frauds to rank."""
    return sorted(cases, key=lambda case: -case.mean(RECALL_METRIC) if case.has_enough_frauds else 0)


def _format_result_row(case: CaseResult) -> list[Text]:
    first = case.records[0]
    row: list[Text] = [case.method + format_method_suffix(case)]
    for name in METRICS:
        mean = _get_mean(case, name)
        row.append(MISSING_VALUE if mean is None else Number(format_mean(case.get_values(name)), mean))
    row.extend(create_duration_cell(case.mean(name)) for name in TIME_MEASURES)
    latency = f"{format_seconds(first.latency_p50)} / {format_seconds(first.latency_p99)}"
    row.append(MISSING_VALUE if first.latency_p50 is None else Number(latency, first.latency_p50))
    peaks = [record.peak_memory for record in case.records if record.peak_memory is not None]
    row.append(Number(f"{max(peaks) / 2**20:,.0f} MB", max(peaks)) if peaks else MISSING_VALUE)
    return row


def build_result_blocks(run: Run) -> list[Block]:
    """Return a section for each configuration that has a measured case."""
    metric_headers = [format_header(metric.label) for metric in METRICS.values()]
    headers = ["Method", *metric_headers, "Fit", "Predict", "One row, p50 / p99", "Memory"]
    sections: list[Block] = []
    for all_cases in run.group_by_configuration().values():
        cases = [case for case in all_cases if case.is_measured]
        if not cases or cases[0].shape is None:
            continue
        shape = cases[0].shape
        caption = (
            f"{shape.train_row_count:,} training rows, {format_count(shape.feature_count, 'feature')}, "
            f"{shape.test_row_count:,} test rows with {format_count(shape.test_fraud_count, 'fraud')}."
        )
        if not cases[0].has_enough_frauds:
            caption += " That is too few frauds to rank by, so the order means nothing."
        table = Table(headers, [_format_result_row(case) for case in _sort_by_recall(cases)])
        sections.append(Section(format_configuration_title(cases[0]), [Paragraph(caption), table]))
    return sections
