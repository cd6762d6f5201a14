"""Figures that order the methods."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from harness.analysis.ranking import find_pareto_front
from harness.analysis.statistics import compute_cohens_d
from harness.report.figures.data import FigureData
from harness.report.figures.style import (
    GUIDE_COLOR,
    MethodStyles,
    append_data_flags,
    compute_error_bar,
    create_figure,
    create_panels,
    format_ranking_scope,
    list_log_ticks,
)
from harness.report.formatting import format_seconds

_REFERENCE_METHODS = ("TabPFN", "XGB_default")
_TIME_PANELS = {"fit": ("fit_time",), "fit plus predict": ("fit_time", "predict_time")}


def _create_method_axes(styles: MethodStyles, title: str, methods: list[str], x_label: str) -> tuple[Figure, Axes]:
    """Return a figure with one empty row per method, the first at the top."""
    figure = create_figure(title, width=9, height=1.7 + 0.24 * len(methods))
    axes = figure.subplots()
    axes.set_yticks(range(len(methods)), [styles.format_label(method) for method in methods])
    axes.set(ylim=(len(methods) - 0.4, -0.6), xlabel=x_label)
    axes.grid(visible=False, axis="y")
    styles.add_family_legend(figure, methods)
    return figure, axes


def plot_effect_sizes(data: FigureData) -> Figure | None:
    """Plot Cohen's d of each method against a reference method, on the first dataset."""
    if not data.largest_configurations:
        return None
    cases = {case.method: case for case in data.largest_configurations[0]}
    reference = cases.pop(next(name for name in (*_REFERENCE_METHODS, *cases) if name in cases))
    if not cases or len(reference.records) == 1:
        return None
    reference_aucs = reference.get_values("roc_auc")
    effects = {method: compute_cohens_d(case.get_values("roc_auc"), reference_aucs) for method, case in cases.items()}
    methods = sorted(effects, key=lambda method: -effects[method])
    values = [effects[method] for method in methods]
    title = f"Cohen's d against {data.styles.format_label(reference.method)}: {reference.configuration_id}"
    figure, axes = _create_method_axes(
        data.styles, append_data_flags(title, [reference]), methods, "d of ROC AUC over seeds; few seeds inflate it"
    )
    limit = 1.1 * max([1, *(abs(value) for value in values if math.isfinite(value))])
    colors = [data.styles.get_color(method) for method in methods]
    bars = axes.barh(range(len(methods)), np.clip(values, -limit, limit), color=colors)
    axes.bar_label(bars, [f"{value:+.1f}" if math.isfinite(value) else "no spread" for value in values], padding=3)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.use_sticky_edges = False  # else the margin for labels is missing on the side without bars
    axes.margins(x=0.12)
    return figure


def plot_ranking(data: FigureData) -> Figure | None:
    """Plot each method's mean ROC AUC over the configurations that all methods share."""
    ranking = data.ranking
    if ranking is None:
        return None
    title = f"Ranking over {format_ranking_scope(ranking)}"
    figure, axes = _create_method_axes(data.styles, title, list(ranking.cases), "mean ROC AUC ± std over seeds")
    for row_index, (method, cases) in enumerate(ranking.cases.items()):
        aucs = np.mean([case.get_values("roc_auc") for case in cases], axis=0).tolist()
        axes.errorbar(np.mean(aucs), row_index, xerr=compute_error_bar(aucs), **data.styles.get_point_style(method))
    return figure


def plot_wins(data: FigureData) -> Figure | None:
    """Plot the number of configurations on which each method has the highest ROC AUC."""
    ranking = data.ranking
    if ranking is None or len(ranking.configuration_ids) == 1:
        return None
    wins = ranking.count_wins()
    methods = sorted((method for method in wins if wins[method]), key=lambda method: -wins[method])
    figure, axes = _create_method_axes(
        data.styles,
        f"Wins over {format_ranking_scope(ranking)}",
        methods,
        "configurations with the highest mean ROC AUC",
    )
    colors = [data.styles.get_color(method) for method in methods]
    bars = axes.barh(range(len(methods)), [wins[method] for method in methods], color=colors)
    axes.bar_label(bars, fmt="%.3g", padding=3)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _set_duration_ticks(axes: Axes) -> None:
    """Label an x axis of log10 seconds with durations."""
    ticks = list_log_ticks(*axes.get_xlim())
    axes.set_xticks(ticks, [format_seconds(10**tick) for tick in ticks])


def plot_speed_accuracy(data: FigureData) -> Figure | None:
    """Plot mean ROC AUC against time, with the Pareto front."""
    ranking = data.ranking
    if ranking is None:
        return None
    height = 4.6 + 0.17 * math.ceil(len(ranking.cases) / 3)
    figure = create_figure(f"Speed against accuracy over {format_ranking_scope(ranking)}", width=11, height=height)
    panels = create_panels(figure, len(_TIME_PANELS), len(_TIME_PANELS), share_y=True)
    for axes, (name, measures) in zip(panels, _TIME_PANELS.items(), strict=True):
        points = {}
        for method in ranking.cases:
            seconds = sum(ranking.compute_mean(method, measure) for measure in measures)
            points[method] = math.log10(seconds), ranking.compute_mean(method, "roc_auc")
        front_x, front_y = zip(*(points[method] for method in find_pareto_front(points)), strict=True)
        axes.step(front_x, front_y, where="post", color=GUIDE_COLOR, linewidth=0.8, label="Pareto front")
        axes.scatter(front_x, front_y, s=170, facecolors="none", edgecolors=GUIDE_COLOR, linewidths=0.8)
        for method, point in points.items():
            axes.plot(*point, markersize=7, **data.styles.get_point_style(method))
        _set_duration_ticks(axes)
        axes.set_xlabel(f"mean {name} time (log scale)")
        axes.legend(loc="best")
    panels[0].set_ylabel("mean ROC AUC")
    data.styles.add_method_legend(figure, ranking.cases, "point", loc="outside lower center", ncols=3)
    return figure
