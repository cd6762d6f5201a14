"""Figures of ROC AUC against the number of training rows."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from harness.datasets.sizes import parse_reduction
from harness.methods.spec import Family
from harness.report.figures.data import FigureData
from harness.report.figures.style import append_data_flags, compute_error_bar, create_figure, create_panels
from harness.results.models import CaseResult

_EASY_DATASET = "fraud-detection"
_MAX_TWO_COLUMN_PANELS = 4
_BACKGROUND_COLOR = "#DDDDDD"
_METHOD_OFFSET = 0.02  # in log rows, so that error bars do not hide each other

type Curves = dict[str, list[CaseResult]]


def _get_train_row_count(case: CaseResult) -> int:
    return case.shape.train_row_count if case.shape else 0


def _list_datasets(data: FigureData) -> list[str]:
    return list(dict.fromkeys(case.dataset for case in data.cases))


def _collect_curves(data: FigureData, dataset: str) -> Curves:
    """Return each method's cases on `dataset`, by increasing training rows."""
    curves: Curves = {}
    for case in sorted(data.cases, key=_get_train_row_count):
        if case.dataset == dataset and not parse_reduction(case.size):
            curves.setdefault(case.method, []).append(case)
    return curves


def _draw_panel(axes: Axes, data: FigureData, curves: Curves, methods: list[str]) -> None:
    """Draw the curves of `methods`, with the other curves faint behind them."""
    for method, cases in curves.items():
        log_row_counts = np.log([_get_train_row_count(case) for case in cases])
        aucs = [case.mean("roc_auc") for case in cases]
        if method in methods:
            errors = [compute_error_bar(case.get_values("roc_auc")) for case in cases]
            offset = _METHOD_OFFSET * (methods.index(method) - (len(methods) - 1) / 2)
            axes.errorbar(log_row_counts + offset, aucs, errors, elinewidth=0.6, **data.styles.get_line_style(method))
        else:
            axes.plot(log_row_counts, aucs, color=_BACKGROUND_COLOR, linewidth=0.8, zorder=1)
    sizes = {_get_train_row_count(case): case.size for cases in curves.values() for case in cases}
    axes.set_xticks(np.log(list(sizes)), list(sizes.values()))
    axes.set_xlabel("training rows")
    data.styles.add_method_legend(axes, methods, "line", loc="upper center", bbox_to_anchor=(0.5, -0.2))


def _plot_panels(data: FigureData, curves: Curves, title: str, methods_by_panel: dict[str, list[str]]) -> Figure:
    panel_count = len(methods_by_panel)
    column_count = 3 if panel_count > _MAX_TWO_COLUMN_PANELS else min(panel_count, 2)
    row_height = 2.7 + 0.17 * max(map(len, methods_by_panel.values()))
    first_cases = next(iter(curves.values()))
    figure = create_figure(
        append_data_flags(f"{title}: {first_cases[0].dataset}", first_cases),
        width=3 + 3 * column_count,
        height=math.ceil(panel_count / column_count) * row_height + 0.4,
    )
    shown_curves = {method: curves[method] for methods in methods_by_panel.values() for method in methods}
    panels = create_panels(figure, panel_count, column_count, share_y=True)
    for axes, (name, methods) in zip(panels, methods_by_panel.items(), strict=True):
        _draw_panel(axes, data, shown_curves, methods)
        axes.set_title(name)
    for axes in panels[::column_count]:
        axes.set_ylabel("ROC AUC ± std over seeds")
    return figure


def _plot_by_family(data: FigureData, dataset: str, title: str) -> Figure | None:
    curves = _collect_curves(data, dataset)
    if all(len(cases) == 1 for cases in curves.values()):
        return None
    methods_by_panel: dict[str, list[str]] = {}
    for method in data.styles.sort_by_family(curves):
        family = data.styles.get_family(method)
        methods_by_panel.setdefault(Family.BOOSTER if family == Family.FRAUDGBM else family, []).append(method)
    return _plot_panels(data, curves, title, methods_by_panel)


def plot_learning_curves(data: FigureData) -> Figure | None:
    """Plot the first dataset that ran at several sizes, with a panel per family."""
    datasets = [dataset for dataset in _list_datasets(data) if dataset != _EASY_DATASET]
    figures = (_plot_by_family(data, dataset, "Learning curves") for dataset in datasets)
    return next(filter(None, figures), None)


def plot_easy_dataset(data: FigureData) -> Figure | None:
    """Plot the learning curves of the study's easiest dataset."""
    return _plot_by_family(data, _EASY_DATASET, "The easy dataset")


def plot_teacher_as_feature(data: FigureData) -> Figure | None:
    """Plot each booster beside its students, on the first dataset that has any."""
    for dataset in _list_datasets(data):
        curves = _collect_curves(data, dataset)
        methods_by_panel = {}
        for library in ("XGB", "CB", "LGB"):
            students = [method for method in curves if method.startswith(f"{library}_teacher_as_feature")]
            if students:
                methods_by_panel[library] = [name for name in (f"{library}_default", *students) if name in curves]
        if methods_by_panel:
            return _plot_panels(data, curves, "Teacher as feature", methods_by_panel)
    return None
