"""The data of an interactive chart. Only HTML shows charts."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

COLOR_COUNT = 9


@dataclass(frozen=True)
class Axis:
    """An axis that spans its points, their intervals and `included_values`. `ticks` replace the automatic ones."""

    label: str
    format_tick: Callable[[float], str]
    _: KW_ONLY
    is_logarithmic: bool = False
    included_values: Sequence[float] = ()
    ticks: Sequence[float] = ()


@dataclass(frozen=True)
class Point:
    """A data point. It has a marker only if it has a tooltip.

    Attributes
    ----------
    interval : (float, float) or None
        The uncertainty of `y`.
    step_index : int or None
        The step of the chart's slider at which the point is marked.
    """

    x: float
    y: float
    tooltip: str = ""
    _: KW_ONLY
    interval: tuple[float, float] | None = None
    step_index: int | None = None


@dataclass(frozen=True)
class Series:
    """Points with one legend entry.

    Attributes
    ----------
    kind : str
        `line` shows its markers, `curve` shows a marker only under the pointer, `scatter` has no line, and `guide` is
        a dashed gray line for reference.
    color_index : int
        An index below `COLOR_COUNT` into the palette.
    """

    label: str
    points: Sequence[Point]
    _: KW_ONLY
    kind: Literal["line", "curve", "scatter", "guide"] = "line"
    color_index: int = 0


@dataclass(frozen=True, kw_only=True)
class Chart:
    """Series on shared axes."""

    title: str
    x_axis: Axis
    y_axis: Axis
    series: Sequence[Series]
    caption: str = ""
    slider_name: str = ""
