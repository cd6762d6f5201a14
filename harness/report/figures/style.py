"""What all figures share: one color per family, one marker per method, and the layout."""

import io
import math
import statistics
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from harness.analysis.ranking import Ranking
from harness.methods.spec import Family
from harness.results.models import DATA_FLAGS, METHOD_FLAGS, CaseResult, format_flag_suffix

GUIDE_COLOR = "#555555"

# Okabe and Ito's palette, whose colors stay distinct under the common kinds of color blindness.
_FAMILY_COLORS: dict[str, str] = {
    Family.BOOSTER: "#0072B2",
    Family.ENSEMBLE: "#009E73",
    Family.SOFT_STUDENT: "#56B4E9",
    Family.TEACHER_AS_FEATURE: "#CC79A7",
    Family.FOUNDATION: "#D55E00",
    Family.NEURAL: "#999999",
    Family.FRAUDGBM: "#000000",
    Family.USER: "#E69F00",
}
_OTHER_FAMILY_COLOR = "#882255"
_MARKERS = "os^vDPX*<>"
_LINE_STYLES = ("-", "--", ":", "-.")
_MAX_LABEL_LENGTH = 48
# The mantissas of the ticks on an axis that spans more than the given number of decades.
_TICK_MANTISSAS = {3.0: (1,), 1.8: (1, 3), 0.8: (1, 2, 5), 0.0: (1, 1.5, 2, 3, 5, 7)}

_RC_PARAMS: dict[Any, Any] = {
    "backend": "agg",
    "text.parse_math": False,  # a $ in a user's name is text
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#E6E6E6",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.markersize": 5,
}


def _get_family_color(family: str) -> str:
    return _FAMILY_COLORS.get(family, _OTHER_FAMILY_COLOR)


class MethodStyles:
    """The color, marker and label of each measured method in `cases`, the same in every figure."""

    def __init__(self, cases: Iterable[CaseResult]) -> None:
        self._cases = {case.method: case for case in cases if case.is_measured}
        self._family_order = list(dict.fromkeys([*Family, *(case.family for case in self._cases.values())]))
        self._index_in_family = {}
        family_sizes: Counter[str] = Counter()
        for method, case in self._cases.items():
            self._index_in_family[method] = family_sizes[case.family]
            family_sizes[case.family] += 1

    def get_family(self, method: str) -> str:
        """Return the family of `method`."""
        return self._cases[method].family

    def get_color(self, method: str) -> str:
        """Return the color of the family of `method`."""
        return _get_family_color(self.get_family(method))

    def format_label(self, method: str) -> str:
        """Return the name of `method` with its flags."""
        return method[:_MAX_LABEL_LENGTH] + format_flag_suffix(self._cases[method].flags, METHOD_FLAGS)

    def get_point_style(self, method: str) -> dict[str, Any]:
        """Return the `Line2D` properties that draw markers only."""
        marker = _MARKERS[self._index_in_family[method] % len(_MARKERS)]
        return {"color": self.get_color(method), "marker": marker, "linestyle": ""}

    def get_line_style(self, method: str) -> dict[str, Any]:
        """Return the `Line2D` properties that draw markers and a line."""
        line_style = _LINE_STYLES[self._index_in_family[method] % len(_LINE_STYLES)]
        return self.get_point_style(method) | {"linestyle": line_style, "linewidth": 1.3}

    def sort_by_family(self, methods: Iterable[str]) -> list[str]:
        """Return `methods` in the order of their families."""
        return sorted(methods, key=lambda method: self._family_order.index(self.get_family(method)))

    def add_method_legend(
        self, owner: Axes | Figure, methods: Iterable[str], kind: Literal["line", "point"], **options: Any
    ) -> None:
        """Add a legend with one entry per method. `options` go to matplotlib's `legend`."""
        ordered = self.sort_by_family(methods)
        get_style = self.get_line_style if kind == "line" else self.get_point_style
        handles = [Line2D([], [], **get_style(method)) for method in ordered]
        owner.legend(handles, [self.format_label(method) for method in ordered], **options)

    def add_family_legend(self, figure: Figure, methods: Iterable[str]) -> None:
        """Add a legend with one entry per family of `methods`."""
        families = list(dict.fromkeys(map(self.get_family, self.sort_by_family(methods))))
        handles = [Line2D([], [], color=_get_family_color(family), marker="s", linestyle="") for family in families]
        figure.legend(handles, families, loc="outside lower center", ncols=4)


def append_data_flags(title: str, cases: Iterable[CaseResult]) -> str:
    """Return `title` with the flags of the data that `cases` ran on."""
    return title + format_flag_suffix((flag for case in cases for flag in case.flags), DATA_FLAGS)


def format_ranking_scope(ranking: Ranking) -> str:
    """Return the configurations that `ranking` is over, with their flags."""
    ids = ranking.configuration_ids
    return (ids[0] if len(ids) == 1 else f"{len(ids)} configurations") + format_flag_suffix(ranking.flags)


def list_log_ticks(low: float, high: float) -> list[float]:
    """Return the tick positions between `low` and `high`, on an axis of base-10 logarithms."""
    mantissas = next(values for decades, values in _TICK_MANTISSAS.items() if high - low > decades)
    exponents = range(math.floor(low), math.ceil(high) + 1)
    candidates = [exponent + math.log10(mantissa) for exponent in exponents for mantissa in mantissas]
    ticks = [tick for tick in candidates if low <= tick <= high]
    return ticks if len(ticks) > 1 else [low, high]


def compute_error_bar(values: Sequence[float]) -> float:
    """Return the standard deviation over seeds, or 0 for one seed."""
    return statistics.stdev(values) if len(values) > 1 else 0.0


def create_figure(title: str, *, width: float, height: float) -> Figure:
    """Return an empty figure. `width` and `height` are in inches."""
    figure = Figure((width, height), dpi=110, layout="constrained")
    figure.suptitle(title, fontweight="bold", fontsize=11, wrap=True)
    return figure


def create_panels(figure: Figure, panel_count: int, column_count: int, *, share_y: bool = False) -> list[Axes]:
    """Return `panel_count` axes in a grid, row by row."""
    row_count = math.ceil(panel_count / column_count)
    panels = list(figure.subplots(row_count, column_count, squeeze=False, sharey=share_y).flat)
    for unused in panels[panel_count:]:
        unused.remove()
    return panels[:panel_count]


def apply_style() -> AbstractContextManager[None]:
    """Return a context in which our settings apply, and the user's matplotlibrc does not."""
    return matplotlib.rc_context({**matplotlib.rcParamsDefault, **_RC_PARAMS})


def encode_png(figure: Figure) -> bytes:
    """Return `figure` as a PNG file's content."""
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # such as a glyph that the font lacks
        # savefig would draw everything twice.
        FigureCanvasAgg(figure).print_png(buffer, metadata={"Software": None}, pil_kwargs={"compress_level": 3})
    return buffer.getvalue()
