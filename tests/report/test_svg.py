import pytest
from pygal.etree import etree

from harness.report.chart import Axis, Chart, Point, Series
from harness.report.html.svg import render_svg


@pytest.mark.parametrize("backend", ["_py_etree", "_lxml_etree"])
def test_chart_renders_with_either_xml_library(backend, monkeypatch):
    monkeypatch.setattr(etree, "_etree", getattr(etree, backend))
    monkeypatch.setattr(etree, "lxml", backend == "_lxml_etree")
    series = Series("a", [Point(0, 0, tooltip="<first>"), Point(1, 1)])
    svg = render_svg(Chart(title="Title", x_axis=Axis("x", str), y_axis=Axis("y", str), series=[series]))
    assert svg.count('data-tooltip="&lt;first&gt;"') == 1
    assert "<!--" not in svg
