"""Workbooks. A sheet has titles, blank rows and numbers typed as text, so the delimited reader parses it."""

import csv
from pathlib import Path
from typing import Any

from harness.exceptions import DataError, get_first_line
from harness.readers.dialect import MAX_HEADER_ROW
from harness.readers.text_files import create_text_file
from harness.schema.names import canonicalize_name

# A sheet below this share of the largest one's cells is a summary or a data dictionary.
_MIN_RIVAL_SHEET_SHARE = 0.1


def export_sheet(path: Path, scratch_directory: Path, target: str) -> Path:
    """Write the largest sheet that has a column `target` to a CSV file, and return its path."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_path(str(path))
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names]
    except CalamineError as error:
        raise DataError(f"The workbook is cut off or damaged: {get_first_line(error)}") from None
    if not sheets:
        raise DataError("The workbook has no sheet.")
    target_sheets = [sheet for sheet in sheets if _has_column(sheet, target)]
    largest, *others = sorted(target_sheets or sheets, key=_count_cells, reverse=True)
    if target_sheets and others and _count_cells(others[0]) > _MIN_RIVAL_SHEET_SHARE * _count_cells(largest):
        raise DataError(
            f"Sheets {largest.name!r} and {others[0].name!r} both have a column {target!r}. "
            "Save the one to use as a file of its own."
        )
    with create_text_file(scratch_directory) as copy:
        if largest.height:
            csv.writer(copy).writerows(largest.iter_rows())
    return Path(copy.name)


def _count_cells(sheet: Any) -> int:
    return sheet.height * sheet.width


def _has_column(sheet: Any, name: str) -> bool:
    key = canonicalize_name(name)
    return any(canonicalize_name(str(cell)) == key for row in sheet.to_python(nrows=MAX_HEADER_ROW) for cell in row)
