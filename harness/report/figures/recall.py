"""Figures of recall."""

import math
import statistics

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from harness.metrics.ranking import ThresholdCurve
from harness.report.figures.data import FigureData
from harness.report.figures.style import GUIDE_COLOR, MethodStyles, create_figure, create_panels
from harness.report.formatting import RECALL_METRIC, format_configuration_title, format_count
from harness.results.models import CaseResult, Predictions, format_flag_suffix

_MIN_SCATTER_CASES = 3
_MIN_ROC_CURVES = 6
_OPERATING_FPR = 0.01
_FPR_TICKS = (1e-4, 1e-3, 0.01, 0.1, 1)
_HIGH_RECALL = 0.6  # above this, the curves cross the upper left corner


def plot_recall_against_auc(data: FigureData) -> Figure | None:
    """Plot one point per case and seed."""
    aucs = [value for case in data.cases for value in case.get_values("roc_auc")]
    recalls = [value for case in data.cases for value in case.get_values(RECALL_METRIC)]
    if len(data.cases) < _MIN_SCATTER_CASES or np.ptp(aucs) == 0 or np.ptp(recalls) == 0:
        return None
    title = f"Recall against AUC over {format_count(len(aucs), 'run')}, r = {statistics.correlation(aucs, recalls):.2f}"
    suffix = format_flag_suffix(flag for case in data.cases for flag in case.flags)
    figure = create_figure(title + suffix, width=8, height=5.5)
    axes = figure.subplots()
    colors = [data.styles.get_color(case.method) for case in data.cases for _ in case.records]
    axes.scatter(aucs, recalls, s=14, c=colors, alpha=0.7, linewidths=0)
    axes.set(xlabel="ROC AUC", ylabel="recall at 1% FPR")
    data.styles.add_family_legend(figure, (case.method for case in data.cases))
    return figure


def _select_roc_predictions(cases: list[CaseResult]) -> dict[str, Predictions]:
    """Return the test predictions of each family's best method, then of the next best methods."""
    ranked = sorted(cases, key=lambda case: -case.mean(RECALL_METRIC))
    leaders = {case.family: case.method for case in reversed(ranked)}.values()
    selected = sorted(ranked, key=lambda case: case.method not in leaders)[: max(_MIN_ROC_CURVES, len(leaders))]
    return {case.method: case.test for case in selected if case.test}


def _draw_roc_panel(axes: Axes, styles: MethodStyles, cases: list[CaseResult]) -> None:
    predictions_by_method = _select_roc_predictions(cases)
    labels = next(iter(predictions_by_method.values())).rows.labels
    min_fpr = np.clip(1 / np.count_nonzero(labels == 0), _FPR_TICKS[0], _OPERATING_FPR / 2)
    fprs = np.geomspace(min_fpr, 1, 300)
    for method, predictions in predictions_by_method.items():
        curves = [ThresholdCurve.from_scores(labels, scores) for scores in predictions.scores]
        recalls = [curve.recall[np.searchsorted(curve.fpr, fprs, side="right") - 1] for curve in curves]
        axes.plot(fprs, np.mean(recalls, axis=0), markevery=50, **styles.get_line_style(method))
    axes.axvline(_OPERATING_FPR, color=GUIDE_COLOR, linewidth=0.8)
    axes.set(xscale="log", ylim=(0, 1.01), xlabel="false positive rate (log scale)", ylabel="recall")
    axes.set_title(format_configuration_title(cases[0]))
    ticks = [tick for tick in _FPR_TICKS if tick >= min_fpr]
    axes.set_xticks(ticks, [f"{100 * tick:g}%" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    is_high = max(case.mean(RECALL_METRIC) for case in cases) > _HIGH_RECALL
    styles.add_method_legend(axes, predictions_by_method, "line", loc="lower right" if is_high else "upper left")


def plot_roc_curves(data: FigureData) -> Figure | None:
    """Plot a panel per dataset, at its largest configuration."""
    panel_count = len(data.largest_configurations)
    if not panel_count:
        return None
    column_count = min(panel_count, 2)
    height = 0.4 + 4.2 * math.ceil(panel_count / column_count)
    figure = create_figure("ROC curves on the test rows, mean over seeds", width=2 + 4.5 * column_count, height=height)
    for axes, cases in zip(create_panels(figure, panel_count, column_count), data.largest_configurations, strict=True):
        _draw_roc_panel(axes, data.styles, cases)
    return figure
