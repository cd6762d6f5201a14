"""Draws every figure that has data."""

from collections.abc import Callable

from matplotlib.figure import Figure

from harness.analysis.ranking import Ranking, filter_rankable_cases
from harness.report.document import Image
from harness.report.figures import learning_curves, rankings, recall
from harness.report.figures.data import FigureData
from harness.report.figures.style import MethodStyles, apply_style, encode_png
from harness.results.layout import FigureName, get_figure_path
from harness.results.models import CaseResult

_FIGURES: dict[FigureName, tuple[str, Callable[[FigureData], Figure | None]]] = {
    FigureName.LEARNING_CURVES: ("Learning curves", learning_curves.plot_learning_curves),
    FigureName.ROC: ("ROC curves", recall.plot_roc_curves),
    FigureName.SPEED_ACCURACY: ("Speed against accuracy", rankings.plot_speed_accuracy),
    FigureName.COHENS_D: ("Cohen's d", rankings.plot_effect_sizes),
    FigureName.EASY_DATASET: ("The easy dataset", learning_curves.plot_easy_dataset),
    FigureName.TEACHER_AS_FEATURE: ("Teacher as feature", learning_curves.plot_teacher_as_feature),
    FigureName.RECALL_AUC: ("Recall against AUC", recall.plot_recall_against_auc),
    FigureName.RANKING: ("Global ranking", rankings.plot_ranking),
    FigureName.WINS: ("Wins", rankings.plot_wins),
}


def draw_figures(
    cases: list[CaseResult], largest_configurations: list[list[CaseResult]], ranking: Ranking | None
) -> dict[FigureName, Image]:
    """Return the figures that have data, in the report's order."""
    data = FigureData(
        cases=filter_rankable_cases(cases),
        largest_configurations=[group for group in largest_configurations if group[0].has_enough_frauds],
        ranking=ranking,
        styles=MethodStyles(cases),
    )
    images = {}
    with apply_style():
        for name, (description, plot_figure) in _FIGURES.items():
            figure = plot_figure(data)
            if figure is not None:
                images[name] = Image(description=description, path=get_figure_path(name), png=encode_png(figure))
    return images
