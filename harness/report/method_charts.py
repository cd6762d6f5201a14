"""Interactive charts that compare methods."""

from collections import defaultdict

from harness.analysis.ranking import Ranking, find_pareto_front
from harness.datasets.sizes import parse_reduction
from harness.methods.spec import Family
from harness.report.chart import COLOR_COUNT, Axis, Chart, Point, Series
from harness.report.figures.style import append_data_flags, compute_error_bar, format_ranking_scope
from harness.report.formatting import format_mean, format_seconds
from harness.report.values import format_quantity
from harness.results.models import METHOD_FLAGS, TIME_MEASURES, CaseResult, format_flag_suffix

_FAMILY_COLOR_INDICES = {family.value: index % COLOR_COUNT for index, family in enumerate(Family)}
_AUC_TICK_FORMAT = "{:.4g}".format


def _format_label(case: CaseResult) -> str:
    return case.method + format_flag_suffix(case.flags, METHOD_FLAGS)


class MethodColors:
    """One color for each method of `cases` if the palette has enough, and otherwise one for each family."""

    def __init__(self, cases: list[CaseResult]) -> None:
        self._method_indices = {name: index for index, name in enumerate(dict.fromkeys(case.method for case in cases))}
        self.is_by_family = len(self._method_indices) > COLOR_COUNT

    def get_index(self, case: CaseResult) -> int:
        """Return the palette index of the case's method."""
        if self.is_by_family:
            return _FAMILY_COLOR_INDICES.get(case.family, COLOR_COUNT - 1)
        return self._method_indices[case.method]


def _create_learning_point(case: CaseResult) -> Point:
    row_count = case.shape.train_row_count if case.shape else 0
    auc, aucs = case.mean("roc_auc"), case.get_values("roc_auc")
    tooltip = f"{_format_label(case)}\n{row_count:,} training rows\nROC AUC: {format_mean(aucs)}"
    return Point(row_count, auc, tooltip, interval=(auc - compute_error_bar(aucs), auc + compute_error_bar(aucs)))


def _build_learning_chart(cases: list[CaseResult], colors: MethodColors) -> Chart | None:
    cases_by_method = defaultdict(list)
    for case in sorted(cases, key=lambda case: case.shape.train_row_count if case.shape else 0):
        cases_by_method[case.method].append(case)
    curves = [group for group in cases_by_method.values() if len(group) > 1]
    if not curves:
        return None
    series_by_color: dict[int, Series] = {}
    for group in sorted(curves, key=lambda group: -group[-1].mean("roc_auc")):
        index = colors.get_index(group[0])
        points = [_create_learning_point(case) for case in group]
        series_by_color.setdefault(index, Series(_format_label(group[0]), points, color_index=index))
    caption = "Bands are ± std over seeds."
    if len(series_by_color) < len(curves):
        caption += " Each family's highest method at the largest size."
    return Chart(
        title=append_data_flags(cases[0].dataset, cases),
        caption=caption,
        x_axis=Axis("Training rows (log scale)", format_quantity, is_logarithmic=True),
        y_axis=Axis("ROC AUC", _AUC_TICK_FORMAT),
        series=list(series_by_color.values()),
    )


def build_learning_charts(cases: list[CaseResult], colors: MethodColors) -> list[Chart]:
    """Return ROC AUC against training rows, for each dataset that ran at several sizes."""
    cases_by_dataset = defaultdict(list)
    for case in cases:
        if case.is_measured and case.has_enough_frauds and not parse_reduction(case.size):
            cases_by_dataset[case.dataset].append(case)
    return list(filter(None, (_build_learning_chart(group, colors) for group in cases_by_dataset.values())))


def _build_front_chart(ranking: Ranking, colors: MethodColors, measure: str) -> Chart | None:
    coordinates = {
        method: (seconds, ranking.compute_mean(method, "roc_auc"))
        for method in ranking.cases
        if (seconds := ranking.compute_mean(method, measure)) > 0
    }
    if not coordinates:
        return None
    points_by_series = defaultdict(list)
    for method, (seconds, auc) in coordinates.items():
        case = ranking.cases[method][0]
        tooltip = f"{_format_label(case)}\nROC AUC: {auc:.4f}\nMean {TIME_MEASURES[measure]}: {format_seconds(seconds)}"
        label = case.family if colors.is_by_family else _format_label(case)
        points_by_series[label, colors.get_index(case)].append(Point(seconds, auc, tooltip))
    front = find_pareto_front(coordinates)
    series = [Series(label, points, kind="scatter", color_index=i) for (label, i), points in points_by_series.items()]
    if len(front) > 1:
        series.append(Series("Pareto front", [Point(*coordinates[method]) for method in front], kind="guide"))
    return Chart(
        title=f"ROC AUC against {TIME_MEASURES[measure]} over {format_ranking_scope(ranking)}",
        caption=f"On the front, fastest first: {', '.join(_format_label(ranking.cases[name][0]) for name in front)}.",
        x_axis=Axis(f"Mean {TIME_MEASURES[measure]} (log scale)", format_seconds, is_logarithmic=True),
        y_axis=Axis("Mean ROC AUC", _AUC_TICK_FORMAT),
        series=series,
    )


def build_front_charts(ranking: Ranking, colors: MethodColors) -> list[Chart]:
    """Return mean ROC AUC against fit time and against predict time, each with its Pareto front."""
    return list(filter(None, (_build_front_chart(ranking, colors, measure) for measure in TIME_MEASURES)))
