"""Parquet files."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from harness.exceptions import DataError, get_first_line
from harness.readers.base import BATCH_CELL_COUNT, TableSource
from harness.readers.limits import check_shape
from harness.schema.names import normalize_header
from harness.schema.text import normalize_text

_SIGNATURE = b"PAR1\x15"  # The magic number, and the first byte of a page header.


def has_parquet_signature(path: Path) -> bool:
    """Return whether a file starts as Parquet files do, whatever its name."""
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise DataError(f"The Parquet file is empty, cut off or damaged: {get_first_line(error)}") from None


def open_parquet(path: Path) -> TableSource:
    """Open a Parquet file."""
    import pyarrow.parquet

    with _translate_errors():
        file = pyarrow.parquet.ParquetFile(path, pre_buffer=False)
        # pandas stores an unnamed index under this name. It stays unnamed, as it would in a CSV file.
        column_names = normalize_header(re.sub(r"^__index_level_\d+__$", "", name) for name in file.schema_arrow.names)
    if not column_names:
        raise DataError("The Parquet file has no columns.")
    check_shape(file.metadata.num_rows, len(column_names))

    def iter_batches(text_columns: frozenset[str]) -> Iterator[pa.RecordBatch]:
        with _translate_errors():
            for batch in file.iter_batches(BATCH_CELL_COUNT // len(column_names)):
                columns = [
                    _cast_column(values, as_text=name in text_columns)
                    for name, values in zip(column_names, batch.columns, strict=True)
                ]
                yield pa.record_batch(columns, column_names)

    def locate_cell(column: str, cell: str) -> str | None:
        row_offset = 0
        for batch in iter_batches(frozenset([column])):
            row_index = pc.index(normalize_text(batch[column]), cell).as_py()
            if row_index >= 0:
                return f"row {row_offset + row_index + 1:,}"
            row_offset += batch.num_rows
        return None

    return TableSource(
        column_names=column_names,
        iter_batches=iter_batches,
        locate_cell=locate_cell,
        estimated_row_count=file.metadata.num_rows,
    )


def _cast_column(values: pa.Array, *, as_text: bool) -> pa.Array:
    data_type = values.type
    if pa.types.is_nested(data_type) or "binary" in str(data_type) or isinstance(data_type, pa.BaseExtensionType):
        return pa.array([None if value is None else str(value) for value in values.to_pylist()], pa.string())
    if pa.types.is_duration(data_type):
        values = pc.cast(values, pa.int64())
    is_number = pa.types.is_integer(values.type) or pa.types.is_floating(data_type)
    values = pc.cast(values, pa.float64() if is_number and not as_text else pa.string(), safe=False)
    values.validate(full=True)  # Parquet does not guarantee that its strings are valid UTF-8.
    return values
