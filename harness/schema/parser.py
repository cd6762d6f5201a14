"""The fitted parser of one column, which reads new rows without inferring anything from them."""

from dataclasses import dataclass, fields
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.schema.categories import fold_category_case
from harness.schema.datetimes import DateOrder, DateText, parse_clock_times
from harness.schema.errors import CellError
from harness.schema.numeric import NumericText
from harness.schema.numeric_dates import NumericDateFormat, decode_numeric_dates
from harness.schema.text import (
    MISSING_TOKENS,
    NUMERIC_MISSING_TOKENS,
    get_first_cell,
    match_pattern,
    normalize_text,
    to_floats,
    to_mask,
)
from harness.utils.typing import Array

type ColumnKind = Literal["number", "category", "date"]
type ColumnFormat = Literal["boolean", "number", "clock", "date", "category"]

# Databases export a missing date as 0000-00-00 or the like.
NULL_DATE_PATTERN = r"^(0[-/.:0 T]*|99[-/.:9 ]*)$"
BOOLEAN_TOKENS = ("false", "true")


@dataclass(frozen=True, kw_only=True)
class ColumnParser:
    """How one column's text maps to numbers. `infer_column_type` fits it.

    Attributes
    ----------
    name : str
        The column's name, for error messages.
    format : {"boolean", "number", "clock", "date", "category"}
        The notation of the cells.
    missing_tokens : tuple of str
        Lowercase words such as "unknown" that are missing values in this column.
    decimal_mark : {".", ","} or None
        None if fitting left it open. A cell that depends on it is then an error.
    unit : str
        The currency or unit that is stripped from each number.
    numeric_date_format : {"yyyymmdd", "yyyymmddhhmmss", "excel_serial"} or None
        Set if the numbers are dates.
    date_order : {"dmy", "mdy"} or None
        None if fitting left it open. A cell that depends on it is then an error.
    time_zones : tuple of str
        The abbreviations seen in fitting. With exactly one, times are in that zone; otherwise in UTC.
    categories : pyarrow.Array or None
        The first spelling of each category, in the order of their codes.
    folds_case : bool
        Whether categories ignore letter case, and keep "None" and "-" as values.
    case_sensitive_keys : tuple of str
        Lowercase forms of the categories that are exempt from case folding.
    """

    name: str
    format: ColumnFormat
    missing_tokens: tuple[str, ...] = ()
    decimal_mark: str | None = "."
    unit: str = ""
    numeric_date_format: NumericDateFormat | None = None
    date_order: DateOrder | None = None
    time_zones: tuple[str, ...] = ()
    categories: pa.Array | None = None
    folds_case: bool = True
    case_sensitive_keys: tuple[str, ...] = ()

    @property
    def kind(self) -> ColumnKind:
        """What the parsed values mean."""
        if self.format == "category":
            return "category"
        return "date" if self.format == "date" or self.numeric_date_format else "number"

    def parse(self, text: pa.Array, *, ignores_invalid: bool = False) -> Array:
        """Return each cell's number, seconds since 1970 or category code.

        Missing values and unseen categories are NaN.

        Raises
        ------
        CellError
            If a cell is not in the fitted notation. With `ignores_invalid`, such a cell is NaN instead.
        """
        if self.categories is not None:
            known_keys = self.compute_keys(self.categories.cast(text.type))
            return to_floats(pc.index_in(self.compute_keys(text), known_keys))
        text = normalize_text(text, NUMERIC_MISSING_TOKENS + self.missing_tokens)
        values = self._parse_cells(text)
        is_invalid = to_mask(text.is_valid()) & np.isnan(values)
        if self.format == "date":
            is_invalid &= ~match_pattern(text, NULL_DATE_PATTERN)
        if is_invalid.any() and not ignores_invalid:
            problem = f"held {self._describe_notation()} when it was fitted, and now holds something else"
            raise CellError(self.name, get_first_cell(text, is_invalid), problem, "Write it as in the training table.")
        return self.decode_numbers(values)

    def decode_numbers(self, values: Array) -> Array:
        """Return the parsed values of cells that are already numeric."""
        return decode_numeric_dates(values, self.numeric_date_format) if self.numeric_date_format else values

    def compute_keys(self, text: pa.Array) -> pa.Array:
        """Return a key for each cell that is equal for all spellings of its category, and null if it is missing."""
        if not self.folds_case:
            return normalize_text(text)
        return fold_category_case(normalize_text(text, MISSING_TOKENS), self.case_sensitive_keys)

    def _parse_cells(self, text: pa.Array) -> Array:
        if self.format == "boolean":
            return to_floats(pc.index_in(pc.utf8_lower(text), pa.array(BOOLEAN_TOKENS, text.type)))
        if self.format == "clock":
            return parse_clock_times(text)
        if self.format == "date":
            return DateText.from_text(text).get_seconds(self.date_order, self.time_zones)
        return NumericText.from_text(text).get_values(self.decimal_mark, self.unit)

    def _describe_notation(self) -> str:
        if self.format == "number":
            unit = f" in {self.unit!r}" if self.unit else ""
            return f"numbers{unit} (decimal mark: {self.decimal_mark!r})" if self.decimal_mark else f"integers{unit}"
        if self.format == "date":
            return f"dates (order: {self.date_order})" if self.date_order else "dates"
        return "times of day" if self.format == "clock" else "true and false"

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON-serializable values."""
        document = {field.name: getattr(self, field.name) for field in fields(self)}
        if self.categories is not None:
            document["categories"] = self.categories.to_pylist()
        return document

    @classmethod
    def from_dict(cls, document: dict[str, Any]) -> Self:
        """Return the parser that `to_dict` described."""
        arguments: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in document.items()
        }
        if arguments.get("categories") is not None:
            arguments["categories"] = pa.array(arguments["categories"], pa.string())
        return cls(**arguments)
