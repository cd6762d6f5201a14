"""Fills the page's templates from a document."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from harness.report.document import (
    Bar,
    Block,
    BulletList,
    Collapsed,
    Grid,
    Image,
    Number,
    Section,
    Table,
    Text,
    create_anchor,
    flatten_text,
    get_span_text,
    is_numeric_column,
    list_spans,
)
from harness.report.html.svg import render_svg

_MAX_TABLE_ROWS = 1500  # keeps the report of the widest table under 3 MB


def _is_visible(block: Block) -> bool:
    if isinstance(block, Section | Collapsed | Grid):
        return any(map(_is_visible, block.blocks))
    return bool(block.items) if isinstance(block, BulletList) else not isinstance(block, Image)


def _get_sort_value(cell: Text) -> float | None:
    span = list_spans(cell)[0]
    return float(span.value) if isinstance(span, Number | Bar) else None


def _get_filter_value(cell: Text) -> str:
    return get_span_text(list_spans(cell)[0])


def _list_columns(table: Table) -> list[dict[str, object]]:
    """Return each column's header, whether it is numeric or drawn as bars, and the values that its filter offers."""
    columns = []
    for header, *cells in zip(table.headers, *table.rows, strict=True):
        filter_values = dict.fromkeys(map(_get_filter_value, cells)) if header in table.filter_headers else {}
        columns.append(
            {
                "header": header,
                "is_numeric": is_numeric_column(cells),
                "has_bars": any(isinstance(list_spans(cell)[0], Bar) for cell in cells),
                "filter_values": list(filter_values),
            }
        )
    return columns


def _format_extent(bar: Bar, start: float, end: float) -> str:
    """Return the CSS that covers the values between `start` and `end` on the scale of `bar`."""
    low, high = bar.limits
    left, right = sorted(min(max((value - low) / ((high - low) or 1), 0), 1) for value in (start, end))
    return f"left:{left:.1%};width:{right - left:.1%}"


def _flatten_value(value: object) -> object:
    return flatten_text(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def load_templates() -> Template:
    """Compile the templates, and return the page's."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_flatten_value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["max_table_rows"] = _MAX_TABLE_ROWS
    environment.tests["visible"] = _is_visible
    environment.filters |= {
        "anchor": create_anchor,
        "columns": _list_columns,
        "extent": _format_extent,
        "filter_value": _get_filter_value,
        "kind": lambda value: type(value).__name__,
        "sort_value": _get_sort_value,
        "spans": list_spans,
        "svg": render_svg,
    }
    environment.get_template("blocks.html")
    return environment.get_template("page.html")


def _read_asset(name: str) -> Markup:
    return Markup((files(__package__) / "templates" / name).read_text(encoding="utf-8"))


def render_html(document: Section, *, subtitles: list[str]) -> str:
    """Return the content of report.html. Its content security policy allows no request, and only its own script."""
    script = _read_asset("report.js")
    return load_templates().render(
        document=document,
        subtitles=subtitles,
        style=_read_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
