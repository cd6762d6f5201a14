"""Detection of the delimiter, the header row and the footer of a delimited file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from harness.exceptions import DataError
from harness.readers.limits import MAX_ROW_BYTES, check_shape
from harness.schema.names import canonicalize_name

DELIMITERS = ",;\t|"
MAX_HEADER_ROW = 50
_LAYOUT_SAMPLE_ROWS = 300
_MIN_SPACE_SEPARATED_SHARE = 0.9
_MAX_FOOTER_LINES = 20
_TAIL_BYTES = 2**20
_TOTAL_PATTERN = re.compile(r"(?i)\W*((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|average|mean|count)\b")


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How a line splits into cells. A space as `delimiter` stands for any run of spaces."""

    delimiter: str = ","
    has_quoting: bool = True


@dataclass(frozen=True, kw_only=True)
class Row:
    """The cells of a row, and the lines on which it starts and ends, counted from 1."""

    cells: list[str]
    first_line: int
    last_line: int


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Where the table starts in a file, and how it is written."""

    header: list[str]
    skipped_line_count: int = 0
    dialect: Dialect = Dialect()


def iter_rows(lines: Iterable[str], dialect: Dialect, skipped_line_count: int = 0) -> Iterator[Row]:
    """Yield the rows that are not blank, after the first `skipped_line_count` lines."""
    csv.field_size_limit(2 * MAX_ROW_BYTES)
    lines = islice(lines, skipped_line_count, None)
    is_space_separated = dialect.delimiter == " "
    if is_space_separated:
        lines = (f"{line.strip()}\n" for line in lines)
    reader = csv.reader(
        lines,
        delimiter=dialect.delimiter,
        quoting=csv.QUOTE_MINIMAL if dialect.has_quoting else csv.QUOTE_NONE,
        skipinitialspace=is_space_separated,
    )
    first_line = skipped_line_count + 1
    for cells in reader:
        last_line = skipped_line_count + reader.line_num
        if any(map(str.strip, cells)):
            yield Row(cells=cells, first_line=first_line, last_line=last_line)
        first_line = last_line + 1


def detect_layout(head: str, target: str) -> Layout:
    """Return the layout whose header names `target` and whose delimiter gives the most rows of one width."""
    candidates = []
    for delimiter in f"{DELIMITERS} ":
        dialect = Dialect(delimiter=delimiter)
        rows = list(islice(iter_rows(io.StringIO(head, newline=""), dialect), _LAYOUT_SAMPLE_ROWS))
        width_counts = Counter(len(row.cells) for row in rows)
        width = max(width_counts, key=lambda width: width_counts[width] * (width - 1), default=0)
        header, names_target = _select_header(rows, width, target)
        if header is None or len(header.cells) < 2:
            continue
        is_complete_header = names_target and len(header.cells) == width
        score = width_counts[width] * (width - 1)
        if delimiter == " ":
            # Prose and timestamps hold spaces too, so this delimiter needs regular rows and loses every tie.
            data_rows = [row for row in rows if row.first_line > header.last_line]
            regular_count = sum(len(row.cells) == len(header.cells) for row in data_rows)
            if not data_rows or regular_count < _MIN_SPACE_SEPARATED_SHARE * len(data_rows):
                continue
            score = len(rows) // 2
        if width_counts[width] > 1:
            check_shape(0, width)
        layout = Layout(header=header.cells, skipped_line_count=header.last_line, dialect=dialect)
        candidates.append(((is_complete_header, names_target, score), layout))
    if not candidates:
        raise DataError("The file has no columns separated by commas, semicolons, tabs, bars or spaces.")
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _select_header(rows: list[Row], width: int, target: str) -> tuple[Row | None, bool]:
    """Return the header row, and whether it names `target`."""
    key = canonicalize_name(target)
    target_rows = [
        row for row in rows[:MAX_HEADER_ROW] if len(row.cells) > 1 and key in map(canonicalize_name, row.cells)
    ]
    full_rows = [row for row in rows if len(row.cells) == width][:MAX_HEADER_ROW]
    # A title above the header has fewer cells with letters than the header has.
    header = max(target_rows or full_rows, key=lambda row: sum(map(_has_letters, row.cells)), default=None)
    return header, bool(target_rows)


def _has_letters(cell: str) -> bool:
    return any(map(str.isalpha, cell))


def find_footer(path: Path, layout: Layout, sample_rows: Sequence[Row]) -> tuple[int, int]:
    """Return the byte offset at which the table ends, and the number of footer lines after it.

    A footer consists of totals and of notes that fill few cells. A last row that is merely cut off is not one.
    """
    file_size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(0, file_size - _TAIL_BYTES))
        lines = file.read().splitlines(keepends=True)
    # The first line may be partial, and in a short file the header must remain.
    lines = lines[1 if file_size > _TAIL_BYTES else layout.skipped_line_count :]
    end_offset = offset = file_size
    footer_line_count = 0
    for line in reversed(lines):
        offset -= len(line)
        text = line.decode(errors="replace")
        # An odd number of quotes ends a cell that spans lines.
        if layout.dialect.has_quoting and text.count('"') % 2:
            break
        row = next(iter_rows([text], layout.dialect), None)
        if row is None:
            continue
        if footer_line_count == _MAX_FOOTER_LINES:
            return file_size, 0
        if not _is_footer_row(row.cells, len(layout.header), sample_rows):
            break
        end_offset = offset
        footer_line_count += 1
    return end_offset, footer_line_count


def _has_total_caption(cells: list[str], sample_rows: Sequence[Row]) -> bool:
    """Return whether a row's only text is `Total`, which no other row holds in that column."""
    text_indices = [index for index, cell in enumerate(cells) if _has_letters(cell)]
    if len(text_indices) != 1:
        return False
    (index,) = text_indices
    is_caption = bool(re.fullmatch(r"(?i) *(grand )?totals?[ :]*", cells[index]))
    return is_caption and all(row.cells == cells for row in sample_rows if row.cells[index] == cells[index])


def _is_footer_row(cells: list[str], width: int, sample_rows: Sequence[Row]) -> bool:
    filled_indices = [index for index, cell in enumerate(cells) if cell.strip()]
    first_index = filled_indices[0]
    first_cell = cells[first_index].strip()
    # A merchant named Total, or a sentence, is data if the column holds it or its beginning in other rows.
    column = [row.cells[first_index].strip() for row in sample_rows if first_index < len(row.cells)]
    if sum(cell.startswith(first_cell) for cell in column) > (1 if len(cells) == width else 0):
        return False
    is_text_column = sum(map(_has_letters, column)) > len(column) / 2
    if _TOTAL_PATTERN.match(first_cell):
        has_other_text = any(_has_letters(cells[index]) for index in filled_indices[1:])
        is_bare_word = bool(_TOTAL_PATTERN.fullmatch(first_cell.rstrip(":")))
        return len(cells) != width or not is_text_column or (is_bare_word and not has_other_text)
    if len(cells) == width:
        if _has_total_caption(cells, sample_rows):
            return True
        is_note = len(filled_indices) == 1 and width > 2 and first_index == 0
        return is_note and _has_letters(first_cell) and " " in first_cell
    if len(cells) > width:
        return not is_text_column and all(map(_has_letters, cells[:2]))
    if re.fullmatch(r"[-=_*`]{3,}", first_cell):
        return True
    if not is_text_column:
        return _has_letters(first_cell)
    return len(cells) == 1 and (":" in first_cell or len(first_cell.split()) > 2)
