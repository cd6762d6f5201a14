"""Delimited text files. pyarrow parses them; the csv module samples them and locates errors."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from harness.exceptions import DataError, get_first_line
from harness.readers import text_files
from harness.readers.base import NumericParseError, TableSource
from harness.readers.dialect import DELIMITERS, Dialect, Layout, Row, detect_layout, find_footer, iter_rows
from harness.readers.limits import MAX_ROW_BYTES, check_shape
from harness.schema.names import normalize_header
from harness.schema.numeric import detect_decimal_mark
from harness.schema.text import NUMERIC_MISSING_TOKENS, normalize_cell

_SAMPLE_ROWS = 6000
_COMMON_MISSING_SPELLINGS = {"", "NA", "NaN", "null", *("?".rjust(width) for width in range(1, 10))}  # Also padded
_IGNORED_CHARACTERS = f" \x1a{DELIMITERS}"  # \x1a is the end-of-file mark of MS-DOS.
_QUOTE_REMEDY = 'Remove the quote, or quote the whole cell and double the quotes inside it ("").'


def open_delimited(
    path: Path, scratch_directory: Path, target: str, decimal_mark: str | None, header: list[str] | None
) -> TableSource:
    """Detect the layout of a UTF-8 file and open it. `open_table` describes the parameters."""
    head = text_files.read_head(path)
    layout = Layout(header=header) if header else detect_layout(head, target)
    if _has_literal_quotes(head, layout):
        layout = replace(layout, dialect=replace(layout.dialect, has_quoting=False))
    if layout.dialect.delimiter == " ":
        path = _collapse_spaces(path, layout, scratch_directory)
        layout = replace(layout, dialect=Dialect(delimiter="\t"))
    return open_with_layout(path, layout, decimal_mark)


def open_with_layout(path: Path, layout: Layout, decimal_mark: str | None, *, has_footer: bool = True) -> TableSource:
    """Open a UTF-8 file whose layout is known. Columns that start as plain numbers are parsed as floats."""
    column_names = normalize_header(layout.header)
    check_shape(0, len(column_names))
    end_offset, footer_line_count = path.stat().st_size, 0
    head = text_files.read_head(path)
    rows = _sample_rows(head, layout)
    rows = [row for row in rows if len(row.cells) == len(column_names)]
    if has_footer:
        end_offset, footer_line_count = find_footer(path, layout, rows)
    columns = [set(cells) for cells in zip(*(row.cells for row in rows), strict=True)]
    all_cells = set[str]().union(*columns)
    missing_spellings = {cell for cell in all_cells if cell.strip().lower() in NUMERIC_MISSING_TOKENS}
    missing_spellings |= _COMMON_MISSING_SPELLINGS

    delimiter = layout.dialect.delimiter
    decimal_mark = decimal_mark or detect_decimal_mark(map(str.strip, all_cells))
    if decimal_mark is None and delimiter == ",":
        decimal_mark = "."
    fraction = rf"([{decimal_mark}]\d*)?([eE][+-]?\d+)?" if decimal_mark else ""
    plain_number = re.compile(rf" *-?\d+{fraction} *")
    numeric_columns = frozenset(
        name
        for name, cells in zip(column_names, columns, strict=False)
        if cells - missing_spellings and all(map(plain_number.fullmatch, cells - missing_spellings))
    )
    reader = _DelimitedReader(
        path=path,
        layout=layout,
        end_offset=end_offset,
        column_names=column_names,
        numeric_columns=numeric_columns,
        missing_spellings=sorted(missing_spellings),
        decimal_mark=decimal_mark or ("," if delimiter == ";" else "."),
    )
    footer_note = f"A footer of {footer_line_count} line(s) below the table is left out."
    return TableSource(
        column_names=column_names,
        iter_batches=reader.iter_batches,
        decimal_mark=decimal_mark,
        notes=(footer_note,) if footer_line_count else (),
        locate_cell=reader.locate_cell,
        estimated_row_count=end_offset * head.count("\n") // len(head.encode()),
    )


def _sample_rows(head: str, layout: Layout) -> list[Row]:
    rows = iter_rows(io.StringIO(head, newline=""), layout.dialect, layout.skipped_line_count)
    return list(islice(rows, _SAMPLE_ROWS))


def _collapse_spaces(path: Path, layout: Layout, scratch_directory: Path) -> Path:
    """Return a tab-separated copy of a space-separated file, with the same line numbers."""
    with text_files.open_text_file(path) as file, text_files.create_text_file(scratch_directory) as copy:
        writer = csv.writer(copy, delimiter="\t")
        line_count = 0
        for row in iter_rows(text_files.iter_lines(file), layout.dialect, layout.skipped_line_count):
            copy.write("\n" * (row.first_line - 1 - line_count))
            is_regular = len(row.cells) == len(layout.header)
            is_note = not is_regular and ":" in "".join(cell[-1:] for cell in row.cells)
            writer.writerow([" ".join(row.cells)] if is_note else row.cells)
            line_count = row.last_line
    return Path(copy.name)


def _has_literal_quotes(head: str, layout: Layout) -> bool:
    """Return whether the file is unquoted: no cell is enclosed in quotes, and each line is a row without them."""
    if '"' not in head:
        return False
    width = len(layout.header)
    unquoted = replace(layout, dialect=replace(layout.dialect, has_quoting=False))
    rows = _sample_rows(head, unquoted)
    if any(len(row.cells) != width for row in rows):
        return False
    quoted_cells = [cell for row in rows for cell in row.cells if cell.startswith('"')]
    unclosed_count = sum(cell.count('"') % 2 for cell in quoted_cells)
    enclosed_count = sum(cell.endswith('"') and cell.count('"') % 2 == 0 for cell in quoted_cells)
    # Spreadsheets quote only the cells that need it, so a few enclosed cells are literal quotations.
    return unclosed_count > 0 and enclosed_count <= unclosed_count + len(rows) / 100


@dataclass(frozen=True, kw_only=True)
class _DelimitedReader:
    path: Path
    layout: Layout
    end_offset: int
    column_names: list[str]
    numeric_columns: frozenset[str]
    missing_spellings: list[str]
    decimal_mark: str

    def iter_batches(self, text_columns: frozenset[str]) -> Iterator[pa.RecordBatch]:
        """Stream the rows, and raise DataError for one that is ragged or has absorbed others."""
        ragged_rows = []

        def handle_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
            if not row.text.strip(_IGNORED_CHARACTERS):
                return "skip"
            ragged_rows.append(row)
            return "error"

        float_columns = self.numeric_columns - text_columns
        read_options = pyarrow.csv.ReadOptions(
            column_names=self.column_names,
            skip_rows=self.layout.skipped_line_count,
            block_size=MAX_ROW_BYTES,
            use_threads=False,
        )
        parse_options = pyarrow.csv.ParseOptions(
            delimiter=self.layout.dialect.delimiter,
            quote_char='"' if self.layout.dialect.has_quoting else False,
            newlines_in_values=True,
            invalid_row_handler=handle_ragged_row,
        )
        convert_options = pyarrow.csv.ConvertOptions(
            column_types={name: pa.float64() if name in float_columns else pa.string() for name in self.column_names},
            null_values=self.missing_spellings,
            decimal_point=self.decimal_mark,
        )
        try:
            stream = pa.OSFile(str(self.path)).get_stream(0, self.end_offset)
            for batch in pyarrow.csv.open_csv(stream, read_options, parse_options, convert_options):
                self._check_quotes(batch)
                yield batch
        except pa.ArrowInvalid as error:
            message = str(error)
            if ragged_rows or "straddl" in message:
                raise self._diagnose_rows() from None
            if "conversion error to double" in message:
                raise NumericParseError from None
            if "Empty CSV file" not in message and "Could not skip initial" not in message:
                raise DataError(f"The file cannot be read as a table: {get_first_line(error)}") from None

    def locate_cell(self, column: str, cell: str) -> str | None:
        """Return the first line on which `column` holds the normalized `cell`."""
        index = self.column_names.index(column)
        row = self._find_row(lambda row: index < len(row.cells) and normalize_cell(row.cells[index]) == cell)
        return f"line {row.first_line:,}" if row else None

    def _find_row(self, predicate: Callable[[Row], bool]) -> Row | None:
        with self.path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            line_number = self.layout.skipped_line_count + 1
            try:
                for row in iter_rows(text_files.iter_lines(file), self.layout.dialect, self.layout.skipped_line_count):
                    if predicate(row):
                        return row
                    line_number = row.last_line + 1
            except csv.Error:
                raise _create_long_row_error(line_number) from None
        return None

    def _check_quotes(self, batch: pa.RecordBatch) -> None:
        for index, values in enumerate(batch.columns):
            if values.type != pa.string():
                continue
            # One search of the character buffer clears most columns.
            characters = values.buffers()[2].to_pybytes()
            if b"\n" not in characters and b"\r" not in characters:
                continue
            delimiter = re.escape(self.layout.dialect.delimiter)
            pattern = rf"(?s)[\r\n].*{delimiter}|{delimiter}.*[\r\n]"
            for cell in values.filter(pc.match_substring_regex(values, pattern)).to_pylist():
                if self._contains_rows(cell, index):
                    raise self._diagnose_rows()

    def _contains_rows(self, cell: str, column_index: int) -> bool:
        """Return whether the lines of a cell are table rows, which an unbalanced quote has joined."""
        lines = [line.split(self.layout.dialect.delimiter) for line in re.split(r"[\r\n]+", cell.rstrip("\r\n"))]
        width = len(self.column_names)
        if len(lines) < 2 or len(lines[0]) < width - column_index or len(lines[-1]) <= column_index:
            return False
        inner_lines = lines[1:-1]
        if inner_lines and sum(len(cells) == width for cells in inner_lines) <= len(inner_lines) / 2:
            return False
        # A postal address can have the right number of commas, but not numbers in the right columns.
        named_cells = [
            *zip(self.column_names[column_index + 1 :], lines[0][1:], strict=False),
            *zip(self.column_names, lines[1] if inner_lines else lines[1][:column_index], strict=False),
        ]
        numbers = [text.strip() for name, text in named_cells if name in self.numeric_columns]
        if not numbers:
            return len(inner_lines) > 1 or (len(lines[0]) + len(lines[-1]) == width + 1 and not self.numeric_columns)
        return all(re.fullmatch(r"[-+\d.,eE]*", text) or text in self.missing_spellings for text in numbers)

    def _diagnose_rows(self) -> DataError:
        """Return the error for the first malformed row."""
        width = len(self.column_names)

        def has_absorbed_rows(cells: Sequence[str]) -> bool:
            return any(self._contains_rows(cell, index) for index, cell in enumerate(cells[:width]))

        def is_malformed(row: Row) -> bool:
            if len(row.cells) != width:
                return bool("".join(row.cells).strip(_IGNORED_CHARACTERS))
            return row.last_line > row.first_line and has_absorbed_rows(row.cells)

        row = self._find_row(is_malformed)
        if row is None:
            return DataError(f"A row is longer than the limit of {MAX_ROW_BYTES >> 20} MB, or a quote is never closed.")
        if row.last_line > row.first_line:
            index = next(index for index, cell in enumerate(row.cells) if re.search(r"[\r\n]", cell))
            if has_absorbed_rows(row.cells) or index == len(row.cells) - 1:
                return DataError(
                    f"In column {self.column_names[min(index, width - 1)]!r}, a quote opens in line "
                    f"{row.first_line:,} and is not closed before line {row.last_line:,}. {_QUOTE_REMEDY}"
                )
        cause = "is cut off" if len(row.cells) < width else "has a separator that needs quotes"
        return DataError(
            f"The row in line {row.first_line:,} has {len(row.cells)} fields where the header has {width}. "
            f"The file {cause}, or that row is not part of the table."
        )


def _create_long_row_error(line_number: int) -> DataError:
    return DataError(
        f"The row in line {line_number:,} is longer than the limit of {MAX_ROW_BYTES >> 20} MB, "
        f"or has a quote that is never closed. {_QUOTE_REMEDY}"
    )
