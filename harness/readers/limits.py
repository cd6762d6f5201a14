"""Size limits of an input table. This module imports no third-party library."""

from harness.exceptions import DataError

MAX_ROWS = 50_000_000
MAX_COLUMNS = 20_000
MAX_BYTES = 64 * 2**30
MAX_WORKBOOK_BYTES = 500 * 2**20
MAX_ROW_BYTES = 4 * 2**20


def check_shape(row_count: int, column_count: int) -> None:
    """Raise DataError if a table exceeds MAX_ROWS or MAX_COLUMNS."""
    if row_count > MAX_ROWS:
        raise DataError(f"The table is past the limit of {MAX_ROWS:,} rows.")
    if column_count > MAX_COLUMNS:
        raise DataError(f"The file has {column_count:,} columns. The limit is {MAX_COLUMNS:,}.")


def check_file_size(byte_count: int, *, is_workbook: bool = False) -> None:
    """Raise DataError if a file exceeds MAX_BYTES, or a workbook MAX_WORKBOOK_BYTES."""
    limit = MAX_WORKBOOK_BYTES if is_workbook else MAX_BYTES
    if byte_count > limit:
        raise DataError(f"The file is larger than the limit of {limit / 2**30:.3g} GB.")
