"""Renders document blocks as lines of plain text."""

from collections.abc import Iterable

from harness.report.document import (
    Annotation,
    BulletList,
    Command,
    Note,
    Paragraph,
    Span,
    Table,
    Text,
    flatten_text,
    get_span_text,
    is_numeric_column,
    list_spans,
)

type TerminalBlock = Paragraph | Note | Command | BulletList | Table


def _render_span(span: Span) -> str:
    return f" ({span.text})" if isinstance(span, Annotation) else get_span_text(span)


def _render_text(text: Text) -> str:
    return flatten_text("".join(map(_render_span, list_spans(text)))).strip()


def _render_table(table: Table) -> list[str]:
    columns = []
    for cells in zip(table.headers, *table.rows, strict=True):
        texts = [_render_text(cell) for cell in cells]
        justify = str.rjust if is_numeric_column(cells) else str.ljust
        columns.append([justify(text, max(map(len, texts))) for text in texts])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def _render_block(block: TerminalBlock) -> list[str]:
    match block:
        case Paragraph(text) | Note(text):
            return [_render_text(text)]
        case Command(text):  # the spaces in a quoted path matter
            return ["".join(filter(str.isprintable, text))]
        case BulletList(items):
            return [f"- {_render_text(item)}" for item in items]
        case Table():
            return _render_table(block)


def render_lines(blocks: Iterable[TerminalBlock]) -> list[str]:
    """Return `blocks` as lines without markup or control characters."""
    return [line for block in blocks for line in _render_block(block)]
