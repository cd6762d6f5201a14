import pytest

from harness.report.writer import write_report
from harness.results.models import Run
from harness.results.output_directory import OutputDirectory


@pytest.fixture
def render_report(tmp_path, monkeypatch):
    """Return a function that writes a report with empty figures, and returns its Markdown and the terminal's text."""
    monkeypatch.setattr("harness.report.figures.drawing.encode_png", lambda figure: b"")

    def render(*cases, **run_fields):
        lines = write_report(OutputDirectory(tmp_path), Run(cases=list(cases), **run_fields))
        paths = (tmp_path / name for name in ("report.md", "report-tables.md"))
        return "".join(path.read_text(encoding="utf-8") for path in paths), "\n".join(lines)

    return render


@pytest.fixture
def render_text(render_report, monkeypatch):
    """The same without figures, which take most of the time."""
    monkeypatch.setattr("harness.report.builder.draw_figures", lambda *args: {})
    return render_report
