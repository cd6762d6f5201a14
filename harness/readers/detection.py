"""Opens a table in any supported format."""

import csv
from pathlib import Path

from harness.exceptions import DataError, get_first_line
from harness.readers import arff, compression, delimited, excel, parquet, text_files
from harness.readers.base import TableSource
from harness.readers.limits import check_file_size

_PARQUET_SUFFIXES = (".parquet", ".pq")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TABLE_SUFFIXES = (".csv", ".tsv", ".arff", ".data", *_PARQUET_SUFFIXES, *_WORKBOOK_SUFFIXES)
_MAX_LISTED_MEMBERS = 10


def is_table_name(name: str) -> bool:
    """Return whether a file name has the suffix of a table, compressed or not."""
    return compression.strip_compression_suffix(name).suffix.lower() in _TABLE_SUFFIXES


def open_table(
    path: Path,
    scratch_directory: Path,
    target: str,
    *,
    decimal_mark: str | None = None,
    header: list[str] | None = None,
    member: str | None = None,
) -> TableSource:
    """Open a table as a stream of number and text columns.

    Parameters
    ----------
    path : Path
        The file. It is never written to.
    scratch_directory : Path
        Receives unpacked and transcoded copies, and must outlive the returned source.
    target : str
        A column name that identifies the header row and, in a workbook, the sheet.
    decimal_mark : {".", ","}, optional
        Detected from the first rows by default.
    header : list of str, optional
        The column names of a comma-separated file that has no header row.
    member : str, optional
        The file to read in a zip archive. By default, its only table.
    """
    check_file_size(path.stat().st_size)
    if compression.is_archive(path):
        path = compression.extract_member(path, member or _select_member(path), scratch_directory)
    if compression.is_compressed(path):
        path = compression.decompress_file(path, scratch_directory)
    if path.suffix.lower() in _PARQUET_SUFFIXES or parquet.has_parquet_signature(path):
        return parquet.open_parquet(path)
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        check_file_size(path.stat().st_size, is_workbook=True)
        path = excel.export_sheet(path, scratch_directory, target)
        decimal_mark = decimal_mark or "."
    try:
        path = text_files.transcode_to_utf8(path, scratch_directory)
        head = text_files.read_head(path)
        if arff.has_arff_header(head):
            return arff.open_arff(path, scratch_directory)
        return delimited.open_delimited(path, scratch_directory, target, decimal_mark, header)
    except (UnicodeError, csv.Error) as error:
        raise DataError(f"The file is cut off or is not text: {get_first_line(error)}") from None


def _select_member(path: Path) -> str:
    members = compression.list_members(path)
    tables = [member for member in members if is_table_name(member)] or members
    if len(tables) != 1:
        listing = f" ({', '.join(tables[:_MAX_LISTED_MEMBERS])})" if tables else ""
        raise DataError(f"The archive holds {len(tables)} files{listing}. Unpack it and name the table.")
    return tables[0]
