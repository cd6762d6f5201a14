"""The input of every figure."""

from dataclasses import dataclass

from harness.analysis.ranking import Ranking
from harness.report.figures.style import MethodStyles
from harness.results.models import CaseResult


@dataclass(frozen=True, kw_only=True)
class FigureData:
    """The results that have enough test frauds to be plotted.

    Attributes
    ----------
    cases : list of CaseResult
        The cases that can be ranked.
    largest_configurations : list of list of CaseResult
        The cases of each dataset's largest configuration.
    """

    cases: list[CaseResult]
    largest_configurations: list[list[CaseResult]]
    ranking: Ranking | None
    styles: MethodStyles
