"""Draws a chart with pygal, as SVG that the page's style sheet and script control."""

import math
from collections.abc import Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import Element

import pygal
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator
from pygal.style import Style

from harness.report.chart import Axis, Chart, Point, Series
from harness.report.document import flatten_text
from harness.report.figures.style import list_log_ticks

_WIDTH, _HEIGHT = 520, 320
_FONT_SIZE = 14  # only for pygal's margins, which must also fit the larger labels of a narrow page
_MARKER_RADIUS = 3.5
_MAX_TICK_INTERVALS = 5
_LOG_MARGIN = 0.1  # in decades
_UNUSED_CLASSES = {"tooltip-overlay", "text-overlay", "background"}

type Layer = tuple[str, list[Point]]


def _scale_value(axis: Axis, value: float) -> float:
    return math.log10(value) if axis.is_logarithmic else value


def _create_labels(axis: Axis, values: Sequence[float]) -> tuple[tuple[float, float], list[dict[str, Any]]]:
    """Return the range of `axis` and its tick labels, in scaled coordinates."""
    scaled_values = [_scale_value(axis, value) for value in (*values, *axis.included_values)]
    low, high = min(scaled_values), max(scaled_values)
    if axis.ticks:
        ticks = list(axis.ticks)
    elif axis.is_logarithmic:
        low, high = low - _LOG_MARGIN, high + _LOG_MARGIN
        ticks = [10**exponent for exponent in list_log_ticks(low, high)]
    else:
        locator = MaxNLocator(_MAX_TICK_INTERVALS, steps=[1, 2, 5, 10])
        ticks = [float(tick) for tick in locator.tick_values(*locator.nonsingular(low, high))]
    labels: list[dict[str, Any]] = [
        {"value": _scale_value(axis, tick), "label": axis.format_tick(tick)} for tick in ticks
    ]
    return (min(low, labels[0]["value"]), max(high, labels[-1]["value"])), labels


def _iter_layers(series: Series) -> Iterator[Layer]:
    """Yield the CSS class and the points of the band of `series`, if it has intervals, and of `series` itself."""
    intervals = [(point.x, point.interval) for point in series.points if point.interval]
    if intervals:
        lows = [Point(x, low) for x, (low, _) in intervals]
        highs = [Point(x, high) for x, (_, high) in reversed(intervals)]
        yield "band", lows + highs
    yield series.kind, list(series.points)


def _encode_point(chart: Chart, point: Point) -> dict[str, Any]:
    attributes: dict[str, object] = {}
    if point.tooltip:
        attributes["data-tooltip"] = "\n".join(map(flatten_text, point.tooltip.split("\n")))
    if point.step_index is not None:
        attributes["data-step"] = point.step_index
    return {"value": (_scale_value(chart.x_axis, point.x), _scale_value(chart.y_axis, point.y)), "node": attributes}


def _is_unused(element: Element) -> bool:
    """Return whether `element` serves pygal's own script and styles, or is a comment, which holds today's date."""
    if element.tag in {"defs", "title", "desc"} or not isinstance(element.tag, str):
        return True
    classes = element.get("class", "").split()
    if "dots" in classes:
        return element.find("circle[@data-tooltip]") is None
    return not _UNUSED_CLASSES.isdisjoint(classes)


def _adapt_tree(root: Element, layer_attributes: dict[str, dict[str, str]]) -> Element:
    """Remove what the page does not use, and give each layer the attributes of its `serie-N` class."""
    del root.attrib["id"]
    # pygal builds the tree with lxml if that is installed, and lxml's comments cannot be assigned to.
    for parent in [element for element in root.iter() if isinstance(element.tag, str)]:
        parent[:] = [child for child in parent if not _is_unused(child)]
        for name in parent.get("class", "").split():
            parent.attrib.update(layer_attributes.get(name, {}))
    return root


def render_svg(chart: Chart) -> Markup:
    """Return the `svg` element of `chart`. The XML serializer has escaped its text."""
    layers = [(index, *layer) for index, series in enumerate(chart.series) for layer in _iter_layers(series)]
    all_points = [point for _, _, points in layers for point in points]
    x_range, x_labels = _create_labels(chart.x_axis, [point.x for point in all_points])
    y_range, y_labels = _create_labels(chart.y_axis, [point.y for point in all_points])
    plot = pygal.XY(
        width=_WIDTH,
        height=_HEIGHT,
        margin=4,
        margin_top=12,
        margin_right=36,
        style=Style(label_font_size=_FONT_SIZE, title_font_size=_FONT_SIZE),
        css=[],
        js=[],
        disable_xml_declaration=True,
        show_legend=False,
        truncate_label=-1,
        dots_size=_MARKER_RADIUS,
        x_title=chart.x_axis.label,
        y_title=chart.y_axis.label,
        xrange=x_range,
        range=y_range,
        x_labels=x_labels,
        y_labels=y_labels,
    )
    layer_attributes = {}
    for layer_index, (series_index, kind, points) in enumerate(layers):
        values = [_encode_point(chart, point) for point in points]
        plot.add("", values, stroke=kind != "scatter", show_dots=any(point.tooltip for point in points))
        layer_attributes[f"serie-{layer_index}"] = {
            "class": f"series series-{kind} color-{chart.series[series_index].color_index}",
            "data-series": str(series_index),
        }
    plot.add_xml_filter(lambda root: _adapt_tree(root, layer_attributes))
    return Markup(plot.render(is_unicode=True))
