"""Renders document blocks as GitHub's Markdown."""

import html
import re
from collections.abc import Iterable

from harness.report.chart import Chart
from harness.report.document import (
    Annotation,
    Appendix,
    Badge,
    Block,
    BulletList,
    Collapsed,
    Command,
    Grid,
    Headline,
    Image,
    Note,
    Paragraph,
    Section,
    SectionLink,
    Slider,
    Span,
    StatisticRow,
    Strong,
    Table,
    Text,
    create_anchor,
    flatten_text,
    get_span_text,
    iter_blocks,
    list_spans,
)
from harness.results.layout import TABLES_FILE

# GitHub also links @names, #numbers, bare addresses and :emoji:, and reads $ as mathematics. The colons of a
# clock time are none of those.
_INLINE_MARKUP = re.compile(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)(?!\d\d\b)|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u2060"})
# The position before the character that would make a line a list item or a thematic break.
_BLOCK_MARKUP = re.compile(r"^(?:\d+(?=[.)](?: |$))|(?=[-+]))")


def _escape_text(text: str) -> str:
    return _INLINE_MARKUP.sub(r"\\\g<0>", flatten_text(text)).translate(_ENTITIES)


def _render_span(span: Span) -> str:
    text = _escape_text(get_span_text(span))
    match span:
        case Strong() | Badge(severity="error"):
            return f"**{text.strip()}**"
        case Annotation():
            return f"<br><sub>{text}</sub>"
        case SectionLink(heading=heading):
            return f"[{text}](#{create_anchor(heading)})"
        case _:
            return text


def _render_text(text: Text) -> str:
    return "".join(map(_render_span, list_spans(text))).strip()


def _render_line(text: Text) -> str:
    return _BLOCK_MARKUP.sub(r"\g<0>\\", _render_text(text))


def _render_table(table: Table) -> str:
    rows = [table.headers, ["---"] * len(table.headers), *table.rows]
    return "\n".join(f"| {' | '.join(map(_render_text, row))} |" for row in rows)


def _render_statistics(row: StatisticRow) -> str:
    cells: list[Text] = [(Strong(item.value), *map(Annotation, item.details)) for item in row.statistics]
    return _render_table(Table([item.label for item in row.statistics], [cells]))


def _render_block(block: Block, heading_level: int) -> str:
    match block:
        case Paragraph(text) | Headline(text):
            return _render_line(text)
        case Note(text):
            return f"> **Note.** {_render_text(text)}"
        case Command(text):
            return f"```sh\n{flatten_text(text)}\n```"
        case BulletList(items):
            return "\n".join(f"- {_render_line(item)}" for item in items)
        case Table():
            return _render_table(block)
        case StatisticRow():
            return _render_statistics(block)
        case Slider(steps=steps, default_index=default_index):
            return _render_statistics(steps[default_index].statistics)
        case Image(description=description, path=path):
            return f"![{_render_text(description)}]({path})"
        case Chart():
            return ""
        case Grid(blocks):
            return _render_blocks(blocks, heading_level)
        case Collapsed(summary, blocks):
            body = _render_blocks(blocks, heading_level)
            return body and f"<details><summary>{html.escape(flatten_text(summary))}</summary>\n\n{body}\n\n</details>"
        case Appendix(title, preview=preview):
            link = f"[{_render_text(title)}]({TABLES_FILE}#{create_anchor(title)})"
            return f"{_render_blocks(preview, heading_level)}\n\n{link}".lstrip()
        case Section(blocks=blocks):
            body = _render_blocks(blocks, heading_level + 1)
            return body and f"{'#' * heading_level} {_render_text(block.heading)}\n\n{body}"


def _render_blocks(blocks: Iterable[Block], heading_level: int) -> str:
    return "\n\n".join(filter(None, (_render_block(block, heading_level) for block in blocks)))


def render_markdown(blocks: Iterable[Block]) -> str:
    """Return `blocks` as a Markdown file's content. A section that holds only charts is left out."""
    return _render_blocks(blocks, heading_level=1) + "\n"


def render_appendices(document: Section) -> str:
    """Return the content of the file to which the appendices of `document` link."""
    sections = [Section(block.title, block.blocks) for block in iter_blocks([document]) if isinstance(block, Appendix)]
    return render_markdown([Section(f"Tables of the {document.title}", sections or [Paragraph("There are none.")])])
