"""Streams the raw cells that a model needs out of a table file."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.exceptions import DataError
from harness.export.cells import Cells, convert_batch, match_columns
from harness.export.model import ExportedModel
from harness.export.row_parser import RowParser
from harness.readers.base import NumericParseError, TableSource
from harness.readers.detection import open_table
from harness.readers.limits import check_shape
from harness.schema.errors import CellError
from harness.schema.text import to_mask
from harness.utils.typing import Array

# A reader bounds a batch's cells, but history and text turn a narrow table into many features.
MAX_BATCH_ROWS = 32_768


@dataclass(frozen=True, kw_only=True)
class CellBatch:
    """Consecutive rows, of which there is at least one. `row_indices` count the file's data rows from 0."""

    cells: Cells
    row_indices: Array


@dataclass(frozen=True, kw_only=True)
class FileRows:
    """Some columns of an open table file, which can be streamed any number of times.

    Attributes
    ----------
    indices : dict of str to int
        The index in the file of each column, by the model's name for it.
    text_columns : frozenset of str
        The file's columns that are read as strings. The others are read as conversion reads them.
    """

    source: TableSource
    row_parser: RowParser
    indices: dict[str, int]
    text_columns: frozenset[str]

    def iter_batches(self) -> Iterator[CellBatch]:
        """Yield the rows in file order."""
        for batch, row_indices in self.iter_source_batches(self.text_columns):
            yield CellBatch(cells=convert_batch(batch, self.indices), row_indices=row_indices)

    def iter_source_batches(self, text_columns: frozenset[str]) -> Iterator[tuple[pa.RecordBatch, Array]]:
        """Yield all columns with the row indices. A row of bare separators is a blank line, and is left out."""
        row_offset = 0
        for batch in _split_batches(self.source.iter_batches(text_columns)):
            check_shape(row_offset + batch.num_rows, batch.num_columns)
            has_value = _find_nonempty_rows(batch)
            if has_value.any():
                yield batch if has_value.all() else batch.filter(has_value), row_offset + np.flatnonzero(has_value)
            row_offset += batch.num_rows

    def call_with_fallback[T](self, function: Callable[[FileRows], T]) -> T:
        """Return `function(self)`, repeating it on strings if a numeric column holds other text further down."""
        with self.source.locate_errors():
            try:
                try:
                    return function(self)
                except NumericParseError:
                    return function(replace(self, text_columns=frozenset(self.source.column_names)))
            except CellError as error:
                file_name = self.source.column_names[self.indices[error.column]]
                raise CellError(file_name, error.cell, error.problem, error.remedy) from None


def _split_batches(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield from (batch.slice(start, MAX_BATCH_ROWS) for start in range(0, batch.num_rows, MAX_BATCH_ROWS))


def _find_nonempty_rows(batch: pa.RecordBatch) -> Array:
    has_value = np.zeros(batch.num_rows, bool)
    for values in batch.columns:
        is_float = pa.types.is_floating(values.type)
        has_value |= to_mask(values.is_valid() if is_float else pc.not_equal(pc.utf8_trim_whitespace(values), ""))
        if has_value.all():
            break
    return has_value


def select_columns(source: TableSource, model: ExportedModel, column_names: Sequence[str]) -> FileRows:
    """Return the columns `column_names` of `source`, or raise DataError if it lacks one."""
    row_parser = model.row_parser.adapt_to_file(source.decimal_mark)
    indices = match_columns(column_names, source.column_names)
    key_names = model.history.schema.entity_columns if model.history else ()
    numeric_names = {
        source.column_names[indices[name]]
        for name, parser in row_parser.parsers.items()
        if name in indices and name not in key_names and parser.format in ("number", "boolean")
    }
    text_columns = frozenset(source.column_names) - numeric_names
    return FileRows(source=source, row_parser=row_parser, indices=indices, text_columns=text_columns)


@contextmanager
def open_rows(path: Path, model: ExportedModel, column_names: Sequence[str]) -> Iterator[FileRows]:
    """Open a file in any format that a run reads. The message of a DataError in the block gets the file's name."""
    if not path.is_file():
        raise DataError(f"There is no file {path}.")
    notation = model.row_parser.notation
    with tempfile.TemporaryDirectory() as scratch_directory:
        try:
            decimal_mark = notation.decimal_mark if notation.is_explicit else None
            source = open_table(path, Path(scratch_directory), column_names[0], decimal_mark=decimal_mark)
            yield select_columns(source, model, column_names)
        except DataError as error:
            raise DataError(f"{path.name}: {error.message}", error.detail) from None
