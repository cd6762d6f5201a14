"""A report's structure, independent of its format. Every string is plain text, which a renderer escapes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from harness.report.chart import Chart

type Severity = Literal["success", "warning", "error", "info", "neutral"]


@dataclass(frozen=True)
class Strong:
    """Emphasized text."""

    text: str


@dataclass(frozen=True)
class Annotation:
    """Secondary text, in small print below what precedes it."""

    text: str


@dataclass(frozen=True)
class Badge:
    """A status. HTML colors it by `severity`, and Markdown emphasizes an error."""

    text: str
    severity: Severity


@dataclass(frozen=True)
class Tag:
    """A remark after a name. HTML shows it as a badge, and the other formats in parentheses."""

    text: str
    severity: Severity = "info"


@dataclass(frozen=True)
class Number:
    """A formatted number, and the value by which a table sorts it."""

    text: str
    value: float


@dataclass(frozen=True)
class Bar:
    """A number that HTML also draws, as a bar from zero on a scale from `limits[0]` to `limits[1]`."""

    text: str
    value: float
    _: KW_ONLY
    limits: tuple[float, float] = (0.0, 1.0)
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class SectionLink:
    """Text that links to the top-level section whose heading is `heading`."""

    text: str
    heading: str


type Span = str | Strong | Annotation | Badge | Tag | Number | Bar | SectionLink
type Text = Span | tuple[Span, ...]


@dataclass(frozen=True)
class Paragraph:
    """Running text."""

    text: Text


@dataclass(frozen=True)
class Headline:
    """A conclusion, which HTML sets in large type."""

    text: Text
    severity: Severity = "neutral"


@dataclass(frozen=True)
class Note:
    """A caveat that stands out from the running text."""

    text: Text


@dataclass(frozen=True)
class Command:
    """A shell command."""

    text: str


@dataclass(frozen=True)
class BulletList:
    """An unordered list."""

    items: Sequence[Text]


@dataclass(frozen=True)
class Table:
    """Rows that each have one cell per header.

    In HTML, a table with `filter_headers` has a search box, and a menu of the values in each of those columns.
    """

    headers: Sequence[str]
    rows: Sequence[Sequence[Text]]
    _: KW_ONLY
    filter_headers: Sequence[str] = ()


@dataclass(frozen=True)
class Statistic:
    """A key figure, with lines of small print such as its interval."""

    label: str
    value: str
    details: Sequence[str] = ()


@dataclass(frozen=True)
class StatisticRow:
    """Key figures side by side."""

    statistics: Sequence[Statistic]


@dataclass(frozen=True, kw_only=True)
class SliderStep:
    """One position of a slider."""

    label: str
    statistics: StatisticRow


@dataclass(frozen=True, kw_only=True)
class Slider:
    """Alternative key figures. Only HTML can show another step than `steps[default_index]`.

    The charts whose `slider_name` is `name` mark the points of the current step.
    """

    name: str
    label: str
    steps: Sequence[SliderStep]
    default_index: int


@dataclass(frozen=True, kw_only=True)
class Image:
    """A figure for Markdown, and the path relative to the report at which it is stored. HTML has charts instead."""

    description: str
    path: str
    png: bytes


@dataclass(frozen=True)
class Grid:
    """Blocks that are side by side where the page is wide enough."""

    blocks: Sequence[Block]


@dataclass(frozen=True)
class Collapsed:
    """Blocks that are hidden until the reader expands `summary`."""

    summary: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Appendix:
    """Long tables, which Markdown moves to a second file and links to by `title`.

    Attributes
    ----------
    preview : sequence of Block
        What Markdown shows before the link.
    is_expanded : bool
        Whether HTML shows `blocks` at once, rather than collapsed under `title`.
    """

    title: str
    blocks: Sequence[Block]
    _: KW_ONLY
    preview: Sequence[Block] = ()
    is_expanded: bool = False


@dataclass(frozen=True)
class Section:
    """Titled blocks. The outermost section is the document, and nesting sets the heading level.

    `scope` names the data that the section is about, with its flags. HTML highlights it if `is_warning`.
    """

    title: str
    blocks: Sequence[Block]
    scope: str = ""
    _: KW_ONLY
    is_warning: bool = False

    @property
    def heading(self) -> str:
        """The title and the scope."""
        return f"{self.title}: {self.scope}" if self.scope else self.title


type Container = Grid | Collapsed | Appendix | Section
type Block = (
    Paragraph | Headline | Note | Command | BulletList | Table | StatisticRow | Slider | Image | Chart | Container
)


def iter_blocks(blocks: Iterable[Block]) -> Iterator[Block]:
    """Yield `blocks` and the blocks nested in them, in reading order."""
    for block in blocks:
        yield block
        if isinstance(block, Grid | Collapsed | Appendix | Section):
            yield from iter_blocks(block.blocks)


def list_spans(text: Text) -> tuple[Span, ...]:
    """Return the spans of `text`."""
    return text if isinstance(text, tuple) else (text,)


def get_span_text(span: Span) -> str:
    """Return `span` as plain text."""
    if isinstance(span, Tag):
        return f" ({span.text})"
    return span if isinstance(span, str) else span.text


def is_numeric_column(cells: Iterable[Text]) -> bool:
    """Return whether any of `cells` starts with a number."""
    return any(isinstance(list_spans(cell)[0], Number | Bar) for cell in cells)


def flatten_text(text: str) -> str:
    """Return `text` on one line, with one space for each run of white space and control characters."""
    if not text.isprintable():
        text = "".join(character if character.isprintable() else " " for character in text)
    return re.sub("  +", " ", text)


def create_anchor(heading: str) -> str:
    """Return the URL fragment that GitHub gives `heading`."""
    return re.sub(r"[^\w -]", "", flatten_text(heading).strip().lower()).replace(" ", "-")
